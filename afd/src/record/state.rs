//! What a trace folds into. `state.json`, the mirror and the engine all read this one form.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    AttemptEnd, AttemptOutcome, AttemptStart, Change, Failure, FailureKind, Heading, Origin, Place, Question, Session,
    Status, Usage, Violation, Wait, Watch, is_default, words,
};
use crate::config::Budget;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct State {
    pub run: RunState,
    pub steps: IndexMap<String, StepState>,
    /// The agent sessions that can be continued, by key.
    pub sessions: BTreeMap<String, Session>,
    /// What a person has said since a step last finished.
    pub unheard: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunState {
    /// The last event folded in.
    pub seq: u64,
    #[serde(flatten)]
    pub origin: Origin,
    #[serde(rename = "state")]
    pub status: Status,
    pub reason: String,
    pub red_verdict: bool,
    pub wait: Option<Wait>,
    /// The step that asks, and what it asks.
    pub question: Option<(String, Question)>,
    pub created: Timestamp,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    pub updated: Timestamp,
    /// How long it has been running, up to `updated`.
    pub worked: SignedDuration,
    pub place: Option<Place>,
    pub pruned: bool,
    /// The tree that a person accepted.
    pub accepted_tree: Option<String>,
    /// The tree that invalidated steps have yet to be undone to.
    pub restore_tree: Option<String>,
    /// Its own steps' and its children's.
    pub usage: Usage,
    /// Some attempt's cost is unknown.
    pub cost_partial: bool,
    /// The current step, or else the last one.
    pub step: String,
    pub why: String,
    pub counts: Counts,
    pub rounds: Vec<Round>,
    pub gaps: Vec<Gap>,
    pub warnings: Vec<String>,
    /// What a person raised its spent budget to. It lifts the caps on its steps and on the day as well.
    pub raised: Budget,
    /// Daemon deaths under this run since it last made progress.
    pub crashes: u32,
}

impl RunState {
    pub fn id(&self) -> &str {
        &self.origin.id
    }

    /// From 1.
    pub fn round(&self) -> u32 {
        self.rounds.len() as u32
    }

    /// The cap that a person gave this run.
    pub fn budget(&self) -> Budget {
        self.raised.or(self.origin.budget)
    }

    /// A child shows in lists only while a person is wanted for it.
    pub fn is_listed(&self) -> bool {
        self.origin.parent.is_none() || self.status.wants_person() || self.status == Status::Review
    }
}

/// How many steps there are, and how they ended. Invalidated ones do not count.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub total: u32,
    pub passed: u32,
    pub failed: u32,
    pub skipped: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub started: Timestamp,
    pub feedback: Option<String>,
}

/// A stretch in which the run did no work.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub from: Timestamp,
    pub to: Option<Timestamp>,
    pub cause: String,
    pub text: String,
}

words! {
    pub enum StepStatus { Pending = "pending", Running = "running", Passed = "passed", Failed = "failed", Skipped = "skipped" }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StepState {
    #[serde(flatten)]
    pub heading: Heading,
    /// `failed` from its start until it finishes cleanly, so never `running`. See [`StepState::shown_status`].
    pub status: StepStatus,
    /// It has started and not finished.
    #[serde(skip_serializing_if = "is_default")]
    pub open: bool,
    /// The last event that changed it.
    pub seq: u64,
    pub position: u32,
    pub round: u32,
    pub digest: String,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub detail: String,
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
    #[serde(skip_serializing_if = "is_default")]
    pub tree_before: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub tree_after: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub continues: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub cached: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub reused: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub invalidated: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub usage: Usage,
    #[serde(skip_serializing_if = "is_default")]
    pub activity: String,
    #[serde(skip_serializing_if = "is_default")]
    pub summary: String,
    #[serde(skip_serializing_if = "is_default")]
    pub handoff: Option<Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub exit_code: Option<i32>,
    #[serde(skip_serializing_if = "is_default")]
    pub changes: Vec<Change>,
    #[serde(skip_serializing_if = "is_default")]
    pub question: Option<Question>,
    #[serde(skip_serializing_if = "is_default")]
    pub answer: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub commit: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub child: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub heard: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub attempts: Vec<Attempt>,
    /// Attempts before this one answered a request that was invalidated.
    #[serde(skip)]
    pub valid_from: usize,
    /// Attempts before this one were made before a person resumed the failed step.
    #[serde(skip)]
    pub started_from: usize,
    /// A person has resumed the run since this step's last attempt began, or since it failed.
    #[serde(skip)]
    pub cleared: bool,
    /// Where in the trace its result is. Results can be large, so they are not held in memory.
    #[serde(skip)]
    pub result_at: Option<u64>,
}

impl StepState {
    pub fn id(&self) -> &str {
        &self.heading.id
    }

    /// An open step reads as running only while its run may still finish it unaided.
    pub fn shown_status(&self, run: Status) -> StepStatus {
        if self.open && !run.is_settled() && run != Status::Interrupted { StepStatus::Running } else { self.status }
    }

    /// The attempts at the request as it stands.
    pub fn valid_attempts(&self) -> &[Attempt] {
        &self.attempts[self.valid_from..]
    }

    /// The attempts since the step last started, which its retries are counted over.
    pub fn current_attempts(&self) -> &[Attempt] {
        &self.attempts[self.started_from..]
    }

    pub fn work_ms(&self) -> u64 {
        self.attempts
            .iter()
            .filter_map(|attempt| attempt.end.as_ref())
            .map(|end| end.work_ms)
            .fold(0, u64::saturating_add)
    }

    pub(super) fn unfinished() -> Failure {
        Failure::new(FailureKind::Unfinished, "it did not finish")
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    #[serde(flatten)]
    pub start: AttemptStart,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    /// `None` while it runs, and after a crash until recovery has checked its boundary.
    pub end: Option<AttemptEnd>,
    #[serde(skip_serializing_if = "is_default")]
    pub usage: Usage,
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub cli_version: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub tool_calls: u32,
    /// The changes that were kept.
    #[serde(skip_serializing_if = "is_default")]
    pub changes: Vec<Change>,
    #[serde(skip_serializing_if = "is_default")]
    pub violations: Vec<Violation>,
    /// A boundary that has yet to be checked.
    #[serde(skip)]
    pub unchecked: Option<Watch>,
}

impl Attempt {
    pub fn outcome(&self) -> Option<AttemptOutcome> {
        self.end.as_ref().map(|end| end.outcome)
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.end.as_ref()?.failure.as_ref()
    }

    /// A model may have worked in it, and nobody said at what price.
    pub fn is_unpriced(&self) -> bool {
        let refused = matches!(self.outcome(), Some(AttemptOutcome::RateLimited | AttemptOutcome::LoginLost));
        self.start.session.is_some() && self.usage.cost.is_none() && (self.usage.tokens() > 0 || !refused)
    }
}
