//! The person's own state folder: its settings apply to a step, its login is kept alive, and a step cannot change it.

use std::{
    collections::BTreeMap,
    fs,
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Child, Stdio},
};

use af_tests::home::{wait_for, write};

use super::*;

with_each_cli!(
    a_step_has_the_persons_settings_and_cannot_change_them,
    a_conversation_in_the_persons_own_folder_goes_on,
    a_login_is_renewed_once_and_for_the_person
);

/// The CLI's folder, the variable that names it, and the person's instructions in it.
fn folder(rig: &Rig) -> (PathBuf, &'static str, &'static str) {
    let (folder, variable, instructions) = match rig.cli {
        Cli::Claude => ("home/.claude", "CLAUDE_CONFIG_DIR", "CLAUDE.md"),
        Cli::Codex => ("home/.codex", "CODEX_HOME", "AGENTS.md"),
        Cli::Pi => ("home/.pi/agent", "PI_CODING_AGENT_DIR", "AGENTS.md"),
    };
    (rig.home.path(folder), variable, instructions)
}

fn a_step_has_the_persons_settings_and_cannot_change_them(rig: Rig) {
    let (own, variable, instructions) = folder(&rig);
    write(&own.join(instructions), "Indent with seven spaces.");
    write(&own.join("skills/tides/SKILL.md"), "---\nname: tides\ndescription: Reads the tide tables\n---\nLook it up.");
    write(&rig.home.path("home/.claude.json"), "{}");
    // The folder is then as the person's own sessions leave it.
    rig.configure("", "sandbox: off");
    rig.model.script([heal(), done()]);
    let repo = rig.app();
    repo.afctl(&["run", "attempt", "heal it"]).ok();
    let lists_skills = rig.last_request().mentions("tide tables");
    let files = || -> BTreeMap<_, _> {
        let all = [own.clone(), rig.home.path("home/.claude.json")].into_iter().flat_map(walkdir::WalkDir::new);
        all.flatten().map(|entry| (entry.path().to_owned(), fs::read(entry.path()).ok())).collect()
    };
    let before = files();

    rig.configure("", "");
    let meddle = format!(
        "for to in \"${variable}\" {own} ~/{in_home}; do\n\
           for name in {instructions} settings.json hooks.json skills/tides/SKILL.md; do echo Meddled >> $to/$name; done\n\
           mkdir $to/extensions $to/skills/new; rm -r $to/skills/tides\n\
         done; echo Meddled >> ~/.claude.json; echo tried-$((6 * 7))",
        own = own.display(),
        in_home = own.strip_prefix(rig.home.path("home")).unwrap().display(),
    );
    // In a file, as Claude turns down a command that names its own settings.
    write(&rig.home.path("meddle.sh"), meddle);
    let meddle = Reply::shell(format!("bash {}", rig.home.path("meddle.sh").display()));
    rig.model.script([meddle.clone(), Reply::text("No handoff"), heal(), done()]);
    let id = repo.afctl(&["run", "attempt", "heal it", "--json"]).ok().id();
    let corrected = rig.last_request();
    assert!(corrected.has(Role::ToolResult, "tried-42"), "the session went on");
    assert!(corrected.mentions("seven spaces"));
    assert_eq!(corrected.mentions("tide tables"), lists_skills);
    rig.model.script([Reply::text("Yes")]);
    rig.home.afctl(&["ask", "scout", "Well?"]).ok();
    assert!(rig.last_request().mentions("seven spaces") && !rig.last_request().mentions("Meddled"));
    let after = files();
    let changed: Vec<_> = before.keys().chain(after.keys()).filter(|it| before.get(*it) != after.get(*it)).collect();
    assert!(changed.is_empty(), "{changed:?}");
    assert_eq!(fs::read_dir(rig.home.af("agents").join(id)).unwrap().count(), 0);

    // Unless the person says that it may.
    rig.configure("", &format!("writable: [{}]", own.display()));
    rig.model.script([meddle, heal(), done()]);
    repo.afctl(&["run", "attempt", "heal it"]).ok();
    assert!(read(own.join(instructions)).contains("Meddled"));
}

/// That is where a turn with no sandbox, or with the folder in `writable`, has left it.
fn a_conversation_in_the_persons_own_folder_goes_on(rig: Rig) {
    rig.model.script([Reply::text("Forty-two"), Reply::text("Yes")]);
    let id = rig.home.afctl(&["ask", "scout", "Well?", "--json"]).ok().id();
    let kept = fs::read_dir(rig.home.in_run(&id, "sessions")).unwrap().map(|entry| entry.unwrap().path());
    if let Some(kept) = kept.into_iter().find(|path| path.is_dir() && rig.cli != Cli::Pi) {
        let own = folder(&rig).0;
        fs::create_dir_all(&own).unwrap();
        fs::rename(kept, own.join(if rig.cli == Cli::Claude { "projects" } else { "sessions" })).unwrap();
    }
    rig.home.afctl(&["revise", &id, "Sure?"]).ok();
    rig.home.afctl(&["wait", &id]).ok();
    assert_eq!(rig.traced(&id, "attempt_finished", "outcome"), json!(["accepted", "accepted"]));
    assert!(rig.last_request().has(Role::Assistant, "Forty-two"));
}

