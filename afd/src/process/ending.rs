//! Ending a set of processes with all their descendants: SIGTERM, and SIGKILL for those that stay.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use nix::sys::signal::Signal;
use parking_lot::Mutex;

use super::{
    family,
    mark::{Mark, Role},
    os::{self, Pid, Process},
    spawn::Child,
};

/// Between SIGTERM and SIGKILL. The agent CLIs save their session and usage well within it.
pub const GRACE: Duration = Duration::from_secs(1);
/// A process that outlasts SIGKILL by this much is stuck in the kernel, or belongs to another user.
const KILL_PATIENCE: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

pub struct Ending<'a> {
    is_root: Box<dyn Fn(&Process) -> bool + 'a>,
    /// By pid and start time. A process that was found once stays found when it loses its parent.
    found: HashSet<(Pid, u64)>,
    kill_at: Instant,
}

impl<'a> Ending<'a> {
    /// Covers the processes that `is_root` picks and their descendants, but never this process or its children.
    pub fn of(is_root: impl Fn(&Process) -> bool + 'a) -> Self {
        Self { is_root: Box::new(is_root), found: HashSet::new(), kill_at: Instant::now() + GRACE }
    }

    /// Covers a child, its session and whatever bears its mark. The borrow keeps it unreaped, so its pid is not reused.
    pub fn of_child(child: &'a Child) -> Self {
        let own = os::own_pid();
        let born = os::process(child.pid).map_or(0, |leader| leader.started);
        Self::of(move |process| {
            let may_be_orphan = process.started >= born && (process.parent == own || !family::adopts());
            process.pid == child.pid
                || process.session == child.pid
                || may_be_orphan && matches!(&child.role, Role::Step(mark) if mark.is_on(process.pid))
        })
    }

    /// Sends the signal that is due, and says how many processes were still alive.
    pub fn signal(&mut self) -> usize {
        let alive = self.alive();
        let overdue = Instant::now() >= self.kill_at;
        for process in &alive {
            let is_new = self.found.insert((process.pid, process.started));
            if overdue {
                os::signal(process, Signal::SIGKILL);
            } else if is_new {
                os::signal(process, Signal::SIGTERM);
                os::signal(process, Signal::SIGCONT);
            }
        }
        alive.len()
    }

    /// Returns when all have ended, with how many there were.
    pub fn finish(mut self) -> usize {
        let give_up_at = self.kill_at.max(Instant::now()) + KILL_PATIENCE;
        let mut pause = Duration::from_millis(1);
        // One pass over the table can miss a process that forks and exits during it.
        while self.signal() > 0 || self.signal() > 0 {
            if Instant::now() >= give_up_at {
                let pids: Vec<Pid> = self.alive().iter().map(|process| process.pid).collect();
                tracing::warn!(?pids, "these processes outlived SIGKILL, and are left behind");
                break;
            }
            thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        family::reap_orphans();
        self.found.len()
    }

    /// Parents come first, so that a shell does not go on to its next command when its child dies.
    fn alive(&self) -> Vec<Process> {
        let mut members = Vec::new();
        let mut others: HashMap<Pid, Vec<Process>> = HashMap::new();
        for &process in living_processes().iter() {
            if self.found.contains(&(process.pid, process.started)) || (self.is_root)(&process) {
                members.push(process);
            } else {
                others.entry(process.parent).or_default().push(process);
            }
        }
        let mut next = 0;
        while let Some(member) = members.get(next) {
            members.extend(others.remove(&member.pid).unwrap_or_default());
            next += 1;
        }
        members
    }
}

/// All but this one, oldest first, as of some time after the call. Steps that end together share one pass over the table.
fn living_processes() -> Arc<[Process]> {
    static LATEST: Mutex<Option<(Instant, Arc<[Process]>)>> = Mutex::new(None);
    let asked_at = Instant::now();
    let mut latest = LATEST.lock();
    if let Some((_, table)) = latest.as_ref().filter(|(began, _)| *began > asked_at) {
        return Arc::clone(table);
    }
    let (began, own) = (Instant::now(), os::own_pid());
    let mut table = os::processes();
    table.retain(|process| process.pid != own && !process.dead);
    table.sort_by_key(|process| process.started);
    Arc::clone(&latest.insert((began, table.into())).1)
}

/// Whether a step whose main process has ended needs a search for what it left. In the daemon this is seldom so.
pub fn may_have_leftovers(leader: Pid, mark: &Mark) -> bool {
    // An orphan that has just ended may have left another.
    let is_suspect =
        |pid| mark.is_on(pid) || os::process(pid).is_none_or(|orphan| orphan.dead || orphan.session == leader);
    family::orphans().is_none_or(|orphans| orphans.into_iter().any(is_suspect))
}
