//! From "run this" and "write that" to the tools that a CLI offers.

use serde_json::{Value, json};

use super::Action;

pub struct Call {
    pub name: String,
    /// A string for a tool that takes free text.
    pub input: Value,
}

/// The error says which tool is missing.
pub fn call(action: &Action, offered: &[String]) -> Result<Option<Call>, String> {
    // Codex's newer models have one tool, which runs JavaScript that calls the others.
    let through_exec = |tool: &str, input: Value| ("exec", json!(format!("text(await tools.{tool}({input}))")));
    let choices = match action {
        Action::Shell(command) => vec![
            ("Bash", json!({"command": command})),
            ("bash", json!({"command": command})),
            ("exec_command", json!({"cmd": command})),
            through_exec("exec_command", json!({"cmd": command})),
        ],
        Action::Write { path, content } => {
            let added: String = content.lines().map(|line| format!("+{line}\n")).collect();
            let patch = json!(format!("*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n"));
            vec![
                ("Write", json!({"file_path": path, "content": content})),
                ("write", json!({"path": path, "content": content})),
                ("apply_patch", patch.clone()),
                through_exec("apply_patch", patch),
            ]
        }
        Action::Tool { name, input } => return Ok(Some(Call { name: name.clone(), input: input.clone() })),
        Action::Finish | Action::Fail(_) | Action::UsageLimit(_) | Action::Hang => return Ok(None),
    };
    let chosen = choices.into_iter().find(|(name, _)| offered.iter().any(|tool| tool == name));
    let (name, input) = chosen.ok_or_else(|| format!("no tool among {offered:?} can do {action:?}"))?;
    Ok(Some(Call { name: name.to_owned(), input }))
}
