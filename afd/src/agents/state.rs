//! Where an agent's CLI keeps its state.

use std::{
    fs::{DirBuilder, OpenOptions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use crate::config::{Adapter, Agent, Context, Env, Result};

/// What a sandbox must let the agent's CLI write. They are created if need be, as a sandbox can only allow what exists.
pub fn state_paths(agent: &Agent, env: &Env) -> Result<Vec<PathBuf>> {
    let Some(folder) = state_folder(agent.adapter, env) else { return Ok(Vec::new()) };
    DirBuilder::new().recursive(true).mode(0o700).create(&folder).cannot_at("create", &folder)?;
    if agent.adapter != Adapter::ClaudeCode || env.get("CLAUDE_CONFIG_DIR").is_some_and(|it| !it.is_empty()) {
        return Ok(vec![folder]);
    }
    let file = folder.with_file_name(".claude.json");
    match OpenOptions::new().write(true).create_new(true).mode(0o600).open(&file) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
        opened => opened.and_then(|mut new| new.write_all(b"{}\n")).cannot_at("create", &file)?,
    }
    Ok(vec![folder, file])
}

pub(super) fn state_folder(adapter: Adapter, env: &Env) -> Option<PathBuf> {
    let (variable, in_home) = match adapter {
        Adapter::ClaudeCode => ("CLAUDE_CONFIG_DIR", ".claude"),
        Adapter::Codex => ("CODEX_HOME", ".codex"),
        Adapter::Pi => ("PI_CODING_AGENT_DIR", ".pi/agent"),
        Adapter::Command => return None,
    };
    let folder = |name: &str| env.get(name).map(Path::new).filter(|path| path.is_absolute());
    folder(variable).map(Path::to_owned).or_else(|| Some(folder("HOME")?.join(in_home)))
}
