//! pi's command line.

use std::{
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use serde_json::{Map, Value};

use crate::{
    agents::{Launch, Turn, files},
    config::{Error, Result, limits},
};

pub const CONVERSATION: &str = "pi.jsonl";

pub fn build(turn: &Turn, launch: &mut Launch) -> Result<()> {
    let agent = turn.agent;
    launch.args(["-p", "--mode", "json"]);
    if turn.isolated.is_some() {
        launch.args(["--no-session", "--no-approve", "--offline"]);
        launch.args(["--no-extensions", "--no-skills", "--no-prompt-templates", "--no-themes"]);
    } else {
        // The folder is named too, or the repository's settings could have pi make one in the work tree.
        launch.args(["--session", &conversation(turn)?, "--session-dir", &files::argument(turn.folder)?]);
        launch.args([if turn.trust { "--approve" } else { "--no-approve" }]);
        launch.defuse_slash();
    }
    if !turn.reads_context_files() {
        launch.args(["--no-context-files"]);
    }
    launch.option("--model", agent.model.as_ref());
    launch.option("--thinking", agent.effort.as_deref().map(thinking).transpose()?);
    launch.option("--system-prompt", turn.system_prompt());
    if !agent.persona.is_empty() {
        launch.args(["--append-system-prompt", &files::write(turn, "persona.md", agent.persona.as_bytes())?]);
    }
    match agent.tools.as_deref() {
        None => {}
        Some([]) => launch.args(["--no-tools"]),
        Some(tools) => launch.args(["--tools", &tools.iter().map(|tool| own_name(tool)).collect::<Vec<_>>().join(",")]),
    }
    launch.args(&agent.args);
    Ok(())
}

/// pi would only warn of a level that it does not know.
fn thinking(level: &str) -> Result<&str> {
    const LEVELS: [&str; 7] = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];
    let unknown = || {
        Error::invalid(format!("pi has no thinking level `{level}`")).hint(format!("use one of {}", LEVELS.join(", ")))
    };
    LEVELS.contains(&level).then_some(level).ok_or_else(unknown)
}

/// Agents may name tools as Claude does.
fn own_name(tool: &str) -> &str {
    match tool {
        "Read" => "read",
        "Bash" => "bash",
        "Edit" => "edit",
        "Write" => "write",
        "Grep" => "grep",
        "Glob" => "find",
        other => other,
    }
}

/// Readies the file that pi continues, or starts if it is empty.
fn conversation(turn: &Turn) -> Result<String> {
    let path = files::path(turn, CONVERSATION);
    let earlier = turn.session.file.as_deref().filter(|_| turn.resumes().is_some());
    let Some((mut header, rest)) = earlier.and_then(open) else {
        return files::write(turn, CONVERSATION, io::empty());
    };
    // pi runs its tools in the folder that the file names, wherever it is started.
    let cwd = Value::from(files::argument(turn.cwd)?);
    if earlier == Some(&path) && header.get("cwd") == Some(&cwd) {
        return files::argument(&path);
    }
    header.insert("cwd".into(), cwd);
    files::write(turn, CONVERSATION, format!("{}\n", Value::Object(header)).as_bytes().chain(rest))
}

/// A conversation's first line, and the rest.
fn open(path: &Path) -> Option<(Map<String, Value>, impl Read + use<>)> {
    let mut file = BufReader::new(files::open(path)?);
    let mut header = String::new();
    file.by_ref().take(limits::CONFIG_BYTES as u64).read_line(&mut header).ok()?;
    Some((serde_json::from_str(&header).ok()?, file))
}
