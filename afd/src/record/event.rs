//! The events of a trace. This is a stored format: add to it, and never change what a field means.

use std::{collections::BTreeMap, path::PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Change, CheckReport, Failure, Heading, Session, Status, StepResult, Usage, Violation, Wait, WorkflowKind,
    is_default, words,
};
use crate::config::Budget;

/// One line of the trace.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub seq: u64,
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub step: Option<String>,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    RunCreated(Box<Origin>),
    RunStarted,
    RunParked {
        wait: Wait,
        reason: String,
    },
    /// What it waited for is over, or the daemon stopped under it.
    RunQueued {
        reason: String,
        /// The daemon died while the run was at work.
        #[serde(default, skip_serializing_if = "is_default")]
        crashed: bool,
    },
    /// A person's word to go on.
    RunResumed {
        #[serde(default, skip_serializing_if = "is_default")]
        budget: Budget,
    },
    /// Opens a further round, and queues the run.
    RoundOpened {
        feedback: String,
    },
    RunSettled {
        state: Status,
        reason: String,
        /// Every step passed, and the verdict did not hold.
        #[serde(default, skip_serializing_if = "is_default")]
        red_verdict: bool,
    },
    RunAccepted {
        tree: Option<String>,
    },
    RunRejected {
        reason: String,
    },
    CheckoutReady(Box<Place>),
    WorktreeRemoved,
    /// A person interjected.
    Said {
        text: String,
    },
    Note {
        text: String,
        /// Show it with the run, not only in the trace.
        #[serde(default, skip_serializing_if = "is_default")]
        warning: bool,
    },
    StepsPlanned {
        steps: Vec<Heading>,
    },
    /// The workflow no longer asks for these steps as they were run.
    StepsInvalidated {
        steps: Vec<String>,
        /// The tree to go back to, until `TreeRestored` says that it is done.
        tree: Option<String>,
    },
    TreeRestored,

    // The rest belong to a step.
    StepStarted(Box<StepStart>),
    AttemptStarted(AttemptStart),
    Output {
        #[serde(default, skip_serializing_if = "is_default")]
        stderr: bool,
        text: String,
    },
    AgentIdentified {
        model: Option<String>,
        cli_version: Option<String>,
    },
    SessionChanged {
        session: Session,
    },
    /// The agent's CLI no longer has the session with this key.
    SessionLost {
        session: String,
    },
    AgentText {
        text: String,
    },
    ToolCall {
        call: String,
        tool: String,
        summary: String,
        input: String,
    },
    ToolResult {
        call: String,
        ok: bool,
        text: String,
    },
    UsageReported {
        usage: Usage,
    },
    /// The attempt began on a subscription, and is being charged after all.
    BecameMetered,
    /// The agent fell silent, or spoke again.
    Silence {
        stalled: bool,
    },
    /// A check's command is about to run in the work tree.
    CheckStarted {
        watch: Watch,
    },
    /// The tree was compared with the attempt's latest [`Watch`], and the violations were rolled back.
    BoundaryChecked {
        #[serde(default, skip_serializing_if = "is_default")]
        changes: Vec<Change>,
        #[serde(default, skip_serializing_if = "is_default")]
        violations: Vec<Violation>,
    },
    AttemptFinished(Box<AttemptEnd>),
    QuestionAsked(Question),
    /// Queues the run.
    Answered {
        answer: String,
    },
    ChildStarted {
        child: String,
    },
    StepFinished {
        result: Box<StepResult>,
        #[serde(default, skip_serializing_if = "is_default")]
        tree: Option<String>,
    },
}

impl Event {
    /// The reason of a run that is queued again after a crash.
    pub const DAEMON_DIED: &str = "the daemon died";

    pub fn killed() -> Self {
        Self::RunSettled { state: Status::Killed, reason: "killed".into(), red_verdict: false }
    }
}

