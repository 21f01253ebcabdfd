//! Taking up the unsettled runs that the last daemon left, and telling which of them may have killed it.

use super::{Supervisor, log, table::Table};
use crate::{
    config::Result,
    record::{Event, Lane, RunState, State, Status, Wait},
};

/// A run under which the daemon has died this often, with no step finished in between, may be what kills it.
const CRASHES_TOLERATED: u32 = 4;
/// From this many on, such runs take turns, so that one that only worked beside the cause is not blamed with it.
const CRASHES_TO_SUSPECT: u32 = 2;

impl Supervisor {
    pub(super) fn recover(&self) -> Result<()> {
        let runs = self.mirror.read(|db| db.runs_in(&[Lane::NeedsYou, Lane::Running, Lane::Stalled, Lane::Queued]))?;
        let mut table = self.table.lock();
        table.in_review = self.mirror.read(|db| db.workspaces_in_review())?.into_iter().collect();
        runs.iter().for_each(|run| table.file(run.clone()));
        // Their children may have moved on after they last looked.
        let parents = runs.iter().filter(|run| matches!(run.wait, Some(Wait::Children { .. })));
        table.nudged = parents.map(|run| (run.id().to_owned(), Default::default())).collect();
        self.sweep_envs(|id| table.unsettled.contains_key(id) || table.in_review.contains_key(id))?;
        drop(table);

        runs.iter().for_each(|run| self.pick_up(run));
        Ok(())
    }

    /// Records what becomes of an unsettled run that this daemon has not had before.
    fn pick_up(&self, run: &RunState) {
        // A kill reaches the parent first. A child that has been queued or parked since then was resumed on purpose.
        let parent = run.origin.parent.as_ref().and_then(|parent| self.find(&parent.run).ok());
        let waited = run.gaps.last().map(|gap| gap.from);
        let orphaned = parent.is_some_and(|parent| parent.status == Status::Killed && parent.ended > waited);
        if orphaned || (run.wait.is_none() && run.status != Status::Queued) {
            log(
                run.id(),
                self.amend(run.id(), |recorder| {
                    let event = after_crash(&recorder.state(), orphaned);
                    recorder.record(event)
                })
                .map(drop),
            );
        }
    }

    /// Why `run` has to wait for another that the daemon has also kept dying under.
    pub(super) fn other_suspect(&self, table: &Table, run: &RunState) -> Option<String> {
        let is_suspect = |run: &RunState| run.crashes >= CRASHES_TO_SUSPECT;
        let mut at_work = table.active.iter().filter(|(_, other)| is_suspect(run) && other.has_slot).map(|(id, _)| id);
        let other = at_work.find(|id| self.find(id).is_ok_and(|other| is_suspect(&other)))?;
        Some(format!("waiting for run {other} to finish a step: the daemon keeps dying under both, so they take turns"))
    }

    /// Reads a run from its files again, because they have been found damaged or mended.
    pub(super) fn take_in_again(&self, id: &str) -> Result<()> {
        self.mirror.reload(id);
        self.claim(id)?;
        let run = self.find(id).inspect(|run| self.table.lock().file(run.clone()));
        // Admission would start it before it has been picked up.
        self.table.lock().pauses += 1;
        self.release(id);
        run.iter().filter(|run| !run.status.is_settled()).for_each(|run| self.pick_up(run));
        let mut table = self.table.lock();
        table.pauses -= 1;
        self.stir(&mut table);
        run.map(drop)
    }
}

fn after_crash(state: &State, orphaned: bool) -> Event {
    let run = &state.run;
    let mut open = state.steps.values().filter(|step| step.open).peekable();
    // A parent that only waits is not to blame, and a person's word to resume it would reach its children unseen.
    let only_waits = open.peek().is_some() && open.all(|step| step.child.is_some());
    if orphaned {
        Event::killed()
    } else if only_waits {
        Event::RunQueued { reason: Event::DAEMON_DIED.into(), crashed: false }
    } else if run.crashes >= CRASHES_TOLERATED {
        let reason = format!("the daemon died {} times while this run was in step `{}`", run.crashes + 1, run.step);
        Event::RunParked { wait: Wait::Unsafe, reason }
    } else {
        Event::RunQueued { reason: Event::DAEMON_DIED.into(), crashed: true }
    }
}
