//! A long-lived child of the daemon's own, spoken to over pipes, and the limits that it puts on itself.

use std::{
    io::{self, PipeReader, PipeWriter},
    os::fd::AsFd,
    path::PathBuf,
    thread,
};

use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::{
        resource::{Resource, UsageWho, getrlimit, getrusage, setrlimit},
        signal::{Signal, raise},
        time::TimeValLike,
    },
};

use super::{
    Spec, Status,
    mark::Role,
    os,
    spawn::{Child, spawn},
};
use crate::config::{Context, Result};

/// Dropping it kills the child. Share it through an `Arc` to kill from another thread.
#[derive(Debug)]
pub struct Piped {
    child: Child,
    /// Holds the last words of a child that crashed. The child blocks if it fills the pipe.
    pub stderr: PipeReader,
}

impl Piped {
    pub fn kill(&self) {
        self.child.kill_group();
    }

    /// Blocks until the child has ended. It can be asked again.
    pub fn wait(&self) -> Result<Status> {
        os::await_exit(Some(self.child.pid)).cannot("learn how a process ended")
    }
}

/// Starts the `argv` of `spec` with its `cwd` and `env`, and gives the child with its stdin and stdout.
/// A child that calls [`confine_self`] dies with the daemon.
pub fn spawn_piped(spec: &Spec) -> Result<(Piped, PipeWriter, PipeReader)> {
    let (child_stdin, stdin) = io::pipe().cannot("make a pipe")?;
    let (stdout, child_stdout) = io::pipe().cannot("make a pipe")?;
    let (stderr, child_stderr) = io::pipe().cannot("make a pipe")?;
    let child = spawn(spec, Role::Helper, [child_stdin.as_fd(), child_stdout.as_fd(), child_stderr.as_fd()].map(Some))?;
    Ok((Piped { child, stderr }, stdin, stdout))
}

/// The path by which this program starts a copy of itself.
pub fn own_program() -> Result<PathBuf> {
    os::own_program().cannot("find the running program")
}

/// For the child of [`spawn_piped`]: caps its address space, which counts thread stacks too, and has it killed as soon
/// as nothing reads its stdout, however busy it is.
pub fn confine_self(memory_bytes: u64) -> Result<()> {
    // A parent-death signal would not do: it fires when the thread that spawned us ends.
    let die_with_reader = || {
        let stdout = io::stdout();
        while poll(&mut [PollFd::new(stdout.as_fd(), PollFlags::POLLHUP)], PollTimeout::NONE) == Err(Errno::EINTR) {}
        raise(Signal::SIGKILL)
    };
    thread::Builder::new().stack_size(64 * 1024).spawn(die_with_reader).cannot("start a thread")?;
    setrlimit(Resource::RLIMIT_CORE, 0, 0).cannot("turn off core dumps")?;
    os::limit_memory(memory_bytes).cannot("limit memory")
}

/// For the child of [`spawn_piped`]: it dies of SIGXCPU once it has used `seconds` more of processor time, rounded up to
/// a whole second. Each call replaces the last.
pub fn allow_cpu(seconds: u64) -> Result<()> {
    let usage = getrusage(UsageWho::RUSAGE_SELF).cannot("read the processor time used")?;
    let used = (usage.user_time() + usage.system_time()).num_milliseconds().unsigned_abs().div_ceil(1000);
    let (_, hard) = getrlimit(Resource::RLIMIT_CPU).cannot("read the limit on processor time")?;
    setrlimit(Resource::RLIMIT_CPU, hard.min(used.saturating_add(seconds)), hard).cannot("limit processor time")
}
