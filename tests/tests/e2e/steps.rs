//! The step primitive: its `why`, timeouts, checks and corrections, and how it is stopped.

use std::process::Stdio;

use af_tests::home::{Home, read};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::rig::*;

/// Each attempt's verdicts, for the run's first step.
fn verdicts(home: &Home, run: &str) -> Value {
    let review = home.json(&["review", run]);
    review["steps"][0]["history"].as_array().unwrap().iter().map(|it| each(&it["checks"], "verdict")).collect()
}

#[test]
fn a_computed_why_that_says_nothing_is_refused_at_the_call() {
    let home = home();
    script(&home, "vague", r#"run.command("commit", "touch ran", why = run.input.replace("_", " "))"#);
    for why in ["_", "Commit the changes"] {
        let receipt = run(&home, "vague", why, 1);
        has(&receipt["reason"], "why");
        assert!(!in_worktree(&receipt, "ran").exists());
    }
}

#[test]
fn a_command_past_its_timeout_fails_and_ends_the_run() {
    let home = home();
    let steps = r#"run.command("slow", "sleep 600", why = "Outstay the limit", timeout = 1)
        run.command("next", "true", why = "Never start")"#;
    script(&home, "slow", steps);
    let receipt = run(&home, "slow", "x", 1);
    assert_eq!(each(&receipt["steps"], "failure"), json!(["the command timed out after 1 s"]));
}

#[test]
fn each_check_names_what_is_wrong_to_the_same_session_and_passes_once_it_is_mended() {
    let home = home();
    let cases = [
        ("checks.artifacts_exist", r#"succeed x '"artifacts": ["a.md"]'"#, "echo x > a.md", "a.md: it does not exist"),
        ("checks.files_not_empty('a.md')", "touch a.md; succeed", "echo x > a.md", "a.md: it is empty"),
        ("checks.json_parses", "[ -e a.json ] || echo { > a.json; succeed", "echo {} > a.json", "a.json: EOF"),
        ("checks.changes_match", r#"succeed x '"changed_files": ["a"]'"#, "touch a", "did not change it"),
        (
            "checks.changes_match",
            r#"touch a; [ $AF_TURN = 1 ] && touch b; succeed x '"changed_files": ["a"]'"#,
            "rm b",
            "b: this step changed it",
        ),
        (
            "checks.verdict_agrees",
            r#"succeed x '"verdict": "'${verdict:-approve}'", "findings": [{"severity": "blocker"}]'"#,
            "verdict=request_changes",
            "in spite of 1 blocker",
        ),
        ("checks.command_passes('cat needed')", "succeed", "touch needed", "cat: needed"),
        ("lambda handoff, diff: [('docs', 'a.md' in diff, 'write them')]", "succeed", "touch a.md", "docs: write them"),
    ];
    for (check, act, mend, complaint) in cases {
        let step = format!("run.agent('act', 'engineer', why = 'Meet a bar', prompt = 'x', checks = [{check}])");
        script(&home, "checked", &step);
        let receipt = run(&home, "checked", &format!("[ $AF_TURN = 2 ] && {mend}\n{act}"), 0);
        assert_eq!(verdicts(&home, id(&receipt)), json!([["failed"], ["passed"]]), "{check}");
        has(&json!(read(home.in_run(id(&receipt), "attempts/act/2.prompt.md"))), complaint);
    }
}

#[test]
fn a_check_with_no_items_reads_verified_nothing() {
    let home = home();
    let step = "run.agent('act', 'engineer', why = 'Meet a bar', prompt = 'x', checks = [checks.artifacts_exist])";
    script(&home, "checked", step);
    let receipt = run(&home, "checked", "echo 'Here it is:\n```json'; succeed; echo '```\nBye.'", 0);
    assert_eq!(verdicts(&home, id(&receipt)), json!([["verified_nothing"]]));
    home.afctl(&["review", "last"]).ok().says("verified nothing");
}

#[test]
fn a_value_reaches_a_command_unchanged_by_env_argv_stdin_or_file() {
    let home = home();
    script(
        &home,
        "pass",
        r#"first = run.command("env", 'printf %s "$V"', env = {"V": run.input}, why = "Pass it as a variable")
        run.command("argv", ["printf", "%s", first.stdout], why = "Pass it as an argument")
        run.command("stdin", "cat", stdin = first.stdout, why = "Pass it through a pipe")
        run.command("file", ["cat", first.path], why = "Pass it by its path")"#,
    );
    let value = "it's \"quoted\" $(touch ran) `touch ran`\n{x} \\n $HOME é";
    let receipt = run(&home, "pass", value, 0);
    assert_eq!(["env", "argv", "stdin", "file"].map(|step| output(&home, id(&receipt), step)), [value; 4]);
    assert_eq!(receipt["state"], "done");
}

#[test]
#[cfg(target_os = "linux")]
fn kill_ends_a_child_that_left_its_session_and_ignores_sigterm() {
    let home = home();
    let detach = r#"(setsid env -i bash -c 'trap "" TERM; echo $$; exec sleep 600' > "$AF_ARTIFACTS/pid" &)"#;
    let held = start_held(&home, "sh", detach);
    let pid = wait_for_lines(home.in_run(&held, "artifacts/pid"), 1).remove(0);
    assert!(is_alive(&pid));
    assert_eq!(home.afctl(&["kill", &held, "--json"]).ok().json()["state"], "killed");
    af_tests::home::wait_for("the child to go", || (!is_alive(&pid)).then_some(()));
}

#[test]
fn ctrl_c_kills_only_a_run_that_it_started_and_a_closed_terminal_stops_none() {
    let home = home();
    let follow = |arguments: &[&str], count, sent| {
        let log = home.path(format!("follower-{sent}-{}", arguments[0]));
        let mut command = home.afctl_command(arguments);
        // Under `nohup` the tests ignore SIGHUP, and the follower would inherit that.
        // SAFETY: `signal` may be called between fork and exec, and installs no handler here.
        #[allow(unsafe_code)]
        unsafe {
            use nix::sys::signal::{SigHandler, signal};
            let restore = || Ok(signal(Signal::SIGHUP, SigHandler::SigDfl).map(drop)?);
            std::os::unix::process::CommandExt::pre_exec(&mut command, restore);
        }
        let mut follower = command.stdout(std::fs::File::create(&log).unwrap()).stderr(Stdio::null()).spawn().unwrap();
        let run = id(&wait_for_runs(&home, count)[count - 1]).to_owned();
        wait_until_held(&home, &run);
        if arguments[0] == "tail" {
            wait_for_lines(log, 1);
        }
        signal(&follower, sent);
        (run, follower.wait().unwrap().code())
    };
    let (killed, code) = follow(&["run", "sh", HOLD, "-w", "app"], 1, Signal::SIGINT);
    assert_eq!((code, &home.json(&["status", &killed])["state"]), (Some(1), &json!("killed")));
    release(&home, &killed);
    home.afctl(&["resume", &killed]).ok();

    let (left, _) = follow(&["run", "sh", HOLD, "-w", "app"], 2, Signal::SIGHUP);
    assert_eq!(follow(&["tail", &left], 2, Signal::SIGINT).1, Some(130));
    release(&home, &left);
    assert_eq!(finish(&home, &left)["steps"][0]["attempts"], 1);
}
