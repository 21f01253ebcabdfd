//! Where an agent's CLI keeps its state, and the copy of it that a sandboxed turn works in.
//!
//! The person's own folder holds settings, hooks and extensions that later run outside the sandbox. It cannot be granted
//! in part: each CLI saves its login by making files beside them.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use tempfile::TempDir;
use walkdir::WalkDir;

use super::{files, login};
use crate::{
    config::{Adapter, Agent, Context, Env, Error, Result},
    record::{self, Session},
};

/// One CLI's state folder.
pub(super) struct Layout {
    /// The variable that moves it, and its place in HOME otherwise.
    variable: &'static str,
    in_home: &'static str,
    pub login: &'static str,
    /// The folder of conversations, unless the CLI is told each one's file.
    conversations: Option<&'static str>,
    /// Records and scratch, which a turn needs to write and does not need to find.
    scratch: &'static [&'static str],
}

const CLAUDE: Layout = Layout {
    variable: "CLAUDE_CONFIG_DIR",
    in_home: ".claude",
    login: ".credentials.json",
    conversations: Some("projects"),
    scratch: &[
        "backups",
        "cache",
        "debug",
        "file-history",
        "ide",
        "paste-cache",
        "plans",
        "rm-guard",
        "session-env",
        "sessions",
        "shell-snapshots",
        "tasks",
        "teams",
        "telemetry",
        "todos",
    ],
};
const CODEX: Layout = Layout {
    variable: "CODEX_HOME",
    in_home: ".codex",
    login: "auth.json",
    conversations: Some("sessions"),
    scratch: &[".tmp", "archived_sessions", "cache", "log", "shell_snapshots", "thread-writer-locks", "tmp"],
};
const PI: Layout = Layout {
    variable: "PI_CODING_AGENT_DIR",
    in_home: ".pi/agent",
    login: "auth.json",
    conversations: None,
    scratch: &["sessions", "tmp"],
};

/// In the name of a lock, a log or a database, of any CLI.
const SCRATCH_MARKS: [&str; 4] = [".lock", ".log", ".jsonl", ".sqlite"];
/// Claude keeps it in HOME, unless its folder has been moved.
const CLAUDE_JSON: &str = ".claude.json";

pub(super) fn layout(adapter: Adapter) -> Option<&'static Layout> {
    match adapter {
        Adapter::ClaudeCode => Some(&CLAUDE),
        Adapter::Codex => Some(&CODEX),
        Adapter::Pi => Some(&PI),
        Adapter::Command => None,
    }
}

pub fn state_folder(adapter: Adapter, env: &Env) -> Option<PathBuf> {
    let layout = layout(adapter)?;
    folder_in(env, layout.variable).or_else(|| Some(folder_in(env, "HOME")?.join(layout.in_home)))
}

