//! Rate limits, lost logins and billing.

use std::fs;

use af_tests::home::{wait_for, write};
use nix::sys::signal::Signal;

use super::*;

fn count_in(home: &Home, state: &str) -> usize {
    home.json(&["list", "--all", "--state", state]).as_array().unwrap().len()
}

fn wait_for_count(home: &Home, state: &str, count: usize) {
    wait_for(&format!("{count} runs to be {state}"), || (count_in(home, state) == count).then_some(()));
}

fn attempts(home: &Home, runs: &[String]) -> usize {
    runs.iter().map(|run| home.events(run, "attempt_started").len()).sum()
}

#[test]
fn a_limit_holds_twenty_jobs_over_a_restart_and_loses_none() {
    let home = home();
    let script = r#"[ -e ~/limited ] && { echo "Retry-After: 7200" >&2; exit 75; }; succeed"#;
    home.agent(script, "max_runs: 2\nagents:\n  scout:\n    command: [echo, Another account]");
    write(&home.path("home/limited"), "");
    home.start_daemon(&[]);
    let runs: Vec<_> = (0..20).map(|number| home.detach(&["job", &number.to_string()])).collect();
    wait_for_count(&home, "rate_limited", 20);
    let tried = attempts(&home, &runs);
    assert!((1..=2).contains(&tried), "only runs that were already in a turn meet the limit, not {tried}");
    let reason = home.json(&["status", &runs[19]])["reason"].clone();
    assert_has(&reason, "is rate-limited until ");
    home.afctl(&["ask", "scout", "Still there?"]).ok();

    home.signal_daemon(Signal::SIGKILL);
    home.start_daemon(&[]);
    let late = home.detach(&["job", "late"]);
    assert_eq!(home.wait_for_state(&late, "rate_limited")["steps"][0]["attempts"], 0);
    assert_eq!((count_in(&home, "rate_limited"), attempts(&home, &runs)), (21, tried));
    assert_eq!(home.json(&["status", &runs[19]])["reason"], reason);

    fs::remove_file(home.path("home/limited")).unwrap();
    home.afctl(&["resume", "--all"]).ok();
    wait_for_count(&home, "done", 22);
    assert_eq!(attempts(&home, &runs), 20 + tried);
    assert_one_session(&home, &runs[0]);
}

#[test]
fn a_run_goes_on_by_itself_at_the_reset_with_its_corrections_intact() {
    let home = home();
    home.workflow("once.star", &JOB.replace("corrections = 0", "corrections = 1, timeout = 2"));
    home.agent(
        r#"case $AF_TURN in
          1) echo "No handoff" ;;
          2) echo "Retry-After: 2.5" >&2; exit 75 ;;
          3) [[ $prompt == *"no handoff"* ]] && succeed ;;
        esac"#,
        "",
    );
    let id = home.afctl(&["run", "once", "--json"]).ok().id();
    assert_eq!(traced(&home, &id, "attempt_finished", "outcome"), json!(["rejected", "rate_limited", "accepted"]));
    assert_one_session(&home, &id);
}

#[test]
fn a_limit_with_no_reset_time_backs_off() {
    let home = home();
    home.agent("[ $AF_TURN = 1 ] && exit 75; succeed", "");
    let id = home.detach(&["job"]);
    assert_has(&home.wait_for_state(&id, "rate_limited")["reason"], "gave no reset time");
    home.afctl(&["doctor"]).says("rate-limited");
    home.afctl(&["resume", &id]).ok();
}

#[test]
fn a_lost_login_asks_once_and_one_command_releases_every_run() {
    let home = home();
    let notice = "notices:\n  - command: cat >> $ROOT/notices\n    on: [needs_you]";
    home.agent(r#"[ "$LOGIN" = fresh ] || { echo "The token has expired" >&2; exit 77; }; succeed"#, notice);
    home.start_daemon(&[]);
    for number in 0..8 {
        home.detach(&["job", &number.to_string()]);
    }
    let are_held = || {
        let held = each(&home.json(&["list", "--state", "queued"]), "reason");
        let held = held.as_array().unwrap().iter().filter(|reason| reason.as_str().unwrap().contains("for a login"));
        (held.count() == 7 && count_in(&home, "needs_you") == 1).then_some(())
    };
    wait_for("the hold", are_held);
    wait_for("the notice", || fs::read_to_string(home.path("notices")).ok().filter(|text| text.ends_with('\n')));
    home.signal_daemon(Signal::SIGKILL);
    assert!(are_held().is_some());
    let asker = &home.json(&["list", "--state", "needs_you"])[0];
    for part in ["The token has expired", "log in again", "afctl resume --all"] {
        assert_has(&asker["reason"], part);
    }

    Ran::of(home.afctl_command(&["resume", "--all"]).env("LOGIN", "fresh")).ok();
    wait_for_count(&home, "done", 8);
    assert_eq!(read(home.path("notices")).lines().count(), 1);
}

#[test]
fn when_the_asker_is_killed_another_run_asks() {
    let home = home();
    home.agent("exit 77", "");
    let first = home.afctl(&["run", "job", "--json"]).exits(3).id();
    let second = home.detach(&["job"]);
    wait_for("the hold", || home.events(&second, "run_parked").pop());
    home.afctl(&["kill", &first]).ok();
    home.wait_for_state(&second, "needs_you");
}

#[test]
fn a_stream_that_shows_an_api_key_is_stopped_at_once() {
    let mut home = home();
    home.env.insert("KEY_SOURCE".into(), "apiKeyHelper".into());
    fake_claude(&home, "sleep 600; succeed");
    home.afctl(&["run", "job"]).exits(3).says("using an API key").says("billing: api");
}

#[test]
fn init_leads_a_user_who_has_only_a_key_to_billing_api() {
    let mut home = home();
    home.env.insert("ANTHROPIC_API_KEY".into(), "dummy-api-key".into());
    fake_claude(&home, "succeed");
    app(&home).afctl(&["init"]).ok().says("billing: api");
}

#[test]
fn a_request_with_no_token_does_not_hold_up_a_shell_that_has_one() {
    let home = home();
    fake_claude(&home, r#"[ "$CLAUDE_CODE_OAUTH_TOKEN" ] || { echo "Not logged in" >&2; exit 1; }; succeed"#);
    home.start_daemon(&[]);
    home.request("night", &json!({"workflow": "job"}));
    wait_for_count(&home, "needs_you", 1);
    let id =
        Ran::of(home.afctl_command(&["run", "job", "-d", "--json"]).env("CLAUDE_CODE_OAUTH_TOKEN", "dummy-token")).id();
    home.wait_for_state(&id, "done");
}
