//! A run's time on a thread: from admission until it settles, parks or is stopped.

use std::{panic, sync::Arc};

use super::{Supervisor, dispatch, log, settle::settle, workplace::context};
use crate::{
    config::{Env, Error, ErrorKind, Result},
    process::Cancel,
    record::{Event, Frozen, Observer, Recorder, RunState, State, Status, Wait, crash_point, files},
    step::{self, Parking},
};

/// A run that runs out of space this often in a row needs more than the floor, or needs it on another disk.
const DISK_WAITS: usize = 3;

/// A bundle that is open for its run's thread.
pub struct Opened {
    pub recorder: Arc<Recorder>,
    pub frozen: Frozen,
    pub env: Env,
}

pub enum Ending {
    Settled { state: Status, reason: String, red_verdict: bool },
    Parked(Parking),
    Stopped,
}

impl Ending {
    pub fn failed(reason: String) -> Self {
        Self::Settled { state: Status::Failed, reason, red_verdict: false }
    }
}

impl Supervisor {
    pub(super) fn stint(self: &Arc<Self>, mut run: RunState, opened: Option<Opened>, cancel: Cancel) {
        let id = &run.id().to_owned();
        let reopen =
            || Ok(Opened { recorder: self.open(id)?, frozen: self.bundle(id).frozen()?, env: self.env_of(id) });
        let opened = match opened.map_or_else(reopen, Ok) {
            Ok(opened) => opened,
            Err(error @ Error { kind: ErrorKind::Damaged, .. }) => return self.give_up_claim(id, &error),
            Err(error) => {
                tracing::error!("{id}: {error}");
                (run.status, run.wait, run.reason) = (Status::NeedsYou, Some(Wait::Fault), error.to_string());
                return self.hand_back(run, Status::Queued);
            }
        };
        let recorder = opened.recorder.clone();
        self.table.lock().active.entry(id.clone()).and_modify(|run| run.recorder = Some(recorder.clone()));

        let worked = panic::catch_unwind(panic::AssertUnwindSafe(|| self.work(opened, cancel)));
        let ending =
            worked.unwrap_or_else(|_| Err(Error::system("afd has a bug; `afctl daemon logs` has the details")));
        let ending = ending.unwrap_or_else(|error| match error.kind {
            ErrorKind::DiskFull => {
                self.observer.disk_full();
                let wait = if waits_for_disk(&recorder.state()) < DISK_WAITS { Wait::Disk } else { Wait::Fault };
                Ending::Parked(Parking { wait, reason: format!("the disk is full: {}", error.message) })
            }
            _ => Ending::failed(error.to_string()),
        });
        let killed = self.table.lock().active.get_mut(id).is_some_and(|run| {
            run.leaving = true;
            run.killed
        });
        let event = match ending {
            _ if killed => Event::killed(),
            Ending::Settled { state, reason, red_verdict } => Event::RunSettled { state, reason, red_verdict },
            Ending::Parked(Parking { wait, reason }) => Event::RunParked { wait, reason },
            Ending::Stopped => Event::RunQueued { reason: "the daemon stopped".into(), crashed: false },
        };
        let _due = self.mark_notices_due(id);
        let recorded = recorder.record(event);
        log(id, recorded.clone().and_then(|()| recorder.checkpoint()));
        crash_point("after-settle");
        let mut run = recorder.state().run.clone();
        recorder.close();
        if recorded.is_err() {
            // The trace still says that it is running, so it goes on as after a crash once it can be written.
            (run.status, run.wait) = (Status::Queued, Some(Wait::Disk));
        }
        if run.status.is_settled() {
            log(id, files::remove(&recorder.bundle.private_tmp()));
        }
        self.hand_back(run, Status::Running);
    }

    fn work(self: &Arc<Self>, opened: Opened, cancel: Cancel) -> Result<Ending> {
        let Opened { recorder, frozen, env } = opened;
        recorder.record(Event::RunStarted)?;
        let was_under_way = recorder.state().run.place.is_some();
        let (stage, _port) = match self.set_stage(&recorder, &frozen, env, cancel.clone()) {
            Err(_) if cancel.is_cancelled() => return Ok(Ending::Stopped),
            Err(error) if was_under_way && error.kind != ErrorKind::DiskFull => {
                return Ok(Ending::Parked(Parking { wait: Wait::Fault, reason: format!("it cannot go on: {error}") }));
            }
            stage => stage?,
        };
        if let Some(parking) = step::recover(&stage)? {
            return Ok(Ending::Parked(parking));
        }
        if let Some(ending) = dispatch::set_up(&stage)? {
            return Ok(ending);
        }
        let context = {
            let state = recorder.state();
            context(&recorder.bundle, &state, &frozen, state.run.round())?
        };
        match dispatch::round(self, &stage, &frozen, &context)? {
            Ok(verdict) => settle(&stage, verdict),
            Err(ending) => Ok(ending),
        }
    }
}

/// How often the run has waited for space since a step finished or a person resumed it.
fn waits_for_disk(state: &State) -> usize {
    let progress = state.steps.values().filter_map(|step| step.ended).max();
    state.run.gaps.iter().rev().take_while(|gap| gap.cause == Wait::Disk.name() && Some(gap.from) > progress).count()
}
