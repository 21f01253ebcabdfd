//! The renderer for programs. These shapes are a contract: add to them, but rename nothing.

use std::fmt::Write;

use af_proto::{
    FileDiff, Run, Step,
    receipt::{Receipt, StepReceipt},
};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    error::{Cannot, Result},
    human::text,
};

/// One document on one line.
pub fn line(value: &impl Serialize) -> Result<String> {
    Ok(escaped(&serde_json::to_string(value).cannot("write JSON")?) + "\n")
}

/// Escapes the characters that JSON allows in a string but a terminal would act on.
pub fn escaped(document: &str) -> String {
    let mut safe = String::with_capacity(document.len());
    for character in document.chars() {
        if character >= '\x7f' && text::is_control(character) {
            let _ = write!(safe, "\\u{:04x}", u32::from(character));
        } else {
            safe.push(character);
        }
    }
    safe
}

/// A reply's own fields, after `"ok": true`.
pub fn ok(reply: &impl Serialize) -> Value {
    merged(json!({"ok": true}), json!(reply))
}

pub fn merged(mut first: Value, second: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (first.as_object_mut(), second) {
        fields.extend(more);
    }
    first
}

/// An RFC 3339 time in UTC.
pub fn time(ms: impl Into<Option<f64>>) -> Option<String> {
    Some(Timestamp::from_millisecond(ms.into()? as i64).ok()?.to_string())
}

/// A run without its steps, as `list` has it.
pub fn run(run: &Run) -> Value {
    merged(json!(Receipt::without_steps(run)), times(run))
}

/// What `run`, `resume`, `wait` and `status` print.
pub fn receipt(run: &Run, steps: &[Step]) -> Value {
    merged(json!(Receipt::new(run, steps)), times(run))
}

fn times(run: &Run) -> Value {
    json!({
        "created_at": time(run.created_ms),
        "started_at": time(run.started_ms),
        "ended_at": time(run.ended_ms),
        "resumes_at": time(run.resumes_ms),
    })
}

/// A step with its evidence: the handoff, the changes, and each attempt with its checks.
pub fn step_in_full(of: &Step) -> Value {
    let handoff = of.handoff_json.as_deref().and_then(|handoff| serde_json::from_str::<Value>(handoff).ok());
    let evidence = json!({
        "detail": of.detail,
        "needs": of.needs,
        "artifact": of.artifact,
        "handoff": handoff,
        "answer": of.answer,
        "commit": of.commit,
        "tree": of.tree,
        "changes": of.changes,
        "history": of.attempts,
    });
    merged(json!(StepReceipt::new(of)), evidence)
}

/// A changed file, without its patch.
pub fn file(file: &FileDiff) -> Value {
    let FileDiff { path, old_path, status, added, removed, binary, patch: _ } = file;
    json!({"path": path, "old_path": old_path, "status": status, "added": added, "removed": removed, "binary": binary})
}

#[cfg(test)]
mod tests {
    use af_proto::{Attempt, Question, Usage};

    use super::*;

    #[test]
    fn a_receipt_has_the_promised_fields() {
        let waiting = Run {
            state: "needs_you".into(),
            question: Some(Question { text: "Which port?".into(), ..Question::default() }),
            usage: Some(Usage { input: 7, ..Usage::default() }),
            ..Run::default()
        };
        let plan = Step { id: "plan".into(), attempts: vec![Attempt::default(); 2], ..Step::default() };
        let receipt = receipt(&waiting, &[plan, Step { invalidated: true, ..Step::default() }]);
        assert_eq!(receipt["ok"], false);
        assert_eq!(receipt["question"], "Which port?");
        for unknown in ["cost_usd", "branch", "worktree"] {
            assert_eq!(receipt.get(unknown), Some(&Value::Null));
        }
        assert_eq!(receipt["steps"].as_array().unwrap().len(), 1);
        assert_eq!(receipt["steps"][0]["attempts"], 2);
        assert_eq!(receipt["steps"][0].get("failure"), Some(&Value::Null));
    }

    #[test]
    fn control_characters_are_escaped_and_survive() {
        let words = "a\x1b[2J\u{9b}2J\x7f\u{202e}é";
        let printed = line(&words).unwrap();
        assert_eq!(printed, "\"a\\u001b[2J\\u009b2J\\u007f\\u202eé\"\n");
        assert_eq!(serde_json::from_str::<String>(&printed).unwrap(), words);
    }
}
