//! Notices on their way. Each is a file in `notices/` until it is delivered, so that it outlasts the daemon.

use std::{fs, path::PathBuf, thread, time::Duration};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tempfile::TempPath;

use super::{
    Supervisor, log,
    notices::{Message, deliver},
};
use crate::{
    config::{Channel, Context, Result},
    record::{Wait, files},
};

/// In seconds. They add up to about a day, which outlasts a night with no network.
const RETRY_PAUSES: [u64; 12] = [1, 5, 30, 120, 600, 1800, 3600, 7200, 7200, 14400, 14400, 28800];

/// The ending of a mark that is named after a run.
const DUE: &str = "due";

#[derive(Serialize, Deserialize)]
struct Letter {
    message: Message,
    /// A hash, as a webhook's URL is a secret.
    channel: String,
    failures: usize,
}

impl Supervisor {
    fn outbox(&self) -> PathBuf {
        self.places.state_dir.join("notices")
    }

    /// For a run whose stint is about to end. If the daemon dies before the mark is dropped, the next one tells of the run.
    pub(super) fn mark_notices_due(&self, run: &str) -> Option<TempPath> {
        if self.config.last_good().notices.is_empty() {
            return None;
        }
        let mark = self.outbox().join(format!("{run}.{DUE}"));
        files::create(&mark).ok().and_then(|_| TempPath::try_from_path(mark).ok())
    }

    /// Delivers on a thread of its own.
    pub(super) fn post(&self, message: Message, channel: &Channel) {
        let file = self.outbox().join(uuid::Uuid::new_v4().simple().to_string());
        let letter = Letter { message, channel: hash(channel), failures: 0 };
        // On a full disk it is still worth sending.
        log("a notice", letter.save(&file));
        self.keep_trying(file, letter, channel.clone(), false);
    }

    /// Takes up what the last daemon did not deliver, for the channels that the config still has.
    pub(super) fn post_leftovers(&self) {
        // A config that does not load says nothing about its channels.
        let Ok(config) = self.config.current() else { return };
        let left: Vec<_> = fs::read_dir(self.outbox()).into_iter().flatten().flatten().map(|it| it.path()).collect();
        for file in left {
            if file.extension().is_some_and(|ending| ending == DUE)
                && let Ok(run) = self.find(&file.file_stem().unwrap_or_default().to_string_lossy())
                && !matches!(run.wait, Some(Wait::Children { .. }))
            {
                self.send_notices(&run);
            }
            let is_letter = file.extension().is_none();
            let letter = fs::read(&file).ok().and_then(|json| serde_json::from_slice::<Letter>(&json).ok());
            let channels = config.notices.iter().map(|notice| &notice.channel);
            match letter.and_then(|letter| Some((channels.clone().find(|it| hash(it) == letter.channel)?, letter))) {
                Some((channel, letter)) if is_letter => self.keep_trying(file, letter, channel.clone(), true),
                _ => log("a notice", files::remove(&file)),
            }
        }
    }

    fn keep_trying(&self, file: PathBuf, mut letter: Letter, channel: Channel, is_late: bool) {
        let (env, mirror) = (self.env_from(None), self.mirror.clone());
        // News of a run that has moved on since would only mislead.
        let is_stale = move |message: &Message| {
            let Some((id, state)) = message.receipt["id"].as_str().zip(message.receipt["state"].as_str()) else {
                return false;
            };
            mirror.read(|db| db.run(id)).is_ok_and(|run| run.is_none_or(|run| run.status.name() != state))
        };
        let work = move || {
            while !((is_late || letter.failures > 0) && is_stale(&letter.message)) {
                let Err(error) = deliver(&channel, &letter.message, &env) else { break };
                let pause = RETRY_PAUSES.get(letter.failures);
                let next = pause.map_or("giving up".into(), |pause| format!("trying again in {pause} s"));
                tracing::warn!("a notice about {} was not delivered, {next}: {}", letter.message.about, error.message);
                let Some(pause) = pause else { break };
                letter.failures += 1;
                log("a notice", letter.save(&file));
                thread::sleep(Duration::from_secs(*pause));
            }
            log("a notice", files::remove(&file));
        };
        log("a notice", super::spawn("notice", work));
    }
}

impl Letter {
    fn save(&self, file: &std::path::Path) -> Result<()> {
        files::replace(file, &serde_json::to_vec(self).cannot("encode a notice")?)
    }
}

fn hash(channel: &Channel) -> String {
    hex::encode(Sha256::digest(format!("{channel:?}")))
}
