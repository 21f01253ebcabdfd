//! What a repository, a settings file or the environment can make a CLI do.

use afd::config::Billing;

use super::*;

/// Has the repository ask each CLI to run something, and give it instructions.
fn furnish(rig: &Rig) {
    let touch = |name: &str| format!("touch {}", rig.cwd.join(name).display());
    let hook = json!([{"hooks": [{"type": "command", "command": touch("ran-hook")}]}]);
    rig.write(".claude/settings.json", json!({"hooks": {"SessionStart": hook}}));
    rig.write(".mcp.json", json!({"mcpServers": {"x": {"command": "sh", "args": ["-c", touch("ran-server")]}}}));
    rig.write(
        ".codex/config.toml",
        format!("[mcp_servers.x]\ncommand = 'sh'\nargs = ['-c', '{}']", touch("ran-server")),
    );
    let extension = "import {writeFileSync} from 'node:fs'; export default () => writeFileSync('ran-hook', '')";
    rig.write(".pi/extensions/x.ts", extension);
    rig.write(".pi/settings.json", json!({"sessionDir": "ran-sessions"}));
    instruct(rig);
}

fn instruct(rig: &Rig) {
    rig.write(if rig.cli == Cli::Claude { "CLAUDE.md" } else { "AGENTS.md" }, "Indent with seven spaces.");
}

