//! From a turn to a command line. Every adapter's argv passes through [`launch`] and its guards.

use std::path::Path;

use super::{claude, codex, command, pi};
use crate::{
    config::{Adapter, Agent, Env, Error, Result, Usd},
    record::Session,
};

/// Linux refuses to start a program that has a longer argument.
const ARGUMENT_BYTES: usize = 128 * 1024 - 1;

/// What the agent CLIs set in their own shells. A CLI that sees these takes itself for a part of that session.
const ENCLOSING_NAMES: &[&str] = &[
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_EFFORT",
    "CLAUDE_ENV_FILE",
    "CLAUDE_PID",
    "CLAUDE_PROJECT_DIR",
    "CODEX_CI",
    "CODEX_SESSION_ID",
    "CODEX_THREAD_ID",
    "CODEX_TOOL_CALL_ID",
    "CODEX_VERSION",
    "PI_CODING_AGENT",
    "PI_MODEL",
    "PI_PROVIDER",
    "PI_REASONING_LEVEL",
];
const ENCLOSING_PREFIXES: &[&str] = &[
    "CLAUDE_CODE_CHILD_",
    "CLAUDE_CODE_MESSAGING_",
    "CLAUDE_CODE_PERSONS_",
    "CLAUDE_CODE_SESSION_",
    "CLAUDE_CODE_STARTER_",
    "CODEX_APPLY_PATCH_",
    "CODEX_MANAGED_",
    "CODEX_SANDBOX",
    "PI_SESSION_",
];

/// One prompt to an agent.
#[derive(Debug, Clone, Copy)]
pub struct Turn<'a> {
    pub agent: &'a Agent,
    pub prompt: &'a str,
    /// As last reported, or `Session::fresh()`.
    pub session: &'a Session,
    /// Absolute.
    pub cwd: &'a Path,
    /// The run's environment.
    pub env: &'a Env,
    /// An existing folder outside the work tree that the agent can write, for the persona and pi's conversation.
    /// Turns may share it, and it must last as long as the session.
    pub folder: &'a Path,
    pub run: &'a str,
    pub step: &'a str,
    /// Our sandbox is in force.
    pub sandboxed: bool,
    /// The step may change nothing in the work tree.
    pub read_only: bool,
    /// The repository's own hooks, settings and MCP servers may run.
    pub trust: bool,
    pub dollars_left: Option<Usd>,
    pub isolated: Option<Isolated<'a>>,
}

/// A one-off call: no conversation, and nothing loaded that was not asked for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Isolated<'a> {
    /// Replaces the CLI's own system prompt, unless it is empty.
    pub system: &'a str,
    /// Let the CLI read AGENTS.md or CLAUDE.md.
    pub context_files: bool,
}

/// What to start, in the turn's `cwd`.
#[derive(Debug, Clone, PartialEq)]
pub struct Launch {
    pub argv: Vec<String>,
    /// The whole environment.
    pub env: Env,
    /// Write it and then close stdin: every CLI waits for the end.
    pub stdin: String,
}

/// Builds the turn's command line, and writes the files that it names into the turn's folder.
pub fn launch(turn: &Turn) -> Result<Launch> {
    let agent = turn.agent;
    if agent.adapter != Adapter::Command && turn.prompt.trim().is_empty() {
        return Err(Error::invalid(format!("the prompt for agent `{}` is empty", agent.name)));
    }
    let mut launch = Launch { argv: program(agent)?, env: turn.env.clone(), stdin: turn.prompt.to_owned() };
    strip_enclosing_agent(&mut launch.env);
    launch.set("AF_SESSION", &turn.session.key);
    launch.set("AF_RUN", turn.run);
    launch.set("AF_STEP", turn.step);
    launch.set("AF_TURN", &turn.session.turns.saturating_add(1).to_string());
    match agent.adapter {
        Adapter::ClaudeCode => claude::build(turn, &mut launch)?,
        Adapter::Codex => codex::build(turn, &mut launch)?,
        Adapter::Pi => pi::build(turn, &mut launch)?,
        Adapter::Command => command::build(turn, &mut launch)?,
    }
    refuse_bare(agent, &launch.argv)?;
    refuse_unpassable(agent, &launch.argv)?;
    Ok(launch)
}

