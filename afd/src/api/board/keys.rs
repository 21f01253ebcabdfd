//! Link tokens, and the sessions that they are traded for.
//!
//! A step can read our files and see the arguments of other processes, such as a browser's. So a token lives only in
//! memory, briefly and for one use, and the disk holds only hashes of sessions.

use std::{
    collections::VecDeque,
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::{
    config::{Context, Result},
    record::files,
};

pub(super) const LINK_LIFE: Duration = Duration::from_secs(10 * 60);
pub(super) const SESSION_LIFE: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// Of each kind. One more replaces the oldest.
const KEPT: usize = 256;

pub(super) struct Keys {
    file: PathBuf,
    links: Mutex<Ring>,
    sessions: Mutex<Ring>,
}

impl Keys {
    /// Without a readable file there are no sessions, and a browser needs a new link.
    pub fn load(file: PathBuf) -> Self {
        let sessions = fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        Self { file, links: Mutex::default(), sessions: Mutex::new(sessions) }
    }

    /// A new link token.
    pub fn issue(&self, now: SystemTime) -> String {
        self.links.lock().add(now + LINK_LIFE)
    }

    /// Spends a link token, and gives a session for it.
    pub fn redeem(&self, token: &str, now: SystemTime) -> Option<String> {
        let mut links = self.links.lock();
        let at = links.find(token, now)?;
        links.0.remove(at);

        let mut sessions = self.sessions.lock();
        let session = sessions.add(now + SESSION_LIFE);
        // A full disk must not lock a person out of the page that says so.
        if let Err(error) = sessions.save(&self.file) {
            tracing::warn!("this board session will not outlast the daemon: {error}");
        }
        Some(session)
    }

    pub fn admits(&self, session: &str, now: SystemTime) -> bool {
        self.sessions.lock().find(session, now).is_some()
    }
}

/// Secrets, oldest first.
#[derive(Default, Serialize, Deserialize)]
struct Ring(VecDeque<Key>);

#[derive(Serialize, Deserialize)]
struct Key {
    sha256: String,
    expires: SystemTime,
}

impl Ring {
    fn add(&mut self, expires: SystemTime) -> String {
        let secret = format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
        if self.0.len() >= KEPT {
            self.0.pop_front();
        }
        self.0.push_back(Key { sha256: hash(&secret), expires });
        secret
    }

    /// Only hashes are compared, so the time that this takes tells nothing about a secret.
    fn find(&self, secret: &str, now: SystemTime) -> Option<usize> {
        let sha256 = hash(secret);
        self.0.iter().position(|key| key.sha256 == sha256 && now < key.expires)
    }

    fn save(&self, path: &Path) -> Result<()> {
        files::replace(path, &serde_json::to_vec(self).cannot_at("write", path)?)
    }
}

fn hash(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_and_sessions_expire() {
        let home = tempfile::tempdir().unwrap();
        let keys = Keys::load(home.path().join("sessions"));
        let now = SystemTime::now();
        assert_eq!(keys.redeem(&keys.issue(now), now + LINK_LIFE), None);

        let session = keys.redeem(&keys.issue(now), now).unwrap();
        assert!(keys.admits(&session, now + LINK_LIFE));
        assert!(!keys.admits(&session, now + SESSION_LIFE));
    }

    #[test]
    fn a_session_outlasts_the_daemon_and_nothing_on_disk_opens_the_board() {
        let home = tempfile::tempdir().unwrap();
        let file = home.path().join("sessions");
        let now = SystemTime::now();
        let keys = Keys::load(file.clone());
        let unused = keys.issue(now);
        let session = keys.redeem(&keys.issue(now), now).unwrap();

        let keys = Keys::load(file.clone());
        assert!(keys.admits(&session, now));
        assert_eq!(keys.redeem(&unused, now), None);
        let stored = fs::read_to_string(file).unwrap();
        assert!(stored.split('"').all(|word| !keys.admits(word, now)));
    }
}
