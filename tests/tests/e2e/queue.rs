//! What a queued run waits for, and that it says so.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::rig::*;

#[test]
fn max_runs_holds_the_rest_until_the_config_is_changed() {
    let home = home_with("", "max_runs: 2");
    let _held = [(); 2].map(|()| start_held(&home, "sh", ""));
    let third = start(&home, "sh", "true", &[]);
    is_queued(&home, &third, "2 at a time may run");
    home.afctl(&["list"]).ok().says("waiting for a slot");
    configure(&home, "", "max_runs: 3");
    finish(&home, &third);
}

#[test]
fn a_workspaces_own_limit_holds_up_no_other() {
    let home = home_with("max_runs: 1", "");
    let first = start_held(&home, "sh", "");
    let second = start(&home, "sh", "true", &[]);
    home.repo("other", &[]).afctl(&["run", "sh", "true"]).ok();
    is_queued(&home, &second, "workspace app runs 1 at a time");
    release(&home, &first);
    finish(&home, &second);
}

#[test]
fn a_full_review_pile_holds_the_queue_across_a_restart() {
    for (workspace, top) in [("max_unreviewed: 1", ""), ("", "max_unreviewed: 1")] {
        let home = home_with(workspace, top);
        let first = run(&home, "sh", "touch a", 0);
        let second = start(&home, "sh", "touch b", &[]);
        home.afctl(&["daemon", "restart"]).ok();
        is_queued(&home, &second, "review pile");
        home.afctl(&["accept", id(&first)]).ok();
        finish(&home, &second);
    }
}

#[test]
fn pause_lets_running_runs_go_on_and_lasts_across_a_restart() {
    let home = home();
    let first = start_held(&home, "sh", "");
    home.afctl(&["pause"]).ok();
    let second = start(&home, "sh", "true", &[]);
    release(&home, &first);
    finish(&home, &first);
    home.afctl(&["daemon", "restart"]).ok();
    is_queued(&home, &second, "afctl unpause");
    home.afctl(&["unpause"]).ok();
    finish(&home, &second);
}

#[test]
fn the_queue_holds_below_the_free_space_floor() {
    let home = home_with("", "min_free_disk: 1000000GB");
    let waiting = start(&home, "sh", "true", &[]);
    is_queued(&home, &waiting, "min_free_disk");
    configure(&home, "", "");
    finish(&home, &waiting);
}

#[test]
fn a_timed_run_starts_once_and_not_early_across_a_restart() {
    let home = home();
    let tomorrow = start(&home, "sh", "true", &["--at", "24h"]);
    let at = Timestamp::now() + SignedDuration::from_secs(3);
    let soon = start(&home, "sh", "true", &["--at", &at.to_string()]);
    home.afctl(&["daemon", "restart"]).ok();
    finish(&home, &soon);
    let started: Timestamp = text(&home.events(&soon, "run_started")[0]["at"]).parse().unwrap();
    assert!(started.as_second() >= at.as_second(), "{started} is before {at}");
    is_queued(&home, &tomorrow, "starts at");
    assert_eq!(home.json(&["kill", &tomorrow])["state"], "killed");
}

#[test]
fn a_chained_run_starts_from_the_first_ones_branch_only_once_that_has_passed() {
    let home = home();
    // A repository that the config does not list.
    let repo = home.repo("other", &[]);
    let input = format!("echo first > a; {HOLD}; test -e \"$AF_ARTIFACTS/mended\"");
    let first = repo.afctl(&["run", "sh", &input, "--detach", "--json"]).ok().id();
    let second = home.detach(&["sh", "cp a b", "--after", &first]);
    is_queued(&home, &second, &format!("run {first} to pass"));
    home.afctl(&["run", "sh", "true", "--after", &first, "-w", "app"]).exits(2).says("cannot start from the branch");

    wait_until_held(&home, &first);
    release(&home, &first);
    home.wait_for_state(&first, "failed");
    is_queued(&home, &second, "but it is failed");
    af_tests::home::write(&home.in_run(&first, "artifacts/mended"), "");
    home.afctl(&["resume", &first]).ok();
    assert_eq!(finish(&home, &second)["base"], repo.git(&["rev-parse", &format!("af/{first}")]));
    assert_eq!(each(&home.json(&["diff", &second])["files"], "path"), json!(["b"]));
}
