//! A trace's events as lines to read.

use std::collections::HashMap;

use af_proto::Event;
use serde_json::Value;

use super::{
    run,
    text::{self, block, bold, cyan, dim, green, line, red, yellow},
    units,
};

const RESET: &str = "\x1b[0m";

#[derive(Default)]
pub struct Trace {
    /// What each step has printed since its last newline, on stdout and on stderr.
    unfinished: HashMap<String, [String; 2]>,
}

impl Trace {
    pub fn lines(&mut self, event: &Event) -> String {
        let fields: Value = serde_json::from_str(&event.json).unwrap_or_default();
        let body = if event.r#type == "output" {
            let streams = self.unfinished.entry(event.step.clone()).or_default();
            let pending = &mut streams[usize::from(fields["stderr"] == true)];
            pending.push_str(fields["text"].as_str().unwrap_or_default());
            let rest = pending.split_off(pending.rfind('\n').map_or(0, |end| end + 1));
            output(&std::mem::replace(pending, rest))
        } else {
            let rest = self.unfinished.remove(&event.step).unwrap_or_default();
            rest.map(|stream| output(&stream)).concat() + &describe(&event.r#type, &fields)
        };
        let step = if event.step.is_empty() { String::new() } else { format!("{} ", bold(&event.step)) };
        text::indent(&body, &format!("{} {step}", dim(&units::clock(event.at_ms))))
    }
}

/// What a command printed, behind a margin, with its colours.
pub fn output(printed: &str) -> String {
    // Of a line that was drawn over, as a progress bar is, the last drawing stands.
    let lines =
        printed.lines().map(|line| text::coloured(line.trim_end_matches('\r').rsplit('\r').next().unwrap_or(line)));
    lines.map(|line| format!("{} {line}{}\n", dim("│"), if line.contains('\x1b') { RESET } else { "" })).collect()
}

/// Empty for bookkeeping, which only `--json` shows.
fn describe(kind: &str, fields: &Value) -> String {
    let at = |pointer: &str| fields.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let said = |label: String, pointer: &str| format!("{label} {}", block(at(pointer)));
    match kind {
        "run_created" => format!("{} {}  {}", bold(at("/workflow")), line(at("/id")), dim(at("/title"))),
        "run_started" => cyan("started"),
        "run_parked" => said(yellow("waiting:"), "/reason"),
        "run_queued" => said(dim("queued:"), "/reason"),
        "run_resumed" => cyan("resumed"),
        "round_opened" => said(cyan("new round:"), "/feedback"),
        "run_settled" if at("/reason") == at("/state") => run::state(at("/state")),
        "run_settled" => said(format!("{}:", run::state(at("/state"))), "/reason"),
        "run_accepted" => green("accepted"),
        "run_rejected" => said(red("rejected:"), "/reason"),
        "checkout_ready" if at("/worktree").is_empty() => dim("working in place"),
        "checkout_ready" => dim(&format!("working on {} in {}", at("/branch"), at("/worktree"))),
        "said" => said(cyan("you:"), "/text"),
        "note" if fields["warning"] == true => said(yellow("warning:"), "/text"),
        "note" => said(dim("note:"), "/text"),
        "steps_invalidated" => said(yellow("set aside:"), "") + &line(&words(&fields["steps"]).join(", ")),
        "step_started" if at("/kind") == "command" => {
            format!("{}\n{}", said(cyan("→"), "/why"), dim(&format!("$ {}", text::fit(&line(at("/detail")), 200))))
        }
        "step_started" => format!("{}  {}", said(cyan("→"), "/why"), dim(at("/agent"))),
        "attempt_started" if at("/cause") != "first" => {
            dim(&format!("attempt {}: {}", fields["attempt"], at("/cause")))
        }
        "agent_identified" => dim(&units::joined([at("/model"), at("/cli_version")])),
        "session_lost" => yellow("its session is gone, so a new one gets the earlier prompts"),
        "agent_text" => block(at("/text")),
        "tool_call" => format!("{} {}", cyan(at("/tool")), line(at("/summary"))),
        "tool_result" if fields["ok"] == false => format!("{} {}", red("tool failed:"), text::excerpt(at("/text"), 3)),
        "silence" if fields["stalled"] == true => yellow("has gone silent"),
        "silence" => dim("speaks again"),
        "attempt_finished" => attempt_end(fields),
        "boundary_checked" => rolled_back(fields),
        "question_asked" => said(yellow("asks:"), "/text"),
        "answered" => said(cyan("answer:"), "/answer"),
        "child_started" => said(dim("child run"), "/child"),
        "step_finished" => match (at("/result/outcome"), fields.pointer("/result/exit_code").and_then(Value::as_i64)) {
            ("passed", Some(code)) if code != 0 => yellow(&format!("passed, with exit status {code}")),
            ("passed", _) => green("passed"),
            ("skipped", _) => said(dim("skipped:"), "/result/failure/text"),
            _ => said(red("failed:"), "/result/failure/text"),
        },
        "steps_planned" | "check_started" | "attempt_started" | "session_changed" | "tool_result"
        | "usage_reported" => String::new(),
        other => dim(&other.replace('_', " ")),
    }
}

fn attempt_end(fields: &Value) -> String {
    let word = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut lines = String::new();
    for check in fields["checks"].as_array().into_iter().flatten() {
        let items = check["items"].as_array().map_or(&[][..], Vec::as_slice);
        let name = line(&word(&check["name"]));
        lines += &match items {
            [] => format!("{} {name}: verified nothing\n", yellow("?")),
            _ => format!("{} {name}\n", text::mark(items.iter().all(|item| item["ok"] == true))),
        };
    }
    match word(&fields["outcome"]).as_str() {
        "accepted" | "question" => lines,
        outcome => {
            let label = yellow(&format!("attempt {}", outcome.replace('_', " ")));
            format!("{lines}{label}  {}", text::excerpt(&word(&fields["failure"]["text"]), 8))
        }
    }
}

fn rolled_back(fields: &Value) -> String {
    let paths = fields["violations"].as_array().into_iter().flatten().filter_map(|it| it["path"].as_str());
    paths.map(|path| format!("{} {}\n", red("rolled back"), line(path))).collect()
}

fn words(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The lines without their times.
    fn shown(events: &[(&str, Value)]) -> Vec<String> {
        let mut trace = Trace::default();
        let lines = events.iter().map(|(kind, fields)| {
            trace.lines(&Event {
                r#type: (*kind).into(),
                step: "t".into(),
                json: fields.to_string(),
                ..Event::default()
            })
        });
        block(&lines.collect::<String>()).lines().map(|line| line["00:00:00 ".len()..].into()).collect()
    }

    #[test]
    fn output_is_shown_in_whole_lines() {
        let lines = shown(&[
            ("output", json!({"text": "one\r\ntw"})),
            ("output", json!({"text": "10%\r100%\n", "stderr": true})),
            ("output", json!({"text": "o\nthree"})),
            ("step_finished", json!({"result": {"outcome": "passed", "exit_code": 1}})),
        ]);
        assert_eq!(lines, ["t │ one", "t │ 100%", "t │ two", "t │ three", "t passed, with exit status 1"]);
    }

    #[test]
    fn a_colour_ends_with_its_line() {
        assert!(output("\x1b[31mred\x1b[2J\n").ends_with(" \x1b[31mred\x1b[0m\n"));
    }

    #[test]
    fn an_event_from_a_newer_daemon_is_still_named() {
        assert_eq!(shown(&[("usage_reported", json!({})), ("moon_rose", json!({}))]), ["t moon rose"]);
    }
}
