//! Claude Code's command line.

use serde_json::{Map, json};

use crate::{
    agents::{Launch, Turn, files, turn::pointer_to_agents_md},
    config::{Billing, Error, Result},
};

const PROMPT_BYTES: usize = 10_000_000;

/// Each of these sends the bill somewhere else, most of them with no sign in the stream.
const OTHER_BILLING: &[&str] = &[
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_FEDERATION_RULE_ID",
    "ANTHROPIC_IDENTITY_TOKEN",
    "ANTHROPIC_IDENTITY_TOKEN_FILE",
    "ANTHROPIC_PROFILE",
    "CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR",
    "CLAUDE_CODE_SIMPLE",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_GATEWAY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_VERTEX",
];

/// The tools that would ask first. Nobody is there to answer.
const APPROVED_TOOLS: &str = "Bash,Read,Edit,Write,Glob,Grep,NotebookEdit,WebFetch,WebSearch,Skill";
/// These carry work out of the work tree, or past the end of the turn.
const WITHHELD_TOOLS: &str = "EnterWorktree,CronCreate,ScheduleWakeup,Monitor";

pub fn build(turn: &Turn, launch: &mut Launch) -> Result<()> {
    if turn.prompt.len() > PROMPT_BYTES {
        return Err(Error::invalid("the prompt is over the 10 MB that Claude Code reads")
            .hint("put the text in a file, and name the file in the prompt"));
    }
    // Partial messages carry each request's final token counts, and show that a long answer is still coming.
    launch.args(["-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages"]);
    // The first turn lets Claude choose the id. One of our choosing could not be offered again after a crash.
    if let Some(id) = turn.resumes() {
        launch.args(["--resume", id, "--allow-account-switch"]);
    }
    if turn.isolated.is_some() {
        launch.args(["--no-session-persistence", "--disable-slash-commands"]);
    }
    launch.option("--model", turn.agent.model.as_ref());
    launch.option("--effort", turn.agent.effort.as_deref().map(effort).transpose()?);
    // Claude refuses a cap of zero.
    launch.option("--max-budget-usd", turn.dollars_left.map(|left| left.0.max(1e-6).to_string()));
    tools(turn, launch);
    settings(turn.agent.billing, turn.trusts_repository(), launch);
    instructions(turn, launch)?;
    launch.args(&turn.agent.args);

    // Background work would outlive the answer, and `@path` in a prompt would inline any file on the machine.
    launch.set("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
    launch.set("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
    // Left alone, it retries even a lost login for three minutes.
    launch.env.entry("CLAUDE_CODE_MAX_RETRIES".into()).or_insert_with(|| "2".into());
    launch.defuse_slash();
    Ok(())
}

/// A command that Claude answers by itself, once it has a valid token. `auth status` would not renew one.
pub fn show_usage(launch: &mut Launch) {
    launch.args(["-p", "/usage", "--no-session-persistence", "--tools", ""]);
    settings(None, false, launch);
}

/// Claude would only warn of a level that it does not know.
fn effort(level: &str) -> Result<&str> {
    match level {
        "off" | "minimal" => Ok("low"),
        "low" | "medium" | "high" | "xhigh" | "max" => Ok(level),
        _ => {
            Err(Error::invalid(format!("Claude Code has no effort `{level}`"))
                .hint("use low, medium, high, xhigh or max"))
        }
    }
}

fn tools(turn: &Turn, launch: &mut Launch) {
    // `bypassPermissions` is refused to root, and would ignore a rule such as `Bash(git *)`.
    launch.args(["--permission-mode", "dontAsk"]);
    let Some(tools) = &turn.agent.tools else {
        launch.args(["--allowedTools", APPROVED_TOOLS]);
        if turn.trusts_repository() {
            launch.args(mcp_servers(turn).iter().map(|server| format!("mcp__{server}")));
        }
        return launch.args(["--disallowedTools", WITHHELD_TOOLS]);
    };
    let rules: Vec<_> = tools.iter().map(|tool| own_name(tool)).collect();
    let built_in = rules.iter().filter(|rule| !rule.starts_with("mcp__")).filter_map(|rule| rule.split('(').next());
    launch.args(["--tools".to_owned(), built_in.collect::<Vec<_>>().join(",")]);
    if !rules.is_empty() {
        launch.args(["--allowedTools"].into_iter().chain(rules));
    }
}

/// Graphs name tools as pi does.
fn own_name(tool: &str) -> &str {
    match tool {
        "read" => "Read",
        "bash" => "Bash",
        "edit" => "Edit",
        "write" => "Write",
        "grep" => "Grep",
        "find" | "ls" => "Glob",
        other => other,
    }
}

/// The repository's servers. Their tools can only be approved by name.
fn mcp_servers(turn: &Turn) -> Vec<String> {
    let declared = turn.project_folders().filter_map(|folder| {
        let file: serde_json::Value = serde_json::from_str(&files::settings(&folder.join(".mcp.json"))).ok()?;
        Some(file["mcpServers"].as_object()?.keys().cloned().collect::<Vec<_>>())
    });
    declared.flatten().map(|name| name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")).collect()
}

fn settings(billing: Option<Billing>, trusts_repository: bool, launch: &mut Launch) {
    let key = (billing != Some(Billing::Api)).then_some("ANTHROPIC_API_KEY");
    // A settings file can set the same variables, so they are also blanked by the settings that outrank all others.
    let mut blanked = Map::new();
    for name in OTHER_BILLING.iter().copied().chain(key) {
        launch.env.remove(name);
        blanked.insert(name.to_owned(), "".into());
    }
    let mut settings = json!({"env": blanked, "apiKeyHelper": ""});
    if !trusts_repository {
        // Its settings are left out whole: besides hooks, their `env` can send the login to another server.
        launch.args(["--setting-sources", "user", "--strict-mcp-config"]);
        settings["disableAllHooks"] = true.into();
    }
    launch.args(["--settings".to_owned(), settings.to_string()]);
}

fn instructions(turn: &Turn, launch: &mut Launch) -> Result<()> {
    let mut appended = turn.agent.persona.clone();
    if !turn.reads_context_files() {
        launch.set("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "1");
    } else if !turn.trusts_repository() {
        // CLAUDE.md went with the repository's settings. Naming its folders brings it back, though not AGENTS.md.
        launch.set("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD", "1");
        for folder in turn.project_folders() {
            launch.args(["--add-dir".to_owned(), files::argument(folder)?]);
            appended.extend(pointer_to_agents_md(folder).filter(|_| !folder.join("CLAUDE.md").exists()));
        }
    }
    if let Some(system) = turn.system_prompt() {
        launch.args(["--system-prompt-file".to_owned(), files::write(turn, "system.md", system.as_bytes())?]);
    }
    if !appended.is_empty() {
        launch.args(["--append-system-prompt-file".to_owned(), files::write(turn, "persona.md", appended.as_bytes())?]);
    }
    Ok(())
}
