//! Who pays.

use super::*;

#[test]
fn only_a_flat_rate_login_is_unmetered() {
    let chatgpt = (".codex/auth.json", r#"{"OPENAI_API_KEY": null, "tokens": {}}"#);
    let logins = (".pi/agent/auth.json", r#"{"xai": {"type": "oauth"}, "openrouter": {"type": "oauth"}}"#);
    for (adapter, model, files, key, expected) in [
        (Adapter::ClaudeCode, None, vec![], "ANTHROPIC_API_KEY", Billing::Subscription),
        (Adapter::Codex, None, vec![], "", Billing::Api),
        (Adapter::Codex, None, vec![chatgpt], "", Billing::Subscription),
        (Adapter::Codex, None, vec![chatgpt], "CODEX_API_KEY", Billing::Api),
        (Adapter::Codex, None, vec![chatgpt, (".codex/config.toml", "model_provider = 'x'")], "", Billing::Api),
        (Adapter::Pi, Some("xai/grok"), vec![logins], "", Billing::Subscription),
        (Adapter::Pi, Some("openrouter/x/y"), vec![logins], "", Billing::Api),
        (Adapter::Pi, Some("grok"), vec![logins], "", Billing::Api),
    ] {
        let mut scene = Scene::new(adapter);
        scene.agent.model = model.map(Into::into);
        scene.env.insert(key.into(), "dummy".into());
        fs::create_dir_all(state_folder(adapter, &scene.env).unwrap()).unwrap();
        files.iter().for_each(|(name, text)| fs::write(scene.home.path().join(name), text).unwrap());
        assert_eq!(billing(&scene.agent, &scene.env), expected, "{adapter:?} {model:?} {files:?} {key}");
    }
}

#[test]
fn agents_share_an_account_only_if_they_share_a_login() {
    let with_token =
        |token: &str| account(&Agent::default(), &[("CLAUDE_CODE_OAUTH_TOKEN".into(), token.into())].into());
    assert!(with_token("fresh") != with_token("stale") && with_token("") == "Claude subscription");
    let account = |agent: &Agent| account(agent, &Default::default());
    let pi = |model: &str| account(&Agent { adapter: Adapter::Pi, model: Some(model.into()), ..Agent::default() });
    assert_eq!(
        [pi("openrouter/a/b"), pi("openrouter/c"), pi("xai/c")],
        ["pi (openrouter)", "pi (openrouter)", "pi (xai)"]
    );
    let script =
        |name: &str| Agent { adapter: Adapter::Command, command: vec!["sh".into(), name.into()], ..Agent::default() };
    assert_ne!(account(&script("a.sh")), account(&script("b.sh")));
    assert_ne!(account(&Agent::default()), account(&Agent { billing: Some(Billing::Api), ..Agent::default() }));
}

#[test]
fn a_version_is_asked_for_again_only_when_the_program_changes() {
    let mut scene = Scene::new(Adapter::Codex);
    let bin = scene.home.path().to_owned();
    scene.env.insert("PATH".into(), bin.to_str().unwrap().into());
    // Written by a child, so that no other test's child inherits it open and makes it busy.
    let install = |name: &str, body: &str, day: &str| {
        let script = r#"printf '#!/bin/sh\n%s\n' "$2" > "$1"; chmod +x "$1"; touch -t "202001${3}0000" "$1""#;
        let mut shell = std::process::Command::new("sh");
        assert!(shell.args(["-ec", script, "sh", name, body, day]).current_dir(&bin).status().unwrap().success());
    };
    let found = || version(&scene.agent, &scene.env).unwrap().unwrap().to_string();
    install("codex", "echo codex-cli 0.9.1", "01");
    assert_eq!(found(), "0.9.1");
    install("codex", "echo codex-cli 0.200.0", "01");
    assert_eq!(found(), "0.9.1");
    install("codex", "echo codex-cli 0.200.0", "02");
    assert_eq!(found(), "0.200.0");

    install("pi", "echo Node is too old >&2; exit 1", "01");
    let [codex, pi] = &installed(&scene.env)[..] else { panic!("two are installed") };
    assert_eq!(codex.path, bin.join("codex"));
    assert!(pi.version.as_ref().unwrap_err().message.contains("Node is too old"));
}
