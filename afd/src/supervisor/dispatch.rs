//! Doing what a driver asks for: from the trace where it has been done, and on threads where it has not.

use std::{
    collections::{HashSet, VecDeque},
    mem,
    sync::mpsc,
    thread,
};

use super::{Supervisor, crew::Crew, stint::Ending};
use crate::{
    config::{Error, ErrorKind, Result, limits},
    drivers::{self, Driver, Finished, Next, RunContext, Verdict},
    record::{Event, Frozen, Heading, Wait, WorkflowKind},
    step::{
        self, Action, Command, NoChecks, Parking, Program, Progress, Request, SETUP_STEP, Stage,
        replay::{self, Recorded},
    },
};

/// Runs the workspace's `setup`, unless it has passed before. `Some` ends the stint.
pub fn set_up(stage: &Stage) -> Result<Option<Ending>> {
    let setup = stage.settings.workspace.as_ref().and_then(|workspace| workspace.setup.clone());
    let (Some(tree), Some(setup)) = (&stage.tree, setup) else { return Ok(None) };
    let command = Command { check: true, rerun: true, ..Command::new(Program::Shell(setup)) };
    let request = Request::new(SETUP_STEP, "Get the work tree ready before any agent starts", Action::Command(command));
    let result = match look_up(stage, &request) {
        Recorded::Finished(step) => replay::answer(&stage.recorder.bundle, &step)?,
        Recorded::Unfinished | Recorded::Different => match step::execute(stage, &request, &NoChecks)? {
            Progress::Finished(result) => *result,
            Progress::Parked(parking) => return Ok(Some(Ending::Parked(parking))),
            Progress::Stopped => return Ok(Some(Ending::Stopped)),
        },
    };
    if let Some(failure) = result.failure {
        return Ok(Some(Ending::failed(format!("the workspace's `setup` failed: {}", failure.text))));
    }
    if let Some((Some(before), Some(after))) =
        stage.recorder.step(SETUP_STEP).map(|step| (step.tree_before, step.tree_after))
    {
        tree.alone(|tracker| tracker.mark_setup(&before, &after))?;
    }
    Ok(None)
}

/// Runs the present round to its verdict. `Err` is how the stint ends without one.
pub fn round(
    supervisor: &Supervisor,
    stage: &Stage,
    frozen: &Frozen,
    context: &RunContext,
) -> Result<Result<Verdict, Ending>> {
    loop {
        restore_tree(stage)?;
        let may_drift = frozen.revision > 1 || stage.recorder.state().run.origin.fork.is_some();
        let mut dispatch = Dispatch {
            supervisor,
            stage,
            driver: drivers::start(&frozen.workflow, context.clone())?,
            may_drift,
            in_sequence: frozen.workflow.kind != WorkflowKind::Graph && frozen.workflow.kind != WorkflowKind::Batch,
            is_replaying: true,
            asked: HashSet::new(),
            ready: VecDeque::new(),
            finished: Vec::new(),
            parked: Vec::new(),
            stale: Vec::new(),
        };
        dispatch.driver.obey(&stage.cancel);
        match dispatch.run()? {
            Some(ended) => return Ok(ended),
            // The driver has seen results that no longer stand, so it starts over.
            None if may_drift => invalidate(stage, &dispatch.stale)?,
            None => {
                let reason = format!(
                    "on replay, the workflow asked for step `{}` with other arguments than it ran with; \
                     `afctl resume --force-drift` runs it again with the new ones",
                    dispatch.stale.join("`, `")
                );
                return Ok(Err(Ending::Parked(Parking { wait: Wait::Fault, reason })));
            }
        }
    }
}

fn look_up(stage: &Stage, request: &Request) -> Recorded {
    let digest = || replay::digest(request, stage.recorder.id(), &stage.places);
    replay::look_up(&stage.recorder.state(), &request.id, digest)
}

fn invalidate(stage: &Stage, stale: &[String]) -> Result<()> {
    let (steps, tree) = replay::fallout(&stage.recorder.state(), stale);
    stage.recorder.record(Event::StepsInvalidated { steps, tree })?;
    stage.recorder.sync()
}