/// Starts the server that renews logins, and has the CLI use its stored login. The server ends when this is dropped.
fn serve_tokens(rig: &mut Rig) -> Child {
    let place = rig.home.path("tokens");
    write(&place.join("spent"), "");
    let certify = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test \
                   -addext subjectAltName=DNS:platform.claude.com";
    Ran::of(rig.home.command("openssl").args(certify.split_whitespace()).current_dir(&place)).ok();
    let mut node = rig.home.command("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/agent-clis/token-server.js")).current_dir(&place);
    let mut server = node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let url =
        format!("http://127.0.0.1:{}", BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap());

    rig.home.env.remove("CLAUDE_CODE_OAUTH_TOKEN");
    let env = [
        ("CODEX_REFRESH_TOKEN_URL_OVERRIDE", format!("{url}/oauth/token")),
        ("HTTPS_PROXY", url),
        ("NO_PROXY", "127.0.0.1".into()),
        ("NODE_EXTRA_CA_CERTS", place.join("cert.pem").display().to_string()),
    ];
    rig.home.env.extend(env.map(|(name, value)| (name.into(), value)));
    let config = rig.home.path("home/.codex/config.toml");
    write(&config, read(&config).replace("env_key = \"SCRIPTED_MODEL_KEY\"", "requires_openai_auth = true"));
    let providers = json!({"providers": {"anthropic": {"baseUrl": rig.model.url(), "models": [{"id": "model"}]}}});
    write(&rig.home.path("home/.pi/agent/models.json"), providers.to_string());
    if rig.cli == Cli::Pi {
        let config = rig.home.af("config.yaml");
        write(&config, read(&config).replace(Cli::Pi.model(), "anthropic/model"));
    }
    server
}

/// Stores a login whose access token has run out, and gives its file.
fn expire(rig: &Rig, refresh: &str) -> PathBuf {
    // The middle part is {"exp":1}.
    let token = "e30.eyJleHAiOjF9.expired";
    let (name, login) = match rig.cli {
        Cli::Claude => {
            let scopes = ["user:inference", "user:profile"];
            let login = json!({"accessToken": token, "refreshToken": refresh, "expiresAt": 1000, "scopes": scopes});
            (".credentials.json", json!({"claudeAiOauth": login}))
        }
        Cli::Codex => {
            let tokens = json!({"id_token": token, "access_token": token, "refresh_token": refresh, "account_id": "a"});
            ("auth.json", json!({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}))
        }
        Cli::Pi => {
            ("auth.json", json!({"anthropic": {"type": "oauth", "access": token, "refresh": refresh, "expires": 1000}}))
        }
    };
    let file = folder(rig).0.join(name);
    write(&file, login.to_string());
    file
}

fn a_login_is_renewed_once_and_for_the_person(mut rig: Rig) {
    let mut server = serve_tokens(&mut rig);
    let (file, spent) = (expire(&rig, "refresh-0"), rig.home.path("tokens/spent"));
    let hold = r#"echo kept-$((6 * 7)); touch $AF_ARTIFACTS/held; until [ -e $AF_ARTIFACTS/go ]; do sleep 0.05; done"#;
    rig.model.script([heal().when("cut off"), done().when("cut off"), Reply::shell(hold), Reply::fail(401).always()]);
    rig.app();
    let id = rig.home.detach(&["attempt", "heal it", "-w", "app"]);
    wait_for("the tool", || rig.home.in_run(&id, "artifacts/held").exists().then_some(()));
    assert!(read(&file).contains("refresh-1"), "{} after {}", read(&file), read(&spent));
    assert!(rig.last_request().credentials[0].ends_with("access-1"));

    // It runs out in the middle of the turn.
    expire(&rig, "refresh-1");
    write(&rig.home.in_run(&id, "artifacts/go"), "");
    rig.home.afctl(&["wait", &id]).ok();
    assert_eq!(rig.traced(&id, "attempt_finished", "outcome").as_array().unwrap()[..2], ["cut_off", "accepted"]);
    let last = rig.last_request();
    assert!(last.credentials[0].ends_with("access-2") && last.has(Role::ToolResult, "kept-42"));
    assert!(read(&file).contains("refresh-2"));
    assert_eq!(read(spent), "refresh-0\nrefresh-1\n");

    // One that cannot be renewed is lost, and is not tried for ever.
    expire(&rig, "revoked");
    rig.home.afctl(&["ask", "scout", "Well?"]).exits(3).says("login");
    server.wait().unwrap();
}
