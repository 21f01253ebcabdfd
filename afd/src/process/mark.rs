//! How a process shows whose it is: a variable in its environment, and a tag that survives losing that.

use std::{
    os::unix::ffi::OsStrExt,
    path::Path,
    sync::atomic::{AtomicU64, Ordering},
};

use sha2::{Digest, Sha256};

use super::{
    Owner,
    os::{self, Pid},
};

/// Not an `AF_` name, because `afctl` hands those on to a daemon that it starts.
pub const VARIABLE: &str = "AGENTFLOWS_STEP";

/// A tag is a [`Folder`] followed by this many bits of serial number.
const SERIAL_BITS: u32 = 24;
const SERIALS: u64 = 1 << SERIAL_BITS;
const HELPER_SERIAL: u64 = 0;
const ENGINE_SERIAL: u64 = 1;
const FIRST_STEP_SERIAL: u64 = 2;

/// Names a state folder in 39 bits, the highest of them set so that no tag is a limit that a person would choose.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Folder(u64);

impl Folder {
    pub fn of(state_dir: &Path) -> Self {
        let path = state_dir.canonicalize().unwrap_or_else(|_| state_dir.into());
        let digest = Sha256::digest(path.as_os_str().as_bytes());
        Self(digest.iter().take(5).fold(0, |bits, &byte| bits << 8 | u64::from(byte)) >> 2 | 1 << 38)
    }

    pub fn helper_tag(self) -> u64 {
        self.tag(HELPER_SERIAL)
    }

    /// Whether the process bears the mark of any step of this folder, under this daemon or an earlier one.
    pub fn marks(self, pid: Pid) -> bool {
        os::tag_of(pid).is_some_and(|tag| (self.tag(FIRST_STEP_SERIAL)..=self.tag(SERIALS - 1)).contains(&tag))
            || os::has_variable(pid, &self.prefix())
    }

    fn tag(self, serial: u64) -> u64 {
        self.0 << SERIAL_BITS | serial
    }

    fn prefix(self) -> String {
        format!("{VARIABLE}={:x}:", self.0)
    }
}

/// What a child is to the daemon.
#[derive(Debug, Clone)]
pub enum Role {
    /// A command of the daemon's own.
    Helper,
    /// podman or docker, running a step. Its background processes serve other containers too, so they are left alone.
    Engine,
    Step(Mark),
}

impl Role {
    pub fn tag(&self, folder: Folder) -> u64 {
        match self {
            Self::Helper => folder.helper_tag(),
            Self::Engine => folder.tag(ENGINE_SERIAL),
            Self::Step(mark) => mark.tag,
        }
    }
}

/// The mark of one start of one step.
#[derive(Debug, Clone)]
pub struct Mark {
    tag: u64,
    /// `NAME=value`.
    pub variable: String,
}

impl Mark {
    pub fn new(folder: Folder, owner: &Owner) -> Self {
        static STARTS: AtomicU64 = AtomicU64::new(0);
        let start = STARTS.fetch_add(1, Ordering::Relaxed);
        Self {
            tag: folder.tag(FIRST_STEP_SERIAL + start % (SERIALS - FIRST_STEP_SERIAL)),
            variable: format!("{}{start}:{}:{}", folder.prefix(), owner.run, owner.step),
        }
    }

    pub fn is_on(&self, pid: Pid) -> bool {
        match os::tag_of(pid) {
            Some(tag) if tag >> SERIAL_BITS == self.tag >> SERIAL_BITS => tag == self.tag,
            _ => os::has_variable(pid, &self.variable),
        }
    }
}
