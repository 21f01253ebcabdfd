use std::{fs, path::PathBuf, sync::Arc};

use super::*;

struct Home {
    _dir: tempfile::TempDir,
    root: PathBuf,
    places: Places,
}

impl Home {
    fn with(files: &[(&str, &str)]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().canonicalize().unwrap();
        let home = Self { _dir: dir, places: Places::under(&root), root };
        files.iter().for_each(|(name, text)| home.write(name, text));
        home
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.root.join(name).parent().unwrap()).unwrap();
        fs::write(self.root.join(name), text).unwrap();
    }

    fn load(&self) -> Config {
        Config::load(&self.places).unwrap_or_else(|error| panic!("{error}"))
    }
}

const FULL: &str = r#"
board: localhost:9000
max_runs: 2
max_unreviewed: 5
min_free_disk: 2GB
keep_awake: no
budgets: {run: {usd: 2.5, time: 1h 30m}, day: {tokens: 1000000}}
defaults:
  adapter: claude_code
  model: sonnet
  timeout: 30m
  budget: {usd: 1}
agents:
  engineer: {writes: ["src/**"], budget: {time: 90}, args: [--max-turns, "5"]}
  local: {adapter: command, command: [./agent.sh, --quiet], persona: personas/local.md}
workspaces:
  app:
    path: app
    agents: [engineer, local]
    sandbox: "off"
    lfs: false
    writable: [~/.cache/app]
schedules:
  nightly: {cron: "0 2 * * *", timezone: Europe/Paris, workflow: flows/x.star, workspace: app, overlap: queue}
notices:
  - desktop: true
  - {command: cat, "on": [done]}
"#;

#[test]
fn a_full_config_is_resolved() {
    let windows = format!("\u{feff}{}", FULL.replace('"', "").replace('\n', "\r\n"));
    let files = [("personas/local.md", "\u{feff}Be brief.\r\n"), ("agent.sh", ""), ("app/Cargo.toml", "")];
    let home = Home::with(&files);
    home.write("config.yaml", &windows);
    home.write("env", "# keys\r\nexport KEY='a b'\r\nPLAIN=c\r\n");
    let config = home.load();

    assert_eq!(config.board, Some("127.0.0.1:9000".parse().unwrap()));
    assert_eq!((config.max_runs, config.max_unreviewed, config.keep_awake), (2, Some(5), false));
    assert_eq!(config.min_free_disk, 2_000_000_000);
    assert_eq!(config.budgets.run, Budget { usd: Some(Usd(2.5)), tokens: None, seconds: Some(5400) });
    assert_eq!(config.env, Env::from([("KEY".into(), "a b".into()), ("PLAIN".into(), "c".into())]));

    let engineer = config.agent("engineer").unwrap();
    assert_eq!((engineer.model.as_deref(), &engineer.writes[..]), (Some("sonnet"), &["src/**".to_owned()][..]));
    assert_eq!(engineer.budget, Budget { usd: Some(Usd(1.0)), tokens: None, seconds: Some(90) });
    assert_eq!(engineer.args, ["--max-turns", "5"]);
    let local = Agent {
        name: "local".into(),
        adapter: Adapter::Command,
        command: vec![home.root.join("agent.sh").display().to_string(), "--quiet".into()],
        persona: "Be brief.\n".into(),
        timeout: Some(1800),
        budget: Budget { usd: Some(Usd(1.0)), ..Budget::default() },
        ..Agent::default()
    };
    assert_eq!(config.agent("local").unwrap(), &local);

    let app = config.workspace("app", None).unwrap();
    assert_eq!((&app.path, app.sandbox, app.skip_lfs), (&home.root.join("app"), SandboxMode::Off, true));
    assert_eq!((&app.test, &app.writable[0]), (&None, &std::env::home_dir().unwrap().join(".cache/app")));
    assert_eq!(config.roster(&app), [engineer, &local]);

    assert_eq!(config.schedules[0].workflow, home.root.join("flows/x.star").display().to_string());
    assert_eq!((config.schedules[0].overlap, config.schedules[0].missed), (Overlap::Queue, Missed::Once));
    let command = Channel::Command(vec!["bash".into(), "-c".into(), "cat".into()]);
    assert_eq!(config.notices[1], Notice { channel: command, on: vec![NoticeEvent::Done] });
}

#[test]
fn no_file_and_an_empty_one_give_the_defaults() {
    for files in [&[][..], &[("config.yaml", "")], &[("config.yaml", "# nothing\nagents:\nnotices:\n")]] {
        let home = Home::with(files);
        let config = home.load();
        assert_eq!(config, Config::defaults(&home.places));
        let writers: Vec<_> = config.agents().filter(|agent| !agent.writes.is_empty()).map(|a| &a.name).collect();
        assert_eq!((config.agents().count(), writers), (4, vec![&"engineer".to_owned()]));
    }
}

