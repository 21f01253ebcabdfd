//! The record as clients see it.

use std::path::Path;

use af_proto as proto;
use jiff::{Timestamp, ZonedDateTime, tz::TimeZone};

use crate::{
    config::{Diagnostic, Error, Places, Result},
    mirror::Spend,
    record::{Attempt, Bundle, CheckReport, RunState, Status, StepKind, StepState, StepStatus, Usage, Wait},
};

pub fn millis(at: Timestamp) -> f64 {
    at.as_microsecond() as f64 / 1000.0
}

pub fn timestamp(millis: f64) -> Result<Timestamp> {
    Timestamp::from_microsecond((millis * 1000.0) as i64).map_err(|_| Error::invalid("the time is out of range"))
}

/// With the date only if it is not today's.
pub fn local_time(at: Timestamp) -> String {
    let at = at.to_zoned_datetime(TimeZone::system());
    at.strftime(if at.date() == ZonedDateTime::now().date() { "%H:%M:%S" } else { "%Y-%m-%d %H:%M" }).to_string()
}

pub fn cwd(shell: Option<&proto::Shell>) -> Option<&Path> {
    shell.map(|shell| Path::new(&shell.cwd)).filter(|cwd| cwd.is_absolute())
}

pub fn run(places: &Places, run: &RunState) -> proto::Run {
    let (origin, place, budget) = (&run.origin, run.place.as_ref(), run.budget());
    let starts = origin.not_before.filter(|_| run.started.is_none() && run.status == Status::Queued);
    proto::Run {
        id: origin.id.clone(),
        workflow: origin.workflow.clone(),
        kind: origin.kind.name().into(),
        state: run.status.name().into(),
        lane: run.status.lane().name().into(),
        reason: run.reason.clone(),
        at_rest: run.status.is_at_rest(),
        title: origin.title.clone(),
        workspace: origin.workspace.clone().unwrap_or_default(),
        dir: Bundle::new(&places.runs(), run.id()).dir.display().to_string(),
        branch: place.and_then(|place| place.branch.clone()),
        worktree: place.filter(|_| !run.pruned).and_then(|place| Some(place.worktree.as_ref()?.display().to_string())),
        base: place.map(|place| place.base.clone()),
        step: run.step.clone(),
        why: run.why.clone(),
        question: question(run),
        waits_for: run.wait.as_ref().map_or("", Wait::name).into(),
        resumes_ms: run.wait.as_ref().and_then(Wait::until).or(starts).map(millis),
        usage: usage(run.usage),
        cost_partial: run.cost_partial,
        created_ms: millis(run.created),
        started_ms: run.started.map(millis),
        ended_ms: run.ended.map(millis),
        updated_ms: millis(run.updated),
        worked_ms: run.started.map(|_| run.worked.as_secs_f64() * 1000.0),
        round: run.round(),
        steps_total: run.counts.total,
        steps_passed: run.counts.passed,
        steps_failed: run.counts.failed,
        steps_skipped: run.counts.skipped,
        parent: origin.parent.as_ref().map(|parent| parent.run.clone()),
        forked_from: origin.fork.as_ref().map(|fork| fork.run.clone()),
        warnings: run.warnings.clone(),
        budget: Some(proto::Budget {
            usd: budget.usd.map(|usd| usd.0),
            tokens: budget.tokens,
            seconds: budget.seconds,
        }),
        seq: run.seq,
    }
}

pub fn question(run: &RunState) -> Option<proto::Question> {
    let (step, asked) = run.question.clone()?;
    Some(proto::Question { step, text: asked.text, choices: asked.choices, plan: asked.plan })
}

pub fn gaps(run: &RunState) -> Vec<proto::Gap> {
    let gaps = run.gaps.iter().cloned();
    gaps.map(|gap| proto::Gap {
        from_ms: millis(gap.from),
        to_ms: gap.to.map(millis),
        cause: gap.cause,
        text: gap.text,
    })
    .collect()
}

pub fn rounds(run: &RunState) -> Vec<proto::Round> {
    let rounds = run.rounds.iter().cloned().zip(1..);
    rounds
        .map(|(round, number)| proto::Round { number, feedback: round.feedback, started_ms: millis(round.started) })
        .collect()
}

