//! Past each stated limit comes a clear refusal, and the daemon goes on.

use std::fs;

use af_tests::home::{Home, wait_for, write};
use afd::config::limits;
use serde_json::json;

use crate::rig::*;

fn with_a_small_workflow() -> Home {
    let home = home();
    home.workflow("w.star", &script(NO_WORKSPACE, &[&command("a", "note", "")]));
    home
}

fn comments(bytes: usize) -> String {
    format!("# {}\n", "x".repeat(1021)).repeat(bytes / 1024 + 1)
}

#[test]
fn input_and_request_size() {
    let home = with_a_small_workflow();
    write(&home.path("home/task"), vec![b'x'; limits::INPUT_BYTES + 1]);
    home.afctl(&["run", "w", "--input-file", "task"]).exits(2).says("16");
    assert_eq!(home.json(&["list"]), json!([]));

    write(&home.af("queue/.big"), vec![b' '; limits::REQUEST_BYTES + 1]);
    fs::rename(home.af("queue/.big"), home.af("queue/big.json")).unwrap();
    wait_for("the refusal", || home.af("queue/refused/big.json").exists().then_some(()));
    assert!(af_tests::home::read(home.af("queue/refused/big.reason.txt")).contains("larger than 32"));
}

#[test]
fn config_and_workflow_size() {
    let home = with_a_small_workflow();
    home.workflow("big.star", &(comments(limits::WORKFLOW_BYTES) + &script(NO_WORKSPACE, &[])));
    home.workflow("large.yaml", &(comments(limits::WORKFLOW_BYTES) + &graph(&[("a", "true", "")])));
    for workflow in ["big", "large"] {
        home.afctl(&["run", workflow]).exits(2).says("8").says("MiB");
    }
    home.config(&comments(limits::CONFIG_BYTES));
    home.afctl(&["run", "w"]).exits(2).says("config.yaml").says("MiB");
}

#[test]
fn nesting_in_yaml_and_in_a_handoff() {
    let home = home();
    let nested = |levels: usize| "[".repeat(levels) + &"]".repeat(levels);
    home.agent("succeed done \"\\\"notes\\\": \\\"n\\\", \\\"deep\\\": $(cat ~/deep)\"", WORKSPACE);
    home.workflow("deep.yaml", &graph(&[("a", "true", &format!("needs: {}", nested(limits::NESTING + 1)))]));
    home.afctl(&["run", "deep"]).exits(2).says("64 levels");

    home.workflow("w.star", &script(ENGINEER, &[&agent("a", "corrections = 0")]));
    let repo = app(&home);
    // 126 levels can be read alone, and not inside an event.
    for (levels, refusal) in [(limits::NESTING + 1, "64 levels"), (126, "64 levels"), (10_000, "recursion limit")] {
        write(&home.path("home/deep"), nested(levels));
        repo.afctl(&["run", "w"]).exits(1).says(refusal);
    }
    home.afctl(&["verify"]).ok();
}

#[test]
fn depth_of_child_runs() {
    let home = home();
    home.workflow("w.star", &script(NO_WORKSPACE, &["run.child(\"c\", \"w\", why = \"Go one deeper\", check = True)"]));
    home.afctl(&["run", "w"]).exits(1).says("only 5 levels");
    assert_eq!(fs::read_dir(home.af("runs")).unwrap().count(), limits::CHILD_DEPTH as usize + 1);
}

#[test]
fn steps_per_run() {
    let home = home();
    let many = format!("[{} for _ in range({})]", command("a", "note", "wait = False"), limits::STEPS_PER_RUN + 1);
    home.workflow("w.star", &script(NO_WORKSPACE, &[&many]));
    let id = home.afctl(&["run", "w", "--json"]).exits(1).says("100000 steps").id();
    assert_eq!(ran(&home, &id), "");
}

#[test]
fn a_line_of_an_agents_stream() {
    let home = home();
    home.agent(&format!("head -c {} /dev/zero", limits::STREAM_LINE_BYTES + 1), WORKSPACE);
    home.workflow("w.star", &script(ENGINEER, &[&agent("a", "corrections = 0")]));
    app(&home).afctl(&["run", "w"]).exits(1).says("over 32 MiB");
}

#[test]
fn output_of_a_step() {
    if sized(true, false) {
        return println!("skipped: writing 4 GiB is for the long form");
    }
    let home = home();
    home.workflow("w.star", &script(NO_WORKSPACE, &[&command("a", "cat /dev/zero", "")]));
    home.afctl(&["run", "w"]).exits(1).says("printed more than 4");
}

#[test]
fn a_script_that_loops_or_eats_memory_fails_its_own_run_only() {
    let home = with_a_small_workflow();
    home.workflow(
        "loops.star",
        &script(NO_WORKSPACE, &["for i in range(1 << 30):", "    for j in range(1 << 30): pass"]),
    );
    home.workflow(
        "eats.star",
        &script(NO_WORKSPACE, &["hoard = [str(i) * 10000 * 10000 for i in range(100)]", "print(len(hoard))"]),
    );
    let daemon = home.start_daemon(&[]);
    let (loops, eats) = (home.detach(&["loops"]), home.detach(&["eats"]));
    home.afctl(&["run", "w"]).ok();
    home.afctl(&["wait", &eats]).exits(1).says("memory");
    home.afctl(&["wait", &loops]).exits(1).says("without asking for a step");
    assert!(megabytes(daemon, "VmHWM") < 100.0);
}

#[test]
fn a_script_in_a_long_loop_is_stopped_at_once() {
    let home = home();
    let spins = ["print('spinning')", "for i in range(1 << 30):", "    for j in range(1 << 30): pass"];
    home.workflow("loops.star", &script(NO_WORKSPACE, &spins));
    let spun = |times| {
        let log = || fs::read_to_string(home.af("afd.log")).unwrap_or_default();
        wait_for("the loop", || (log().matches("spinning").count() == times).then_some(()));
    };
    let id = home.detach(&["loops"]);
    spun(1);
    let started = std::time::Instant::now();
    home.afctl(&["daemon", "restart"]).ok();
    spun(2);
    home.afctl(&["kill", &id]).ok();
    assert!(started.elapsed().as_secs() < limits::SCRIPT_CPU_SECONDS);
    assert_eq!(home.json(&["status", &id])["state"], "killed");
}

#[test]
fn a_check_in_a_long_loop_is_stopped_at_once_and_fails_nothing() {
    let home = home();
    home.agent("succeed", "");
    let spins = "WORKSPACE = False
def spins(handoff, diff):
    print('spinning')
    for i in range(1 << 30):
        for j in range(1 << 30): pass";
    home.workflow("loops.star", &script(spins, &[&agent("work", "checks = [spins]")]));
    let id = home.detach(&["loops"]);
    wait_for("the loop", || fs::read_to_string(home.af("afd.log")).ok()?.contains("spinning").then_some(()));
    home.afctl(&["kill", &id]).ok();
    home.wait_for_state(&id, "killed");
    assert_eq!(home.events(&id, "attempt_finished")[0]["failure"]["text"], "it was stopped");
}
