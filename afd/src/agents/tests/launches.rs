//! Command lines and environments.

use super::*;
use crate::config::{ErrorKind, Usd};

fn value<'a>(launch: &'a Launch, flag: &str) -> Option<&'a str> {
    launch.argv.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1].as_str())
}

fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap()
}

#[test]
fn no_adapter_passes_bare() {
    for adapter in ADAPTERS {
        for (command, args) in [
            ("claude", "--verbose --bare"),
            ("claude", "--bare=true"),
            ("npx claude --bare", ""),
            (r#"sh -c 'exec claude "--bare" -p'"#, ""),
        ] {
            let mut scene = Scene::new(adapter);
            (scene.agent.command, scene.agent.args) = (words(command), words(args));
            for isolated in [None, Some(Isolated::default())] {
                let error = launch(&Turn { isolated, ..scene.turn() }).unwrap_err();
                assert!(error.message.contains("`--bare`"), "{adapter:?} {command} {args}: {error}");
            }
        }
    }
    let mut scene = Scene::new(Adapter::Command);
    scene.agent.command = words("sh -c 'git init --bare remote'");
    assert_eq!(launch(&scene.turn()).unwrap().argv, scene.agent.command);
}

#[test]
fn claude_gets_a_key_only_with_api_billing_and_then_nothing_else() {
    let mut scene = Scene::new(Adapter::ClaudeCode);
    let names = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_SIMPLE"];
    scene.env.extend(names.map(|name| (name.into(), "1".into())));
    for (billing, expected) in [(None, &[][..]), (Some(Billing::Api), &["ANTHROPIC_API_KEY"])] {
        scene.agent.billing = billing;
        let launch = launch(&scene.turn()).unwrap();
        let settings: Value = serde_json::from_str(value(&launch, "--settings").unwrap()).unwrap();
        assert_eq!(names.into_iter().filter(|name| launch.env.contains_key(*name)).collect::<Vec<_>>(), expected);
        assert_eq!(names.into_iter().filter(|name| settings["env"][name] != "").collect::<Vec<_>>(), expected);
    }
}

#[test]
fn an_enclosing_agent_leaves_no_trace() {
    for adapter in ADAPTERS {
        let mut scene = Scene::new(adapter);
        let plain = launch(&scene.turn()).unwrap();
        let inherited =
            ["CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CODEX_SANDBOX_NETWORK_DISABLED", "PI_MODEL", "AF_TURN"];
        scene.env.extend(inherited.map(|name| (name.into(), "9".into())));
        assert_eq!(launch(&scene.turn()).unwrap(), plain);
    }
}

#[test]
fn a_command_learns_its_turn_from_the_environment() {
    let mut scene = Scene::new(Adapter::Command);
    scene.agent.persona = "Be brief.".into();
    let key = scene.session.key.clone();
    for turn in ["1", "2"] {
        let Launch { env, stdin, .. } = launch(&scene.turn()).unwrap();
        assert_eq!(
            ["AF_SESSION", "AF_RUN", "AF_STEP", "AF_TURN"].map(|name| &env[name]),
            [&key, "run-1", "build", turn]
        );
        assert_eq!([fs::read_to_string(&env["AF_PERSONA_FILE"]).unwrap(), stdin], ["Be brief.", "Say hello."]);
        let [Event::Session(session)] = &Reader::new(&scene.turn()).feed(b"")[..] else { panic!("no session") };
        scene.session = session.clone();
    }
}

#[test]
fn an_isolated_pi_call_loads_nothing() {
    let mut scene = Scene::new(Adapter::Pi);
    scene.agent = Agent { model: Some("a/b".into()), effort: Some("low".into()), tools: Some(vec![]), ..scene.agent };
    let isolated = Some(Isolated { system: "Judge.", context_files: false });
    let launch = launch(&Turn { isolated, trust: true, prompt: "-@x", ..scene.turn() }).unwrap();
    let expected = "pi -p --mode json --no-session --no-approve --offline --no-extensions --no-skills \
        --no-prompt-templates --no-themes --no-context-files --model a/b --thinking low --system-prompt Judge. --no-tools";
    assert_eq!((launch.argv, launch.stdin.as_str()), (words(expected), "-@x"));
}

#[test]
fn codex_drops_its_own_sandbox_only_inside_ours() {
    let scene = Scene::new(Adapter::Codex);
    for (sandboxed, read_only, expected) in
        [(true, true, "danger-full-access"), (false, true, "read-only"), (false, false, "workspace-write")]
    {
        assert_eq!(value(&launch(&Turn { sandboxed, read_only, ..scene.turn() }).unwrap(), "-s"), Some(expected));
    }
}

#[test]
fn claude_gets_its_tools_and_what_is_left_of_the_budget() {
    let mut scene = Scene::new(Adapter::ClaudeCode);
    scene.agent.tools = Some(words("read 'Bash(git *)' mcp__db"));
    let launch = launch(&Turn { dollars_left: Some(Usd(0.0)), ..scene.turn() }).unwrap();
    assert_eq!([value(&launch, "--tools"), value(&launch, "--max-budget-usd")], [Some("Read,Bash"), Some("0.000001")]);
    assert!(launch.argv.windows(4).any(|run| run == ["--allowedTools", "Read", "Bash(git *)", "mcp__db"]));
}

#[test]
fn what_a_cli_would_mishandle_is_refused() {
    let long = "x".repeat((1 << 20) + 1);
    let plain = Agent::default;
    for (adapter, agent, prompt, says) in [
        (Adapter::Pi, plain(), " \n", "empty"),
        (Adapter::Command, plain(), "Go.", "no command"),
        (Adapter::ClaudeCode, Agent { effort: Some("hgih".into()), ..plain() }, "Go.", "no effort `hgih`"),
        (Adapter::Pi, Agent { effort: Some("hgih".into()), ..plain() }, "Go.", "no thinking level `hgih`"),
        (Adapter::Codex, plain(), &long, "1,048,576"),
        (Adapter::Codex, Agent { persona: long.clone(), ..plain() }, "Go.", "128 KiB"),
        (Adapter::Codex, Agent { tools: Some(words("read")), ..plain() }, "Go.", "cannot be limited"),
    ] {
        let scene = Scene { agent: Agent { adapter, ..agent }, ..Scene::new(adapter) };
        let error = launch(&Turn { prompt, ..scene.turn() }).unwrap_err();
        assert!(error.kind == ErrorKind::Invalid && error.message.contains(says), "{error}");
    }
}

#[test]
fn a_link_in_the_agents_folder_is_not_written_through() {
    let mut scene = Scene::new(Adapter::Pi);
    scene.agent.persona = "Be brief.".into();
    let (precious, persona) = (scene.cwd.join("precious"), files::path(&scene.turn(), "persona.md"));
    fs::write(&precious, "mine").unwrap();
    std::os::unix::fs::symlink(&precious, &persona).unwrap();
    launch(&scene.turn()).unwrap();
    assert_eq!([precious, persona].map(|file| fs::read_to_string(file).unwrap()), ["mine", "Be brief."]);
}
