//! The runs that are not settled, and who may write each bundle.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use jiff::Timestamp;
use parking_lot::MutexGuard;

use super::{Supervisor, holds::Holds, log};
use crate::{
    config::{Error, ErrorKind, Result},
    process::Cancel,
    record::{Lane, Origin, Recorder, RunState, Status, Wait},
};

/// Runs are admitted oldest first.
pub type Order = (Timestamp, String);

pub fn order(run: &RunState) -> Order {
    (run.created, run.id().to_owned())
}

#[derive(Default)]
pub struct Table {
    /// Queued and parked runs. They hold nothing but this entry.
    pub waiting: BTreeMap<Order, RunState>,
    pub active: HashMap<String, Active>,
    /// Every run in `waiting` or `active`.
    pub unsettled: HashMap<String, Order>,
    /// Runs whose bundle is open for writing.
    pub claimed: HashSet<String>,
    /// The workspace of each run in review.
    pub in_review: HashMap<String, Option<String>>,
    /// Parents that must look at their children again, each with those that have changed since it last looked.
    pub nudged: HashMap<String, HashSet<String>>,
    pub holds: Holds,
    /// Parents that are waiting to get a slot back. They go before any queued run.
    pub wanting_slot: usize,
    pub paused: bool,
    /// Admission waits while several runs are being released together.
    pub pauses: u32,
    pub draining: bool,
    pub stopping: bool,
    /// The mirror is marked as in step with the files, so no bundle may be written any more.
    pub closed: bool,
    /// Admission has to look again.
    pub stirred: bool,
}

/// A run that has a thread.
pub struct Active {
    pub origin: Origin,
    pub recorder: Option<Arc<Recorder>>,
    pub cancel: Cancel,
    pub killed: bool,
    pub has_slot: bool,
    /// It is recording how its stint ended, and will let go in a moment.
    pub leaving: bool,
}

impl Table {
    pub fn slots_taken(&self) -> usize {
        self.active.values().filter(|run| run.has_slot).count()
    }

    pub fn unsettled_origins(&self) -> impl Iterator<Item = &Origin> {
        self.waiting.values().map(|run| &run.origin).chain(self.active.values().map(|run| &run.origin))
    }

    pub fn waiting_run(&self, id: &str) -> Option<&RunState> {
        self.waiting.get(self.unsettled.get(id)?)
    }

    /// Files a run that has no thread under its present state.
    pub fn file(&mut self, run: RunState) {
        let id = run.id().to_owned();
        self.forget(&id);
        self.holds.follow(&run);
        if let Some(parent) = run.origin.parent.as_ref().filter(|parent| self.unsettled.contains_key(&parent.run)) {
            self.nudged.entry(parent.run.clone()).or_default().insert(id.clone());
        }
        if run.status == Status::Review {
            self.in_review.insert(id, run.origin.workspace);
        } else if run.status.is_settled() {
            self.nudged.remove(&id);
        } else {
            self.unsettled.insert(id, order(&run));
            self.waiting.insert(order(&run), run);
        }
    }

    /// `parent` has seen `child` as it is now. Waking it for that would take it out of `needs_you` for a moment.
    pub fn mark_seen(&mut self, parent: &str, child: &str) {
        if self.nudged.get_mut(parent).is_some_and(|unseen| unseen.remove(child) && unseen.is_empty()) {
            self.nudged.remove(parent);
        }
    }

    /// Has the thread of an active run end it as killed. False if it has none.
    pub fn mark_killed(&mut self, id: &str) -> bool {
        let Some(run) = self.active.get_mut(id) else { return false };
        run.killed = true;
        run.cancel.cancel();
        true
    }

    pub fn forget(&mut self, id: &str) {
        self.active.remove(id);
        self.in_review.remove(id);
        if let Some(order) = self.unsettled.remove(id) {
            self.waiting.remove(&order);
        }
    }
}

impl Supervisor {
    /// Wakes admission, and everyone who waits for the table to change.
    pub(super) fn stir(&self, table: &mut MutexGuard<Table>) {
        table.stirred = true;
        self.changed.notify_all();
    }

    /// Opens the bundle of a run that has no thread, lets `act` append to it, and files the run anew.
    pub(super) fn amend<T>(&self, id: &str, act: impl FnOnce(&Arc<Recorder>) -> Result<T>) -> Result<(RunState, T)> {
        self.claim(id)?;
        let recorder = self.open(id).inspect_err(|error| self.give_up_claim(id, error))?;
        let before = recorder.state().run.clone();
        let acted = act(&recorder).and_then(|answer| recorder.checkpoint().map(|()| answer));
        let run = recorder.state().run.clone();
        recorder.close();
        if run.seq == before.seq {
            self.release(id);
        } else {
            self.hand_back(run.clone(), before.status);
        }
        Ok((run, acted?))
    }

    /// Waits until nobody else writes the run's bundle. A run that is at work refuses.
    pub(super) fn claim(&self, id: &str) -> Result<()> {
        let mut table = self.table.lock();
        while table.closed || !table.claimed.insert(id.to_owned()) {
            if table.closed {
                return Err(Error::system("the daemon is stopping").hint("try again"));
            }
            if table.active.get(id).is_some_and(|run| !run.leaving) {
                return Err(Error::conflict(format!("run {id} is running")).hint("wait for it, or kill it first"));
            }
            self.changed.wait(&mut table);
        }
        Ok(())
    }

    pub(super) fn release(&self, id: &str) {
        let mut table = self.table.lock();
        table.claimed.remove(id);
        self.stir(&mut table);
    }

    /// A damaged bundle is never written: its frozen files and its trace are checked first.
    pub(super) fn open(&self, id: &str) -> Result<Arc<Recorder>> {
        let bundle = self.bundle(id);
        let opened =
            bundle.frozen().and_then(|_| Recorder::open(bundle, self.mask(&self.env_of(id)), self.observer.clone()));
        opened.map_err(|error| {
            if error.kind == ErrorKind::Damaged { error.about(&format!("run {id} is damaged")) } else { error }
        })
    }

    /// For a bundle that would not open.
    pub(super) fn give_up_claim(&self, id: &str, error: &Error) {
        if error.kind == ErrorKind::Damaged {
            self.mirror.reload(id);
            self.table.lock().forget(id);
        }
        self.release(id);
    }

    /// Gives up the claim on a run whose state has gone from `was` to the present one.
    pub(super) fn hand_back(&self, run: RunState, was: Status) {
        let id = run.id().to_owned();
        if run.status.lane() == Lane::Finished {
            log(&id, self.forget_env(&id));
        }
        if run.status != was && !matches!(run.wait, Some(Wait::Children { .. })) {
            self.send_notices(&run);
        }
        let mut table = self.table.lock();
        table.claimed.remove(&id);
        table.file(run);
        self.stir(&mut table);
    }
}
