//! Turns that are cut off, and go on in the same session.

use std::{fs, path::Path};

use af_tests::home::wait_for;
use nix::sys::signal::Signal;

use super::*;

with_each_cli!(
    a_rate_limit_parks_and_resumes,
    a_lost_login_waits_for_a_person,
    a_kill_in_mid_tool_leaves_no_process,
    a_dead_daemon_leaves_no_process,
    a_silent_model_is_asked_again,
    a_token_budget_stops_a_loop
);

const KEPT: &str = "echo kept-$((6 * 7))";

/// The run reaches review, and its session still has what the first turn's tool printed.
#[track_caller]
fn assert_goes_on(rig: &Rig, command: &[&str], outcomes: [&str; 2]) -> Value {
    let ran = rig.home.afctl(&[command, &["--json"]].concat()).ok();
    assert_eq!(ran.json()["state"], "review");
    assert_eq!(rig.traced(&ran.id(), "attempt_finished", "outcome").as_array().unwrap()[..2], outcomes);
    assert!(rig.last_request().has(Role::ToolResult, "kept-42"));
    ran.json()
}

fn start(rig: &Rig, flags: &[&str]) -> String {
    rig.app();
    rig.home.detach(&[&["attempt", "heal it", "-w", "app"], flags].concat())
}

fn a_rate_limit_parks_and_resumes(rig: Rig) {
    rig.model.script([Reply::shell(KEPT), Reply::usage_limit(3600), heal(), done()]);
    let id = start(&rig, &[]);
    let reason = rig.home.wait_for_state(&id, "rate_limited")["reason"].to_string();
    // pi drops the headers that hold the time.
    assert_eq!(reason.contains("gave no reset time"), rig.cli == Cli::Pi, "{reason}");
    rig.home.afctl(&["daemon", "stop"]).ok();
    rig.assert_books_balance(&assert_goes_on(&rig, &["resume", &id], ["rate_limited", "accepted"]));
}

#[test]
#[ignore = "needs the real CLIs"]
fn claude_goes_on_by_itself_at_the_reset() {
    let rig = Rig::new(Cli::Claude);
    rig.model.script([Reply::shell(KEPT), Reply::usage_limit(5), heal(), done()]);
    let id = start(&rig, &[]);
    rig.assert_books_balance(&assert_goes_on(&rig, &["wait", &id], ["rate_limited", "accepted"]));
}

fn a_lost_login_waits_for_a_person(rig: Rig) {
    rig.model.script([Reply::shell(KEPT), Reply::fail(401).always()]);
    let id = start(&rig, &[]);
    let mend = match rig.cli {
        Cli::Claude => "claude setup-token",
        Cli::Codex => "codex login",
        Cli::Pi => "pi auth login messages",
    };
    rig.home.afctl(&["wait", &id]).exits(3).says(mend).says("afctl resume --all");
    rig.model.script([heal(), done()]);
    rig.home.afctl(&["resume", "--all"]).ok().says(&id);
    rig.assert_books_balance(&assert_goes_on(&rig, &["wait", &id], ["login_lost", "accepted"]));
}

/// The processes whose folder is the run's worktree.
fn workers(rig: &Rig, run: &str) -> usize {
    let worktree = rig.home.af("worktrees").join(run);
    let is_inside = |process: &Path| fs::read_link(process.join("cwd")).is_ok_and(|cwd| cwd == worktree);
    fs::read_dir("/proc").unwrap().flatten().filter(|process| is_inside(&process.path())).count()
}

/// Starts a run, and returns once its agent is in a tool that has a detached child.
fn start_into_a_tool(rig: &Rig) -> String {
    let busy = r#"setsid nohup sleep 600 >/dev/null 2>&1 & touch "$AF_ARTIFACTS/busy"; sleep 600"#;
    rig.model.script([Reply::shell(KEPT), Reply::shell(busy), Reply::hang()]);
    let id = start(rig, &[]);
    wait_for("the tool", || rig.home.in_run(&id, "artifacts/busy").exists().then_some(()));
    assert!(workers(rig, &id) >= 2);
    id
}

fn a_kill_in_mid_tool_leaves_no_process(rig: Rig) {
    let id = start_into_a_tool(&rig);
    rig.home.afctl(&["kill", &id]).ok();
    assert_eq!((workers(&rig, &id), &rig.home.json(&["status", &id])["state"]), (0, &json!("killed")));
    rig.model.script([heal(), done()]);
    rig.assert_books_balance(&assert_goes_on(&rig, &["resume", &id], ["cut_off", "accepted"]));
}

fn a_dead_daemon_leaves_no_process(rig: Rig) {
    rig.home.start_daemon(&[]);
    let id = start_into_a_tool(&rig);
    rig.home.signal_daemon(Signal::SIGKILL);
    rig.model.script([heal().when("cut off"), done().when("cut off")]);
    assert_goes_on(&rig, &["wait", &id], ["cut_off", "accepted"]);
    assert_eq!(workers(&rig, &id), 0);
}

fn a_silent_model_is_asked_again(rig: Rig) {
    rig.configure("stall_limit: 15", "");
    rig.model.script([Reply::shell(KEPT), Reply::hang(), heal(), done()]);
    let id = start(&rig, &[]);
    rig.assert_books_balance(&assert_goes_on(&rig, &["wait", &id], ["cut_off", "accepted"]));
}

fn a_token_budget_stops_a_loop(rig: Rig) {
    rig.model.script([Reply::shell(format!("{KEPT}; sleep 0.3")).tokens(1000, 0, 0).always()]);
    let id = start(&rig, &["--budget-tokens", "2500"]);
    rig.home.afctl(&["wait", &id]).exits(3).says("budget of 2500 tokens");
    rig.model.script([heal(), done()]);
    assert_goes_on(&rig, &["resume", &id, "--budget-tokens", "100000"], ["over_budget", "accepted"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn doctor_knows_whether_pi_has_a_login() {
    let rig = Rig::new(Cli::Pi);
    let has_login = |model: &str| {
        rig.home.config(&format!("defaults: {{adapter: pi, {model}}}"));
        !rig.home.afctl(&["doctor"]).stdout.contains("no login to pi")
    };
    assert_eq!(
        ["model: messages/model", "model: model", "", "model: openai/x"].map(has_login),
        [true, true, true, false]
    );
    std::fs::remove_file(rig.home.path("home/.pi/agent/models.json")).unwrap();
    assert!(!has_login(""));
}
