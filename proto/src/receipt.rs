//! The JSON that sums up a run, for `afctl --json` and for notices. Add to these shapes, but rename nothing.

use serde::Serialize;

use crate::{Run, Step, Usage};

#[derive(Debug, Serialize)]
pub struct Receipt<'a> {
    id: &'a str,
    workflow: &'a str,
    state: &'a str,
    ok: bool,
    reason: &'a str,
    title: &'a str,
    kind: &'a str,
    lane: &'a str,
    waits_for: Option<&'a str>,
    /// The current step, or else the last one, and its `why`.
    step: Option<&'a str>,
    why: Option<&'a str>,
    workspace: Option<&'a str>,
    dir: &'a str,
    branch: Option<&'a str>,
    worktree: Option<&'a str>,
    base: Option<&'a str>,
    question: Option<&'a str>,
    choices: &'a [String],
    /// The `steps.yaml` that the question asks a person to approve.
    plan: Option<&'a str>,
    cost_usd: Option<f64>,
    /// Some of the cost is unknown, so `cost_usd` is a lower bound.
    cost_partial: bool,
    tokens: u64,
    /// Its time at work, without its waits.
    seconds: Option<f64>,
    round: u32,
    parent: Option<&'a str>,
    forked_from: Option<&'a str>,
    warnings: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    steps: Option<Vec<StepReceipt<'a>>>,
}

#[derive(Debug, Serialize)]
pub struct StepReceipt<'a> {
    id: &'a str,
    why: &'a str,
    status: &'a str,
    attempts: usize,
    failure: Option<&'a str>,
    failure_kind: Option<&'a str>,
    kind: &'a str,
    owner: &'a str,
    round: u32,
    cached: bool,
    reused: bool,
    exit_code: Option<i32>,
    summary: Option<&'a str>,
    seconds: Option<f64>,
    tokens: u64,
    cost_usd: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skip_reason: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    child: Option<&'a str>,
}

impl Run {
    pub fn has_passed(&self) -> bool {
        matches!(self.state.as_str(), "done" | "review" | "accepted")
    }
}

impl Usage {
    pub fn tokens(self) -> u64 {
        self.input + self.output + self.cache_read + self.cache_write
    }
}

impl<'a> Receipt<'a> {
    pub fn new(run: &'a Run, steps: &'a [Step]) -> Self {
        let steps = steps.iter().filter(|step| !step.invalidated).map(StepReceipt::new).collect();
        Self { steps: Some(steps), ..Self::without_steps(run) }
    }

    pub fn without_steps(run: &'a Run) -> Self {
        let usage = run.usage.unwrap_or_default();
        Self {
            id: &run.id,
            workflow: &run.workflow,
            state: &run.state,
            ok: run.has_passed(),
            reason: &run.reason,
            title: &run.title,
            kind: &run.kind,
            lane: &run.lane,
            waits_for: non_empty(&run.waits_for),
            step: non_empty(&run.step),
            why: non_empty(&run.why),
            workspace: non_empty(&run.workspace),
            dir: &run.dir,
            branch: run.branch.as_deref(),
            worktree: run.worktree.as_deref(),
            base: run.base.as_deref(),
            question: run.question.as_ref().map(|question| question.text.as_str()),
            choices: run.question.as_ref().map_or(&[], |question| &question.choices),
            plan: run.question.as_ref().and_then(|question| question.plan.as_deref()),
            cost_usd: usage.cost_usd,
            cost_partial: run.cost_partial,
            tokens: usage.tokens(),
            seconds: run.worked_ms.map(|ms| ms.round() / 1000.0),
            round: run.round,
            parent: run.parent.as_deref(),
            forked_from: run.forked_from.as_deref(),
            warnings: &run.warnings,
            steps: None,
        }
    }
}

impl<'a> StepReceipt<'a> {
    pub fn new(step: &'a Step) -> Self {
        let when = |status: &str, text: &'a Option<String>| text.as_deref().filter(|_| step.status == status);
        Self {
            id: &step.id,
            why: &step.why,
            status: &step.status,
            attempts: step.attempts.len(),
            failure: when("failed", &step.failure),
            failure_kind: when("failed", &step.failure_kind),
            kind: &step.kind,
            owner: &step.owner,
            round: step.round,
            cached: step.cached,
            reused: step.reused,
            exit_code: step.exit_code,
            summary: non_empty(&step.summary),
            seconds: step.started_ms.zip(step.ended_ms).map(|(started, ended)| (ended - started).round() / 1000.0),
            tokens: step.usage.unwrap_or_default().tokens(),
            cost_usd: step.usage.and_then(|usage| usage.cost_usd),
            skip_reason: when("skipped", &step.failure),
            child: step.child.as_deref(),
        }
    }
}

fn non_empty(words: &str) -> Option<&str> {
    (!words.is_empty()).then_some(words)
}
