//! `steps.yaml` as it is written. The comments on these types are the descriptions in its JSON Schema.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};

use super::{condition::Op, shape::Type};
use crate::{
    config::{
        values::{self, Amount, Glob, Whole},
        yaml::{Entries, Field, OneOrMany, ShortOrLong},
    },
    record::FailureKind,
};

pub type List<T> = Field<Vec<Field<T>>>;

/// A graph of steps.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "agentflows steps.yaml", extend("required" = ["version", "workflow", "steps"]))]
pub struct GraphFile {
    pub version: Field<Whole<1, 1>>,
    /// The workflow's name.
    pub workflow: Field<Name>,
    #[schemars(extend("minItems" = 1))]
    pub steps: List<StepFile>,
    /// An agent from the config, for every prompt, judge and QA that names none. Default: isolated calls to pi.
    pub r#use: Field<Text>,
    /// The model of every prompt, judge and QA that names none, usually `provider/name`.
    pub model: Field<Text>,
    pub thinking: Field<Thinking>,
    /// The system prompt of prompt steps that are not agents.
    pub system: Field<AnyText>,
    /// How many steps run at once. Default: 4.
    pub workers: Field<Whole<1, 16>>,
    /// Where steps run, from this file's folder.
    pub cwd: Field<AnyText>,
    pub input: Field<InputFile>,
    /// One model call that passes or fails the whole run.
    pub qa: Field<QaFile>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["required", "description"]))]
pub struct InputFile {
    /// Whether a run with no input is refused.
    pub required: Field<bool>,
    pub description: Field<Text>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["id"], "oneOf" = [{"required": ["cmd"]}, {"required": ["prompt"]}]))]
pub struct StepFile {
    pub id: Field<Name>,
    /// What the step is for, in one line.
    pub why: Field<Text>,
    /// A script for `bash -c`. It gets $RUN, $STEP, $OUT, $INPUT and $WORKFLOW_DIR.
    pub cmd: Field<Text>,
    /// A prompt, which may hold {input}, {prev}, {step.ID} and {run}.
    pub prompt: Field<Text>,
    /// The earlier steps that must pass first. Default: the step above.
    pub needs: List<Name>,
    /// The step is skipped unless this holds for the JSON that an earlier step gave.
    pub when: Field<ConditionFile>,
    /// The step that `when` looks at.
    pub from: Field<Name>,
    /// A script that accepts an attempt by exiting 0.
    pub gate: Field<Text>,
    /// The fields of the JSON object that the step must give.
    pub schema: Field<Entries<String, ShortOrLong<Type, FieldFile>>>,
    /// Seconds for each attempt. Default: 900, or 1800 with `agent`.
    pub timeout: Field<Whole<1>>,
    /// Further attempts after a failed one. Default: 1.
    pub retries: Field<Whole<0>>,
    /// The failures that are worth another attempt. Default: all.
    pub retry_on: List<RetryClass>,
    pub retry_delay_seconds: Field<Amount<300>>,
    pub retry_backoff: Field<Backoff>,
    /// The share by which a pause may be longer or shorter.
    pub retry_jitter: Field<Amount<1>>,
    /// Default: 300.
    pub retry_max_delay_seconds: Field<Amount<3600>>,
    /// Files to copy to $RUN/produced once the step has passed.
    pub produces: Field<OneOrMany<Text>>,
    /// Images for viewers. They have no effect on a run.
    pub preview: Field<OneOrMany<Text>>,
    /// An agent from the config. A retry continues its session.
    pub r#use: Field<Text>,
    pub model: Field<Text>,
    pub thinking: Field<Thinking>,
    /// In place of the workflow's system prompt. Empty drops it.
    pub system: Field<AnyText>,
    /// pi's tools, separated by commas.
    pub tools: Field<Text>,
    /// Gives the model all of pi's tools, and the project's instruction files.
    pub agent: Field<True>,
    pub judge: Field<JudgeFile>,
    /// In a workspace, all that the step may change.
    pub writes: List<Glob>,
    /// The command is safe to run twice, so after a crash it runs again without being asked.
    pub rerun: Field<bool>,
    /// `false` runs the command and the gate outside the workspace's sandbox.
    pub sandbox: Field<bool>,
    /// No two steps with the same lock run at once, in any runs.
    pub lock: Field<Text>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["op"]))]
pub struct ConditionFile {
    pub op: Field<Op>,
    /// A JSON Pointer. `/` is the whole document, and a negative index counts from the end.
    pub path: Field<Text>,
    pub value: Field<Value>,
    /// The conditions of `all` or `any`, or the one of `not`.
    pub of: Field<OneOrMany<Box<ConditionFile>>>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["type"]))]