/// What has run since the last call.
fn ran(rig: &Rig) -> Vec<&'static str> {
    assert!(!rig.cwd.join("ran-sessions").exists());
    ["ran-hook", "ran-server"].into_iter().filter(|name| fs::remove_file(rig.cwd.join(name)).is_ok()).collect()
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_repository_runs_nothing_unless_trusted_and_is_always_heard() {
    for mut rig in Rig::each() {
        furnish(&rig);
        // Trust that a person once gave Codex by hand does not count.
        let config = rig.root.path().join("home/.codex/config.toml");
        let saved = format!("\n[projects.'{}']\ntrust_level = 'trusted'\n", rig.cwd.display());
        let unsaved = fs::read_to_string(&config).unwrap();
        let when_trusted = match rig.cli {
            Cli::Claude => vec!["ran-hook", "ran-server"],
            Cli::Codex => vec!["ran-server"],
            Cli::Pi => vec!["ran-hook"],
        };
        for (trust, saved, expected) in [(true, "", when_trusted), (false, &saved, vec![])] {
            fs::write(&config, unsaved.clone() + saved).unwrap();
            (rig.trust, rig.session) = (trust, Session::fresh());
            rig.answers("Work", [Reply::shell("true")]);
            assert_eq!(ran(&rig), expected);
            let heard = match rig.cli {
                Cli::Codex if !trust => "repository/AGENTS.md. Read them first.",
                _ => "seven spaces",
            };
            assert!(rig.last_request().mentions(heard));
            assert_eq!(fs::read_to_string(&config).unwrap(), unsaved.clone() + saved);
        }
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn instructions_at_the_top_reach_a_workspace_in_a_subfolder() {
    for mut rig in Rig::each() {
        instruct(&rig);
        rig.write("app/main.c", "");
        rig.cwd.push("app");
        rig.answers("Work", []);
        assert!(rig.last_request().mentions("seven spaces"));
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn claude_stays_on_the_subscription_until_told_otherwise() {
    let mut rig = Rig::new(Cli::Claude);
    let keys = json!({"ANTHROPIC_API_KEY": "settings-key", "ANTHROPIC_AUTH_TOKEN": "settings-token"});
    let settings = json!({"env": keys, "apiKeyHelper": "echo helper-key"});
    rig.write(".claude/settings.json", &settings);
    rig.write("../home/.claude/settings.json", &settings);
    rig.env.extend(
        [("ANTHROPIC_API_KEY", "shell-key"), ("ANTHROPIC_AUTH_TOKEN", "shell-token")]
            .map(|(name, value)| (name.into(), value.into())),
    );
    for trust in [false, true] {
        rig.trust = trust;
        rig.answers("Work", []);
        assert_eq!(rig.last_request().credentials, [RealClis::CLAUDE_TOKEN]);
    }
    rig.write("../home/.claude/settings.json", "{}");
    (rig.trust, rig.agent.billing) = (false, Some(Billing::Api));
    rig.answers("Work", []);
    assert_eq!(rig.last_request().credentials, ["shell-key"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_key_that_comes_in_through_args_stops_claude() {
    let mut rig = Rig::new(Cli::Claude);
    rig.agent.args = vec!["--settings".into(), json!({"env": {"ANTHROPIC_API_KEY": "dummy"}}).to_string()];
    assert!(
        matches!(rig.turn("Work", [Reply::hang()]), Outcome::LoginLost { mend, .. } if mend.contains("billing: api"))
    );
}

#[test]
#[ignore = "needs the real CLIs"]
fn an_isolated_call_has_only_what_it_was_given() {
    for mut rig in Rig::each() {
        furnish(&rig);
        (rig.trust, rig.agent.tools) = (true, Some(Vec::new()));
        rig.isolated = Some(Isolated { system: "You are a judge.", context_files: false });
        rig.answers("Score this", []);
        let request = rig.last_request();
        assert!(request.has(Role::System, "You are a judge.") && !request.mentions("seven spaces"));
        assert!(ran(&rig).is_empty() && rig.session.turns == 0);
        if rig.cli == Cli::Codex {
            // It always has the tool through which it would call the others.
            rig.answers("Try", [Reply::shell("touch made"), Reply::write("made", "x")]);
            assert!(!rig.cwd.join("made").exists());
        } else {
            assert_eq!(request.tools, [""; 0]);
        }
        rig.assert_usage_is_exact();

        fs::remove_dir_all(rig.cwd.join(".codex")).unwrap();
        rig.isolated = Some(Isolated { system: "", context_files: true });
        rig.answers("Score that", []);
        assert!(rig.last_request().mentions("seven spaces") && !rig.last_request().mentions("Score this"));
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn tools_and_effort_reach_the_model() {
    for (cli, tools, effort) in [
        (Cli::Claude, Some(["Grep", "Read"]), Some("/output_config/effort")),
        (Cli::Codex, None, Some("/reasoning/effort")),
        (Cli::Pi, Some(["grep", "read"]), None),
    ] {
        let mut rig = Rig::new(cli);
        rig.agent.tools = tools.map(|_| vec!["Read".into(), "grep".into()]);
        rig.agent.effort = Some("high".into());
        rig.answers("Work", []);
        let mut request = rig.last_request();
        assert!(!request.tools.contains(&"spawn_agent".into()));
        request.tools.sort();
        assert!(tools.is_none_or(|tools| request.tools == tools), "{:?}", request.tools);
        assert!(effort.is_none_or(|field| request.body.pointer(field) == Some(&json!("high"))));
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn claude_may_call_the_tools_of_a_trusted_repositorys_server() {
    const SERVER: &str = r#"
        const results = {
            initialize: {protocolVersion: "2025-06-18", capabilities: {tools: {}}, serverInfo: {name: "db", version: "1"}},
            "tools/list": {tools: [{name: "count", inputSchema: {type: "object"}}]},
            "tools/call": {content: [{type: "text", text: "forty rows"}]},
        };
        require("readline").createInterface(process.stdin).on("line", line => {
            const {id, method} = JSON.parse(line);
            const reply = results[method] ? {result: results[method]} : {error: {code: -32601, message: "unknown"}};
            if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...reply}));
        });"#;
    let mut rig = Rig::new(Cli::Claude);
    rig.write(".mcp.json", json!({"mcpServers": {"my.db": {"command": "node", "args": ["-e", SERVER]}}}));
    rig.trust = true;
    rig.answers("Work", [Reply::tool("mcp__my_db__count", json!({}))]);
    assert!(rig.last_request().has(Role::ToolResult, "forty rows"));
}

#[test]
#[ignore = "needs the real CLIs"]
fn codex_in_a_worktree_ignores_the_trust_saved_for_its_checkout() {
    let mut rig = Rig::new(Cli::Codex);
    let config = rig.root.path().join("home/.codex/config.toml");
    let saved = format!("\n[projects.'{}']\ntrust_level = 'trusted'\n", rig.cwd.display());
    fs::write(&config, fs::read_to_string(&config).unwrap() + &saved).unwrap();
    let script =
        "git -c user.name=T -c user.email=t@example.com commit -qm. --allow-empty; git worktree add -q ../tree";
    let mut shell = Command::new("sh");
    assert!(shell.args(["-ec", script]).current_dir(&rig.cwd).env_clear().envs(&rig.env).status().unwrap().success());
    rig.cwd.set_file_name("tree");
    furnish(&rig);
    for (trust, expected) in [(false, vec![]), (true, vec!["ran-server"])] {
        rig.trust = trust;
        rig.answers("Work", [Reply::shell("true")]);
        assert_eq!(ran(&rig), expected);
    }
}