#[test]
fn every_mistake_is_reported_with_its_line() {
    let lines = [
        ("board: 0.0.0.0:80", "other machines could reach this `board`, which starts agents and has no TLS"),
        ("max_run: 2", "unknown key `max_run`"),
        ("max_runs: 0", "`max_runs` must be at least 1"),
        ("min_free_disk: lots", "`min_free_disk` is not a size"),
        ("agents:", ""),
        ("  a: {adapter: claude-code}", "`adapter` cannot be `claude-code`"),
        ("  b: {adapter: command}", "agent `b` has the `command` adapter but no `command`"),
        ("  c: {writes: src}", "`writes` must be a list, but is text"),
        ("  d: {timeout: soon}", "`timeout` is not a duration"),
        ("  e: {args: [--bare]}", "`--bare` is refused, because it silently leaves the subscription"),
        ("  f: {persona: /no/such.md}", "cannot read the persona: /no/such.md does not exist"),
        ("workspaces:", ""),
        ("  u: {test: x}", "a workspace needs `path`"),
        ("  v: {path: x, agents: [a, enginer]}", "unknown agent `enginer`"),
        ("  w: {path: x, protected: [/etc]}", "an item of `protected` must be relative to the workspace"),
        ("  x: {path: x, sandbox: container}", "`sandbox: container` needs `image`"),
        ("  y: {path: x, network: false}", "`network: false` would have no effect"),
        ("schedules:", ""),
        ("  s: {cron: '0 0 30 2 *', workflow: w}", "`cron` names a date that never comes"),
        ("  t: {cron: '@daily', workflow: w, timezone: Europe/Pariss}", "unknown time zone `Europe/Pariss`"),
        ("  u: {cron: '@daily', workflow: w, workspace: z}", "unknown workspace `z`"),
        ("notices:", ""),
        ("  - {on: [done]}", "a notice needs exactly one of `desktop`, `command` and `webhook`"),
        ("  - {webhook: 'ftp://x'}", "`webhook` must be an http:// or https:// URL"),
    ];
    let source = lines.map(|(line, _)| line).join("\n");
    let found = Config::parse(&Places::under("/nowhere"), &source).unwrap_err().diagnostics;
    let wanted: Vec<_> = (1..).zip(lines.map(|(_, message)| message)).filter(|(_, text)| !text.is_empty()).collect();
    assert_eq!(found.iter().map(|found| (found.line, &*found.message)).collect::<Vec<_>>(), wanted);
    assert_eq!(found[1].hint.as_deref(), Some("did you mean `max_runs`?"));
    assert_eq!(found[4].hint.as_deref(), Some("did you mean `claude_code`?"));
}

#[test]
fn a_bad_env_line_is_named_but_not_quoted() {
    let error = Config::load(&Home::with(&[("env", "A=1\nTOKEN=top secret\n")]).places).unwrap_err().to_string();
    assert!(error.starts_with("line 2 of") && !error.contains("secret"), "{error}");
}

#[test]
fn the_schema_agrees_with_the_reader() {
    let schema = jsonschema::validator_for(&Config::json_schema()).unwrap();
    let accepts = |source| schema.is_valid(&yaml::parse("f", source).unwrap());
    assert!(accepts(FULL));
    for wrong in ["max_run: 1", "max_runs: 0", "agents: {a: {adapter: x}}", "workspaces: {a: {test: x}}"] {
        assert!(!accepts(wrong), "{wrong}");
    }
}

#[test]
fn a_folder_belongs_to_the_innermost_workspace_or_repository() {
    let config = "workspaces:\n  mono: {path: mono}\n  web: {path: mono/web}\n  gone: {path: gone}\n";
    let files = ["mono/.git", "mono/web/src/a", "mono/lib/a", "mono/vendor/web/.git", "other/.git", "other/go.mod"];
    let home = Home::with(&files.map(|name| (name, "")));
    home.write("config.yaml", config);
    let config = home.load();
    let name = |dir: &str| config.workspace(dir, Some(&home.root)).map(|found| found.name).map_err(|e| e.message);

    assert_eq!(name("mono/web/src").unwrap(), "web");
    assert_eq!(name("./mono/lib").unwrap(), "mono");
    assert_eq!(name("mono/vendor/web").unwrap(), home.root.join("mono/vendor/web").display().to_string());
    assert_eq!(config.workspace_containing(&home.root.join("other")).unwrap().unwrap().test.unwrap(), "go test ./...");
    assert!(name("gone").unwrap_err().starts_with("the folder of workspace `gone` is missing"));
    assert_eq!(config.workspace("wbe", None).unwrap_err().hint.unwrap(), "did you mean `web`?");
}

#[test]
fn steps_must_not_be_able_to_write_our_own_folders() {
    let config = "workspaces:\n  a: {path: .}\n  b: {path: ., isolation: in_place}\n  c: {path: ., writable: [..]}\n";
    let config = Home::with(&[("config.yaml", config)]);
    let usable = ["a", "b", "c"].map(|name| config.load().workspace(name, None).is_ok());
    assert_eq!(usable, [true, false, false]);
}

#[test]
fn the_source_follows_its_files() {
    let home = Home::with(&[]);
    let source = ConfigSource::new(home.places.clone());
    assert!(Arc::ptr_eq(&source.current().unwrap(), &source.current().unwrap()));

    home.write("config.yaml", "max_runs: 7\nagents: {scout: {persona: p.md}}");
    assert!(source.current().is_err());
    for persona in ["one", "two"] {
        home.write("p.md", persona);
        assert_eq!(source.current().unwrap().agent("scout").unwrap().persona, persona);
    }
    home.write("env", "A=1");
    assert_eq!(source.current().unwrap().env["A"], "1");

    home.write("config.yaml", "max_runs: [");
    assert!(source.current().is_err());
    assert_eq!(source.last_good().max_runs, 7);
}
