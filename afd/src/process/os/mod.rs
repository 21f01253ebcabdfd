//! The one seam between systems. Both sides offer the same names.

#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod macos;

use std::{io, mem};

#[cfg(not(target_os = "linux"))]
pub use self::macos::*;
#[cfg(target_os = "linux")]
pub use self::{landlock::*, linux::*};
use super::Status;

pub type Pid = libc::pid_t;

/// A row of the process table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Process {
    pub pid: Pid,
    pub parent: Pid,
    pub session: Pid,
    /// Tells this process from a later one with its pid.
    pub started: u64,
    /// It has ended, and waits to be reaped.
    pub dead: bool,
}

pub fn own_pid() -> Pid {
    nix::unistd::getpid().as_raw()
}

/// Waits for a child to end, or any child, and leaves it unreaped so that its pid stays its own.
#[allow(unsafe_code)]
pub fn await_exit(child: Option<Pid>) -> io::Result<Status> {
    let (kind, id) = child.map_or((libc::P_ALL, 0), |pid| (libc::P_PID, pid as libc::id_t));
    loop {
        // SAFETY: `siginfo_t` is plain data, and its status is read only after `waitid` has filled it in.
        unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            if libc::waitid(kind, id, &mut info, libc::WEXITED | libc::WNOWAIT) == 0 {
                let status = if info.si_code == libc::CLD_EXITED { Status::Code } else { Status::Signal };
                return Ok(status(info.si_status()));
            }
        }
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
}
