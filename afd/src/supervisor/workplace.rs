//! Where a run works, and what its steps and its driver are given to work with.

use std::{path::PathBuf, sync::Arc};

use super::{Supervisor, host::RunHost, prepare};
use crate::{
    config::{Context, Env, Result, SandboxMode, Workspace},
    drivers::{self, PastStep, RunContext},
    process::{self, Cancel, Owner, Port, Protection},
    record::{Bundle, Event, Frozen, Place, Recorder, RunState, State, WorkflowKind, crash_point},
    step::{SETUP_STEP, SharedTree, Stage},
    tree::{Base, Checkout, Supervision, Tracker},
};

impl Supervisor {
    pub(super) fn set_stage(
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
        let tree = workspace.map(|workspace| self.open_tree(recorder, frozen, workspace, &env, &cancel)).transpose()?;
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
            side_by_side: Default::default(),
            sandboxes: Default::default(),
        };
        Ok((stage, port))
    }

    /// The run's worktree or checkout, made if this is its first stint.
    fn open_tree(
        &self,
        recorder: &Arc<Recorder>,
        frozen: &Frozen,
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
            base.sha = prepare::repository(workspace)?.resolve_base(Some(&branch))?.sha;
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
        let captures = || {
            let roster: Vec<_> = frozen.settings.agents.keys().cloned().collect();
            drivers::outline(&frozen.workflow, &roster)
                .is_ok_and(|it| it.nodes.iter().any(|node| node.kind == "capture"))
        };
        if checkout.uncommitted_left_out && !inherits && !captures() {
            note("the checkout has uncommitted changes, which the run's worktree starts without".into(), true)?;
        }
        if workspace.sandbox == SandboxMode::Auto && Protection::of_auto() == Protection::Unavailable {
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

pub fn checkout(run: &RunState) -> Result<Option<Checkout>> {
    let read = |place: &Place| serde_json::from_value(place.checkout.clone()).cannot("read the run's checkout");
    run.place.as_ref().map(read).transpose()
}

/// Where a run's steps work: in its tree, else in the caller's folder, else among its artifacts.
pub fn work_dir(bundle: &Bundle, run: &RunState) -> Result<PathBuf> {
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
