//! Linux: `/proc`, pidfds and the child subreaper.

use std::{
    fs::{self, File},
    io::{self, PipeReader},
    net::{IpAddr, SocketAddr},
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd, RawFd},
        unix::fs::FileExt,
    },
    path::PathBuf,
    ptr,
};

use bstr::ByteSlice;
use nix::{
    errno::Errno,
    fcntl::{FcntlArg, fcntl},
    sys::{
        prctl,
        resource::{Resource, getrlimit, rlim_t, setrlimit},
        signal::Signal,
    },
};

use super::{Pid, Process, own_pid};

pub const SPAWN_FLAGS: libc::c_int = libc::POSIX_SPAWN_SETSID as libc::c_int;

/// Keeps the machine awake while the command that follows runs.
pub const INHIBITOR: &[&str] = &["systemd-inhibit", "--what=sleep", "--who=agentflows", "--why=Runs are active"];

/// Unlike the file's path, this still names the running version after an upgrade has replaced it.
pub fn own_program() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// Covers descriptors that we inherited, or that a library opened, without close-on-exec.
#[allow(unsafe_code)]
pub fn close_other_descriptors(actions: &mut libc::posix_spawn_file_actions_t) -> libc::c_int {
    // SAFETY: the call only appends to the list that the reference points to.
    unsafe { libc::posix_spawn_file_actions_addclosefrom_np(actions, 3) }
}

/// Fewer, larger reads. A refusal only leaves the pipe as it was.
pub fn widen(pipe: &PipeReader, bytes: usize) {
    let _ = fcntl(pipe, FcntlArg::F_SETPIPE_SZ(bytes as libc::c_int));
}

pub fn limit_memory(bytes: u64) -> io::Result<()> {
    let bytes = getrlimit(Resource::RLIMIT_AS)?.1.min(bytes);
    Ok(setrlimit(Resource::RLIMIT_AS, bytes, bytes)?)
}

/// A descriptor that becomes readable when the process has ended.
#[allow(unsafe_code)]
pub fn exit_alarm(pid: Pid) -> io::Result<OwnedFd> {
    // SAFETY: `pidfd_open` takes two integers, and gives a new descriptor that nothing else owns.
    unsafe { Ok(OwnedFd::from_raw_fd(Errno::result(libc::syscall(libc::SYS_pidfd_open, pid, 0))? as RawFd)) }
}

/// Does nothing if the process is gone, even when another has its pid.
#[allow(unsafe_code)]
pub fn signal(target: &Process, signal: Signal) {
    let Ok(pidfd) = exit_alarm(target.pid) else { return };
    if process(target.pid).is_some_and(|now| now.started == target.started) {
        let no_info = ptr::null::<libc::siginfo_t>();
        // SAFETY: the descriptor is open, and the call accepts a null `info`.
        unsafe { libc::syscall(libc::SYS_pidfd_send_signal, pidfd.as_raw_fd(), signal as libc::c_int, no_info, 0) };
    }
}

pub fn processes() -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| process(entry.file_name().to_str()?.parse().ok()?)).collect()
}

pub fn process(pid: Pid) -> Option<Process> {
    let mut stat = [0; 1024];
    let length = File::open(format!("/proc/{pid}/stat")).ok()?.read_at(&mut stat, 0).ok()?;
    // The name before the last bracket may hold anything. The fields after it start at number 3 of proc_pid_stat(5).
    let fields: Vec<&str> = stat[..length].rsplit_once_str(") ")?.1.to_str().ok()?.split(' ').collect();
    let field = |number: usize| fields.get(number - 3).copied();
    Some(Process {
        pid,
        parent: field(4)?.parse().ok()?,
        session: field(6)?.parse().ok()?,
        started: field(22)?.parse().ok()?,
        // A process whose first thread has ended reads as a zombie while its others work on.
        dead: matches!(field(3)?, "Z" | "X") && matches!(field(20)?, "0" | "1"),
    })
}

/// Whether an entry of the environment that the process started with begins with `prefix`.
pub fn has_variable(pid: Pid, prefix: &str) -> bool {
    has_entry(pid, "environ", prefix)
}

pub fn has_argument(pid: Pid, prefix: &str) -> bool {
    has_entry(pid, "cmdline", prefix)
}