pub fn step(step: &StepState, run: Status) -> proto::Step {
    let (heading, status) = (&step.heading, step.shown_status(run));
    let failure = step.failure.as_ref().filter(|_| status != StepStatus::Running);
    let nobody = if heading.kind == StepKind::Question { "person" } else { "code" };
    let change =
        |change: &crate::record::Change| proto::Change { path: change.path.clone(), kind: change.kind.name().into() };
    proto::Step {
        id: heading.id.clone(),
        why: heading.why.clone(),
        kind: heading.kind.name().into(),
        owner: heading.agent.as_deref().unwrap_or(nobody).into(),
        status: status.name().into(),
        position: step.position,
        round: step.round,
        needs: heading.needs.clone(),
        started_ms: step.started.map(millis),
        ended_ms: step.ended.map(millis),
        attempts: step.attempts.iter().map(|it| attempt(step.id(), it, status == StepStatus::Running)).collect(),
        failure: failure.map(|failure| failure.text.clone()),
        failure_kind: failure.filter(|_| status == StepStatus::Failed).map(|failure| failure.kind.name().into()),
        cached: step.cached,
        reused: step.reused,
        invalidated: step.invalidated,
        usage: usage(step.usage),
        detail: step.detail.clone(),
        activity: step.activity.clone(),
        summary: step.summary.clone(),
        handoff_json: step.handoff.as_ref().map(ToString::to_string),
        exit_code: step.exit_code,
        changes: step.changes.iter().map(change).collect(),
        answer: step.answer.clone(),
        commit: step.commit.clone(),
        child: step.child.clone(),
        artifact: Bundle::artifact_name(step.id()),
        tree: step.tree_after.clone(),
        heard: step.heard.clone(),
    }
}

fn attempt(step: &str, attempt: &Attempt, step_is_running: bool) -> proto::Attempt {
    let start = &attempt.start;
    let file = |name| start.session.as_ref().map(|_| Bundle::attempt_file_name(step, start.attempt, name));
    let violations = attempt.violations.iter().cloned();
    proto::Attempt {
        number: start.attempt,
        cause: start.cause.name().into(),
        outcome: attempt.outcome().map_or(if step_is_running { "running" } else { "cut_off" }, |it| it.name()).into(),
        started_ms: millis(attempt.started),
        ended_ms: attempt.ended.map(millis),
        failure: attempt.failure().map(|failure| failure.text.clone()),
        checks: attempt.end.iter().flat_map(|end| &end.checks).map(check).collect(),
        violations: violations.map(|it| proto::Violation { path: it.path, kind: it.kind, why: it.why }).collect(),
        usage: usage(attempt.usage),
        protection: start.protection.clone(),
        session: start.session.clone(),
        model: attempt.model.clone(),
        cli_version: attempt.cli_version.clone(),
        prompt: file("prompt.md"),
        stream: file("stream.jsonl"),
        tool_calls: attempt.tool_calls,
    }
}

fn check(report: &CheckReport) -> proto::Check {
    let items =
        report.items.iter().cloned().map(|item| proto::CheckItem { what: item.what, ok: item.ok, note: item.note });
    proto::Check { name: report.name.clone(), verdict: report.verdict().into(), items: items.collect() }
}

fn usage(usage: Usage) -> Option<proto::Usage> {
    let Usage { input, output, cache_read, cache_write, cost } = usage;
    Some(proto::Usage { input, output, cache_read, cache_write, cost_usd: cost.map(|cost| cost.0) })
}

pub fn cost_row(keys: Vec<String>, spend: Spend) -> proto::CostRow {
    proto::CostRow {
        keys,
        attempts: spend.attempts,
        tokens: spend.tokens,
        metered_usd: spend.metered.map(|usd| usd.0),
        subscription_usd: spend.subscription.map(|usd| usd.0),
        unpriced_attempts: spend.unpriced_attempts,
    }
}

pub fn diagnostic(diagnostic: Diagnostic) -> proto::Diagnostic {
    let Diagnostic { file, line, column, message, hint, rendered, .. } = diagnostic;
    proto::Diagnostic { file, line, column, message, hint, rendered }
}
