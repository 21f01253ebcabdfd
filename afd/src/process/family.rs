//! The daemon's children: those that it started, and the orphans that it adopts.

use std::{
    collections::BTreeMap,
    io,
    path::Path,
    ptr,
    sync::OnceLock,
    thread::{self, Thread},
    time::Duration,
};

use parking_lot::Mutex;

use super::{
    mark::{Folder, Role},
    os::{self, Adopter, Pid},
};
use crate::config::{Context, Result};

/// Keeps the reaper from waking for each step of a fast chain.
const REAPER_REST: Duration = Duration::from_millis(50);

static FOLDER: OnceLock<Folder> = OnceLock::new();
static ADOPTION: OnceLock<Adoption> = OnceLock::new();
/// Held from before a child exists until it is in [`STARTED`]. Taken before that lock.
static SPAWNING: Mutex<()> = Mutex::new(());
/// Unreaped children that we started, and whether each is a step. Held while reaping, and while listing orphans.
static STARTED: Mutex<BTreeMap<Pid, bool>> = Mutex::new(BTreeMap::new());

struct Adoption {
    adopter: Adopter,
    reaper: Thread,
}

/// Makes this process the daemon of `state_dir`, which must exist: no descendant can leave its family from now on.
/// Without this, one that both leaves its session and empties its environment is lost once its parent has ended.
///
/// Any child that was not started through this module may be reaped behind its starter's back.
pub fn init(state_dir: &Path) -> Result<()> {
    if FOLDER.set(Folder::of(state_dir)).is_ok()
        && let Some(adopter) = Adopter::new().cannot("adopt the orphans of steps")?
    {
        let reaper = thread::Builder::new().name("reaper".into()).spawn(reap_forever).cannot("start a thread")?;
        ADOPTION.get_or_init(|| Adoption { adopter, reaper: reaper.thread().clone() });
    }
    Ok(())
}

/// Whether `pid` belongs to a step of this daemon. One that has already ended cannot be cleared, so it counts.
pub fn is_step_process(pid: i32) -> bool {
    let own = os::own_pid();
    let Some(mut process) = os::process(pid) else { return true };
    if !has_steps() && orphans().is_some_and(|orphans| orphans.is_empty()) {
        return false;
    }
    while process.pid != own {
        if let Some(&is_step) = STARTED.lock().get(&process.session) {
            return is_step;
        }
        if FOLDER.get().is_some_and(|folder| folder.marks(process.pid)) {
            return true;
        }
        if process.parent == own {
            // An orphan with no mark is a step's unless it shows otherwise. Process 1 adopts everyone's, though.
            let helper = FOLDER.get().map(|folder| folder.helper_tag());
            return adopts() && own != 1 && os::tag_of(process.pid) != helper;
        }
        // If the parent has just ended, the process has a new one.
        match os::process(process.parent)
            .or_else(|| os::process(process.pid).filter(|now| now.parent != process.parent))
        {
            Some(next) => process = next,
            None if os::process(process.pid).is_some() => return false,
            None => return is_step_process(pid),
        }
    }
    false
}

pub fn has_steps() -> bool {
    let _spawning = SPAWNING.lock();
    STARTED.lock().values().any(|&is_step| is_step)
}

pub fn adopts() -> bool {
    ADOPTION.get().is_some()
}

pub fn folder(state_dir: &Path) -> Folder {
    FOLDER.get().copied().unwrap_or_else(|| Folder::of(state_dir))
}

/// Tags and records the child that `spawn` starts. It must later be given to [`reap`].
pub fn admit(role: &Role, spawn: impl FnOnce() -> io::Result<Pid>) -> io::Result<Pid> {
    let _spawning = SPAWNING.lock();
    let pid = match ADOPTION.get().zip(FOLDER.get()) {
        Some((adoption, &folder)) => {
            adoption.adopter.tagging(role.tag(folder), spawn).inspect(|_| adoption.reaper.unpark())?
        }
        None => spawn()?,
    };
    STARTED.lock().insert(pid, !matches!(role, Role::Helper));
    Ok(pid)
}

/// Reaps a child that we started. False if it is still alive.
pub fn reap(pid: Pid) -> bool {
    let mut started = STARTED.lock();
    reap_if_dead(pid) && started.remove(&pid).is_some()
}

#[allow(unsafe_code)]
fn reap_if_dead(pid: Pid) -> bool {
    // SAFETY: the call accepts a null status.
    unsafe { libc::waitpid(pid, ptr::null_mut(), libc::WNOHANG) != 0 }
}

/// The children that we did not start, alive or not, at the price of one read. `None` if we adopt none.
pub fn orphans() -> Option<Vec<Pid>> {
    let adoption = ADOPTION.get()?;
    let started = STARTED.lock();
    Some(adoption.adopter.children().into_iter().filter(|pid| !started.contains_key(pid)).collect())
}

pub fn reap_orphans() {
    if orphans().is_some_and(|orphans| !orphans.is_empty()) {
        let _spawning = SPAWNING.lock();
        for orphan in orphans().unwrap_or_default() {
            let _listing = STARTED.lock();
            reap_if_dead(orphan);
        }
    }
}

/// A step that stops its own background server waits for the pid to vanish, so this cannot be left to the step's end.
fn reap_forever() {
    loop {
        let childless = os::await_exit(None).is_err();
        reap_orphans();
        thread::sleep(REAPER_REST);
        if childless {
            thread::park();
        }
    }
}
