//! A run's time on a thread: from admission until it settles, parks or is stopped.

use std::{panic, sync::Arc};

use super::{Supervisor, dispatch, host::RunHost, log, prepare};
use crate::{
    config::{Context, Env, Error, ErrorKind, Result, Workspace},
    drivers::{PastStep, RunContext, Verdict},
    process::{self, Cancel, Owner, Port, Protection},
    record::{
        Bundle, Event, Frozen, Observer, Place, Recorder, RunState, State, Status, StepKind, StepStatus, Wait,
        WorkflowKind, clip, crash_point, files,
    },
    step::{self, Parking, SETUP_STEP, SharedTree, Stage},
    tree::{Base, Checkout, Supervision, Tracker},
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
            _ if killed => Event::RunSettled { state: Status::Killed, reason: "killed".into(), red_verdict: false },
            Ending::Settled { state, reason, red_verdict } => Event::RunSettled { state, reason, red_verdict },
            Ending::Parked(Parking { wait, reason }) => Event::RunParked { wait, reason },
            Ending::Stopped => Event::RunQueued { reason: "the daemon stopped".into(), crashed: false },
        };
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

    fn set_stage(
        self: &Arc<Self>,
        recorder: &Arc<Recorder>,
        frozen: &Frozen,
        mut env: Env,
        cancel: Cancel,
    ) -> Result<(Stage, Port)> {
        let host = Box::new(RunHost::new(self.clone(), recorder.clone(), frozen.settings.clone(), cancel.clone())?);
        let secrets = self.secrets(&env);
        // A batch only starts other runs.
        let workspace = frozen.settings.workspace.as_ref().filter(|_| frozen.workflow.kind != WorkflowKind::Batch);
        let tree = workspace.map(|workspace| self.open_tree(recorder, workspace, &env, &cancel)).transpose()?;
        if let Some(tree) = &tree {
            env = tree.checkout.step_env(&env)?;
        }
        let (run, bundle) = (recorder.state().run.clone(), &recorder.bundle);
        let port = process::free_port()?;
        env.insert("AF_RUN".into(), run.id().into());
        env.insert("AF_PORT".into(), port.number().to_string());
        env.insert("AF_ARTIFACTS".into(), bundle.artifacts().to_string_lossy().into_owned());
        let stage = Stage {
            recorder: recorder.clone(),
            places: self.places.clone(),
            settings: frozen.settings.clone(),
            model: run.origin.model.clone(),
            env,
            secrets,
            work_dir: work_dir(bundle, &run)?,
            confine_agents: frozen.workflow.kind != WorkflowKind::Graph,
            tree,
            cancel,
            host,
            sandboxes: Default::default(),
        };
        Ok((stage, port))
    }

    /// The run's worktree or checkout, made if this is its first stint.
    fn open_tree(
        &self,
        recorder: &Arc<Recorder>,
        workspace: &Workspace,
        env: &Env,
        cancel: &Cancel,
    ) -> Result<SharedTree> {
        let run = recorder.state().run.clone();
        let store = recorder.bundle.tree_store();
        if let Some(checkout) = checkout(&run)? {
            let tracker = Tracker::open(&checkout, workspace, &store, env)?;
            return Ok(SharedTree::new(checkout, tracker));
        }
        let mut base =
            Base { sha: run.origin.base.clone().unwrap_or_default(), branch: run.origin.base_branch.clone() };
        if let Some(branch) =
            run.origin.after.as_ref().map(|id| self.find(id)).transpose()?.and_then(|it| it.place?.branch)
        {
            base = prepare::repository(workspace)?.resolve_base(Some(&branch))?;
        }
        let owner = Owner { state_dir: self.places.state_dir.clone(), run: run.id().into(), step: SETUP_STEP.into() };
        let (worktree, supervision) =
            (self.places.worktrees().join(run.id()), Supervision { owner: Some(owner), cancel: cancel.clone() });
        let checkout = Checkout::prepare(workspace, run.id(), &worktree, &base, env, &supervision)?;
        crash_point("after-worktree");
        let mut tracker = Tracker::open(&checkout, workspace, &store, env)?;
        if let Some(fork) = &run.origin.fork {
            tracker.import(&self.bundle(&fork.run).tree_store())?;
        }

        let note = |text: String, warning| recorder.record(Event::Note { text, warning });
        let inherits = run.origin.parent.is_some() || run.origin.fork.is_some();
        if checkout.uncommitted_left_out && !inherits {
            note("the checkout has uncommitted changes, which the run's worktree starts without".into(), true)?;
        }
        if workspace.sandbox == crate::config::SandboxMode::Auto && Protection::of_auto() == Protection::Unavailable {
            note(
                "this system has no Landlock, so nothing stops steps from writing outside the work tree".into(),
                true,
            )?;
        }
        recorder.record(Event::CheckoutReady(Box::new(Place {
            branch: checkout.branch.clone(),
            worktree: checkout.branch.as_ref().map(|_| checkout.root.clone()),
            base: checkout.base.sha.clone(),
            checkout: serde_json::to_value(&checkout).cannot("record the checkout")?,
        })))?;
        Ok(SharedTree::new(checkout, tracker))
    }
}

