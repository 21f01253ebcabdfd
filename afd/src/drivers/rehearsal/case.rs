//! The format of `NAME.test.yaml`: a map from each case's name to the case.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::record::is_default;

pub type Cases = IndexMap<String, Case>;

/// One round of a run: what goes in, what each step gives, and what must come of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Case {
    #[serde(skip_serializing_if = "is_default")]
    pub input: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub args: BTreeMap<String, String>,
    /// An earlier case, which this one follows as the next round. It has that one's input and args.
    #[serde(skip_serializing_if = "is_default")]
    pub after: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub feedback: Option<String>,
    /// By step id. A step that is left out passes and prints nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub results: IndexMap<String, Stub>,

    #[serde(skip_serializing_if = "is_default")]
    pub steps: Option<Vec<String>>,
    /// Texts that a step's prompt, command, question or message must contain.
    #[serde(skip_serializing_if = "is_default")]
    pub prompts: IndexMap<String, Vec<String>>,
    /// The step whose session a step must continue.
    #[serde(skip_serializing_if = "is_default")]
    pub sessions: IndexMap<String, String>,
    /// Whether the round passes.
    #[serde(skip_serializing_if = "is_default")]
    pub verdict: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stub {
    #[serde(alias = "stdout", alias = "reply", skip_serializing_if = "is_default")]
    pub text: String,
    #[serde(skip_serializing_if = "is_default")]
    pub stderr: String,
    #[serde(skip_serializing_if = "is_default")]
    pub exit_code: i32,
    #[serde(serialize_with = "plain_fields", skip_serializing_if = "is_default")]
    pub handoff: Map<String, Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub changed_files: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub answer: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub cost_usd: Option<f64>,
    /// Why a child run did not pass.
    #[serde(skip_serializing_if = "is_default")]
    pub child_fails: Option<String>,
    /// Why the step itself failed.
    #[serde(skip_serializing_if = "is_default")]
    pub fails: Option<String>,
}

/// JSON with ordinary numbers. Under `arbitrary_precision` a `Value` gives any other format a wrapper for each.
struct Plain<'a>(&'a Value);

impl Serialize for Plain<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) => out.collect_seq(items.iter().map(Plain)),
            Value::Object(fields) => plain_fields(fields, out),
            Value::Number(number) => match number.as_i128() {
                Some(whole) => out.serialize_i128(whole),
                None => out.serialize_f64(number.as_f64().unwrap_or(f64::MAX)),
            },
            other => other.serialize(out),
        }
    }
}

fn plain_fields<S: Serializer>(fields: &Map<String, Value>, out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(fields.iter().map(|(name, value)| (name, Plain(value))))
}
