//! Stopping and starting the daemon on purpose, and the clients that follow runs meanwhile.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use af_tests::home::{Home, Ran, bin_dir, read, wait_for};
use nix::sys::signal::Signal;

use crate::rig::*;

/// A home with a run that is held in its second step.
fn held_run() -> (Home, String) {
    let home = home();
    let held = command("b", "trap 'note stopped; exit 1' TERM; note; hold & wait", "rerun = True");
    home.workflow("w.star", &script(NO_WORKSPACE, &[&command("a", "note", ""), &held, &command("c", "note", "")]));
    home.start_daemon(&[]);
    let id = home.detach(&["w"]);
    wait_until_ran(&home, &id, "a b");
    (home, id)
}

#[test]
fn sigterm_stops_steps_cleanly_and_the_run_goes_on_at_the_next_start() {
    let (home, id) = held_run();
    home.signal_daemon(Signal::SIGTERM);
    assert_eq!((effects(&home, &id).join(", "), step_processes(&home)), ("a, b, b stopped".into(), vec![]));
    assert!(read(home.in_run(&id, "state.json")).contains("the daemon stopped"));
    release(&home);
    home.afctl(&["wait", &id]).ok();
    assert_eq!(effects(&home, &id).join(", "), "a, b, b stopped, b, c");
}

#[test]
fn status_restart_stop_and_logs() {
    let (home, id) = held_run();
    let before = home.afctl(&["daemon", "status", "--json"]).ok().json();
    assert_eq!(before["lanes"]["running"], 1);
    assert_ne!(home.afctl(&["daemon", "restart", "--json"]).ok().json()["pid"], before["pid"]);
    wait_until_ran(&home, &id, "a b b b");
    home.afctl(&["daemon", "stop"]).ok();
    assert_eq!(step_processes(&home), []);
    home.afctl(&["daemon", "status"]).exits(1).says("not running");
    home.afctl(&["daemon", "logs"]).ok().says("is serving").says("stopped");
}

#[test]
fn draining_finishes_what_runs_and_starts_nothing() {
    let (home, id) = held_run();
    let mut stop =
        home.afctl_command(&["daemon", "stop", "--drain"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_for("the drain", || (home.json(&["daemon", "status"])["draining"] == true).then_some(()));
    let later = home.detach(&["w"]);
    release(&home);
    assert!(stop.wait().unwrap().success());
    assert_eq!((ran(&home, &id), ran(&home, &later)), ("a b c".into(), String::new()));
    home.afctl(&["wait", &later]).ok();
}

#[test]
fn a_second_daemon_refuses_and_changes_nothing() {
    let (home, id) = held_run();
    let evidence = || (read(home.in_run(&id, "trace.jsonl")), read(home.af("afd.lock")));
    let before = evidence();
    Ran::of(&mut home.command(bin_dir().join("afd"))).exits(1).says("already running");
    assert_eq!(evidence(), before);
    release(&home);
    home.afctl(&["wait", &id]).ok();
    assert_eq!(ran(&home, &id), "a b c");
}

#[test]
fn followers_reconnect_and_miss_no_event() {
    let (home, id) = held_run();
    let follow =
        |verb| home.afctl_command(&[verb, &id, "--json"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut tail = follow("tail");
    let mut lines = BufReader::new(tail.stdout.take().unwrap()).lines().map(|line| line.unwrap() + "\n");
    let mut seen = String::new();
    for (attempts, signal) in [(2, Signal::SIGKILL), (3, Signal::SIGTERM), (4, Signal::SIGKILL)] {
        while seen.matches("\"attempt_started\"").count() < attempts {
            seen += &lines.next().unwrap();
        }
        home.signal_daemon(signal);
        home.start_daemon(&[]);
    }
    release(&home);
    seen.extend(lines);
    assert!(tail.wait().unwrap().success());
    assert_eq!(seen, read(home.in_run(&id, "trace.jsonl")));
}