fn folder_in(env: &Env, variable: &str) -> Option<PathBuf> {
    env.get(variable).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// A state folder for one turn: the person's files copied, their folders linked, and their login without the means to
/// renew it. Dropping it removes it.
pub struct StateCopy {
    /// The environment in which the CLI uses it.
    pub env: Env,
    login: Option<String>,
    _folder: TempDir,
}

impl StateCopy {
    /// Makes it in `parent`. Conversations outlast it, in the folder `kept`. `None` for an agent that has no such state.
    pub fn new(agent: &Agent, env: &Env, parent: &Path, kept: &Path) -> Result<Option<Self>> {
        let (Some(layout), Some(real)) = (layout(agent.adapter), state_folder(agent.adapter, env)) else {
            return Ok(None);
        };
        refuse_keyring(agent, &real)?;
        login::renew_if_due(agent, env);
        let login = login::stored(agent, env);

        let folder = TempDir::with_prefix_in("", parent).cannot_at("make a folder in", parent)?;
        if let Some(name) = layout.conversations {
            record::files::create_dir(kept)?;
            symlink(kept, folder.path().join(name)).cannot_at("link to", kept)?;
        }
        let is_wanted = |name: &str| {
            Some(name) != layout.conversations
                && !layout.scratch.contains(&name)
                && !SCRATCH_MARKS.iter().any(|mark| name.contains(mark))
        };
        let entries = fs::read_dir(&real).into_iter().flatten().flatten();
        let mut sources: Vec<_> =
            entries.filter(|entry| entry.file_name().to_str().is_some_and(is_wanted)).map(|it| it.path()).collect();
        if agent.adapter == Adapter::ClaudeCode && folder_in(env, layout.variable).is_none() {
            sources.retain(|source| !source.ends_with(CLAUDE_JSON));
            sources.push(real.with_file_name(CLAUDE_JSON));
        }
        for source in sources {
            let target = folder.path().join(source.file_name().unwrap_or_default());
            carry_over(&source, &target).cannot_at("copy", &source)?;
        }

        let mut env = env.clone();
        env.insert(layout.variable.into(), files::argument(folder.path())?);
        Ok(Some(Self { env, login, _folder: folder }))
    }

    /// For a turn whose login was refused: whether the person's is a newer one by now, or could be made so.
    pub fn has_newer_login(&self, agent: &Agent, env: &Env) -> bool {
        login::renew(agent, env);
        login::stored(agent, env).is_some_and(|now| Some(now) != self.login)
    }
}

/// Copies into `kept` a conversation that began in the person's own folder, where a [`StateCopy`] would not find it.
pub fn fetch_conversation(adapter: Adapter, env: &Env, session: &Session, kept: &Path) -> Result<()> {
    let own = state_folder(adapter, env).and_then(|folder| Some(folder.join(layout(adapter)?.conversations?)));
    let Some(own) = own.filter(|_| session.created && !kept.exists()) else { return Ok(()) };
    let id = session.cli_id.as_ref().unwrap_or(&session.key);
    for entry in WalkDir::new(&own).into_iter().flatten() {
        let name = entry.path().strip_prefix(&own).ok().filter(|name| name.to_string_lossy().contains(id));
        if let Some((name, mut file)) = name.and_then(|name| Some((name, files::open(entry.path())?))) {
            io::copy(&mut file, &mut record::files::create(&kept.join(name))?).cannot_at("copy", entry.path())?;
        }
    }
    Ok(())
}

/// A file is copied, as the CLI may lock or rewrite it. The sandbox keeps what is linked from being written.
fn carry_over(source: &Path, target: &Path) -> io::Result<()> {
    // Servers other than the model's have logins too, in files of their own.
    let is_json = source.extension().is_some_and(|ending| ending == "json");
    if source.is_dir() || source.is_symlink() && !is_json {
        return symlink(source, target);
    }
    let Some(mut file) = files::open(source) else { return Ok(()) };
    let mut copy = fs::File::create_new(target)?;
    copy.set_permissions(file.metadata()?.permissions())?;
    if is_json {
        let mut bytes = Vec::new();
        io::copy(&mut file, &mut bytes)?;
        return io::Write::write_all(&mut copy, &login::without_refresh_tokens(bytes));
    }
    io::copy(&mut file, &mut copy).map(drop)
}

/// Codex files a keyring entry under its folder's path, so a copy of the folder finds none.
fn refuse_keyring(agent: &Agent, real: &Path) -> Result<()> {
    let names_keyring = |line: &str| {
        line.trim_start().starts_with("cli_auth_credentials_store")
            && line.split('#').next().is_some_and(|it| it.contains("keyring"))
    };
    if agent.adapter == Adapter::Codex && files::settings(&real.join("config.toml")).lines().any(names_keyring) {
        let real = real.display();
        return Err(Error::invalid("Codex keeps its login in the keyring, where a sandboxed step cannot find it").hint(format!(
            "remove `cli_auth_credentials_store` from {real}/config.toml and run `codex login`; or, to let steps use and \
             change that folder, run in a workspace that has it in its `writable` list"
        )));
    }
    Ok(())
}
