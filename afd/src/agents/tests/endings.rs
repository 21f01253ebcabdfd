//! Endings that no recording has as it stands.

use super::*;
use crate::config::limits;

#[test]
fn a_key_in_use_stops_a_subscription_turn_at_the_first_line() {
    let (scene, recording) = (Scene::new(Adapter::ClaudeCode), Recording::load("claude/text"));
    let first = recording.stdout.split_inclusive(|&byte| byte == b'\n').next().unwrap();
    assert!(stops(&Reader::new(&scene.turn()).feed(first)));

    let (events, Outcome::LoginLost { why, mend }) = recording.read(&scene.turn()) else { panic!("it was let pass") };
    assert!(why.contains("ANTHROPIC_API_KEY") && mend.contains("`billing: api`"), "{why}; {mend}");
    assert_eq!(used(&events).tokens(), 1120);
}

#[test]
fn api_billing_does_not_fall_back_on_the_subscription() {
    let mut scene = Scene::new(Adapter::ClaudeCode);
    scene.agent.billing = Some(Billing::Api);
    assert_eq!(class(&scene.play(&Recording::load("claude/usage-allowed")).1), "login lost");
}

#[test]
fn an_error_dressed_as_success_is_still_an_error() {
    for (name, expected) in [("claude/not-logged-in", "login lost"), ("claude/rate-limit-429", "limited")] {
        let recording = Recording { exit: Status::Code(0), ..Recording::load(name) };
        assert_eq!(class(&recording.edit(r#""is_error":true"#, r#""is_error":false"#).play().1), expected);
    }
}

#[test]
fn an_answer_about_limits_is_an_answer() {
    for name in ["claude/text", "codex/text", "pi/text"] {
        let (_, outcome) = Recording::load(name).edit("Hello.", "429 rate limit. Not logged in").play();
        assert_eq!(class(&outcome), "answered 429 rate limit. Not logged in");
    }
}

#[test]
fn an_answer_survives_a_stop_but_not_a_failing_exit() {
    for name in ["claude/text", "codex/text", "pi/text"] {
        let ended = |exit| class(&Recording { exit, ..Recording::load(name) }.play().1);
        assert_eq!([ended(Status::Stopped), ended(Status::Code(1))], ["answered Hello.", "failed"], "{name}");
    }
}

#[test]
fn the_log_of_a_stopped_cli_does_not_hold_its_account() {
    let (exit, stderr) = (Status::Stopped, "MCP server `db`: 401 Unauthorized".into());
    assert_eq!(class(&Recording { exit, stderr, ..Recording::load("codex/sigterm-in-tool") }.play().1), "transient");
}

#[test]
fn a_session_is_resumed_only_once_the_model_has_been_prompted() {
    for (name, created) in [
        ("claude/sigkill-in-stream", false),
        ("claude/sigkill-in-tool", true),
        ("claude/usage-limit", true),
        ("codex/sigkill-in-stream", false),
        ("codex/usage-limit", true),
        ("pi/usage-limit", true),
    ] {
        let recording = Recording::load(name);
        let mut scene = recording.scene();
        scene.play(&recording);
        let stored = serde_json::to_string(&scene.session).unwrap();
        scene.session = serde_json::from_str(&stored).unwrap();
        assert_eq!(scene.turn().resumes().is_some(), created, "{name}");
    }
}

#[test]
fn pi_starting_afresh_means_that_the_session_is_gone() {
    let mut scene = Scene::new(Adapter::Pi);
    scene.play(&Recording::load("pi/text"));
    let (events, outcome) = scene.play(&Recording::load("pi/bash"));
    assert_eq!((stops(&events), outcome), (true, Outcome::SessionGone));
}

#[test]
fn an_isolated_pi_call_is_judged_strictly() {
    let settled = r#"{"type":"agent_settled""#;
    let before_settling = |line: &str| Recording::load("pi/text").edit(settled, &format!("{line}\n{settled}"));
    for (recording, model, expected) in [
        (Recording::load("pi/text"), "mock/mock-model", "answered Hello."),
        (Recording::load("pi/text"), "mock", "answered Hello."),
        (Recording::load("pi/text"), "mock/mock", "failed"),
        (Recording::load("pi/text").edit("Hello.", " "), "mock", "failed"),
        (Recording::load("pi/text").edit(r#""stopReason":"stop""#, r#""stopReason":"length""#), "mock", "failed"),
        (Recording::load("pi/text").edit(r#""role":"assistant""#, r#""role":"user""#), "mock", "failed"),
        (Recording::load("pi/text").edit("agent_settled", "other"), "mock", "transient"),
        (before_settling("prose"), "mock", "failed"),
        (before_settling(r#"{"type":"extension_error","error":"boom"}"#), "mock", "failed"),
        (before_settling(r#"{"type":"auto_retry_end","success":false}"#), "mock", "failed"),
    ] {
        let mut scene = Scene::new(Adapter::Pi);
        scene.agent.model = Some(model.into());
        let (events, outcome) = recording.read(&Turn { isolated: Some(Isolated::default()), ..scene.turn() });
        assert_eq!(class(&outcome), expected, "{outcome:?}");
        assert!(!events.iter().any(|event| matches!(event, Event::Session(_))));
    }
    assert_eq!(class(&before_settling("prose").play().1), "answered Hello.");
}

#[test]
fn a_command_speaks_through_its_exit_code() {
    for (exit, stderr, expected) in [
        (Status::Code(0), "rate limit", "answered reply\n"),
        (Status::Code(75), "", "limited"),
        (Status::Code(75), "busy\r\nRetry-After: 90\r\n", "limited until 2027-01-02T16:11:30Z"),
        (Status::Code(75), "retry-after: 1e300", "limited"),
        (Status::Code(77), "", "login lost"),
        (Status::Code(1), "429 rate limit", "failed"),
        (Status::Signal(libc::SIGSEGV), "", "failed"),
        (Status::Stopped, "", "transient"),
    ] {
        let recording = Recording {
            adapter: Adapter::Command,
            stdout: "reply\n".into(),
            stderr: stderr.into(),
            exit,
            resumed: None,
        };
        assert_eq!(class(&recording.play().1), expected, "{exit:?} {stderr}");
    }
}

#[test]
fn endless_output_stops_every_adapter() {
    for adapter in ADAPTERS {
        let mut reader = Reader::new(&Scene::new(adapter).turn());
        assert!(stops(&reader.feed(&vec![b'x'; limits::STREAM_LINE_BYTES + 1])));
        assert_eq!(class(&reader.finish(Status::Stopped, "", NOW).1), "failed");
    }
}
