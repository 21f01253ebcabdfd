//! A step from start to finish: its attempts, and what follows from each.

use std::time::Duration;

use super::{
    Action, DriverChecks, Parking, Progress, Request, Stage, actions, agent, artifact,
    attempt::{Attempt, Tried},
    checks, command, judge, locks, replay,
};
use crate::{
    config::{Error, ErrorKind, Result},
    process,
    record::{
        AttemptOutcome, Cause, Event, Failure, FailureKind, Outcome, StepResult, StepStart, StepState, Wait,
        crash_point, reserve,
    },
};

/// Runs a step, or goes on with an open one. An error means that the record could not be written.
pub fn execute(stage: &Stage, request: &Request, checks: &dyn DriverChecks) -> Result<Progress> {
    let id = &request.id;
    let Some(_locks) = locks::take(stage, request) else { return Ok(Progress::Stopped) };
    let mut tree = None;
    let progress = start(stage, request).and_then(|()| match &request.action {
        Action::Command(_) | Action::Agent(_) => attempts(stage, request, checks, &mut tree),
        _ => actions::perform(stage, request, &mut tree),
    });
    let mut result = match progress {
        Ok(Progress::Finished(result)) => result,
        Err(error) if error.kind != ErrorKind::DiskFull && stage.step(id).open => {
            Box::new(StepResult::failed(Failure::new(FailureKind::Internal, error.to_string())))
        }
        other => return other,
    };
    if result.outcome == Outcome::Failed {
        require_room(stage)?;
    }
    crash_point("before-finish");
    let (usage, heard) = {
        let state = stage.recorder.state();
        (state.steps.get(id).map(|step| step.usage).unwrap_or_default(), state.unheard.clone())
    };
    result.heard = heard;
    if result.child.is_none() {
        result.usage = usage;
    }
    stage.recorder.mask_result(&mut result);
    stage.record(id, Event::StepFinished { result: result.clone(), tree })?;
    Ok(Progress::Finished(result))
}

/// Records the step, as failed, unless it is open already.
fn start(stage: &Stage, request: &Request) -> Result<()> {
    if stage.recorder.state().steps.get(&request.id).is_some_and(|step| step.open) {
        return Ok(());
    }
    let snapshot = match (&stage.tree, &request.action) {
        (None, _) | (_, Action::Skip { .. } | Action::Fail { .. }) => Ok(None),
        (Some(tree), _) => tree.snapshot().map(Some),
    };
    let start = StepStart {
        heading: request.heading(),
        digest: replay::digest(request, stage.recorder.id(), &stage.places),
        detail: request.detail(),
        tree: snapshot.clone().unwrap_or_default(),
        continues: agent::session_root(stage, request),
        reused: false,
    };
    stage.record(&request.id, Event::StepStarted(Box::new(start)))?;
    snapshot.map(drop)
}

fn attempts(
    stage: &Stage,
    request: &Request,
    checks: &dyn DriverChecks,
    tree: &mut Option<String>,
) -> Result<Progress> {
    let mut cut_offs = CutOffs::default();
    loop {
        if stage.cancel.is_cancelled() {
            return Ok(Progress::Stopped);
        }
        let past = stage.step(&request.id);
        if let Some(failure) = past.current_attempts().last().filter(|_| !may_retry(request, &past)).and_then(rejection)
        {
            return give_up(stage, request, &past, failure.clone(), StepResult::default());
        }
        let cause = match cause(request, &past, cut_offs.alone) {
            Ok(cause) => cause,
            Err(parking) => return Ok(Progress::Parked(parking)),
        };
        let mut attempt = Attempt::new(stage, request, past, cause, cut_offs.alone);
        attempt.follows = cut_offs.latest.take();
        if let Some(cached) = checks::answer_from_cache(&mut attempt)? {
            return Ok(Progress::Finished(Box::new(cached)));
        }
        let tried = attempt.make(|attempt| {
            let tried = match &request.action {
                Action::Agent(call) => agent::attempt(attempt, call),
                Action::Command(it) => command::attempt(attempt, it),
                _ => unreachable!("only commands and agents make attempts"),
            };
            let tried = tried.and_then(|tried| tried.checked(|made| checks::run(attempt, checks, made)));
            if matches!(tried, Err(_) | Ok(Tried::Rejected(..) | Tried::Made(StepResult { exit_code: Some(1..), .. })))
            {
                require_room(stage)?;
            }
            tried
        })?;
        *tree = attempt.tree_after.take().or(tree.take());

        let pause = match tried {
            Tried::Made(result) => {
                artifact::keep(stage, request, &result)?;
                return Ok(Progress::Finished(Box::new(result)));
            }
            Tried::Rejected(failure, result) => {
                let step = stage.step(&request.id);
                if !attempt.has_begun() || !may_retry(request, &step) {
                    return give_up(stage, request, &step, failure, result);
                }
                let pauses = &request.retry.pauses_ms;
                Duration::from_millis(*pauses.get(rejections(&step) - 1).or(pauses.last()).unwrap_or(&0))
            }
            Tried::CutOff(cut, failure) => match cut_offs.pause_after(cut) {
                Some(pause) => pause,
                None => return Ok(Progress::Finished(Box::new(StepResult::failed(failure)))),
            },
            Tried::Asked(_) => Duration::ZERO,
            Tried::Parked(_, parking) => return Ok(Progress::Parked(parking)),
            Tried::Stopped => return Ok(Progress::Stopped),
        };
        if !pause.is_zero() {
            stage.cancel.sleep(pause);
        }
    }
}

