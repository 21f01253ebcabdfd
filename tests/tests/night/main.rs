//! A night of runs, with stand-ins for the agents: questions, quota, hangs, money and secrets.

#![allow(clippy::unwrap_used, reason = "a test's helpers may panic as the test does")]

mod accounts;
mod budgets;
mod chains;
mod cost;
mod doctor;
mod hangs;
mod questions;
mod secrets;

use af_tests::home::{Home, Ran, Repo, read};
use serde_json::{Value, json};

const WORKSPACE: &str = "workspaces:\n  app:\n    path: $ROOT/app\n    test: grep -q healthy app.txt\n";

/// One agent step, with no repository and no correction to spare.
const JOB: &str = r#"WORKSPACE = False
INPUT = False
def workflow(run):
    run.agent("work", "engineer", why = "Do what was asked", prompt = "Job: " + run.input, corrections = 0)
    return run.verdict(True, "the job is done")
"#;

/// What the stand-ins for a real CLI share. `succeed` ends a turn, and `say TEXT TOKENS DOLLARS` reports usage.
const FAKE: &str = r#"#!/usr/bin/env bash
[ "$1" = --version ] && { echo 99.0.0; exit; }
prompt=$(cat)
succeed() { answer '{\"status\": \"success\", \"summary\": \"done\"}' "$@"; }
"#;

const FAKE_PI: &str = r#"
message() { printf '{"type":"message_end","message":{"role":"assistant","provider":"p","model":"m","stopReason":"%s","content":[{"type":"text","text":"%s"}],"usage":{"input":%s,"cost":{"total":%s}}}}\n' "$@"; }
say() { message toolUse "$@"; }
answer() { message stop "$1" "${2:-0}" "${3:-0}"; echo '{"type":"agent_settled"}'; }
echo "{\"type\":\"session\",\"id\":\"$AF_SESSION\"}"
"#;

const FAKE_CLAUDE: &str = r#"
answer() {
  usage="{\"c\":{\"inputTokens\":${2:-0},\"costUSD\":${3:-0}}}"
  printf '{"type":"result","is_error":false,"result":"%s","modelUsage":%s,"model_usage_since_last_result":%s}\n' "$1" "$usage" "$usage"
}
echo "{\"type\":\"system\",\"subtype\":\"init\",\"model\":\"c\",\"session_id\":\"$AF_SESSION\",\"apiKeySource\":\"${KEY_SOURCE:-none}\"}"
"#;

/// A home with the workflow `job`.
fn home() -> Home {
    let home = Home::new();
    home.workflow("job.star", JOB);
    home
}

/// Has a script play pi, which is metered, for every agent.
fn fake_pi(home: &Home, script: &str, more: &str) {
    home.program("pi", &format!("{FAKE}{FAKE_PI}{script}\n"));
    home.config(&format!("defaults:\n  adapter: pi\n{more}\n"));
}

/// Has a script play Claude, the default agent, which is on a subscription.
fn fake_claude(home: &Home, script: &str) {
    home.program("claude", &format!("{FAKE}{FAKE_CLAUDE}{script}\n"));
}

fn app(home: &Home) -> Repo<'_> {
    home.repo("app", &[("app.txt", "hello\n")])
}

/// One field of each element of a list.
fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|element| element[field].clone()).collect()
}

/// One field of each event of a type.
fn traced(home: &Home, run: &str, kind: &str, field: &str) -> Value {
    each(&home.events(run, kind).into(), field)
}

#[track_caller]
fn assert_has(text: &Value, part: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(part)), "{part:?} is not in {text}");
}

#[track_caller]
fn assert_one_session(home: &Home, run: &str) {
    let mut sessions: Vec<Value> = serde_json::from_value(traced(home, run, "attempt_started", "session")).unwrap();
    sessions.retain(Value::is_string);
    sessions.dedup();
    assert_eq!(sessions.len(), 1, "{sessions:?}");
}

/// Whether the process whose id a step wrote into its artifact `pid` is still there.
fn is_alive(home: &Home, run: &str) -> bool {
    let pid = read(home.in_run(run, "artifacts/pid"));
    let state = Ran::of(home.command("ps").args(["-o", "stat=", "-p", pid.trim()])).stdout;
    !state.trim().is_empty() && !state.contains('Z')
}
