//! Recognising a secret without keeping it, for the runs whose environment has been deleted.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

#[derive(Debug, Serialize, Deserialize)]
pub struct Fingerprint {
    length: usize,
    /// The sum of its bytes. It can be slid along a text, which leaves few places to hash.
    sum: u8,
    salt: String,
    hash: String,
}

impl Fingerprint {
    pub fn of(secret: &[u8]) -> Self {
        let salt = uuid::Uuid::new_v4().to_string();
        Self { length: secret.len(), sum: sum(secret), hash: hash(&salt, secret), salt }
    }

    /// The secret, if `text` holds it.
    pub fn find<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let mut running = sum(text.get(..self.length.checked_sub(1)?)?);
        let mut refuted: &[u8] = &[];
        text.windows(self.length).find(|&window| {
            running = running.wrapping_add(window[self.length - 1]);
            // A long run of one byte offers the same window at every place.
            let is_likely = running == self.sum && std::mem::replace(&mut refuted, window) != window;
            running = running.wrapping_sub(window[0]);
            is_likely && hash(&self.salt, window) == self.hash
        })
    }
}

fn sum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, byte| sum.wrapping_add(*byte))
}

fn hash(salt: &str, bytes: &[u8]) -> String {
    hex::encode(Sha256::new().chain_update(salt).chain_update(bytes).finalize())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_its_secret_anywhere_and_nothing_else() {
        let fingerprint = Fingerprint::of(b"hunter2");
        for text in ["hunter2", "2hunter hunter2", "hunter2 and more", "é hunter2."] {
            assert_eq!(fingerprint.find(text.as_bytes()), Some(&b"hunter2"[..]), "{text}");
        }
        for text in ["", "hunter", "2hunter", "hunter3"] {
            assert_eq!(fingerprint.find(text.as_bytes()), None, "{text}");
        }
    }
}
