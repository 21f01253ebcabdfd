//! Lists a repository in the config, writing a first config if there is none.

use std::{
    fs::{DirBuilder, File},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use super::{
    Adapter, Config, Context, Error, Places, Result, Workspace, limits, load::canonical, repository_top, text, yaml,
};

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// In place of the folder's name.
    pub name: Option<String>,
    /// In place of the detected command. A workspace that is listed already gets it too.
    pub test: Option<String>,
    /// The default adapter of a new config. An existing one keeps what it says about agents.
    pub adapter: Adapter,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Created,
    Added,
    /// The repository was listed already, and got the test command that was asked for, or the one that it lacked.
    Updated,
    /// The repository was listed already.
    Unchanged,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Initialized {
    pub file: PathBuf,
    pub change: Change,
    pub workspace: Workspace,
}

/// Makes sure that the repository around `dir` is listed. A config with errors is reported and left alone.
pub fn init(places: &Places, dir: &Path, options: &Options) -> Result<Initialized> {
    let dir = canonical(dir);
    let top = repository_top(&dir).ok_or_else(|| {
        Error::invalid(format!("{} is not inside a git repository", dir.display()))
            .hint("run `afctl init` inside the repository that agents should work on")
    })?;
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(places.workflows())
        .cannot_at("create", &places.workflows())?;
    // Two of these at once would otherwise each drop the other's workspace.
    let turn = File::open(places.workflows()).cannot_at("open", &places.workflows())?;
    turn.lock().cannot_at("lock", &places.workflows())?;

    let file = places.config_file();
    let old = text::read_if_present(&file, limits::CONFIG_BYTES)?.unwrap_or_default();
    let config = Config::parse(places, &old)?;
    if let Some(listed) = config.listed_around(&dir, Some(&top)) {
        let wanted = options.test.clone().or_else(|| listed.test.clone());
        let wanted = wanted.or_else(|| Workspace::detected(&listed.path).test);
        let Some(test) = wanted.as_ref().filter(|test| listed.test.as_ref() != Some(test)) else {
            return Ok(Initialized { file, change: Change::Unchanged, workspace: listed.clone() });
        };
        let new = yaml::edit::set(&old, &["workspaces", &listed.name], "test", Some(&json!(test)))?;
        return save(places, &new, Change::Updated, Workspace { test: Some(test.clone()), ..listed.clone() });
    }

    let mut workspace = Workspace::detected(&top);
    workspace.test = options.test.clone().or(workspace.test);
    if let Some(name) = &options.name {
        if config.workspaces.contains_key(name) {
            return Err(Error::conflict(format!("another workspace is named `{name}`")).hint("choose another name"));
        }
        workspace.name = name.clone();
    }
    let folder = workspace.name.clone();
    for suffix in 2.. {
        if !config.workspaces.contains_key(&workspace.name) {
            break;
        }
        workspace.name = format!("{folder}-{suffix}");
    }
    let (change, new) = match yaml::parse::<Value>("config.yaml", &old)? {
        Value::Null => (Change::Created, first_config(&old, &workspace, options)),
        written => (Change::Added, add_workspace(&old, &written, &workspace)?),
    };
    save(places, &new, change, workspace)
}

/// Writes `source` only if it loads, and lists `workspace` as it is meant.
fn save(places: &Places, source: &str, change: Change, workspace: Workspace) -> Result<Initialized> {
    let file = places.config_file();
    if Config::parse(places, source)?.workspaces.get(&workspace.name) != Some(&workspace) {
        return Err(Error::invalid(format!("the path {} cannot be written in the config", workspace.path.display()))
            .hint("rename the folder so that its path is UTF-8"));
    }
    text::write(&file, source)?;
    Ok(Initialized { file, change, workspace })
}

fn add_workspace(source: &str, written: &Value, workspace: &Workspace) -> Result<String> {
    let mut entry = json!({"path": workspace.path.to_string_lossy()});
    for (key, command) in [("test", &workspace.test), ("setup", &workspace.setup)] {
        if let Some(command) = command {
            entry[key] = command.as_str().into();
        }
    }
    match written["workspaces"].as_object().filter(|listed| !listed.is_empty()) {
        Some(_) => yaml::edit::set(source, &["workspaces"], &workspace.name, Some(&entry)),
        None => yaml::edit::set(source, &[], "workspaces", Some(&json!({&workspace.name: entry}))),
    }
}

/// `comments` is a file with nothing else in it.
fn first_config(comments: &str, workspace: &Workspace, options: &Options) -> String {
    let billing = "# billing: api  # to pay with an API key and not a subscription";
    let test = match &workspace.test {
        Some(test) => format!("test: {}  # judges every change", scalar(test)),
        None => "# test: make test  # none was found; workflows that change code need one".to_owned(),
    };
    let setup = match &workspace.setup {
        Some(setup) => format!("setup: {}", scalar(setup)),
        None => "# setup: npm ci".to_owned(),
    };
    let config = format!(
        r#"{comments}
# agentflows settings. Edits apply to the next run; `afctl validate` checks them.

defaults:
  adapter: {adapter}  # claude_code | pi | codex | command
  {billing}

# architect, engineer, scout and code-reviewer are built in. Only engineer may change files.
# agents:
#   engineer:
#     writes: ["src/**", "tests/**"]

workspaces:
  {name}:
    path: {path}
    {test}
    {setup}  # prepares each new worktree
    # protected: ["tests/golden/**"]  # no agent may change these
"#,
        adapter = options.adapter.name(),
        name = scalar(&workspace.name),
        path = scalar(&workspace.path.to_string_lossy()),
    );
    config.trim_start().to_owned()
}

/// Bare where YAML reads that back as the same text, and quoted otherwise.
fn scalar(text: &str) -> String {
    let is_bare = yaml::parse::<Value>("", text).is_ok_and(|read| read == text);
    if is_bare { text.to_owned() } else { Value::from(text).to_string() }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn repository(root: &Path, name: &str) -> PathBuf {
        let top = root.canonicalize().unwrap().join(name);
        fs::create_dir_all(top.join(".git")).unwrap();
        fs::write(top.join("go.mod"), "").unwrap();
        top
    }

    #[test]
    fn writes_a_config_then_adds_to_it_once() {
        let root = tempfile::tempdir().unwrap();
        let places = Places::under(root.path().join("home"));
        let (first, second) = (repository(root.path(), "a/my: app #1"), repository(root.path(), "b/my: app #1"));
        let options = &Options { adapter: Adapter::Codex, ..Options::default() };

        assert_eq!(init(&places, &first, options).unwrap().change, Change::Created);
        let created = fs::read_to_string(places.config_file()).unwrap();
        assert_eq!(init(&places, &second, &Options::default()).unwrap().change, Change::Added);
        let added = fs::read_to_string(places.config_file()).unwrap();
        assert!(added.starts_with(&created), "{added}");
        assert_eq!(init(&places, &second.join(".git"), options).unwrap().change, Change::Unchanged);
        assert_eq!(fs::read_to_string(places.config_file()).unwrap(), added);

        let config = Config::load(&places).unwrap();
        assert_eq!(config.workspace("my: app #1", None).unwrap(), Workspace::detected(&first));
        assert_eq!(config.workspace("my: app #1-2", None).unwrap().path, second);
        let tested = Options { test: Some("make check".into()), ..Options::default() };
        assert_eq!(init(&places, &first, &tested).unwrap().change, Change::Updated);
        assert_eq!(fs::read_to_string(places.config_file()).unwrap(), added.replacen("go test ./...", "make check", 1));
        let scout = config.agent("scout").unwrap();
        assert_eq!((scout.adapter, scout.billing), (Adapter::Codex, None));
    }

    #[test]
    fn adds_to_any_shape_of_config_and_keeps_its_comments() {
        let shapes = ["max_runs: 2 # mine", "workspaces: # mine\r\nboard: no\r\n", "workspaces: {} # mine\n", "# mine"];
        for old in shapes.into_iter().chain(["{workspaces: {x: {path: /x}}} # mine\n", "{} # mine"]) {
            let root = tempfile::tempdir().unwrap();
            let (places, top) = (Places::under(root.path()), repository(root.path(), "yes"));
            fs::write(places.config_file(), old).unwrap();
            init(&places, &top, &Options::default()).unwrap_or_else(|error| panic!("{old}: {error}"));
            assert!(fs::read_to_string(places.config_file()).unwrap().contains("# mine"), "{old}");
            assert_eq!(Config::load(&places).unwrap().workspace("yes", None).unwrap().path, top);
        }
    }

    #[test]
    fn finds_the_test_command_that_a_listed_workspace_lacks() {
        let root = tempfile::tempdir().unwrap();
        let (places, top) = (Places::under(root.path()), repository(root.path(), "app"));
        fs::write(places.config_file(), "workspaces:\n  app:\n    path: app\n").unwrap();
        let done = init(&places, &top, &Options::default()).unwrap();
        assert_eq!((done.change, done.workspace.test.as_deref()), (Change::Updated, Some("go test ./...")));
    }

    #[test]
    fn leaves_a_broken_config_alone() {
        let root = tempfile::tempdir().unwrap();
        let places = Places::under(root.path());
        fs::write(places.config_file(), "max_runs: many").unwrap();
        assert_eq!(init(&places, &repository(root.path(), "a"), &Options::default()).unwrap_err().diagnostics.len(), 1);
        assert_eq!(fs::read_to_string(places.config_file()).unwrap(), "max_runs: many");
    }
}
