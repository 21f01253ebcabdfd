//! The environment that each run gets. A shell's is kept outside the bundle, until the run is finished.

mod fingerprints;

use std::{borrow::Cow, fs, path::PathBuf, sync::Arc};

use af_proto::Shell;

use self::fingerprints::Fingerprint;
use super::Supervisor;
use crate::{
    agents,
    config::{Context, Env, Result},
    process::Secrets,
    record::{Lane, Mask, RunState, files},
};

/// What a service manager tells the daemon, and is not for its steps.
const DAEMON_ONLY: &[&str] = &["NOTIFY_SOCKET", "INVOCATION_ID", "JOURNAL_STREAM", "AF_CRASH_AT"];

impl Supervisor {
    fn env_file(&self, id: &str) -> PathBuf {
        self.places.state_dir.join("environments").join(id)
    }

    /// The environment of a run from `shell`, or of one from anywhere else.
    pub(super) fn env_from(&self, shell: Option<&Shell>) -> Env {
        let mut env = shell.map(|shell| shell.env.clone()).filter(|env| !env.is_empty()).unwrap_or_else(|| {
            let mut env = self.env.clone();
            env.extend(self.config.last_good().env.clone());
            env
        });
        agents::strip_enclosing_agent(&mut env);
        env.retain(|name, _| !DAEMON_ONLY.contains(&name.as_str()));
        env
    }

    pub(super) fn stored_env(&self, id: &str) -> Option<Shell> {
        let env = serde_json::from_slice(&fs::read(self.env_file(id)).ok()?).ok()?;
        Some(Shell { env, ..Shell::default() })
    }

    pub(super) fn env_of(&self, id: &str) -> Env {
        self.env_from(self.stored_env(id).as_ref())
    }

    /// Stores a new run's, and gives the file for the caller to sync.
    pub(super) fn store_env(&self, id: &str, shell: &Shell) -> Result<fs::File> {
        files::write(&self.env_file(id), &serde_json::to_vec(&shell.env).cannot("encode the environment")?)
    }

    /// Gives the run `shell`'s environment. One that was using the `env` file keeps its variables too.
    pub(super) fn replace_env(&self, run: &RunState, shell: &Shell) -> Result<Env> {
        let (id, mut env) = (run.id(), self.config.last_good().env.clone());
        let (stored, was_finished) = (self.stored_env(id), run.status.lane() == Lane::Finished);
        env.retain(|name, value| stored.as_ref().map_or(!was_finished, |stored| stored.env.get(name) == Some(value)));
        env.extend(shell.env.clone());
        self.keep_fingerprints(id)?;
        files::replace(&self.env_file(id), &serde_json::to_vec(&env).cannot("encode the environment")?)?;
        Ok(env)
    }

    pub(super) fn forget_env(&self, id: &str) -> Result<()> {
        // A step can leave something there that cannot be removed, which must not keep the secrets.
        super::log(id, files::remove(&self.places.agent_copies().join(id)));
        self.keep_fingerprints(id)?;
        files::remove(&self.env_file(id))
    }

    pub(super) fn fingerprint_file(&self, id: &str) -> PathBuf {
        self.places.state_dir.join("fingerprints").join(id)
    }

    fn fingerprints(&self, id: &str) -> Vec<Fingerprint> {
        let stored = fs::read(self.fingerprint_file(id)).ok();
        stored.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// For an environment that is about to go. Its secrets may live on in the run's input, artifacts and commits.
    fn keep_fingerprints(&self, id: &str) -> Result<()> {
        let Some(shell) = self.stored_env(id) else { return Ok(()) };
        let (secrets, mut kept) = (Secrets::new(&shell.env, [""; 0]), self.fingerprints(id));
        let forms = secrets.forms().iter().map(String::as_bytes);
        let new: Vec<_> =
            forms.filter(|form| kept.iter().all(|it| it.find(form) != Some(form))).map(Fingerprint::of).collect();
        if new.is_empty() {
            return Ok(());
        }
        kept.extend(new);
        files::replace(&self.fingerprint_file(id), &serde_json::to_vec(&kept).cannot("encode the fingerprints")?)
    }

    /// Overwrites every secret that the run has or has had, in bytes from its files.
    pub(super) fn blotter(&self, id: &str) -> impl Fn(&mut [u8]) + use<> {
        let (env, listed, past) = (self.env_of(id), self.config.last_good().env.clone(), self.fingerprints(id));
        let present = self.secrets(&env);
        move |bytes| {
            let found: Vec<_> = past.iter().filter_map(|it| it.find(bytes)).map(String::from_utf8_lossy).collect();
            if found.is_empty() {
                return present.blot(bytes);
            }
            // All at once: with one blotted, another that overlaps it would no longer be found.
            let all = Secrets::new(&env, found.iter().map(AsRef::as_ref).chain(listed.values().map(String::as_str)));
            all.blot(bytes);
        }
    }

    /// Removes those that a crash left behind.
    pub(super) fn sweep_envs(&self, in_use: impl Fn(&str) -> bool) -> Result<()> {
        // No turn is under way yet, so every copy of a login is left over.
        super::log("the agents' copies", files::remove(&self.places.agent_copies()));
        let stored = fs::read_dir(self.env_file("")).into_iter().flatten().flatten();
        stored
            .map(|file| file.file_name().to_string_lossy().into_owned())
            .filter(|id| !in_use(id))
            .try_for_each(|id| self.forget_env(&id))
    }

    pub(super) fn secrets(&self, env: &Env) -> Secrets {
        Secrets::new(env, self.config.last_good().env.values())
    }

    pub(super) fn mask(&self, env: &Env) -> Arc<Mask> {
        let secrets = self.secrets(env);
        Arc::new(move |text: &mut String| {
            if let Cow::Owned(masked) = secrets.mask(text) {
                *text = masked;
            }
        })
    }
}
