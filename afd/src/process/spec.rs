//! What to start, and how it ended.

use std::{ffi::OsString, fmt, path::PathBuf, time::Duration};

use nix::sys::signal::Signal;

use super::{Sandbox, Secrets};
use crate::config::{Env, limits};

/// Not `Debug`, since the environment holds secrets.
#[derive(Clone, Default)]
pub struct Spec {
    /// The first is looked up on the `PATH` of `env`.
    pub argv: Vec<OsString>,
    pub cwd: PathBuf,
    /// The whole environment. Nothing is inherited.
    pub env: Env,
    /// Written as the process reads it, then closed. Empty means `/dev/null`.
    pub stdin: Vec<u8>,
    /// Time asleep does not count.
    pub timeout: Option<Duration>,
    /// It has not ended while a background child holds its stdout or stderr.
    pub waits_for_pipes: bool,
    pub sandbox: Sandbox,
    /// `None` for a command of the daemon's own, whose background children are left alone when it exits.
    pub owner: Option<Owner>,
    pub secrets: Secrets,
}

impl Spec {
    /// A command with no input, timeout, sandbox, owner or secrets.
    pub fn new(argv: impl IntoIterator<Item = impl Into<OsString>>, cwd: impl Into<PathBuf>, env: Env) -> Self {
        Self { argv: argv.into_iter().map(Into::into).collect(), cwd: cwd.into(), env, ..Self::default() }
    }
}

/// The step that a process belongs to.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Owner {
    pub state_dir: PathBuf,
    pub run: String,
    pub step: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Exit {
    pub status: Status,
    /// Without time asleep.
    pub elapsed: Duration,
}

/// How a process ended. When we stopped it this says why, whatever code it then gave.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Code(i32),
    Signal(i32),
    TimedOut,
    Cancelled,
    /// The sink asked for it.
    Stopped,
    /// It printed more than [`limits::OUTPUT_BYTES`] on one stream.
    OutputLimit,
}

impl Status {
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }

    /// The exit code as a shell gives it, with 128 added to a signal. `None` if we stopped the process.
    pub fn code(self) -> Option<i32> {
        match self {
            Self::Code(code) => Some(code),
            Self::Signal(signal) => Some(128 + signal),
            Self::TimedOut | Self::Cancelled | Self::Stopped | Self::OutputLimit => None,
        }
    }
}

/// Reads on from the program's name: "git exited with code 1".
impl fmt::Display for Status {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Code(code) => write!(out, "exited with code {code}"),
            Self::Signal(number) => match Signal::try_from(number) {
                Ok(signal) => write!(out, "was killed by {signal}"),
                Err(_) => write!(out, "was killed by signal {number}"),
            },
            Self::TimedOut => write!(out, "timed out"),
            Self::Cancelled => write!(out, "was cancelled"),
            Self::Stopped => write!(out, "was stopped"),
            Self::OutputLimit => write!(out, "printed more than {}", bytesize::ByteSize(limits::OUTPUT_BYTES)),
        }
    }
}