fn has_entry(pid: Pid, list: &str, prefix: &str) -> bool {
    fs::read(format!("/proc/{pid}/{list}"))
        .is_ok_and(|entries| entries.split(|&byte| byte == 0).any(|entry| entry.starts_with(prefix.as_bytes())))
}

/// The inode of this machine's TCP socket at `from` that is connected to `to`, or 0 if it has been closed.
pub fn socket_between(from: SocketAddr, to: SocketAddr) -> Option<u64> {
    // The tables print an address as 32-bit words in the machine's byte order.
    let show = |address: SocketAddr, as_v6: bool| {
        let octets = match address.ip().to_canonical() {
            IpAddr::V4(ip) if as_v6 => ip.to_ipv6_mapped().octets().to_vec(),
            IpAddr::V4(ip) => ip.octets().to_vec(),
            IpAddr::V6(ip) => ip.octets().to_vec(),
        };
        let words: String =
            octets.as_chunks().0.iter().map(|&word| format!("{:08X}", u32::from_ne_bytes(word))).collect();
        format!("{words}:{:04X}", address.port())
    };
    [("tcp", false), ("tcp6", true)].into_iter().find_map(|(table, is_v6)| {
        let ends = format!(" {} {} ", show(from, is_v6), show(to, is_v6));
        let rows = fs::read_to_string(format!("/proc/self/net/{table}")).ok()?;
        rows.lines().find(|row| row.contains(&ends))?.split_whitespace().nth(9)?.parse().ok()
    })
}

pub fn holds_socket(pid: Pid, inode: u64) -> bool {
    let socket = PathBuf::from(format!("socket:[{inode}]"));
    let mut descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    descriptors.any(|descriptor| fs::read_link(descriptor.path()).is_ok_and(|target| target == socket))
}

/// The number that [`Adopter::tagging`] gave this process or an ancestor.
#[allow(unsafe_code)]
pub fn tag_of(pid: Pid) -> Option<u64> {
    let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: with no new limit, the call only fills in `limit`.
    if unsafe { libc::prlimit64(pid, libc::RLIMIT_LOCKS, ptr::null(), &mut limit) } == 0 {
        return (limit.rlim_cur != libc::RLIM64_INFINITY).then_some(limit.rlim_cur);
    }
    // The call is refused for a setgid program such as ssh-agent. The file is slower, but open to all.
    let limits = fs::read_to_string(format!("/proc/{pid}/limits")).ok()?;
    limits.lines().find_map(|line| line.strip_prefix("Max file locks"))?.split_whitespace().next()?.parse().ok()
}

/// Makes this process the parent of every orphan among its descendants.
pub struct Adopter {
    /// The children of the main thread, which is the one that the kernel hands orphans to. Not every kernel has it.
    children: Option<File>,
    lock_limits: (rlim_t, rlim_t),
}

impl Adopter {
    pub fn new() -> io::Result<Option<Self>> {
        prctl::set_child_subreaper(true)?;
        let children = File::open(format!("/proc/self/task/{}/children", own_pid())).ok();
        Ok(Some(Self { children, lock_limits: getrlimit(Resource::RLIMIT_LOCKS)? }))
    }

    /// Every orphan, and some children of our own. The kernel may skip one if another is reaped meanwhile.
    pub fn children(&self) -> Vec<Pid> {
        let Some(file) = &self.children else {
            let own = own_pid();
            return processes().iter().filter(|process| process.parent == own).map(|process| process.pid).collect();
        };
        let (mut list, mut page) = (Vec::new(), [0; 4096]);
        while let Ok(length @ 1..) = file.read_at(&mut page, list.len() as u64) {
            list.extend_from_slice(&page[..length]);
        }
        list.to_str_lossy().split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
    }

    /// Tags the child that `spawn` starts. Only one thread may be in here at a time.
    ///
    /// The tag is the soft limit on file locks. Linux has not enforced it since 2.4, and every descendant inherits it
    /// through `setsid`, a double fork and an emptied environment. Under a lower hard limit the child goes untagged.
    pub fn tagging<T>(&self, tag: u64, spawn: impl FnOnce() -> T) -> T {
        let (soft, hard) = self.lock_limits;
        let _ = setrlimit(Resource::RLIMIT_LOCKS, tag, hard);
        let spawned = spawn();
        let _ = setrlimit(Resource::RLIMIT_LOCKS, soft, hard);
        spawned
    }
}
