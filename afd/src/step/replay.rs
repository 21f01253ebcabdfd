//! Answering a step from the trace.

use std::collections::HashSet;

use serde_json::Value;

use super::{Request, artifact};
use crate::{
    config::{Places, Result},
    record::{Bundle, State, StepResult, StepState, StepStatus, sha256},
};

/// What the record has for a step that a driver asks for.
pub enum Recorded {
    /// It has finished, with these very arguments.
    Finished(Box<StepState>),
    /// It has yet to run or to finish, or it failed and a person wants it tried again.
    Unfinished,
    /// It ran with other arguments.
    Different,
}

/// Identifies a step's arguments. The run's own paths are left out, so that a fork's steps match its source's.
pub fn digest(request: &Request, run: &str, places: &Places) -> String {
    let mut arguments = serde_json::to_value(request).unwrap_or_default();
    drop_defaults(&mut arguments);
    let text = arguments.to_string().replace(&*places.state_dir.to_string_lossy(), "\0state").replace(run, "\0run");
    sha256(text.as_bytes())[..32].to_owned()
}

/// So that a field added in a later release, at its default, leaves the digests of stored runs as they were.
fn drop_defaults(value: &mut Value) {
    let Value::Object(fields) = value else { return };
    fields.retain(|name, field| {
        // Under these, the keys are the user's, and an empty value means something.
        if !["env", "args", "handoff", "files"].contains(&name.as_str()) {
            drop_defaults(field);
        }
        match field {
            Value::Null | Value::Bool(false) => false,
            Value::Array(items) => !items.is_empty() || name == "writes",
            Value::Object(fields) => !fields.is_empty() || name == "handoff",
            _ => true,
        }
    });
}

pub fn look_up(state: &State, id: &str, digest: impl FnOnce() -> String) -> Recorded {
    match state.steps.get(id).filter(|step| step.open || step.result_at.is_some()) {
        None => Recorded::Unfinished,
        // One that was only skipped leaves nothing to undo.
        Some(step) if step.digest != digest() => {
            if has_run(step) {
                Recorded::Different
            } else {
                Recorded::Unfinished
            }
        }
        Some(step) if !step.open && !step.cleared => Recorded::Finished(Box::new(step.clone())),
        Some(_) => Recorded::Unfinished,
    }
}

/// Something was done for it that still stands.
pub fn has_run(step: &StepState) -> bool {
    !step.invalidated && (step.open || step.status == StepStatus::Passed || !step.valid_attempts().is_empty())
}

/// The result of a finished step, with its artifact in place.
pub fn answer(bundle: &Bundle, step: &StepState) -> Result<StepResult> {
    let result = bundle.result(step)?.unwrap_or_default();
    if result.is_passed() {
        artifact::repair(bundle, step.id(), &result)?;
    }
    Ok(result)
}

/// The steps of this round that fall with `stale`, in order, and the tree to go back to.
///
/// They are its descendants and, because the tree goes back, every step that has written to it since.
pub fn fallout(state: &State, stale: &[String]) -> (Vec<String>, Option<String>) {
    let round = state.run.round();
    let steps: Vec<&StepState> = state.steps.values().filter(|step| step.round == round && !step.invalidated).collect();
    let mut fallen: HashSet<&str> = stale.iter().map(String::as_str).collect();
    loop {
        let has_fallen = |step: &&&StepState| fallen.contains(step.id()) && step.tree_before.is_some();
        let earliest = steps.iter().filter(has_fallen).min_by_key(|step| step.started).copied();
        let undone = |step: &StepState| {
            let wrote = step.commit.is_some()
                || !step.changes.is_empty()
                || step.attempts.iter().any(|it| !it.changes.is_empty());
            wrote && earliest.is_some_and(|earliest| step.ended.is_none() || step.ended > earliest.started)
        };
        let before = fallen.len();
        for step in &steps {
            if undone(step) || step.heading.needs.iter().any(|need| fallen.contains(need.as_str())) {
                fallen.insert(step.id());
            }
        }
        if fallen.len() == before {
            let ids = steps.iter().filter(|step| fallen.contains(step.id())).map(|step| step.id().to_owned());
            return (ids.collect(), earliest.and_then(|step| step.tree_before.clone()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::step::{Action, Command, Program};

    fn request(script: &str) -> Request {
        Request::new("a", "Show the folder", Action::Command(Command::new(Program::Shell(script.into()))))
    }

    #[test]
    fn a_digest_ignores_the_runs_own_paths_and_nothing_else() {
        let of = |request: &Request, home: &str, run: &str| digest(request, run, &Places::under(home));
        let first = of(&request("ls /one/runs/r1"), "/one", "r1");
        assert_eq!(first, of(&request("ls /two/runs/r2"), "/two", "r2"));
        assert_ne!(first, of(&request("ls /one/runs/r2"), "/one", "r1"));
        assert_ne!(first, of(&Request { writes: Some(Vec::new()), ..request("ls /one/runs/r1") }, "/one", "r1"));
    }
}
