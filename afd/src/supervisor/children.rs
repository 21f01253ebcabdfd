//! Child runs: starting one for a step, waiting for it, and reading its result.

use std::{collections::BTreeSet, io};

use super::{
    host::RunHost,
    intake::{Birth, new_id},
    prepare::Prepared,
    refusals,
    request::RunRequest,
    resume::Resume,
};
use crate::{
    config::{Context, Error, Isolation, Result, limits},
    drivers,
    record::{
        ChildResult, Event, Failure, FailureKind, Outcome, Parent, RunState, Status, StepResult, StepStatus, Wait,
        WorkflowKind, crash_point, files,
    },
    step::{ChildAsk, ChildWorkflow, Parking, Progress, SETUP_STEP},
};

impl RunHost {
    pub(super) fn follow_child(&self, ask: &ChildAsk) -> Result<Progress> {
        let supervisor = &self.supervisor;
        let id = match &ask.step.child {
            Some(id) => id.clone(),
            None => self.start_child(ask)?,
        };
        if ask.step.cleared {
            self.revive(&id, ask.child.check)?;
        }
        if ask.step.child.is_none() || ask.step.cleared {
            self.recorder.record_step(ask.step.id(), [Event::ChildStarted { child: id.clone() }])?;
        }

        let unfinished = self.wait_for(&id);
        let child = supervisor.find(&id)?;
        let Some(progress) = unfinished else { return Ok(Progress::Finished(Box::new(self.result(ask, &child)?))) };
        // What the child has cost so far shows in its parent while that waits.
        if child.usage != ask.step.usage {
            let usage = child.usage.since(ask.step.usage);
            self.recorder.record_step(ask.step.id(), [Event::UsageReported { usage }])?;
        }
        Ok(progress)
    }

    /// `None` once the child has settled.
    fn wait_for(&self, id: &str) -> Option<Progress> {
        let mut table = self.supervisor.table.lock();
        while table.unsettled.contains_key(id) {
            table.mark_seen(self.recorder.id(), id);
            let waiting = table.waiting_run(id);
            if self.cancel.is_cancelled() || (table.draining && waiting.is_some()) {
                return Some(Progress::Stopped);
            }
            if let Some(child) = waiting.filter(|child| child.wait.as_ref().is_some_and(|wait| *wait != Wait::Disk)) {
                let wait = Wait::Children { wants_person: child.status.wants_person() };
                return Some(Progress::Parked(Parking { wait, reason: format!("child run {id}: {}", child.reason) }));
            }
            self.supervisor.changed.wait(&mut table);
        }
        table.mark_seen(self.recorder.id(), id);
        // A kill reaches the parent first, so a child that it took along is not mistaken for a result.
        self.cancel.is_cancelled().then_some(Progress::Stopped)
    }

