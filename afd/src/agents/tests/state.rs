//! A turn's copy of its CLI's state.

use serde_json::json;

use super::*;

fn put(scene: &Scene, name: &str, text: impl ToString) {
    let file = scene.home.path().join(name);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text.to_string()).unwrap();
}

fn copy(scene: &Scene) -> crate::config::Result<Option<StateCopy>> {
    StateCopy::new(&scene.agent, &scene.env, &scene.cwd, &scene.home.path().join("kept"))
}

#[test]
fn a_copy_has_the_settings_and_no_refresh_token_and_leaves_only_conversations() {
    let scene = Scene::new(Adapter::ClaudeCode);
    let login = |refresh| {
        let own = json!({"accessToken": "access", "refreshToken": refresh, "expiresAt": 9e12});
        json!({"claudeAiOauth": own, "mcpOAuth": {"db": {"refreshToken": refresh}}})
    };
    put(&scene, ".claude/.credentials.json", login("secret"));
    for name in
        [".claude.json", ".claude/settings.json", ".claude/skills/a", ".claude/projects/a", ".claude/history.jsonl"]
    {
        put(&scene, name, name);
    }
    let copy = copy(&scene).unwrap().unwrap();
    let folder = state_folder(Adapter::ClaudeCode, &copy.env).unwrap();
    let read = |name| fs::read_to_string(folder.join(name)).ok();
    assert_eq!(read(".credentials.json"), Some(login("").to_string()));
    let found =
        [".claude.json", "settings.json", "skills/a", "projects/a", "history.jsonl"].map(|name| read(name).is_some());
    assert_eq!(found, [true, true, true, false, false]);

    fs::write(folder.join("projects/new"), "said").unwrap();
    drop(copy);
    assert!(!folder.exists() && scene.home.path().join("kept/new").exists());
    assert!(scene.home.path().join(".claude/skills/a").exists());
}

#[test]
fn a_login_that_a_copy_would_not_find_is_refused() {
    let scene = Scene::new(Adapter::Codex);
    put(&scene, ".codex/config.toml", "cli_auth_credentials_store = 'file' # not the keyring");
    assert!(copy(&scene).is_ok());
    put(&scene, ".codex/config.toml", "cli_auth_credentials_store = 'keyring'");
    assert!(copy(&scene).err().unwrap().hint.unwrap().contains("`writable`"));
}

#[test]
fn turns_that_start_together_do_not_spend_one_refresh_token_twice() {
    let mut scene = Scene::new(Adapter::Codex);
    put(&scene, ".codex/auth.json", json!({"tokens": {"refresh_token": "once"}}));
    let renew = "cd; mkdir busy || echo >> clashed; sleep 0.2; rmdir busy; echo >> asked";
    scene.agent.command = ["/bin/sh", "-c", renew].map(String::from).into();
    scene.env.insert("PATH".into(), "/usr/bin:/bin".into());
    std::thread::scope(|threads| drop([(); 2].map(|()| threads.spawn(|| copy(&scene).unwrap()))));
    assert_eq!(["asked", "clashed"].map(|name| scene.home.path().join(name).exists()), [true, false]);
}
