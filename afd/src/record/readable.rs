//! The files of a bundle that read without any tool. All are made from the folded state.

use std::fmt::Write;

use serde::Serialize;
use serde_json::json;

use super::{FORMAT, RunState, State, StepState, StepStatus, clip};
use crate::config::{Context, Result};

pub fn state_json(state: &State) -> Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Form<'a> {
        format: u32,
        #[serde(flatten)]
        run: &'a RunState,
        steps: Vec<&'a StepState>,
    }
    let form = Form { format: FORMAT, run: &state.run, steps: state.steps.values().collect() };
    serde_json::to_vec_pretty(&form).cannot("encode state.json")
}

/// One entry for each step that ran, sorted by id. Earlier attempts stay counted.
pub fn ledger_json(state: &State) -> Result<Vec<u8>> {
    let mut steps: Vec<&StepState> = state.steps.values().filter(|step| has_run(step)).collect();
    steps.sort_unstable_by_key(|step| step.id());
    let entry = |step: &StepState| {
        let mut entry = json!({
            "id": step.id(),
            "model": step.attempts.iter().rev().find_map(|attempt| attempt.model.as_ref()),
            "cached": step.cached,
            "attempts": step.attempts.len(),
            "passed": step.status == StepStatus::Passed,
            "seconds": seconds(step.work_ms()),
            "input": step.usage.input,
            "output": step.usage.output,
            "total": step.usage.tokens(),
            "cost": step.usage.cost,
        });
        if let Some(failure) = &step.failure {
            entry["failure"] = clip(&failure.text.replace('\n', " "), 2000).into();
            entry["failure_kind"] = failure.kind.name().into();
        }
        entry
    };
    serde_json::to_vec_pretty(&steps.into_iter().map(entry).collect::<Vec<_>>()).cannot("encode ledger.json")
}

pub fn log_md(state: &State) -> Vec<u8> {
    let run = &state.run;
    let mut lines = vec![(run.created, format!("run start | {} | {}", run.origin.workflow, run.origin.title))];
    let feedback = run.rounds.iter().filter_map(|round| Some((round.started, round.feedback.as_ref()?)));
    lines.extend(feedback.map(|(at, feedback)| (at, format!("new round | {feedback}"))));
    let waits = run.gaps.iter().filter(|gap| gap.cause != "queued");
    lines.extend(waits.map(|gap| (gap.from, format!("waiting | {}", gap.text))));
    for step in state.steps.values() {
        let id = step.id();
        for attempt in &step.attempts {
            let outcome = match attempt.outcome().map_or("unfinished", |outcome| outcome.name()) {
                "accepted" => "PASS",
                "rejected" => "FAIL",
                other => other,
            };
            let seconds = seconds(attempt.end.as_ref().map_or(0, |end| end.work_ms));
            let said = attempt.failure().map_or(&step.heading.why, |failure| &failure.text);
            let line = format!("{id} attempt {}: {outcome} ({seconds}s) {said}", attempt.start.attempt);
            lines.push((attempt.ended.unwrap_or(attempt.started), line));
        }
        if let (Some(ended), true) = (step.ended, step.attempts.is_empty()) {
            let status = if step.cached { "cached" } else { step.status.name() };
            let said = step.failure.as_ref().map_or(&step.heading.why, |failure| &failure.text);
            lines.push((ended, format!("{id}: {status} ({said})")));
        }
    }
    if let Some(ended) = run.ended {
        let word = if run.status.has_passed() { "run complete" } else { "HALT" };
        lines.push((ended, format!("{word} | {} | {}", run.status, run.reason)));
    }
    lines.sort_by_key(|(at, _)| *at);

    let zone = jiff::tz::TimeZone::system();
    let mut log = format!("# Run {}\n\n", run.id());
    for (at, line) in lines {
        let line = clip(&line, 300).replace(char::is_control, " ");
        let _ = writeln!(log, "- {} {line}", zone.to_datetime(at).strftime("%H:%M:%S"));
    }
    log.push_str("\n| Step | Attempts | Seconds | Tokens | Cost |\n|---|---|---|---|---|\n");
    for step in state.steps.values().filter(|step| has_run(step)) {
        let cost = step.usage.cost.map_or("-".into(), |cost| cost.to_string());
        let (attempts, seconds, tokens) = (step.attempts.len(), seconds(step.work_ms()), step.usage.tokens());
        let _ = writeln!(log, "| {} | {attempts} | {seconds} | {tokens} | {cost} |", step.id());
    }
    log.into_bytes()
}

fn has_run(step: &StepState) -> bool {
    !step.attempts.is_empty() || step.status == StepStatus::Passed
}

fn seconds(milliseconds: u64) -> f64 {
    milliseconds as f64 / 1000.0
}