/// What was asked for, and by whom.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    pub id: String,
    pub workflow: String,
    pub kind: WorkflowKind,
    pub title: String,
    #[serde(skip_serializing_if = "is_default")]
    pub workspace: Option<String>,
    /// The repository that it works in directly, and so has to itself.
    #[serde(skip_serializing_if = "is_default")]
    pub in_place: Option<PathBuf>,
    #[serde(skip_serializing_if = "is_default")]
    pub cwd: Option<PathBuf>,
    /// The commit to start from, and the branch that it was taken from.
    #[serde(skip_serializing_if = "is_default")]
    pub base: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub base_branch: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub args: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub no_cache: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub budget: Budget,
    #[serde(skip_serializing_if = "is_default")]
    pub not_before: Option<Timestamp>,
    /// The run that must pass first, and whose branch is the base.
    #[serde(skip_serializing_if = "is_default")]
    pub after: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub schedule: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub parent: Option<Parent>,
    #[serde(skip_serializing_if = "is_default")]
    pub fork: Option<Fork>,
}

impl Origin {
    /// The run that a person started, whose budget this one shares.
    pub fn root(&self) -> &str {
        self.parent.as_ref().map_or(&self.id, |parent| &parent.root)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Parent {
    pub run: String,
    pub step: String,
    pub root: String,
    /// 1 for a child of the root.
    pub depth: u32,
    /// A person reviews this child itself.
    pub reviewed: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Fork {
    pub run: String,
    pub step: String,
}

/// Where a run with a workspace works.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub branch: Option<String>,
    pub worktree: Option<PathBuf>,
    pub base: String,
    /// The tree module's own description of it.
    pub checkout: Value,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StepStart {
    #[serde(flatten)]
    pub heading: Heading,
    /// Of the step's arguments. Replay answers a step only if this matches.
    pub digest: String,
    /// The command, the question or the child's workflow.
    #[serde(skip_serializing_if = "is_default")]
    pub detail: String,
    #[serde(skip_serializing_if = "is_default")]
    pub tree: Option<String>,
    /// The step that began the agent session which it continues.
    #[serde(skip_serializing_if = "is_default")]
    pub continues: Option<String>,
    /// It ran in the run that this one was forked from.
    #[serde(skip_serializing_if = "is_default")]
    pub reused: bool,
}

words! {
    /// Why an attempt was made.
    pub enum Cause {
        First = "first",
        Correction = "correction",
        Retry = "retry",
        Answer = "answer",
        Continuation = "continuation",
        Resume = "resume",
    }
}

words! {
    pub enum AttemptOutcome {
        CutOff = "cut_off",
        Accepted = "accepted",
        Rejected = "rejected",
        Question = "question",
        RateLimited = "rate_limited",
        LoginLost = "login_lost",
        OverBudget = "over_budget",
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AttemptStart {
    /// From 1.
    pub attempt: u32,
    pub cause: Cause,
    /// The sandbox in force.
    pub protection: String,
    #[serde(skip_serializing_if = "is_default")]
    pub watch: Option<Watch>,
    /// The key of its agent session.
    #[serde(skip_serializing_if = "is_default")]
    pub session: Option<String>,
    /// Its model calls are charged by the token.
    #[serde(skip_serializing_if = "is_default")]
    pub metered: bool,
}

/// The boundary around one process: all that recovery needs to check it if the daemon dies first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    /// The snapshot from before the process.
    pub tree: String,
    /// A changed path must match each of these lists of globs. With no list, only `protected` paths are barred.
    pub writes: Vec<Vec<String>>,
    /// The process is the workspace's test command, so the files that it makes stay off the branch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runs_tests: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AttemptEnd {
    pub outcome: AttemptOutcome,
    /// Working time, which leaves out time asleep.
    pub work_ms: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
    #[serde(skip_serializing_if = "is_default")]
    pub checks: Vec<CheckReport>,
    /// A judge's score.
    #[serde(skip_serializing_if = "is_default")]
    pub score: Option<serde_json::Number>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Question {
    pub text: String,
    pub choices: Vec<String>,
    /// A `steps.yaml` to show beside it.
    pub plan: Option<String>,
}
