//! A request for a run, as `queue/NAME.json` holds it. Every run begins as one.

use std::{collections::BTreeMap, path::PathBuf};

use af_proto as proto;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::view;
use crate::{
    config::{self, Budget, Error, Result, Usd, limits},
    record::is_default,
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RunRequest {
    pub workflow: String,
    /// The bundle keeps the input in a file of its own, so its copy of the request leaves it out.
    #[serde(default, skip_serializing, deserialize_with = "text_as_bytes")]
    pub input: Option<Vec<u8>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub workspace: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cwd: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub base: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub args: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub strict: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub no_cache: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub budget: Budget,
    #[serde(default, skip_serializing_if = "is_default")]
    pub at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: Option<String>,
    /// The schedule that wrote it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub schedule: Option<String>,
    #[serde(skip_deserializing, skip_serializing_if = "is_default")]
    pub team: Option<proto::Team>,
    #[serde(skip_deserializing, skip_serializing_if = "is_default")]
    pub batch: Option<proto::Batch>,
}

fn text_as_bytes<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<Vec<u8>>, D::Error> {
    Ok(Option::<String>::deserialize(input)?.map(String::into_bytes))
}

/// Why a file is not a request.
#[derive(Debug)]
pub enum Unreadable {
    /// It may be only half written.
    NotJson(Error),
    Wrong(Error),
}

impl RunRequest {
    pub fn parse(bytes: &[u8]) -> Result<Self, Unreadable> {
        if bytes.len() > limits::REQUEST_BYTES {
            let limit = bytesize::ByteSize(limits::REQUEST_BYTES as u64);
            return Err(Unreadable::Wrong(Error::invalid(format!("the request is larger than {limit}"))));
        }
        let text = config::text::decode(bytes, "the request").map_err(Unreadable::NotJson)?;
        serde_json::from_str::<serde::de::IgnoredAny>(&text)
            .map_err(|cause| Unreadable::NotJson(Error::invalid(format!("the request is not JSON: {cause}"))))?;
        let wrong = |cause: &dyn std::fmt::Display| {
            let hint = r#"a request looks like {"workflow": "plan_build", "input": "...", "workspace": "..."}"#;
            Unreadable::Wrong(Error::invalid(format!("the request is not valid: {cause}")).hint(hint))
        };
        // serde would read an array as the fields in order.
        if !text.trim_start().starts_with('{') {
            return Err(wrong(&"it is not a JSON object"));
        }
        serde_json::from_str(&text).map_err(|cause| wrong(&cause))
    }

    pub fn from_submit(submit: proto::SubmitRequest) -> Result<(Self, Option<proto::Shell>)> {
        let request = Self {
            workflow: submit.workflow,
            input: submit.input,
            workspace: submit.workspace,
            cwd: view::cwd(submit.shell.as_ref()).map(PathBuf::from),
            base: submit.base,
            key: submit.key,
            args: submit.args,
            model: submit.model,
            strict: submit.strict,
            no_cache: submit.no_cache,
            budget: budget(submit.budget)?,
            at: submit.at_ms.map(view::timestamp).transpose()?,
            after: submit.after,
            schedule: None,
            team: submit.team,
            batch: submit.batch,
        };
        Ok((request, submit.shell))
    }
}

pub fn budget(given: Option<proto::Budget>) -> Result<Budget> {
    let proto::Budget { usd, tokens, seconds } = given.unwrap_or_default();
    if usd.is_some_and(|usd| !usd.is_finite() || usd < 0.0) {
        return Err(Error::invalid("a budget in dollars must be a number, and not negative"));
    }
    Ok(Budget { usd: usd.map(Usd), tokens, seconds })
}

#[cfg(test)]
mod tests {
    use super::*;

    const FULL: &str =
        r#"{"workflow": "ask", "input": "café", "budget": {"usd": 0.250}, "at": "2030-01-02T03:04:05Z"}"#;

    #[test]
    fn a_request_reads_the_same_however_it_was_saved() {
        let clean = RunRequest::parse(FULL.as_bytes()).unwrap();
        assert_eq!((clean.input.as_deref(), clean.budget.usd), (Some("café".as_bytes()), Some(Usd(0.25))));
        let utf16: Vec<u8> = format!("\u{feff}{FULL}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [format!("\u{feff}\r\n{FULL}\r\n\r\n").into_bytes(), utf16] {
            assert_eq!(RunRequest::parse(&saved).unwrap(), clean);
        }
    }

    #[test]
    fn every_unfinished_write_is_told_from_a_wrong_request() {
        for cut in 0..FULL.len() {
            assert!(matches!(RunRequest::parse(&FULL.as_bytes()[..cut]), Err(Unreadable::NotJson(_))), "{cut}");
        }
        for wrong in [r#"{"input": "x"}"#, r#"{"workflow": "a", "inptu": "x"}"#, r#"["ask"]"#, r#"{"workflow": 1}"#] {
            assert!(matches!(RunRequest::parse(wrong.as_bytes()), Err(Unreadable::Wrong(_))), "{wrong}");
        }
    }

    #[test]
    fn mutated_requests_are_refused_or_can_be_stored() {
        let cases = std::env::var("AF_FUZZ_CASES").map_or(5_000, |cases| cases.parse().unwrap());
        let pieces: [&[u8]; 9] = [b"{", b"\"", b"\\ud800", b"\xff", b"1e999", b"-", b"null", b"[[[[", b"9999999"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..cases {
            let mut bytes = FULL.as_bytes().to_vec();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..bytes.len());
                let end = (at + random.usize(..6)).min(bytes.len());
                bytes.splice(at..end, pieces[random.usize(..pieces.len())].iter().copied());
            }
            if let Ok(request) = RunRequest::parse(&bytes) {
                let stored = RunRequest::parse(&serde_json::to_vec(&request).unwrap()).unwrap();
                assert_eq!(stored, RunRequest { input: None, ..request });
            }
        }
    }
}
