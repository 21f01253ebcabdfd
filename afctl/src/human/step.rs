//! One step: as a line, and with its evidence.

use af_proto::{Attempt, Check, Step};
use serde_json::Value;

use super::{
    table,
    text::{self, bold, cyan, dim, green, line, red, yellow},
    units,
};

/// How much of a failure shows under a step's line. `afctl inspect` has all of it.
const FAILURE_LINES: usize = 8;

fn mark(step: &Step) -> String {
    match step.status.as_str() {
        // It did its job, but a tick beside a red test suite would mislead.
        "passed" if step.exit_code.is_some_and(|code| code != 0) => yellow("!"),
        "passed" => green("✓"),
        "failed" => red("✗"),
        "running" => cyan("●"),
        "skipped" => dim("-"),
        _ => dim("·"),
    }
}

/// Whatever sets a step apart from one that passed at the first attempt, then its time and cost.
pub fn facts(step: &Step) -> String {
    let status = match step.status.as_str() {
        _ if step.invalidated => "set aside",
        _ if step.cached => "cached",
        _ if step.reused => "reused",
        "passed" | "running" => "",
        other => other,
    };
    let exit = step.exit_code.filter(|code| *code != 0).map(|code| format!("exit {code}")).unwrap_or_default();
    let attempts = if step.attempts.len() > 1 { units::count(step.attempts.len(), "attempt") } else { String::new() };
    dim(&units::joined([status, &exit, &attempts, &elapsed(step), &units::cost(step.usage)]))
}

fn elapsed(step: &Step) -> String {
    // A step that was cut off has a start but no end, and one that was reused or skipped took no time here.
    let has_time = (step.ended_ms.is_some() && !step.reused && step.status != "skipped") || step.status == "running";
    units::elapsed(step.started_ms.filter(|_| has_time), step.ended_ms)
}

/// The step's id and `why`, with the id padded to `width`.
pub fn title(step: &Step, width: usize) -> String {
    format!("{}  {}", console::pad_str(&bold(&step.id), width, console::Alignment::Left, None), line(&step.why))
}

/// One line, and under it why the step failed.
pub fn summary(step: &Step, width: usize) -> String {
    let failure = step.failure.as_deref().filter(|_| step.status == "failed").unwrap_or_default();
    let head = format!("{} {}  {}", mark(step), title(step, width), facts(step));
    format!("{}\n{}", head.trim_end(), text::indent(&text::excerpt(failure, FAILURE_LINES), "    "))
}

pub fn id_width(steps: &[Step]) -> usize {
    steps.iter().map(|step| console::measure_text_width(&step.id)).max().unwrap_or(0).min(24)
}

pub fn list(steps: &[Step]) -> String {
    let width = id_width(steps);
    steps.iter().map(|step| summary(step, width)).collect()
}

/// The cells for a step's status, attempts, time, tokens and cost.
pub fn figures(step: &Step) -> Vec<String> {
    let status = format!("{} {}", mark(step), if step.cached { "cached".into() } else { line(&step.status) });
    let (tokens, cost) = (units::tokens(step.usage.unwrap_or_default().tokens()), units::cost(step.usage));
    vec![status, step.attempts.len().to_string(), elapsed(step), tokens, cost]
}

/// What an agent handed over: its summary, then the fields that the workflow asked for.
pub fn handoff(step: &Step) -> String {
    let Some(Value::Object(fields)) = step.handoff_json.as_deref().and_then(|handoff| handoff.parse().ok()) else {
        return step.answer.as_ref().map(|answer| format!("{} {}\n", dim("answer:"), line(answer))).unwrap_or_default();
    };
    let shown = fields.iter().filter(|(name, _)| !["status", "summary", "changed_files"].contains(&name.as_str()));
    let shown = table::fields(shown.map(|(name, value)| (name.as_str(), text::block(&plain(value)))));
    text::indent(&text::block(&step.summary), "") + &shown
}

