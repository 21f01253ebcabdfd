//! The JSON that sums up a run, for `afctl --json` and for notices.

use serde::Serialize;

use crate::{Run, Step};

#[derive(Debug, Serialize)]
pub struct Receipt<'a> {
    id: &'a str,
    workflow: &'a str,
    state: &'a str,
    ok: bool,
    reason: &'a str,
    title: &'a str,
    workspace: Option<&'a str>,
    dir: &'a str,
    branch: Option<&'a str>,
    worktree: Option<&'a str>,
    base: Option<&'a str>,
    question: Option<&'a str>,
    choices: &'a [String],
    cost_usd: Option<f64>,
    /// Some of the cost is unknown, so `cost_usd` is a lower bound.
    cost_partial: bool,
    tokens: u64,
    round: u32,
    parent: Option<&'a str>,
    warnings: &'a [String],
    steps: Vec<StepReceipt<'a>>,
}

#[derive(Debug, Serialize)]
struct StepReceipt<'a> {
    id: &'a str,
    why: &'a str,
    status: &'a str,
    attempts: usize,
    failure: Option<&'a str>,
    failure_kind: Option<&'a str>,
    kind: &'a str,
    cached: bool,
    exit_code: Option<i32>,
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

impl<'a> Receipt<'a> {
    pub fn new(run: &'a Run, steps: &'a [Step]) -> Self {
        let usage = run.usage.unwrap_or_default();
        Self {
            id: &run.id,
            workflow: &run.workflow,
            state: &run.state,
            ok: run.has_passed(),
            reason: &run.reason,
            title: &run.title,
            workspace: Some(run.workspace.as_str()).filter(|name| !name.is_empty()),
            dir: &run.dir,
            branch: run.branch.as_deref(),
            worktree: run.worktree.as_deref(),
            base: run.base.as_deref(),
            question: run.question.as_ref().map(|question| question.text.as_str()),
            choices: run.question.as_ref().map_or(&[], |question| &question.choices),
            cost_usd: usage.cost_usd,
            cost_partial: run.cost_partial,
            tokens: usage.input + usage.output + usage.cache_read + usage.cache_write,
            round: run.round,
            parent: run.parent.as_deref(),
            warnings: &run.warnings,
            steps: steps.iter().filter(|step| !step.invalidated).map(StepReceipt::new).collect(),
        }
    }
}

impl<'a> StepReceipt<'a> {
    fn new(step: &'a Step) -> Self {
        let when = |status: &str, text: &'a Option<String>| text.as_deref().filter(|_| step.status == status);
        Self {
            id: &step.id,
            why: &step.why,
            status: &step.status,
            attempts: step.attempts.len(),
            failure: when("failed", &step.failure),
            failure_kind: when("failed", &step.failure_kind),
            kind: &step.kind,
            cached: step.cached,
            exit_code: step.exit_code,
            cost_usd: step.usage.and_then(|usage| usage.cost_usd),
            skip_reason: when("skipped", &step.failure),
            child: step.child.as_deref(),
        }
    }
}
