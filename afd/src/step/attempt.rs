//! One attempt at a step: its start, its processes inside the boundary, and its end in the record.

use std::{path::PathBuf, time::Duration};

use super::{Parking, Request, Stage, artifact, boundary, execute::Cut};
use crate::{
    config::{ErrorKind, Result},
    process::{self, Exit, Sink, Spec},
    record::{
        AttemptEnd, AttemptOutcome, AttemptStart, Cause, Change, CheckReport, Event, Failure, FailureKind, Question,
        StepResult, StepState, Watch,
    },
};

/// What an attempt, or one part of it, came to.
#[allow(clippy::large_enum_variant, reason = "one lives at a time, on the stack")]
pub enum Tried {
    /// A result that nothing has objected to so far.
    Made(StepResult),
    Rejected(Failure, StepResult),
    CutOff(Cut, Failure),
    Asked(Question),
    Parked(AttemptOutcome, Parking),
    Stopped,
}

impl Tried {
    pub fn rejected(kind: FailureKind, text: impl Into<String>) -> Self {
        Self::Rejected(Failure::new(kind, text), StepResult::default())
    }

    pub fn checked(self, check: impl FnOnce(StepResult) -> Result<Self>) -> Result<Self> {
        match self {
            Self::Made(result) => check(result),
            other => Ok(other),
        }
    }
}

/// Which of an attempt's processes is about to run.
pub enum Role {
    /// The command or the agent. Starting it starts the attempt.
    Main(AttemptStart),
    Check,
}

pub struct Attempt<'a> {
    pub stage: &'a Stage,
    pub request: &'a Request,
    /// The step as it stood before this attempt.
    pub past: StepState,
    pub cause: Cause,
    /// What cut off the attempt just before, in this stint.
    pub follows: Option<Cut>,
    pub number: u32,
    pub reports: Vec<CheckReport>,
    pub score: Option<serde_json::Number>,
    pub worked: Duration,
    pub tree_after: Option<String>,
    /// Share the tree with no other step.
    alone: bool,
    begun: bool,
}

impl<'a> Attempt<'a> {
    pub fn new(stage: &'a Stage, request: &'a Request, past: StepState, cause: Cause, alone: bool) -> Self {
        let number = past.attempts.len() as u32 + 1;
        let (reports, worked) = (Vec::new(), Duration::ZERO);
        Self {
            stage,
            request,
            past,
            cause,
            follows: None,
            number,
            reports,
            score: None,
            worked,
            tree_after: None,
            alone,
            begun: false,
        }
    }

    pub fn id(&self) -> &'a str {
        &self.request.id
    }

    pub fn has_begun(&self) -> bool {
        self.begun
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.stage.recorder.bundle.attempt_file(self.id(), self.number, name)
    }

    pub fn artifact(&self) -> PathBuf {
        self.stage.recorder.bundle.artifact(self.id())
    }

    pub fn start(&self, protection: &str) -> AttemptStart {
        AttemptStart {
            attempt: self.number,
            cause: self.cause,
            protection: protection.into(),
            ..AttemptStart::default()
        }
    }

    /// Runs `body`, and records how the attempt ended if it began.
    pub fn make(&mut self, body: impl FnOnce(&mut Self) -> Result<Tried>) -> Result<Tried> {
        let tried = match body(self) {
            Err(error) if error.kind != ErrorKind::DiskFull => {
                Tried::rejected(FailureKind::Internal, error.to_string())
            }
            other => other?,
        };
        if !self.begun {
            return Ok(tried);
        }
        let unfinished = |text: &str| Some(Failure::new(FailureKind::Unfinished, text));
        let (outcome, failure) = match &tried {
            Tried::Made(_) => (AttemptOutcome::Accepted, None),
            Tried::Rejected(failure, _) => (AttemptOutcome::Rejected, Some(failure.clone())),
            Tried::CutOff(_, failure) => (AttemptOutcome::CutOff, Some(failure.clone())),
            Tried::Asked(_) => (AttemptOutcome::Question, None),
            Tried::Parked(outcome, parking) => (*outcome, unfinished(&parking.reason)),
            Tried::Stopped => (AttemptOutcome::CutOff, unfinished("it was stopped")),
        };
        let (checks, score) = (std::mem::take(&mut self.reports), self.score.take());
        let end = AttemptEnd { outcome, work_ms: self.worked.as_millis() as u64, failure, checks, score };
        let question =
            if let Tried::Asked(question) = &tried { Some(Event::QuestionAsked(question.clone())) } else { None };
        self.stage
            .recorder
            .record_step(self.id(), question.into_iter().chain([Event::AttemptFinished(Box::new(end))]))?;
        Ok(tried)
    }

    /// Runs one process inside the write boundary. `Err` is what the attempt comes to if the boundary was crossed.
    ///
    /// A changed path must match each list in `writes`. The record is synced before the process exists.
    pub fn run(
        &mut self,
        role: Role,
        writes: Vec<Vec<String>>,
        spec: &Spec,
        sink: &mut dyn Sink,
    ) -> Result<Result<Exit, Tried>> {
        let (stage, id) = (self.stage, self.id());
        let shared = !self.alone && writes.iter().any(Vec::is_empty);
        let turn = stage.tree.as_ref().map(|tree| tree.enter(shared)).transpose()?;
        if stage.cancel.is_cancelled() {
            return Ok(Err(Tried::Stopped));
        }
        let watch =
            turn.as_ref().map(|turn| Watch { tree: turn.before.clone(), writes, runs_tests: runs_tests(stage, spec) });
        match (role, &watch) {
            (Role::Main(start), _) => {
                artifact::clear(stage, &self.past)?;
                stage.record(id, Event::AttemptStarted(AttemptStart { watch: watch.clone(), ..start }))?;
                self.begun = true;
                stage.recorder.sync()?;
            }
            (Role::Check, Some(watch)) => {
                stage.record(id, Event::CheckStarted { watch: watch.clone() })?;
                stage.recorder.sync()?;
            }
            (Role::Check, None) => {}
        }
        let exit = process::run(spec, &stage.cancel, sink);
        self.worked += exit.as_ref().map_or(Duration::ZERO, |exit| exit.elapsed);

        // However the process ended, what it wrote is checked.
        let (Some(turn), Some(watch)) = (turn, watch) else { return exit.map(Ok) };
        let checked = turn.leave(stage, id, self.number, &watch)?;
        self.tree_after = Some(checked.after);
        Ok(match (checked.suspect, checked.violations.is_empty()) {
            (true, _) => {
                let text = "the tree was written to while this step shared it with others, so it runs again alone";
                Err(Tried::CutOff(Cut::Suspect, Failure::new(FailureKind::Boundary, text)))
            }
            (false, false) => Err(Tried::Rejected(boundary::failure(&checked.violations), StepResult::default())),
            (false, true) => Ok(exit?),
        })
    }

    /// What the step has changed over all its attempts, leaving out what it has changed back.
    pub fn changes(&self) -> Result<Vec<Change>> {
        let (Some(tree), Some(after)) = (&self.stage.tree, &self.tree_after) else { return Ok(Vec::new()) };
        tree.changes_of(&self.stage.step(self.id()), after)
    }
}

/// Whether it is the workspace's test command, which judges the work and is no part of it.
fn runs_tests(stage: &Stage, spec: &Spec) -> bool {
    let test = stage.settings.workspace.as_ref().and_then(|workspace| workspace.test.as_deref());
    test.is_some_and(|test| spec.argv == ["bash", "-c", test])
}
