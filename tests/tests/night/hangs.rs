//! Agents that fall silent.

use super::*;

const HANG: &str = r#"sleep 600 & echo $! > "$AF_ARTIFACTS/pid"; wait"#;

#[test]
fn a_silent_agent_shows_as_stalled_until_it_speaks() {
    let home = home();
    home.agent("until [ -e ~/go ]; do sleep 0.05; done; succeed", "  stall_after: 1");
    let id = home.detach(&["job"]);
    home.wait_for_state(&id, "stalled");
    af_tests::home::write(&home.path("home/go"), "");
    assert_eq!(home.afctl(&["wait", &id, "--json"]).ok().json()["steps"][0]["attempts"], 1);
}

#[test]
fn a_stalled_agent_is_stopped_and_resumed_in_its_session() {
    let home = home();
    let script =
        format!(r#"if [ $AF_TURN = 1 ]; then say Thinking 1 0; {HANG}; fi; [[ $prompt == *"cut off"* ]] && succeed"#);
    fake_pi(&home, &script, "  stall_limit: 2");
    let id = home.afctl(&["run", "job", "--json"]).ok().id();
    assert_eq!(traced(&home, &id, "attempt_finished", "outcome"), json!(["cut_off", "accepted"]));
    assert_one_session(&home, &id);
    assert!(!is_alive(&home, &id));
}

#[test]
fn an_agent_that_stays_silent_fails_and_no_later_step_starts() {
    let home = home();
    home.agent(HANG, &format!("  stall_limit: 1\n{WORKSPACE}"));
    let receipt = app(&home).afctl(&["run", "plan_build", "x", "--json"]).exits(1).json();
    assert_eq!(each(&receipt["steps"], "attempts"), json!([3]));
    assert_has(&receipt["reason"], "silent");
    assert_has(&receipt["reason"], "stall_limit");
}

#[test]
fn a_cli_that_hangs_after_its_result_keeps_it() {
    let home = home();
    fake_claude(&home, &format!("succeed; {HANG}"));
    let ran = home.afctl(&["run", "job", "--json"]).ok();
    assert_eq!(ran.json()["steps"][0]["attempts"], 1);
    assert!(!is_alive(&home, &ran.id()));
}

#[test]
fn a_command_that_hangs_after_its_handoff_keeps_it() {
    let home = home();
    home.agent(&format!("echo '```json'; succeed; echo '```'; {HANG}"), "");
    let ran = home.afctl(&["run", "job", "--json"]).ok();
    assert_eq!(ran.json()["steps"][0]["attempts"], 1);
    assert!(!is_alive(&home, &ran.id()));
}

#[test]
fn a_handoff_that_a_command_only_echoes_is_not_its_result() {
    let home = home();
    home.agent(&format!(r#"echo "$prompt"; {HANG}"#), "  stall_limit: 1");
    home.afctl(&["run", "job", r#"{"status": "success", "summary": "Quoted"}"#]).exits(1).says("silent");
}

#[test]
fn an_agent_that_talks_for_ever_times_out() {
    let home = home();
    home.agent("while sleep 0.1; do echo more; done", "  timeout: 1");
    home.afctl(&["run", "job"]).exits(1).says("timed out after 1 s");
}