/// How often the run has waited for space since a step finished or a person resumed it.
fn waits_for_disk(state: &State) -> usize {
    let progress = state.steps.values().filter_map(|step| step.ended).max();
    state.run.gaps.iter().rev().take_while(|gap| gap.cause == Wait::Disk.name() && Some(gap.from) > progress).count()
}

pub fn checkout(run: &RunState) -> Result<Option<Checkout>> {
    let read = |place: &Place| serde_json::from_value(place.checkout.clone()).cannot("read the run's checkout");
    run.place.as_ref().map(read).transpose()
}

/// Where a run's steps work: in its tree, else in the caller's folder, else among its artifacts.
pub fn work_dir(bundle: &Bundle, run: &RunState) -> Result<std::path::PathBuf> {
    Ok(checkout(run)?.map(|checkout| checkout.cwd).or(run.origin.cwd.clone()).unwrap_or_else(|| bundle.artifacts()))
}

/// What the driver of round `round` knows.
pub fn context(bundle: &Bundle, state: &State, frozen: &Frozen, round: u32) -> Result<RunContext> {
    let mut previous = Vec::new();
    for step in state.steps.values().filter(|step| step.round < round && !step.invalidated && step.id() != SETUP_STEP) {
        // One that never finished is there too, so that its id is not given out again.
        let result = bundle.result(step)?.unwrap_or_default();
        previous.push(PastStep { heading: step.heading.clone(), round: step.round, result });
    }
    let run = &state.run;
    Ok(RunContext {
        id: run.id().to_owned(),
        input: frozen.input.as_deref().map(prepare::input_text),
        input_file: frozen.input.as_ref().map(|_| bundle.input()),
        args: run.origin.args.clone(),
        round,
        feedback: run.rounds.get(round as usize - 1).and_then(|round| round.feedback.clone()),
        previous,
        workspace: frozen.settings.workspace.clone(),
        agents: frozen.settings.agents.keys().cloned().collect(),
        work_dir: work_dir(bundle, run)?,
        artifacts: bundle.artifacts(),
        no_cache: run.origin.no_cache,
    })
}

/// A run passes only if every step passed and the workflow's own verdict holds.
fn settle(stage: &Stage, verdict: Verdict) -> Result<Ending> {
    let state = stage.recorder.state();
    let round = state.run.round();
    let mut failed = state.steps.values().filter(|step| step.round == round && step.status == StepStatus::Failed);
    if let Some(first) = failed.next() {
        let more = Some(failed.count()).filter(|more| *more > 0).map(|more| format!(" (and {more} more)"));
        let text = first.failure.as_ref().map_or("", |failure| &failure.text);
        return Ok(Ending::failed(format!(
            "step `{}`{} failed: {}",
            first.id(),
            more.unwrap_or_default(),
            clip(text, 1000)
        )));
    }
    if !verdict.ok {
        let red_verdict = matches!(state.run.origin.kind, WorkflowKind::Script | WorkflowKind::Batch);
        return Ok(Ending::Settled {
            state: Status::Failed,
            reason: format!("not met: {}", verdict.claim),
            red_verdict,
        });
    }

    let origin = &state.run.origin;
    let for_review = origin.parent.as_ref().is_none_or(|parent| parent.reviewed);
    let mut writers =
        state.steps.values().filter(|step| !step.changes.is_empty() && step.id() != SETUP_STEP).peekable();
    let only_captured = writers.peek().is_some() && writers.all(|step| step.heading.kind == StepKind::Capture);
    let suggested = state.steps.values().rev().find_map(|step| step.handoff.as_ref()?["commit_message"].as_str());
    let named = [suggested.unwrap_or_default(), &origin.title, &origin.workflow];
    let message = named.into_iter().find(|text| !text.trim().is_empty()).unwrap_or_default().to_owned();
    drop(state);

    let mut status = Status::Done;
    if let Some(tree) = stage.tree.as_ref().filter(|tree| tree.checkout.branch.is_some() && !only_captured) {
        stage.recorder.sync()?;
        step::commit(stage, tree, &format!("_round{round}"), &message)?;
        if for_review && tree.alone(|tracker| tracker.has_changes())? {
            status = Status::Review;
        }
    }
    Ok(Ending::Settled { state: status, reason: verdict.claim, red_verdict: false })
}
