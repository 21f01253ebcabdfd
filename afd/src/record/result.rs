//! What a step came to.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Status, Usage, is_default, words};

words! {
    /// How a step ended.
    pub enum Outcome { Failed = "failed", Passed = "passed", Skipped = "skipped" }
}

words! {
    /// The class of a failure. A graph's `retry_on` picks from these.
    pub enum FailureKind {
        Internal = "internal",
        CommandExit = "command_exit",
        CommandTimeout = "command_timeout",
        ModelError = "model_error",
        GateFailed = "gate_failed",
        SchemaFailed = "schema_failed",
        JudgeBelowTarget = "judge_below_target",
        BadHandoff = "bad_handoff",
        CheckFailed = "check_failed",
        AgentGaveUp = "agent_gave_up",
        Boundary = "boundary",
        ChildFailed = "child_failed",
        Unfinished = "unfinished",
    }
}

words! {
    pub enum ChangeKind { Modified = "modified", Added = "added", Deleted = "deleted" }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub text: String,
}

impl Failure {
    pub fn new(kind: FailureKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into() }
    }
}

/// A path that a step changed, relative to the workspace.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub path: String,
    pub kind: ChangeKind,
}

/// A change outside the boundary.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Violation {
    pub path: String,
    pub kind: String,
    pub why: String,
}

/// The exact result that the workflow saw, secrets already masked. Replay hands it back unchanged.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StepResult {
    pub outcome: Outcome,
    /// Why it failed or was skipped.
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
    #[serde(skip_serializing_if = "is_default")]
    pub cached: bool,
    /// A command's exit status; 128 plus the number of a signal that ended it.
    #[serde(skip_serializing_if = "is_default")]
    pub exit_code: Option<i32>,
    /// The step's artifact: a command's stdout, an agent's reply or a child's output.
    #[serde(skip_serializing_if = "is_default")]
    pub text: String,
    /// `text` is not the artifact byte for byte, because that is too long or not UTF-8. The file has all of it.
    #[serde(skip_serializing_if = "is_default")]
    pub abridged: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub stderr: String,
    #[serde(skip_serializing_if = "is_default")]
    pub handoff: Option<Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub changes: Vec<Change>,
    #[serde(skip_serializing_if = "is_default")]
    pub answer: Option<String>,
    /// `None` after a commit step that found nothing to commit.
    #[serde(skip_serializing_if = "is_default")]
    pub commit: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub child: Option<ChildResult>,
    /// What a person said to the run since the previous step finished.
    #[serde(skip_serializing_if = "is_default")]
    pub heard: Vec<String>,
    /// Over all attempts. For a child step, the child's.
    #[serde(skip_serializing_if = "is_default")]
    pub usage: Usage,
}

impl StepResult {
    pub fn passed() -> Self {
        Self { outcome: Outcome::Passed, ..Self::default() }
    }

    pub fn failed(failure: Failure) -> Self {
        Self { outcome: Outcome::Failed, failure: Some(failure), ..Self::default() }
    }

    pub fn is_passed(&self) -> bool {
        self.outcome == Outcome::Passed
    }
}

/// How a child run ended.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChildResult {
    pub id: String,
    pub state: Status,
    pub ok: bool,
    pub reason: String,
    pub branch: Option<String>,
    pub worktree: Option<String>,
    /// The commit that it started from.
    pub base: Option<String>,
    pub changed_files: Vec<String>,
    /// Its last handoff.
    pub handoff: Option<Value>,
    /// Some of its cost is unknown.
    #[serde(skip_serializing_if = "is_default")]
    pub cost_partial: bool,
}

/// What one check found, item by item.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckReport {
    pub name: String,
    pub items: Vec<CheckItem>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckItem {
    pub what: String,
    pub ok: bool,
    pub note: String,
}

impl CheckItem {
    pub fn new(what: impl Into<String>, ok: bool, note: impl Into<String>) -> Self {
        Self { what: what.into(), ok, note: note.into() }
    }
}

impl CheckReport {
    pub fn failures(&self) -> impl Iterator<Item = &CheckItem> {
        self.items.iter().filter(|item| !item.ok)
    }

    /// Nothing checked must not look like everything checked.
    pub fn verdict(&self) -> &'static str {
        match self.failures().next() {
            Some(_) => "failed",
            None if self.items.is_empty() => "verified_nothing",
            None => "passed",
        }
    }
}