pub struct FieldFile {
    pub r#type: Field<Type>,
    /// The only values that it may have.
    pub r#enum: Field<Vec<Value>>,
    /// It may be absent, but not null.
    pub optional: Field<True>,
}

/// A model scores each attempt.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["prompt", "score"]))]
pub struct JudgeFile {
    /// It may hold {out} and {run}, and must ask for JSON with a `score`.
    pub prompt: Field<Text>,
    /// The lowest score that passes.
    pub score: Field<Score>,
    /// The attempts that the step gets at least. Default: 3.
    pub max_iters: Field<Whole<1, 20>>,
    /// A step that would fail passes with its best-scored attempt.
    pub keep_best: Field<bool>,
    pub r#use: Field<Text>,
    pub model: Field<Text>,
    pub thinking: Field<Thinking>,
    pub tools: Field<Text>,
    pub timeout: Field<Whole<1>>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["prompt"]))]
pub struct QaFile {
    /// It may hold {artifacts} and {run}, and must ask for JSON with a `verdict` of "pass" or "fail".
    pub prompt: Field<Text>,
    pub r#use: Field<Text>,
    pub model: Field<Text>,
    pub thinking: Field<Thinking>,
    pub tools: Field<Text>,
    pub timeout: Field<Whole<1>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Thinking {
    Off,
    Minimal,
    Low,
    #[default]
    Medium,
    High,
    Xhigh,
    Max,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Backoff {
    Fixed,
    Exponential,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RetryClass {
    CommandExit,
    CommandTimeout,
    ModelError,
    GateFailed,
    SchemaFailed,
    JudgeBelowTarget,
}

impl RetryClass {
    pub const KINDS: [(Self, FailureKind); 6] = [
        (Self::CommandExit, FailureKind::CommandExit),
        (Self::CommandTimeout, FailureKind::CommandTimeout),
        (Self::ModelError, FailureKind::ModelError),
        (Self::GateFailed, FailureKind::GateFailed),
        (Self::SchemaFailed, FailureKind::SchemaFailed),
        (Self::JudgeBelowTarget, FailureKind::JudgeBelowTarget),
    ];
}

/// The word that the file has for a variant.
pub fn word(variant: impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|word| word.as_str().map(str::to_owned)).unwrap_or_default()
}

// In this format, a bare number or boolean is never text.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(inline, with = "String")]
pub struct AnyText(pub String);

impl TryFrom<Value> for AnyText {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(text) => Ok(Self(text)),
            Value::Null => Err("must be text, but is empty"),
            Value::Bool(_) => Err("must be text, but is a boolean\nput it in quotes"),
            Value::Number(_) => Err("must be text, but is a number\nput it in quotes"),
            Value::Array(_) => Err("must be text, but is a list\nput it in quotes, without the brackets"),
            Value::Object(_) => Err("must be text, but is a map\ntext that starts with `{` needs quotes"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "AnyText")]
#[schemars(inline, extend("minLength" = 1))]
pub struct Text(pub String);

impl TryFrom<AnyText> for Text {
    type Error = &'static str;

    fn try_from(AnyText(text): AnyText) -> Result<Self, Self::Error> {
        if text.is_empty() { Err("must not be empty") } else { Ok(Self(text)) }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "AnyText")]
#[schemars(inline, extend("pattern" = values::NAME_PATTERN))]
pub struct Name(pub String);

impl TryFrom<AnyText> for Name {
    type Error = &'static str;

    fn try_from(AnyText(text): AnyText) -> Result<Self, Self::Error> {
        match values::is_name(&text) {
            true => Ok(Self(text)),
            false => {
                Err("is not a valid name\nuse up to 96 letters, digits, `_` and `-`; start with a letter or digit")
            }
        }
    }
}

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "bool")]
#[schemars(inline, extend("const" = true))]
pub struct True;

impl TryFrom<bool> for True {
    type Error = &'static str;

    fn try_from(value: bool) -> Result<Self, Self::Error> {
        value.then_some(Self).ok_or("can only be true\nleave the key out")
    }
}

// It stays as written, `8` or `8.0`, because the cache key tells the two apart.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "Value")]
#[schemars(inline, with = "Amount")]
pub struct Score(pub Number);

impl TryFrom<Value> for Score {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::Number(score) if score.as_f64() >= Some(0.0) => Ok(Self(score)),
            _ => Err("must be a number that is not negative"),
        }
    }
}
