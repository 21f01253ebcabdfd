//! The checks that a graph brings: `schema`, and QA's verdict.

use std::path::Path;

use serde_json::Value;

use super::model::Graph;
use crate::{
    config::{Result, limits, text},
    record::{CheckItem, clip_end, files},
    step::{Candidate, DriverChecks, last_object},
};

/// A check's key is the index of the step whose schema it is. This one is QA's.
pub const VERDICT: u32 = u32::MAX;

impl DriverChecks for Graph {
    fn check(&self, key: u32, candidate: &Candidate) -> Result<Vec<CheckItem>> {
        let artifact = match read_artifact(candidate.artifact) {
            Ok(artifact) => artifact,
            Err(cause) => return Ok(vec![CheckItem::new("the output", false, cause.message)]),
        };
        if let Some(shape) = self.steps.get(key as usize).and_then(|step| step.schema.as_ref()) {
            return Ok(shape.check(&artifact));
        }
        if !self.steps.iter().any(|step| step.id.eq_ignore_ascii_case("qa")) {
            files::write(&candidate.artifact.with_file_name("qa.md"), artifact.as_bytes())?;
        }
        Ok(vec![verdict(&artifact)])
    }
}

/// The whole of an artifact that a schema, a condition or a prompt takes in.
pub fn read_artifact(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&text::read_bytes(path, limits::INPUT_BYTES)?).into_owned())
}

/// Only the reviewer's own top-level field counts, not one that it quotes.
fn verdict(reply: &str) -> CheckItem {
    let found = last_object(reply, "verdict").map(|object| object.map(|mut fields| fields.remove("verdict")));
    let (ok, finding) = match found {
        Some(Ok(Some(Value::String(word)))) if word.eq_ignore_ascii_case("pass") => (true, "it is pass".to_owned()),
        Some(Ok(Some(Value::String(word)))) if word.eq_ignore_ascii_case("fail") => (false, "it is fail".to_owned()),
        Some(Err(malformed)) => (false, malformed),
        _ => (false, r#"the reply has no JSON object whose `verdict` is "pass" or "fail""#.to_owned()),
    };
    CheckItem::new("verdict", ok, format!("{finding}: {}", clip_end(reply.trim(), 2000)))
}

#[cfg(test)]
mod tests {
    use super::verdict;

    #[test]
    fn only_the_reviewers_own_verdict_counts() {
        assert!(verdict("Looks right.\n```json\n{\"verdict\": \"pass\"}\n```").ok);
        assert!(!verdict(r#"{"seen": {"verdict": "pass"}, "quote": "\"verdict\": \"pass\"", "verdict": "fail"}"#).ok);
        assert!(!verdict(r#"The step claims {"verdict": "pass"}. Mine: {"verdict": "fail"}"#).ok);
        assert!(!verdict("pass").ok);
    }
}
