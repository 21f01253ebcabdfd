//! Which agent CLIs there are, and how old.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use semver::Version;

use super::{reader::exited, text, turn::program};
use crate::{
    config::{Adapter, Agent, Context, Env, Error, Result},
    process::{self, Spec},
};

const VERSION_TIMEOUT: Duration = Duration::from_secs(30);

/// The program's file, when it was last changed, and the command that was run.
type Probe = (PathBuf, SystemTime, Vec<String>);

static VERSIONS: Mutex<BTreeMap<Probe, Version>> = Mutex::new(BTreeMap::new());

#[derive(Debug, Clone, PartialEq)]
pub struct Installed {
    pub adapter: Adapter,
    pub path: PathBuf,
    /// An error if the program is there but does not run.
    pub version: Result<Version>,
}

/// The agent CLIs on the `PATH` of `env`, the default adapter first.
pub fn installed(env: &Env) -> Vec<Installed> {
    let find = |adapter| {
        let command = program(&Agent { adapter, ..Agent::default() }).ok()?;
        let path = locate(&command, env).ok()?;
        Some(Installed { adapter, version: ask(command, &path, env), path })
    };
    [Adapter::ClaudeCode, Adapter::Codex, Adapter::Pi].into_iter().filter_map(find).collect()
}

/// The version of the agent's CLI. `None` for the `command` adapter, whose program may take `--version` for a task.
pub fn version(agent: &Agent, env: &Env) -> Result<Option<Version>> {
    if agent.adapter == Adapter::Command {
        return Ok(None);
    }
    let command = program(agent)?;
    let path = locate(&command, env)?;
    ask(command, &path, env).map(Some)
}

/// The version that the adapter is tested against. An older one may lack flags that it passes.
pub fn oldest_supported(adapter: Adapter) -> Option<Version> {
    match adapter {
        Adapter::ClaudeCode => Some(Version::new(2, 1, 358)),
        Adapter::Codex => Some(Version::new(0, 177, 4)),
        Adapter::Pi => Some(Version::new(1, 11, 0)),
        Adapter::Command => None,
    }
}

/// The command that installs or updates the adapter's CLI.
pub fn install_command(adapter: Adapter) -> Option<&'static str> {
    match adapter {
        Adapter::ClaudeCode => Some("npm install -g @anthropic-ai/claude-code@latest"),
        Adapter::Codex => Some("npm install -g @openai/codex@latest"),
        Adapter::Pi => Some("npm install -g @earendil-works/pi-coding-agent@latest"),
        Adapter::Command => None,
    }
}

/// Away from any repository, whose settings or programs might otherwise be picked up.
fn neutral_folder() -> &'static Path {
    Path::new("/")
}

fn locate(command: &[String], env: &Env) -> Result<PathBuf> {
    process::find_program(&command[0], env, neutral_folder())
}

fn ask(command: Vec<String>, path: &Path, env: &Env) -> Result<Version> {
    let file = fs::canonicalize(path).cannot_at("find", path)?;
    let changed = fs::metadata(&file).and_then(|file| file.modified()).cannot_at("read", path)?;
    let probe = (file, changed, command);
    if let Some(version) = VERSIONS.lock().get(&probe) {
        return Ok(version.clone());
    }
    let argv = probe.2.iter().map(String::as_str).chain(["--version"]);
    let output =
        process::output(&Spec { timeout: Some(VERSION_TIMEOUT), ..Spec::new(argv, neutral_folder(), env.clone()) })?;
    let (asked, printed) = (format!("`{} --version`", path.display()), String::from_utf8_lossy(&output.stdout));
    let failed = |why: &str| Error::system(text::reason(why)).hint("run it yourself, and reinstall the CLI if need be");
    if !output.status.success() {
        return Err(failed(&exited(&asked, output.status, &String::from_utf8_lossy(&output.stderr))));
    }
    let version = printed.split_whitespace().find_map(|word| Version::parse(word).ok());
    let version = version.ok_or_else(|| failed(&format!("{asked} names no version: {printed}")))?;
    VERSIONS.lock().insert(probe, version.clone());
    Ok(version)
}