/// Undoes invalidated steps, or gives a fork the tree that it starts from. What is there now is saved first.
fn restore_tree(stage: &Stage) -> Result<()> {
    let (target, seq) = {
        let state = stage.recorder.state();
        (state.run.restore_tree.clone(), state.run.seq)
    };
    let (Some(tree), Some(target)) = (&stage.tree, target) else { return Ok(()) };
    let saved = stage.recorder.bundle.saved(step::DRIFT, seq as u32);
    tree.alone(|tracker| tracker.reset_to(&target, &saved))?;
    stage.recorder.record(Event::TreeRestored)
}

struct Dispatch<'a> {
    supervisor: &'a Supervisor,
    stage: &'a Stage,
    driver: Box<dyn Driver>,
    /// The workflow is not the one that the recorded steps ran under.
    may_drift: bool,
    /// Each step follows from all that were asked for before it.
    in_sequence: bool,
    /// The driver has been given nothing but recorded results.
    is_replaying: bool,
    asked: HashSet<String>,
    ready: VecDeque<Request>,
    finished: Vec<Finished>,
    parked: Vec<Parking>,
    stale: Vec<String>,
}

impl Dispatch<'_> {
    /// `None` if recorded steps have turned out stale.
    fn run(&mut self) -> Result<Option<Result<Verdict, Ending>>> {
        self.record_plan()?;
        let (stage, checks) = (self.stage, self.driver.checks());
        let (report, reports) = mpsc::channel();
        let (mut working, mut waiting, mut news, mut fault) = (0, 0, true, None);
        thread::scope(|scope| {
            let mut crew = Crew::new(scope);
            loop {
                // Once the run has to stop, the steps under way are only waited for.
                let going = |this: &Self, fault: &Option<Error>| {
                    fault.is_none() && this.stale.is_empty() && !stage.cancel.is_cancelled()
                };
                while going(self, &fault) && (mem::take(&mut news) || !self.finished.is_empty()) {
                    match self.ask_driver() {
                        Ok(Some(verdict)) if self.stale.is_empty() => return Ok(Some(Ok(verdict))),
                        Ok(_) => {}
                        Err(error) => fault = Some(error),
                    }
                }
                while going(self, &fault) && working + waiting < limits::PARALLEL_STEPS {
                    let Some(request) = self.ready.pop_front() else { break };
                    let is_child = matches!(request.action, Action::Child(_));
                    if self.supervisor.observer.is_full() {
                        fault = Some(Error::new(ErrorKind::DiskFull, "no further step can be recorded"));
                    } else if is_child || self.supervisor.take_slot(stage.recorder.id(), &stage.cancel) {
                        *if is_child { &mut waiting } else { &mut working } += 1;
                        let alone = !is_child && working + waiting == 1 && self.ready.is_empty();
                        stage.side_by_side.store(!alone, std::sync::atomic::Ordering::Relaxed);
                        let (report, checks) = (report.clone(), &*checks);
                        let execute =
                            move || drop(report.send((is_child, execute(stage, &request, checks), request.id)));
                        if alone {
                            execute();
                        } else {
                            crew.start(working + waiting, execute)?;
                        }
                    }
                }
                if working + waiting == 0 {
                    return fault.map_or_else(|| self.ending(), Err);
                }
                if working == 0 {
                    self.supervisor.give_up_slot(stage.recorder.id());
                }
                for (is_child, progress, id) in reports.recv().into_iter().chain(reports.try_iter()) {
                    *if is_child { &mut waiting } else { &mut working } -= 1;
                    match progress {
                        Ok(Progress::Finished(result)) => self.finished.push(Finished { id, result: *result }),
                        Ok(Progress::Parked(parking)) => self.parked.push(parking),
                        Ok(Progress::Stopped) => self.supervisor.stop_stint(stage.recorder.id()),
                        Err(error) => fault = fault.or(Some(error)),
                    }
                }
            }
        })
    }

    /// Shows the steps that a graph or a batch has yet to run.
    fn record_plan(&mut self) -> Result<()> {
        let planned = self.driver.planned();
        if self.may_drift && !self.in_sequence {
            let ids: HashSet<&str> = planned.iter().map(|step| step.id.as_str()).collect();
            self.stale = self.recorded_except(|id| ids.contains(id));
        }
        self.announce(planned)
    }

    /// Gives the steps that are new their places in the record.
    fn announce(&self, mut planned: Vec<Heading>) -> Result<()> {
        let state = self.stage.recorder.state();
        planned.retain(|step| !state.steps.contains_key(&step.id));
        drop(state);
        if planned.is_empty() { Ok(()) } else { self.stage.recorder.record(Event::StepsPlanned { steps: planned }) }
    }

    fn ask_driver(&mut self) -> Result<Option<Verdict>> {
        let (requests, verdict) = match self.driver.advance(mem::take(&mut self.finished))? {
            Next::Steps(requests) => (requests, None),
            Next::Verdict(verdict) => (Vec::new(), Some(verdict)),
        };

        let earlier = self.ready.len();
        for request in requests {
            let id = request.id.clone();
            if self.stage.recorder.state().steps.len().max(self.asked.len()) > limits::STEPS_PER_RUN {
                return Err(Error::invalid(format!(
                    "the run has reached the limit of {} steps",
                    limits::STEPS_PER_RUN
                )));
            }
            if !self.asked.insert(id.clone()) {
                return Err(Error::invalid(format!("the workflow asked for step `{id}` twice")));
            }
            match look_up(self.stage, &request) {
                Recorded::Finished(step) => {
                    self.finished.push(Finished { id, result: replay::answer(&self.stage.recorder.bundle, &step)? });
                }
                Recorded::Unfinished => self.ready.push_back(request),
                Recorded::Different => self.stale.push(id),
            }
        }
        // Replay has gone as far as it can, so what a changed script has not asked for by now no longer follows.
        if self.finished.is_empty() && mem::take(&mut self.is_replaying) && self.may_drift && self.in_sequence {
            self.stale.extend(self.recorded_except(|id| self.asked.contains(id)));
        }
        // Their threads would record steps that start together in any order.
        if self.in_sequence && self.stale.is_empty() && self.ready.len() > 1 {
            self.announce(self.ready.range(earlier..).map(Request::heading).collect())?;
        }
        Ok(verdict)
    }

    fn recorded_except(&self, wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let state = self.stage.recorder.state();
        let standing = state.steps.values().filter(|step| step.round == state.run.round() && !step.invalidated);
        standing.map(|step| step.id()).filter(|id| !wanted(id) && *id != SETUP_STEP).map(str::to_owned).collect()
    }

    /// Nothing is under way, and nothing more can be started.
    fn ending(&mut self) -> Result<Option<Result<Verdict, Ending>>> {
        if self.stage.cancel.is_cancelled() {
            return Ok(Some(Err(Ending::Stopped)));
        }
        if !self.stale.is_empty() {
            return Ok(None);
        }
        // A wait that ends by itself goes first, so that the run gets as far as it can before a person is asked.
        let rank = |parking: &Parking| match parking.wait {
            Wait::Login { .. } => 0,
            ref wait if !wait.status().wants_person() => 1,
            _ => 2,
        };
        match mem::take(&mut self.parked).into_iter().min_by_key(rank) {
            Some(parking) => Ok(Some(Err(Ending::Parked(parking)))),
            None => Err(Error::system("the workflow gave neither a step nor a verdict")),
        }
    }
}

/// A step that panics must still report, or its run would wait for ever.
fn execute(stage: &Stage, request: &Request, checks: &dyn step::DriverChecks) -> Result<Progress> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| step::execute(stage, request, checks))).unwrap_or_else(
        |_| Err(Error::system(format!("afd met a bug in step `{}`; see `afctl daemon logs`", request.id))),
    )
}
