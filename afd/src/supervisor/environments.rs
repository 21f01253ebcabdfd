//! The environment that each run gets. A shell's is kept outside the bundle, until the run is finished.

use std::{borrow::Cow, fs, path::PathBuf, sync::Arc};

use af_proto::Shell;

use super::Supervisor;
use crate::{
    agents,
    config::{Context, Env, Result},
    process::Secrets,
    record::{Mask, files},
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

    pub(super) fn replace_env(&self, id: &str, shell: &Shell) -> Result<()> {
        files::replace(&self.env_file(id), &serde_json::to_vec(&shell.env).cannot("encode the environment")?)
    }

    pub(super) fn forget_env(&self, id: &str) -> Result<()> {
        files::remove(&self.env_file(id))
    }

    /// Removes those that a crash left behind.
    pub(super) fn sweep_envs(&self, in_use: impl Fn(&str) -> bool) -> Result<()> {
        let stored = fs::read_dir(self.env_file("")).into_iter().flatten().flatten();
        stored
            .filter(|file| !in_use(&file.file_name().to_string_lossy()))
            .try_for_each(|file| files::remove(&file.path()))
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