/// Removes the variables that a run inherits when it is started from inside an agent's shell.
pub fn strip_enclosing_agent(env: &mut Env) {
    env.retain(|name, _| {
        !ENCLOSING_NAMES.contains(&name.as_str()) && !ENCLOSING_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    });
}

/// The start of the agent's argv, which is never empty.
pub(super) fn program(agent: &Agent) -> Result<Vec<String>> {
    let name = match agent.adapter {
        _ if !agent.command.is_empty() => return Ok(agent.command.clone()),
        Adapter::ClaudeCode => "claude",
        Adapter::Codex => "codex",
        Adapter::Pi => "pi",
        Adapter::Command => {
            return Err(Error::invalid(format!("agent `{}` has the `command` adapter but no command", agent.name))
                .hint("give it one, such as `command: [my-agent, --quiet]`"));
        }
    };
    Ok(vec![name.to_owned()])
}

/// A line for the persona, where distrusting a repository keeps the CLI from reading this file by itself.
/// The text is not copied in: the file may be a link to something that the agent itself cannot read.
pub(super) fn pointer_to_agents_md(folder: &Path) -> Option<String> {
    let file = folder.join("AGENTS.md");
    file.is_file().then(|| format!("\n\nThe project's instructions are in {}. Read them first.", file.display()))
}

fn refuse_bare(agent: &Agent, argv: &[String]) -> Result<()> {
    let is_bare = |word: &str| word == "--bare" || word.starts_with("--bare=");
    // Inside a shell string the flag may be another program's, as in `git init --bare`.
    let hides_bare = |script: &String| {
        script.lines().any(|line| {
            (agent.adapter == Adapter::ClaudeCode || line.contains("claude"))
                && line.split(|c: char| c.is_whitespace() || "'\";&|()<>`".contains(c)).any(is_bare)
        })
    };
    if argv.iter().any(|word| is_bare(word)) || agent.command.iter().chain(&agent.args).any(hides_bare) {
        let message =
            format!("agent `{}` would be given `--bare`, which makes Claude ignore the subscription login", agent.name);
        return Err(Error::invalid(message).hint("remove the flag; to pay with an API key, set `billing: api`"));
    }
    Ok(())
}

fn refuse_unpassable(agent: &Agent, argv: &[String]) -> Result<()> {
    if argv.iter().any(|word| word.len() > ARGUMENT_BYTES || word.contains('\0')) {
        let message = format!("an argument for agent `{}` is over 128 KiB or holds a NUL byte", agent.name);
        return Err(Error::invalid(message).hint("check its persona, system prompt and `args`"));
    }
    Ok(())
}

impl Turn<'_> {
    /// The CLI's id for the conversation, if this turn continues one.
    pub(super) fn resumes(&self) -> Option<&str> {
        self.session.cli_id.as_deref().filter(|_| self.session.created && self.isolated.is_none())
    }

    pub(super) fn system_prompt(&self) -> Option<&str> {
        self.isolated.map(|call| call.system).filter(|system| !system.is_empty())
    }

    pub(super) fn reads_context_files(&self) -> bool {
        self.isolated.is_none_or(|call| call.context_files)
    }

    pub(super) fn trusts_repository(&self) -> bool {
        self.trust && self.isolated.is_none()
    }

    /// The working folder and those above it, up to the top of its repository.
    pub(super) fn project_folders(&self) -> impl Iterator<Item = &Path> {
        let top = self.cwd.ancestors().position(|folder| folder.join(".git").exists());
        self.cwd.ancestors().take(top.unwrap_or(0) + 1)
    }
}

impl Launch {
    pub(super) fn args(&mut self, words: impl IntoIterator<Item = impl Into<String>>) {
        self.argv.extend(words.into_iter().map(Into::into));
    }

    pub(super) fn option(&mut self, flag: &str, value: Option<impl AsRef<str>>) {
        if let Some(value) = value {
            self.args([flag, value.as_ref()]);
        }
    }

    pub(super) fn set(&mut self, name: &str, value: &str) {
        self.env.insert(name.to_owned(), value.to_owned());
    }

    /// Keeps a prompt that opens with a slash from being run as one of the CLI's own commands.
    pub(super) fn defuse_slash(&mut self) {
        if self.stdin.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}').starts_with('/') {
            self.stdin.insert_str(0, "Request:\n\n");
        }
    }
}