/// JSON without its punctuation: an item a line.
fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(words) => words.trim_end().into(),
        Value::Array(items) => items.iter().map(|item| format!("- {}", plain(item))).collect::<Vec<_>>().join("\n"),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| format!("{name}: {}", plain(value))).collect::<Vec<_>>().join("; ")
        }
        other => other.to_string(),
    }
}

/// Why an attempt was sent back, in a line.
pub fn rejection(attempt: &Attempt) -> String {
    let failure = line(attempt.failure.as_deref().unwrap_or_default());
    format!("attempt {} was rejected: {}", attempt.number, text::fit(&failure, 200))
}

/// A check's verdict, and its items: all of them, or only those that failed.
pub fn check(check: &Check, all_items: bool) -> String {
    let (name, total) = (line(&check.name), check.items.len());
    let mut lines = match check.verdict.as_str() {
        "verified_nothing" => format!("{} {name}  {}\n", yellow("?"), yellow("verified nothing")),
        verdict => {
            let passed = check.items.iter().filter(|item| item.ok).count();
            format!("{} {name}  {}\n", text::mark(verdict == "passed"), dim(&format!("{passed} of {total}")))
        }
    };
    for item in check.items.iter().filter(|item| all_items || !item.ok) {
        lines += &format!("  {} {}  {}\n", text::mark(item.ok), line(&item.what), dim(&item.note));
    }
    lines
}

pub fn violations(attempt: &Attempt) -> String {
    let rolled_back = attempt.violations.iter().map(|violation| {
        let cause = dim(&format!("{}; {}", violation.kind, violation.why));
        format!("{} {}  {cause}\n", red("rolled back"), line(&text::visible(&violation.path)))
    });
    rolled_back.collect()
}

/// An attempt's outcome, checks and violations.
pub fn attempt(attempt: &Attempt) -> String {
    let outcome = if attempt.outcome == "accepted" { green(&attempt.outcome) } else { yellow(&attempt.outcome) };
    let elapsed = units::elapsed(Some(attempt.started_ms), attempt.ended_ms);
    let facts = dim(&units::joined([&attempt.cause, &elapsed, &units::cost(attempt.usage)]));
    let optional = |value: &Option<String>| line(value.as_deref().unwrap_or_default());
    let calls = if attempt.tool_calls > 0 { attempt.tool_calls.to_string() } else { String::new() };
    let mut body = table::fields([
        ("model", optional(&attempt.model)),
        ("CLI", optional(&attempt.cli_version)),
        ("session", optional(&attempt.session)),
        ("sandbox", line(&attempt.protection)),
        ("tool calls", calls),
        ("stream", optional(&attempt.stream)),
        ("failure", text::block(attempt.failure.as_deref().unwrap_or_default())),
    ]);
    body.extend(attempt.checks.iter().map(|found| check(found, true)));
    body += &violations(attempt);
    format!("{} {outcome}  {facts}\n{}", bold(&format!("Attempt {}", attempt.number)), text::indent(&body, "  "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn step(status: &str) -> Step {
        let (id, why) = ("test".into(), "Let the suite\njudge".into());
        Step { id, why, status: status.into(), started_ms: Some(0.0), ended_ms: Some(1500.0), ..Step::default() }
    }

    #[test]
    fn a_red_command_does_not_look_green() {
        let red_suite = Step { exit_code: Some(1), ..step("passed") };
        assert_eq!(text::block(&summary(&red_suite, 6)), "! test    Let the suite judge  exit 1 · 1.5s\n");
    }

    #[test]
    fn a_failure_shows_under_its_step() {
        let failed = Step { failure: Some("no\x1b[2J handoff".into()), ..step("failed") };
        let shown = summary(&failed, 0);
        assert!(!shown.contains("[2J"));
        assert_eq!(text::block(&shown), "✗ test  Let the suite judge  failed · 1.5s\n    no handoff\n");
    }

    #[test]
    fn a_check_with_no_items_is_no_pass() {
        let empty = Check { name: "artifacts".into(), verdict: "verified_nothing".into(), items: Vec::new() };
        assert_eq!(text::block(&check(&empty, true)), "? artifacts  verified nothing\n");
    }
}
