//! Starting up after whatever the last daemon left, pausing, and stopping.

use std::{path::PathBuf, sync::Arc};

use af_proto as proto;
use jiff::Timestamp;

use super::{Supervisor, disk, log, table::Table, view};
use crate::{
    config::{ConfigSource, Env, Places, Result},
    mirror::Mirror,
    process,
    record::{Event, Lane, RunState, State, Status, Wait, files},
};

/// A run under which the daemon has died this often, with no step finished in between, may be what kills it.
const CRASHES_TOLERATED: u32 = 4;
/// From this many on, such runs take turns, so that one that only worked beside the cause is not blamed with it.
const CRASHES_TO_SUSPECT: u32 = 2;

impl Supervisor {
    /// Recovers, and starts admitting runs. The caller holds the state folder's lock.
    pub fn start(places: Places, env: Env) -> Result<Arc<Self>> {
        for folder in [places.queue(), places.runs(), places.worktrees(), places.workflows()] {
            files::create_dir(&folder)?;
        }
        process::init(&places.state_dir)?;
        let stopped = process::stop_leftovers(&places.state_dir);
        if stopped > 0 {
            tracing::info!("stopped {stopped} processes that the last daemon left");
        }
        disk::make_room_to_start(&places.state_dir);
        let mirror = Mirror::open(&places)?;
        let supervisor = Arc::new(Self {
            config: ConfigSource::new(places.clone()),
            observer: Arc::new(disk::Observer::new(&places, mirror.clone())),
            table: Table { paused: pause_file(&places).exists(), ..Table::default() }.into(),
            changed: Default::default(),
            shares: Default::default(),
            keyed: Default::default(),
            started: Timestamp::now(),
            mirror,
            places,
            env,
        });
        supervisor.clear_staging()?;
        supervisor.post_leftovers();
        supervisor.recover()?;
        supervisor.watch_queue()?;
        let admitting = supervisor.clone();
        super::spawn("admission", move || admitting.admit_forever())?;
        Ok(supervisor)
    }

    fn recover(&self) -> Result<()> {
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

    /// While paused, nothing is admitted. It lasts across restarts.
    pub fn pause(&self, paused: bool) -> Result<()> {
        let file = pause_file(&self.places);
        if paused { files::replace(&file, b"") } else { files::remove(&file) }?;
        let mut table = self.table.lock();
        table.paused = paused;
        self.stir(&mut table);
        Ok(())
    }

    /// Admits nothing more.
    pub fn start_draining(&self) {
        let mut table = self.table.lock();
        table.draining = true;
        self.stir(&mut table);
    }

    pub fn wait_until_drained(&self) {
        self.changed.wait_while(&mut self.table.lock(), |table| !table.active.is_empty());
    }

    /// Stops every step, and leaves each run to go on at the next start.
    pub fn stop(&self) {
        let mut table = self.table.lock();
        table.stopping = true;
        table.active.values().for_each(|run| run.cancel.cancel());
        self.stir(&mut table);
        self.changed.wait_while(&mut table, |table| !table.claimed.is_empty());
        table.closed = true;
        drop(table);
        log("the mirror", self.mirror.close());
    }

    pub fn info(&self) -> Result<proto::InfoReply> {
        let lanes = self.mirror.read(|db| db.lane_counts())?;
        let config_problem = self.config.current().err().map(|error| error.to_string());
        let table = self.table.lock();
        Ok(proto::InfoReply {
            version: proto::VERSION.into(),
            pid: std::process::id(),
            started_ms: view::millis(self.started),
            config_dir: self.places.config_dir.display().to_string(),
            state_dir: self.places.state_dir.display().to_string(),
            config_problem,
            paused: table.paused,
            draining: table.draining,
            lanes,
            holds: table.holds.describe(),
            ..Default::default()
        })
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
        Event::RunQueued { reason: "the daemon died".into(), crashed: false }
    } else if run.crashes >= CRASHES_TOLERATED {
        let reason = format!("the daemon died {} times while this run was in step `{}`", run.crashes + 1, run.step);
        Event::RunParked { wait: Wait::Unsafe, reason }
    } else {
        Event::RunQueued { reason: "the daemon died".into(), crashed: true }
    }
}

fn pause_file(places: &Places) -> PathBuf {
    places.state_dir.join("paused")
}
