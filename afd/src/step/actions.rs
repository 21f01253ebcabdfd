//! The steps that the engine does itself, with no command or agent of their own.

use std::time::Instant;

use super::{Action, ChildAsk, Parking, Progress, Request, SharedTree, Stage, artifact, boundary};
use crate::{
    config::{Error, ErrorKind, Result},
    record::{
        AttemptEnd, AttemptOutcome, AttemptStart, Cause, Event, Failure, FailureKind, Outcome, StepResult, StepState,
        Wait, clip, crash_point, files,
    },
};

pub fn awaiting_answer(step: &StepState) -> Parking {
    Parking { wait: Wait::Question, reason: step.question.as_ref().map(|asked| asked.text.clone()).unwrap_or_default() }
}

pub fn perform(stage: &Stage, request: &Request, tree_after: &mut Option<String>) -> Result<Progress> {
    let id = &request.id;
    let unattempted = match &request.action {
        Action::Skip { reason, .. } => Some((Outcome::Skipped, Failure::new(FailureKind::Unfinished, reason))),
        Action::Fail { failure, .. } => Some((Outcome::Failed, failure.clone())),
        _ => None,
    };
    if let Some((outcome, failure)) = unattempted {
        // What it gave before the workflow changed must not pass for current.
        if let Some(past) = Some(stage.step(id)).filter(|past| !past.attempts.is_empty()) {
            artifact::clear(stage, &past)?;
        }
        return Ok(Progress::Finished(Box::new(StepResult { outcome, ..StepResult::failed(failure) })));
    }

    // A question or a child has one attempt, which stays open while the run is parked.
    let past = stage.step(id);
    if past.current_attempts().last().is_none_or(|last| last.end.is_some()) {
        let cause = if past.valid_attempts().is_empty() { Cause::First } else { Cause::Resume };
        let start = AttemptStart { attempt: past.attempts.len() as u32 + 1, cause, ..AttemptStart::default() };
        stage.record(id, Event::AttemptStarted(start))?;
    }
    stage.recorder.sync()?;
    let began = Instant::now();
    let mut result = match act(stage, request, &stage.step(id)) {
        Ok(Progress::Finished(result)) => result,
        Err(error) if error.kind != ErrorKind::DiskFull => {
            Box::new(StepResult::failed(Failure::new(FailureKind::Internal, error.to_string())))
        }
        waiting => return waiting,
    };
    let is_child = matches!(request.action, Action::Child(_));
    let path = stage.recorder.bundle.artifact(id);
    if !is_child {
        files::write(&path, stage.secrets.mask(&result.text).as_bytes())?;
    }
    artifact::fill(&mut result, &path)?;
    if let (Some(tree), Some(before), Action::Capture { .. } | Action::Adopt { .. }) =
        (&stage.tree, &past.tree_before, &request.action)
    {
        let after = tree.snapshot()?;
        result.changes = boundary::recorded_changes(tree.alone(|tracker| tracker.changes(before, &after))?);
        *tree_after = Some(after);
    }
    let outcome = if result.is_passed() { AttemptOutcome::Accepted } else { AttemptOutcome::Rejected };
    let work_ms = if is_child { 0 } else { began.elapsed().as_millis() as u64 };
    let end = AttemptEnd { outcome, work_ms, failure: result.failure.clone(), ..AttemptEnd::default() };
    stage.record(id, Event::AttemptFinished(Box::new(end)))?;
    Ok(Progress::Finished(result))
}

fn act(stage: &Stage, request: &Request, step: &StepState) -> Result<Progress> {
    let tree =
        || stage.tree.as_ref().ok_or_else(|| Error::invalid("this step needs a workspace, and the run has none"));
    let mut result = StepResult::passed();
    match &request.action {
        Action::Question(question) => {
            if step.question.is_none() {
                stage.record(step.id(), Event::QuestionAsked(question.clone()))?;
            }
            let Some(answer) = &step.answer else {
                return Ok(Progress::Parked(awaiting_answer(&stage.step(step.id()))));
            };
            (result.text, result.answer) = (answer.clone(), Some(answer.clone()));
        }
        Action::Commit { message } => {
            result.commit = commit(stage, tree()?, step.id(), message)?;
            result.text = result.commit.clone().unwrap_or_default();
        }
        Action::Capture { range } => {
            let patches = tree()?.alone(|tracker| {
                tracker.capture(range.as_deref())?;
                tracker.diff()?.patches(&[], true)
            })?;
            result.text = patches.iter().map(|(_, patch)| String::from_utf8_lossy(patch)).collect();
        }
        Action::Adopt { step: source } => {
            let child =
                stage.step(source).child.ok_or_else(|| Error::invalid(format!("step `{source}` ran no child")))?;
            let checkout = stage.host.checkout_of(&child)?;
            tree()?.alone(|tracker| tracker.adopt(&checkout))?;
            result.text = child;
        }
        Action::Child(child) => {
            let commit_aside = |tree: &SharedTree| {
                let paths = tree.own_paths(&stage.recorder.state());
                tree.alone(|tracker| tracker.commit_aside(paths.as_deref()))
            };
            let base = &|| stage.tree.as_ref().map(commit_aside).transpose();
            return stage.host.run_child(&ChildAsk { step, child, base });
        }
        Action::Command(_) | Action::Agent(_) | Action::Skip { .. } | Action::Fail { .. } => {
            unreachable!("these are not performed by the engine")
        }
    }
    Ok(Progress::Finished(Box::new(result)))
}

/// Commits the run's changes. Doing it again under the same `name`, after a crash, makes no second commit.
pub fn commit(stage: &Stage, tree: &SharedTree, name: &str, message: &str) -> Result<Option<String>> {
    let paths = tree.own_paths(&stage.recorder.state());
    let committed = tree.alone(|tracker| tracker.commit(name, &stage.secrets.mask(message), paths.as_deref()))?;
    crash_point("after-commit");
    if !committed.left_out.is_empty() {
        let left_out: Vec<String> = committed.left_out.iter().map(|it| format!("{} ({})", it.path, it.why)).collect();
        let text = format!("left out of the commit: {}", clip(&left_out.join(", "), 1000));
        stage.recorder.record(Event::Note { text, warning: true })?;
    }
    Ok(committed.sha)
}