/// A failure on a full disk says nothing about the work, so it is not recorded as one.
fn require_room(stage: &Stage) -> Result<()> {
    if process::free_bytes(&stage.places.state_dir).is_ok_and(|free| free <= reserve::BYTES) {
        return Err(Error::new(ErrorKind::DiskFull, "a step failed with no space left"));
    }
    Ok(())
}

/// Why the next attempt is made, or what it has to wait for.
fn cause(request: &Request, step: &StepState, redo_alone: bool) -> Result<Cause, Parking> {
    let Some(last) = step.current_attempts().last() else {
        return Ok(if step.valid_attempts().is_empty() { Cause::First } else { Cause::Resume });
    };
    match (last.outcome(), &request.action) {
        (Some(AttemptOutcome::Rejected), Action::Agent(call)) if call.isolated.is_none() => Ok(Cause::Correction),
        (Some(AttemptOutcome::Rejected), _) => Ok(Cause::Retry),
        (Some(AttemptOutcome::Question), _) if step.answer.is_some() => Ok(Cause::Answer),
        (Some(AttemptOutcome::Question), _) if step.question.is_some() => Err(actions::awaiting_answer(step)),
        (_, Action::Command(command)) if !(command.rerun || step.cleared || redo_alone) => Err(Parking {
            wait: Wait::Unsafe,
            reason: format!(
                "step `{}` was cut off, and does not say that it is safe to run twice (`rerun`)",
                step.id()
            ),
        }),
        _ => Ok(Cause::Continuation),
    }
}

fn rejection(attempt: &crate::record::Attempt) -> Option<&Failure> {
    attempt.failure().filter(|_| attempt.outcome() == Some(AttemptOutcome::Rejected))
}

fn rejections(step: &StepState) -> usize {
    step.current_attempts().iter().filter_map(rejection).count()
}

/// Whether the step's last attempt, if it was rejected, is worth another.
fn may_retry(request: &Request, step: &StepState) -> bool {
    let kind = step.current_attempts().last().and_then(rejection).map(|failure| failure.kind);
    let worth_it = |kind| kind != FailureKind::Boundary && request.retry.on.contains(&kind);
    kind.is_none_or(worth_it) && rejections(step) <= request.retry.times as usize
}

fn give_up(stage: &Stage, request: &Request, step: &StepState, failure: Failure, made: StepResult) -> Result<Progress> {
    let best = if failure.kind == FailureKind::Boundary { None } else { judge::best_candidate(stage, request, step)? };
    let failed = || StepResult { outcome: Outcome::Failed, failure: Some(failure), ..made };
    Ok(Progress::Finished(Box::new(best.unwrap_or_else(failed))))
}

/// Why an attempt ended with no verdict on its work. It is made again, a bounded number of times, at no cost in retries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    /// The model's service failed in a way that passes.
    Transient,
    Stalled,
    SessionGone,
    /// The token that the turn was given ran out. Some last only half an hour.
    LoginRenewed,
    /// It used up its share of a cap that has more left.
    ShareSpent,
    /// A command was refused a new folder in HOME, which it can make now.
    NeedsHome,
    /// Something wrote to the tree while it shared it with other steps. Alone, it can be told whether it did.
    Suspect,
}

#[derive(Default)]
struct CutOffs {
    past: Vec<Cut>,
    latest: Option<Cut>,
    alone: bool,
}

impl CutOffs {
    /// `None` once this has happened too often.
    fn pause_after(&mut self, cut: Cut) -> Option<Duration> {
        let seconds: &[u64] = match cut {
            Cut::Transient => &[1, 10, 60, 300],
            Cut::Stalled => &[0, 0],
            Cut::ShareSpent => &[0; 1000],
            Cut::LoginRenewed => &[0; 24],
            Cut::SessionGone | Cut::NeedsHome | Cut::Suspect => &[0],
        };
        let earlier = self.past.iter().filter(|past| **past == cut).count();
        self.past.push(cut);
        self.latest = Some(cut);
        self.alone |= cut == Cut::Suspect;
        seconds.get(earlier).copied().map(Duration::from_secs)
    }
}
