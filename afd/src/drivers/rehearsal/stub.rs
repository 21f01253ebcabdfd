//! Stands in for a step: makes its result from a stub, as the real one would have come out.

use std::{fs, path::Path};

use serde_json::{Map, Value};

use super::case::Stub;
use crate::{
    config::{Context, Error, Result, Usd},
    record::{Change, ChangeKind, ChildResult, Failure, FailureKind, Outcome, Status, StepResult},
    step::{Action, Candidate, Check, DriverChecks, Request},
};

/// An error means that no real step could have given what the stub says.
pub fn result(request: &Request, stub: &Stub, checks: &dyn DriverChecks, artifacts: &Path) -> Result<StepResult> {
    let change = |path: &String| Change { path: path.clone(), kind: ChangeKind::Modified };
    let mut result = StepResult {
        text: stub.text.clone(),
        stderr: stub.stderr.clone(),
        changes: stub.changed_files.iter().map(change).collect(),
        ..StepResult::passed()
    };
    result.usage.cost = stub.cost_usd.map(Usd);
    let mut failure = stub.fails.as_ref().map(|text| Failure::new(FailureKind::Internal, text));
    match &request.action {
        Action::Skip { reason, .. } => {
            let failure = Failure::new(FailureKind::Internal, reason);
            return Ok(StepResult { outcome: Outcome::Skipped, ..StepResult::failed(failure) });
        }
        Action::Fail { failure, .. } => return Ok(StepResult::failed(failure.clone())),
        _ if failure.is_some() => {}
        Action::Command(command) => {
            result.exit_code = Some(stub.exit_code);
            failure = (command.check && stub.exit_code != 0)
                .then(|| Failure::new(FailureKind::CommandExit, format!("it exited with code {}", stub.exit_code)));
        }
        Action::Agent(call) => {
            result.handoff = call.handoff.as_ref().map(|declared| handoff(request, stub, declared)).transpose()?;
            let gave_up = result.handoff.as_ref().is_some_and(|handoff| handoff["status"] != "success");
            failure = gave_up.then(|| Failure::new(FailureKind::AgentGaveUp, "its status is not `success`"));
        }
        Action::Question(question) => {
            let answer = stub.answer.clone().ok_or_else(|| Error::invalid("a question's result needs an `answer`"))?;
            if !question.choices.is_empty() && !question.choices.contains(&answer) {
                return Err(Error::invalid(format!("the `answer` must be one of {}", question.choices.join(", "))));
            }
            result.answer = Some(answer);
        }
        Action::Commit { .. } => result.commit = Some("0".repeat(40)),
        Action::Child(run) => {
            failure =
                stub.child_fails.as_ref().filter(|_| run.check).map(|why| Failure::new(FailureKind::ChildFailed, why));
            result.child = Some(child(&request.id, stub));
        }
        Action::Capture { .. } | Action::Adopt { .. } => {}
    }
    let artifact = artifacts.join(format!("{}.md", request.id));
    fs::write(&artifact, &stub.text).cannot_at("write", &artifact)?;
    let failure = if failure.is_some() { failure } else { failed_check(request, &result, checks, &artifact)? };
    Ok(StepResult { outcome: if failure.is_some() { Outcome::Failed } else { Outcome::Passed }, failure, ..result })
}

fn handoff(request: &Request, stub: &Stub, declared: &Map<String, Value>) -> Result<Value> {
    let mut handoff = stub.handoff.clone();
    handoff.entry("summary").or_insert_with(|| format!("the summary of {}", request.id).into());
    if *handoff.entry("status").or_insert_with(|| "success".into()) == "success" {
        for (name, schema) in declared {
            let value = handoff.get(name).ok_or_else(|| Error::invalid(format!("its `handoff` needs `{name}`")))?;
            jsonschema::validate(schema, value)
                .map_err(|problem| Error::invalid(format!("`{name}` in its `handoff` is wrong: {problem}")))?;
        }
    }
    Ok(handoff.into())
}

fn child(step: &str, stub: &Stub) -> ChildResult {
    let ok = stub.child_fails.is_none();
    ChildResult {
        id: step.to_owned(),
        cost_partial: false,
        state: if ok { Status::Done } else { Status::Failed },
        ok,
        reason: stub.child_fails.clone().unwrap_or_default(),
        branch: Some(format!("af/{step}")),
        worktree: Some(format!("/worktrees/{step}")),
        base: Some("0".repeat(40)),
        changed_files: stub.changed_files.clone(),
        handoff: (!stub.handoff.is_empty()).then(|| stub.handoff.clone().into()),
    }
}

/// Runs the workflow's own checks. The built-in ones need a tree or a process, and are taken to pass.
fn failed_check(
    request: &Request,
    result: &StepResult,
    checks: &dyn DriverChecks,
    artifact: &Path,
) -> Result<Option<Failure>> {
    let candidate =
        Candidate { step: &request.id, handoff: result.handoff.as_ref(), changes: &result.changes, artifact };
    for check in &request.checks {
        let Check::Driver { name, key, class } = check else { continue };
        if let Some(item) = checks.check(*key, &candidate)?.into_iter().find(|item| !item.ok) {
            let text = format!("check `{name}`: {}: {}", item.what, item.note);
            return Ok(Some(Failure::new(class.unwrap_or(FailureKind::CheckFailed), text)));
        }
    }
    Ok(None)
}

/// The stub that gives `result` again.
pub fn of(result: &StepResult) -> Stub {
    let child = result.child.as_ref();
    let handoff = child.map_or(&result.handoff, |child| &child.handoff);
    let own_changes = || result.changes.iter().map(|change| change.path.clone()).collect();
    Stub {
        text: result.text.clone(),
        stderr: result.stderr.clone(),
        exit_code: result.exit_code.unwrap_or_default(),
        handoff: handoff.as_ref().and_then(Value::as_object).cloned().unwrap_or_default(),
        changed_files: child.map_or_else(own_changes, |child| child.changed_files.clone()),
        answer: result.answer.clone(),
        cost_usd: result.usage.cost.map(|cost| cost.0),
        child_fails: child.filter(|child| !child.ok).map(|child| child.reason.clone()),
        fails: (!result.is_passed()).then(|| result.failure.clone().map_or("it failed".into(), |failure| failure.text)),
    }
}
