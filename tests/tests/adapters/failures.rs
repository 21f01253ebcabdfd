//! Limits, logins and lost sessions.

use jiff::{SignedDuration, Timestamp};

use super::*;

#[test]
#[ignore = "needs the real CLIs"]
fn a_usage_limit_keeps_the_session_and_its_usage() {
    for mut rig in Rig::each() {
        rig.env.insert("TZ".into(), "Asia/Kolkata".into());
        // Codex prints the date too for a reset on another day.
        for seconds in [1800, 3 * 86_400] {
            let earliest = Timestamp::now() + SignedDuration::from_secs(seconds - 1);
            let outcome = rig.turn("First task", [Reply::shell("echo kept"), Reply::usage_limit(seconds)]);
            let latest = Timestamp::now() + SignedDuration::from_secs(seconds + 60);
            let Outcome::RateLimited { until } = outcome else { panic!("it is not limited") };
            // pi drops the headers that hold the time.
            assert_eq!(until.map(|until| (earliest..=latest).contains(&until)), (rig.cli != Cli::Pi).then_some(true));
            rig.assert_usage_is_exact();
        }
        rig.answers("Continue", []);
        assert!(rig.last_request().has(Role::ToolResult, "kept"));
        rig.assert_usage_is_exact();
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn http_errors_have_the_same_class_everywhere() {
    for mut rig in Rig::each() {
        let mut fail = |status| rig.turn("First task", [Reply::fail(status).always()]);
        assert!(matches!(fail(401), Outcome::LoginLost { .. }));
        assert!(matches!(fail(429), Outcome::RateLimited { until: None }));
        assert!(matches!(fail(500), Outcome::Transient { .. }));
        assert!(matches!(fail(400), Outcome::Failed { .. }));
        rig.answers("Continue", []);
        assert!(rig.last_request().has(Role::User, "First task"));
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn having_no_login_at_all_is_a_lost_login() {
    for mut rig in Rig::each() {
        rig.env.retain(|name, _| !["CLAUDE_CODE_OAUTH_TOKEN", "SCRIPTED_MODEL_KEY"].contains(&name.as_str()));
        if rig.cli == Cli::Pi {
            rig.agent.model = Some("openrouter/openai/gpt-4o".into());
        }
        assert!(matches!(rig.turn("Work", []), Outcome::LoginLost { .. }));
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn codex_is_not_left_to_wait_out_a_long_retry_after() {
    let mut rig = Rig::new(Cli::Codex);
    rig.agent.args = vec!["-c".into(), "model_providers.scripted.stream_max_retries=5".into()];
    assert_eq!(rig.turn("Work", [Reply::fail(429).header("retry-after", 3600)]), Outcome::RateLimited { until: None });
    assert!(rig.events.iter().any(|event| matches!(event, Event::Stop { .. })));
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_conversation_that_the_cli_has_lost_is_gone() {
    for mut rig in Rig::each() {
        rig.answers("First task", []);
        for folder in ["home", "files"].map(|name| rig.root.path().join(name)) {
            fs::remove_dir_all(&folder).unwrap();
            fs::create_dir(folder).unwrap();
        }
        RealClis::find().point_at(&rig.model, &rig.root.path().join("home"));
        assert_eq!(rig.turn("Continue", [Reply::hang()]), Outcome::SessionGone);
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn claude_stops_at_the_dollars_left_to_each_turn() {
    let mut rig = Rig::new(Cli::Claude);
    rig.dollars_left = Some(Usd(0.001));
    assert_eq!(rig.turn("Work", [Reply::shell("true").always()]), Outcome::OverBudget);
    rig.answers("Continue", [Reply::shell("true")]);
    rig.assert_usage_is_exact();
}
