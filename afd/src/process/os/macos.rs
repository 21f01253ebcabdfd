//! macOS: no subreaper, tag or Landlock. Descendants are found by ancestry, session and the marker variable.

use std::{
    env,
    io::{self, PipeReader},
    net::SocketAddr,
    os::fd::OwnedFd,
    path::PathBuf,
    process::Command,
    thread,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd,
};

use super::{Pid, Process, await_exit};

/// `POSIX_SPAWN_SETSID` and `POSIX_SPAWN_CLOEXEC_DEFAULT` of `<sys/spawn.h>`.
pub const SPAWN_FLAGS: libc::c_int = 0x0400 | 0x4000;

/// Keeps the machine awake while the command that follows runs.
pub const INHIBITOR: &[&str] = &["caffeinate", "-i"];

pub fn own_program() -> io::Result<PathBuf> {
    env::current_exe()
}

/// [`SPAWN_FLAGS`] does this.
pub fn close_other_descriptors(_: &mut libc::posix_spawn_file_actions_t) -> libc::c_int {
    0
}

/// Pipes grow by themselves.
pub fn widen(_: &PipeReader, _bytes: usize) {}

/// The system enforces no limit on address space.
pub fn limit_memory(_bytes: u64) -> io::Result<()> {
    Ok(())
}

/// A descriptor that hangs up when the child has ended.
pub fn exit_alarm(pid: Pid) -> io::Result<OwnedFd> {
    let (reader, writer) = io::pipe()?;
    thread::Builder::new().spawn(move || {
        let _ = await_exit(Some(pid));
        drop(writer);
    })?;
    Ok(reader.into())
}

pub fn signal(target: &Process, signal: Signal) {
    if process(target.pid).is_some_and(|now| now.started == target.started) {
        let _ = kill(unistd::Pid::from_raw(target.pid), signal);
    }
}

const COLUMNS: &str = "pid=,ppid=,state=,lstart=";

pub fn processes() -> Vec<Process> {
    ps(&["-ax", "-o", COLUMNS]).lines().filter_map(parse_row).collect()
}

pub fn process(pid: Pid) -> Option<Process> {
    parse_row(&ps(&["-p", &pid.to_string(), "-o", COLUMNS]))
}

fn parse_row(row: &str) -> Option<Process> {
    let mut fields = row.split_whitespace();
    let (pid, parent) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
    let dead = fields.next()?.starts_with('Z');
    let started = jiff::civil::DateTime::strptime("%a %b %d %T %Y", fields.collect::<Vec<_>>().join(" ")).ok()?;
    let started = started.duration_since(jiff::civil::DateTime::ZERO).as_secs().unsigned_abs();
    let session = unistd::getsid(Some(unistd::Pid::from_raw(pid))).map_or(0, unistd::Pid::as_raw);
    Some(Process { pid, parent, session, started, dead })
}

pub fn has_variable(pid: Pid, prefix: &str) -> bool {
    ps(&["-Eww", "-p", &pid.to_string(), "-o", "command="]).contains(&format!(" {prefix}"))
}

pub fn has_argument(pid: Pid, prefix: &str) -> bool {
    ps(&["-ww", "-p", &pid.to_string(), "-o", "command="]).contains(&format!(" {prefix}"))
}

/// Not through the spawn path, whose clean-up is what calls this.
fn ps(arguments: &[&str]) -> String {
    let output = Command::new("/bin/ps").args(arguments).env_clear().output();
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}

/// The system has no table of sockets that an ordinary user can read as a file.
pub fn socket_between(_from: SocketAddr, _to: SocketAddr) -> Option<u64> {
    None
}

pub fn holds_socket(_: Pid, _inode: u64) -> bool {
    false
}

pub fn tag_of(_: Pid) -> Option<u64> {
    None
}

pub enum Adopter {}

impl Adopter {
    pub fn new() -> io::Result<Option<Self>> {
        Ok(None)
    }

    pub fn children(&self) -> Vec<Pid> {
        match *self {}
    }

    pub fn tagging<T>(&self, _tag: u64, _spawn: impl FnOnce() -> T) -> T {
        match *self {}
    }
}

#[derive(Debug)]
pub enum WriteRules {}

impl WriteRules {
    pub fn new(_writable: &[PathBuf]) -> io::Result<Option<Self>> {
        Ok(None)
    }

    pub fn enforce<T: Send>(&self, _spawn: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        match *self {}
    }
}