    fn start_child(&self, ask: &ChildAsk) -> Result<String> {
        let (supervisor, child) = (&self.supervisor, ask.child);
        let above = self.recorder.state().run.origin.clone();
        // The key finds the child again if the daemon dies before the parent has recorded it.
        let key = format!("{}/{}/{}", above.id, ask.step.id(), ask.step.valid_from);
        if let Some(started) = supervisor.mirror.read(|db| db.run_with_key(&key))? {
            return Ok(started.origin.id);
        }
        let depth = above.parent.as_ref().map_or(1, |parent| parent.depth + 1);
        if depth > limits::CHILD_DEPTH {
            return Err(Error::invalid(format!("child runs may go only {} levels deep", limits::CHILD_DEPTH)));
        }
        let workflow = match &child.workflow {
            ChildWorkflow::Named(name) => drivers::find(&supervisor.places, name, &supervisor.places.config_dir)?,
            ChildWorkflow::Inline(workflow) => workflow.clone(),
        };
        let mut settings = self.settings.clone();
        let is_item = above.kind == WorkflowKind::Batch;
        if let Some(workspace) = settings.workspace.as_mut().filter(|_| !is_item) {
            workspace.isolation = Isolation::Worktree;
        }
        let request = RunRequest {
            workflow: workflow.name.clone(),
            input: child.input.clone().map(String::into_bytes),
            cwd: above.cwd.clone(),
            key: Some(key),
            args: if is_item {
                above.args.clone().into_iter().chain(child.args.clone()).collect()
            } else {
                child.args.clone()
            },
            model: child.model.clone().or(above.model.clone()),
            no_cache: above.no_cache,
            ..RunRequest::default()
        };
        if !is_item {
            let roster: Vec<_> = settings.agents.keys().cloned().collect();
            let outline = drivers::outline(&workflow, &roster)?;
            refusals::check(&workflow, &outline, settings.workspace.as_ref(), false)?;
            refusals::check_input(&workflow, &outline, request.input.as_deref())?;
            // With `args = run.args`, some are meant for the parent or for another child.
            let own = request.args.iter().filter(|(key, value)| above.args.get(*key) != Some(value));
            refusals::check_args(&workflow, &outline.args, own, &roster)?;
        }

        let mut prepared = Prepared::new(&request, workflow, settings)?;
        let (run, step, root) = (above.id.clone(), ask.step.id().to_owned(), above.root().to_owned());
        prepared.origin.parent = Some(Parent { run, step, root, depth, reviewed: child.reviewed });
        prepared.origin.base = (ask.base)()?.or(above.base);
        prepared.origin.base_branch = above.base_branch;
        let shell = supervisor.stored_env(&above.id);
        let birth = Birth { id: &new_id(), request: &request, shell: shell.as_ref(), history: Vec::new() };
        let child = supervisor.create(prepared, birth)?;
        crash_point("after-child");
        Ok(child.origin.id)
    }

    /// Passes on a person's word to resume. A failure that the parent takes as a result stays one.
    fn revive(&self, id: &str, failure_counts: bool) -> Result<()> {
        let child = self.supervisor.find(id)?;
        let stopped = match child.status {
            Status::Failed => failure_counts,
            Status::Killed | Status::Interrupted => true,
            status => status == Status::NeedsYou && child.wait != Some(Wait::Question),
        };
        let shell = self.supervisor.stored_env(self.recorder.id());
        let budget = self.recorder.state().run.raised;
        let resume = Resume { frozen: true, budget, shell: shell.as_ref(), ..Resume::default() };
        if stopped { self.supervisor.resume_one(id, &resume).map(drop) } else { Ok(()) }
    }

    /// Also copies the child's output to the step's artifact.
    fn result(&self, ask: &ChildAsk, child: &RunState) -> Result<StepResult> {
        let mut steps = self.supervisor.mirror.read(|db| db.steps(child.id(), 0))?;
        steps.retain(|step| step.status == StepStatus::Passed && step.id() != SETUP_STEP);
        let output = match &ask.child.output_step {
            Some(name) => steps.iter().find(|step| step.id() == name),
            None => steps.iter().rfind(|step| !step.id().starts_with("__")),
        };
        let mut artifact = files::create(&self.recorder.bundle.artifact(ask.step.id()))?;
        if let Some(mut output) =
            output.and_then(|step| files::open_plain(&self.supervisor.bundle(child.id()).artifact(step.id())))
        {
            io::copy(&mut output, &mut artifact).cannot("copy the child's output")?;
        }

        let changed: BTreeSet<&String> =
            steps.iter().flat_map(|step| &step.changes).map(|change| &change.path).collect();
        let (ok, place) = (child.status.has_passed(), child.place.as_ref());
        let failure =
            Failure::new(FailureKind::ChildFailed, format!("run {} is {}: {}", child.id(), child.status, child.reason));
        let failure = (!ok && ask.child.check).then_some(failure);
        Ok(StepResult {
            outcome: if failure.is_some() { Outcome::Failed } else { Outcome::Passed },
            failure,
            usage: child.usage,
            child: Some(ChildResult {
                id: child.id().to_owned(),
                state: child.status,
                cost_partial: child.cost_partial,
                ok,
                reason: child.reason.clone(),
                branch: place.and_then(|place| place.branch.clone()),
                worktree: place.and_then(|place| Some(place.worktree.as_ref()?.display().to_string())),
                base: place.map(|place| place.base.clone()),
                changed_files: changed.into_iter().cloned().collect(),
                handoff: steps.iter().rev().find_map(|step| step.handoff.clone()),
            }),
            ..StepResult::default()
        })
    }
}
