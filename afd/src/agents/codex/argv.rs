//! Codex's command line.

use serde_json::Value;

use crate::{
    agents::{Launch, Turn, files, turn::pointer_to_agents_md},
    config::{Billing, Error, Result},
};

const PROMPT_CHARACTERS: usize = 1 << 20;

pub fn build(turn: &Turn, launch: &mut Launch) -> Result<()> {
    let agent = turn.agent;
    if turn.prompt.chars().count() > PROMPT_CHARACTERS {
        return Err(Error::invalid("the prompt is over the 1,048,576 characters that Codex reads")
            .hint("put the text in a file, and name the file in the prompt"));
    }
    // Without `-C`, a resumed thread works in the folder where it began.
    launch.args(["exec", "--json", "--skip-git-repo-check", "-C", &files::argument(turn.cwd)?]);
    access(turn, launch)?;
    let mut instructions = agent.persona.clone();
    if trust(turn, launch)? && turn.reads_context_files() {
        instructions.extend(turn.project_folders().filter_map(pointer_to_agents_md));
    }
    launch.option("-m", agent.model.as_ref());
    if let Some(effort) = &agent.effort {
        configure(launch, "model_reasoning_effort", &quoted(if effort == "off" { "none" } else { effort }));
    }
    if !instructions.is_empty() {
        configure(launch, "developer_instructions", &quoted(&instructions));
    }
    if let Some(system) = turn.system_prompt() {
        configure(launch, "model_instructions_file", &quoted(&files::write(turn, "system.md", system.as_bytes())?));
    }
    if !turn.reads_context_files() {
        configure(launch, "project_doc_max_bytes", "0");
    }
    if agent.billing == Some(Billing::Subscription) {
        launch.env.remove("CODEX_API_KEY");
    }
    // Its SQLite would try /var/tmp. Where a sandbox refuses that, the turn works but can never be resumed.
    launch.set("SQLITE_TMPDIR", &files::argument(turn.folder)?);
    // Most flags are accepted only before `resume`.
    launch.args(&agent.args);
    launch.option("resume", turn.resumes());
    launch.args(["-"]);
    Ok(())
}

fn access(turn: &Turn, launch: &mut Launch) -> Result<()> {
    configure(launch, "approval_policy", &quoted("never"));
    // A subagent is a thread of its own, which we do not follow, so its tokens could escape every budget.
    configure(launch, "agents.enabled", "false");
    let sandbox = match turn.agent.tools.as_deref() {
        Some([]) => {
            launch.args(["--disable", "shell_tool", "--disable", "view_image"]);
            configure(launch, "web_search", &quoted("disabled"));
            "read-only"
        }
        Some(_) => {
            let message = format!("agent `{}` lists `tools`, but Codex cannot be limited to a list", turn.agent.name);
            return Err(Error::invalid(message).hint("remove `tools`, and use `writes` to limit what it may change"));
        }
        // Inside our sandbox its own cannot start: no command would run, and the stream would not say so.
        None if turn.sandboxed => "danger-full-access",
        None if turn.read_only => "read-only",
        None => "workspace-write",
    };
    launch.args(["-s", sandbox]);
    Ok(())
}

/// Sets trust for this process only: `--trust` would be saved, and trust that was saved earlier must not apply.
/// Returns whether the repository was marked untrusted, which also stops Codex from reading AGENTS.md.
fn trust(turn: &Turn, launch: &mut Launch) -> Result<bool> {
    if !turn.project_folders().any(|folder| folder.join(".codex").exists()) {
        return Ok(false);
    }
    let level = quoted(if turn.trusts_repository() { "trusted" } else { "untrusted" });
    let entry = |folder| Ok(format!("{}={{trust_level={level}}}", quoted(&files::argument(folder)?)));
    let entries = turn.project_folders().map(entry).collect::<Result<Vec<_>>>()?;
    configure(launch, "projects", &format!("{{{}}}", entries.join(",")));
    Ok(!turn.trusts_repository())
}

fn configure(launch: &mut Launch, key: &str, toml: &str) {
    launch.args(["-c", &format!("{key}={toml}")]);
}

/// A TOML string is a JSON string in which DEL is escaped too.
fn quoted(text: &str) -> String {
    Value::from(text).to_string().replace('\u{7f}', "\\u007f")
}
