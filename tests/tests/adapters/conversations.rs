//! Answers, tools, sessions and usage.

use super::*;

#[test]
#[ignore = "needs the real CLIs"]
fn the_installed_versions_are_the_oldest_supported() {
    let found = agents::installed(&Rig::new(Cli::Claude).env);
    assert_eq!(found.len(), 3);
    for cli in found {
        assert_eq!(cli.version.ok(), agents::oldest_supported(cli.adapter));
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_session_works_remembers_and_counts() {
    let other_apis = ["chat/model", "responses/model"].into_iter().map(|model| {
        let mut rig = Rig::new(Cli::Pi);
        rig.agent.model = Some(model.into());
        rig
    });
    for mut rig in Rig::each().chain(other_apis) {
        rig.agent.persona = "Speak as a \"lighthouse\" keeper\\\n\u{7f}é.".into();
        let file = rig.cwd.join("a.txt");
        let work = [Reply::write(file.to_str().unwrap(), "written\n"), Reply::shell("cat a.txt").tokens(7, 11, 1300)];
        rig.answers("First task", work);
        assert_eq!(fs::read_to_string(file).unwrap(), "written\n");
        assert!(
            rig.events.iter().any(|event| matches!(event, Event::ToolCall { summary, .. } if summary == "cat a.txt"))
        );
        let named = rig.agent.model.as_ref();
        assert!(rig.events.iter().any(|event| matches!(event, Event::Started { model, .. } if Some(model) == named)));
        rig.assert_usage_is_exact();

        rig.answers("Second task", []);
        let request = rig.last_request();
        assert!(request.has(Role::User, "First task") && request.has(Role::ToolResult, "written"));
        assert!(request.prompt().contains("Second task") && request.has(Role::System, &rig.agent.persona));
        rig.assert_usage_is_exact();
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_turn_stopped_in_a_tool_is_resumed_and_counted() {
    for mut rig in Rig::each() {
        rig.stop_at =
            |event| matches!(event, Event::ToolCall { summary, .. } if summary == "sleep 1 && tail -f /dev/null");
        let outcome = rig.turn("First task", [Reply::shell("true"), Reply::shell("sleep 1 && tail -f /dev/null")]);
        assert!(matches!(outcome, Outcome::Transient { .. }));
        assert!(rig.used().tokens() >= 120);
        rig.answers("Continue", []);
        assert!(rig.last_request().has(Role::User, "First task"));
        rig.assert_usage_is_exact();
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_first_turn_whose_session_was_never_stored_starts_again() {
    for mut rig in Rig::each() {
        let before = rig.session.clone();
        rig.answers("Forgotten task", []);
        rig.session = before;
        rig.answers("First task", []);
        assert!(!rig.last_request().mentions("Forgotten task"));
        rig.assert_usage_is_exact();
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_session_follows_its_work_to_another_folder() {
    for mut rig in Rig::each() {
        rig.answers("First task", []);
        rig.cwd = rig.root.path().join("elsewhere");
        rig.write("here", "");
        rig.answers("Second task", [Reply::shell("pwd")]);
        assert!(
            rig.last_request().has(Role::User, "First task") && rig.last_request().has(Role::ToolResult, "elsewhere")
        );
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_prompt_arrives_as_text_whatever_it_looks_like() {
    for mut rig in Rig::each() {
        rig.write("../private", "not for the model");
        let prompt = format!("/usage @{} {}.", rig.root.path().join("private").display(), "long ".repeat(40_000));
        rig.answers(&prompt, []);
        assert!(rig.last_request().prompt().contains(&prompt) && !rig.last_request().mentions("not for the model"));
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_subagent_of_claude_is_counted() {
    let mut rig = Rig::new(Cli::Claude);
    let task = json!({"description": "look", "prompt": "Subtask", "subagent_type": "general-purpose"});
    let script =
        [Reply::tool("Agent", task), Reply::shell("true").when("Subtask"), Reply::text("Seen.").when("Subtask")];
    rig.answers("Delegate", script);
    assert_eq!(rig.model.requests().len(), 4);
    rig.assert_usage_is_exact();
}

#[test]
#[ignore = "needs the real CLIs"]
fn without_our_sandbox_an_agent_can_still_work() {
    for mut rig in Rig::each() {
        rig.sandboxed = false;
        rig.answers("Work", [Reply::shell("touch made")]);
        assert!(rig.cwd.join("made").exists());
    }
}
