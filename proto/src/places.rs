//! Where agentflows keeps its files. The daemon and its clients must agree on this to find each other.

use std::{
    env, io,
    path::{self, PathBuf},
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Places {
    /// What the user writes: the config, the `env` file, workflows and personas.
    pub config_dir: PathBuf,
    /// What the daemon writes.
    pub state_dir: PathBuf,
}

impl Places {
    /// `AF_HOME`, or else the XDG folders.
    pub fn from_env() -> io::Result<Self> {
        let var = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        if let Some(home) = var("AF_HOME") {
            return Ok(Self::under(path::absolute(home)?));
        }
        let xdg = |name, fallback| {
            let base = var(name).filter(|dir| dir.is_absolute()).or_else(|| Some(env::home_dir()?.join(fallback)));
            base.map(|base| base.join("agentflows")).ok_or_else(|| io::Error::other("neither HOME nor AF_HOME is set"))
        };
        Ok(Self { config_dir: xdg("XDG_CONFIG_HOME", ".config")?, state_dir: xdg("XDG_STATE_HOME", ".local/state")? })
    }

    /// Everything in one folder, as `AF_HOME` has it.
    pub fn under(home: impl Into<PathBuf>) -> Self {
        let home = home.into();
        Self { config_dir: home.clone(), state_dir: home }
    }

    pub fn config_file(&self) -> PathBuf {
        self.config_dir.join("config.yaml")
    }

    pub fn env_file(&self) -> PathBuf {
        self.config_dir.join("env")
    }

    pub fn workflows(&self) -> PathBuf {
        self.config_dir.join("workflows")
    }

    pub fn queue(&self) -> PathBuf {
        self.state_dir.join("queue")
    }

    pub fn runs(&self) -> PathBuf {
        self.state_dir.join("runs")
    }

    pub fn worktrees(&self) -> PathBuf {
        self.state_dir.join("worktrees")
    }

    /// A folder for each run, with the copies of their CLI's state that its sandboxed agents work in.
    pub fn agent_copies(&self) -> PathBuf {
        self.state_dir.join("agents")
    }

    pub fn database(&self) -> PathBuf {
        self.state_dir.join("trace.db")
    }

    pub fn socket(&self) -> PathBuf {
        self.state_dir.join("afd.sock")
    }

    /// The running daemon holds an exclusive `flock` on this file, which holds its pid.
    pub fn lock_file(&self) -> PathBuf {
        self.state_dir.join("afd.lock")
    }

    /// The log of a daemon that was started with `--log-to-file`.
    pub fn log_file(&self) -> PathBuf {
        self.state_dir.join("afd.log")
    }
}
