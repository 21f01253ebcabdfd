//! Schedules, with cron's seconds field to keep the waits short.

use std::collections::BTreeSet;

use af_tests::home::{Home, read, wait_for};
use jiff::{SignedDuration, Timestamp};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::rig::*;

const EVERY_SECOND: &str = "* * * * * *";

fn schedule(name: &str, cron: &str, input: &str, more: &str) -> String {
    format!(
        "  {name}: {{cron: '{cron}', timezone: UTC, workflow: sh, workspace: app, input: {}, {more}}}\n",
        json!(input)
    )
}

fn set(home: &Home, schedules: &[String]) {
    configure(home, "", &format!("schedules:\n{}", schedules.concat()));
}

fn request_of(home: &Home, run: &Value) -> Value {
    read(home.in_run(id(run), "request.json")).parse().unwrap()
}

#[test]
fn each_time_fires_once_across_restarts_and_crashes() {
    let home = home();
    set(&home, &[schedule("tick", EVERY_SECOND, "true", "overlap: allow")]);
    for point in ["after-schedule:1", "after-claim:1", "before-unclaim:1"] {
        home.start_daemon(&[("AF_CRASH_AT", point)]);
        wait_for("the crash", || home.daemon_has_ended().then_some(()));
    }
    home.start_daemon(&[]);
    wait_for_runs(&home, 3);
    home.signal_daemon(Signal::SIGTERM);
    let fired = wait_for_runs(&home, 5);
    let times: BTreeSet<_> = fired.iter().map(|run| text(&request_of(&home, run)["key"]).to_owned()).collect();
    assert_eq!(times.len(), fired.len(), "{times:?}");
    fired.iter().for_each(|run| drop(finish(&home, id(run))));
}

#[test]
fn times_that_passed_while_the_daemon_was_down_give_one_run_or_none() {
    let home = home();
    // Three times in a row, an hour ago.
    let then = Timestamp::now() - SignedDuration::from_hours(1);
    let cron = then.strftime("1-3 %-M %-H * * *").to_string();
    set(
        &home,
        &["once", "skip"].map(|rule| schedule(rule, &cron, &format!("echo {rule}"), &format!("missed: {rule}"))),
    );
    home.afctl(&["daemon", "start"]).ok();
    let marks = home.af("schedules.json");
    wait_for("the schedules to be seen", || marks.exists().then_some(()));
    home.afctl(&["daemon", "stop"]).ok();
    assert_eq!(home.af("runs").read_dir().unwrap().count(), 0, "a new schedule counts from now");

    let mut seen: Value = read(&marks).parse().unwrap();
    for name in ["once", "skip"] {
        seen[name]["until"] = json!(then - SignedDuration::from_hours(1));
    }
    af_tests::home::write(&marks, seen.to_string());
    finish(&home, id(&wait_for_runs(&home, 1)[0]));
    home.afctl(&["daemon", "restart"]).ok();
    run(&home, "sh", "true", 0);
    assert_eq!(each(&json!(runs(&home)), "title"), json!(["echo once", "true"]));
    assert_eq!(
        each(&home.json(&["schedules"]), "last").as_array().unwrap().iter().filter(|last| last.is_null()).count(),
        1
    );
}

#[test]
fn overlap_skips_queues_or_allows() {
    let home = home();
    let rules = ["skip", "queue", "allow"];
    let schedules =
        rules.map(|rule| schedule(rule, EVERY_SECOND, &format!("# {rule}\n{HOLD}"), &format!("overlap: {rule}")));
    configure(&home, "", &format!("max_runs: 100\nschedules:\n{}", schedules.concat()));
    let of = |rule: &str| -> Vec<Value> {
        runs(&home).into_iter().filter(|run| run["title"] == format!("# {rule}")).collect()
    };
    wait_for("three times", || (of("allow").len() >= 3 && of("queue").len() >= 3).then_some(()));
    configure(
        &home,
        "",
        &format!("max_runs: 100\nschedules:\n{}", schedules.concat().replace(EVERY_SECOND, "0 0 29 2 *")),
    );

    assert_eq!(of("skip").len(), 1);
    of("allow").iter().for_each(|run| wait_until_held(&home, id(run)));
    let queued = of("queue");
    is_queued(&home, id(&queued[1]), "of the same schedule");
    wait_until_held(&home, id(&queued[0]));
    release(&home, id(&queued[0]));
    wait_until_held(&home, id(&queued[1]));
    is_queued(&home, id(&queued[2]), "of the same schedule");
}

#[test]
fn the_next_times_are_shown_for_the_schedules_own_time_zone() {
    let home = home();
    set(&home, &[schedule("nightly", "30 2 29 2 *", "true", "").replace("UTC", "Asia/Tokyo")]);
    let next: Timestamp = text(&home.json(&["schedules"])[0]["next"][0]).parse().unwrap();
    assert_eq!(next.strftime("%m-%d %H:%M").to_string(), "02-28 17:30");
    home.afctl(&["schedules"]).ok().says("nightly").says("Asia/Tokyo").says("never");
}
