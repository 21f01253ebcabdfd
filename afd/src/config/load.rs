//! Turns the written config into settings, checking what one key alone cannot tell.

use std::{
    env,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
};

use indexmap::IndexMap;

use super::{
    Adapter, Agent, Budget, Budgets, Config, Env, Error, Isolation, Places, Result, SandboxMode, Severity, Usd,
    Workspace,
    file::{AgentFile, BudgetFile, ConfigFile, List, WorkspaceFile},
    limits,
    personas::BUILT_IN,
    source::Watched,
    suggest, text,
    values::{Glob, Text},
    yaml::{self, Field, Report, Span},
};

const BOARD_PORT: u16 = 8848;
const MAX_RUNS: usize = 4;
const MIN_FREE_DISK: u64 = 1_000_000_000;

pub(super) struct Loader<'a> {
    places: &'a Places,
    pub report: Report<'a>,
    watched: &'a mut Watched,
}

/// Reads the config, the personas that it names and the `env` file, noting each in `watched` before it is read.
pub(super) fn load(places: &Places, watched: &mut Watched) -> Result<Config> {
    let source = text::read_if_present(watched.add(places.config_file()), limits::CONFIG_BYTES)?;
    // Passing over it would run with none of its budgets and protections.
    let misnamed = places.config_file().with_extension("yml");
    if watched.add(misnamed.clone()).exists() {
        return Err(Error::invalid(format!("{} is not read", misnamed.display()))
            .hint("move its settings to config.yaml in the same folder, and remove it"));
    }
    let env = read_env(watched.add(places.env_file()));
    let config = parse(places, &source.unwrap_or_default(), watched)?;
    Ok(Config { env: env?, ..config })
}

pub(super) fn parse(places: &Places, source: &str, watched: &mut Watched) -> Result<Config> {
    let name = places.config_file().display().to_string();
    let (file, report) = yaml::read::<ConfigFile>(&name, source, Severity::Error);
    let mut loader = Loader { places, report, watched };
    let config = file.get().map(|file| loader.config(file));
    loader.report.finish(config)
}

impl Config {
    /// What an empty file gives.
    pub fn defaults(places: &Places) -> Self {
        Loader { places, report: Report::new("", ""), watched: &mut Watched::default() }.config(&ConfigFile::default())
    }
}

fn read_env(path: &Path) -> Result<Env> {
    let source = text::with_line_feeds(&text::read_if_present(path, limits::CONFIG_BYTES)?.unwrap_or_default());
    dotenvy::from_read_iter(source.as_bytes()).collect::<Result<_, _>>().map_err(|cause| {
        // The library's message quotes the line, which is likely a secret.
        let at = match &cause {
            dotenvy::Error::LineParse(text, _) => source.find(text.trim_end()),
            _ => None,
        };
        let line = at.map_or("a line".to_owned(), |at| format!("line {}", source[..at].matches('\n').count() + 1));
        Error::invalid(format!("{line} of {} is not NAME=value", path.display()))
            .hint("put a value that has spaces or special characters in single quotes")
    })
}

pub(super) fn looks_like_path(text: &str) -> bool {
    text.contains('/') || matches!(text, "." | ".." | "~")
}

/// Expands `~`, and takes a relative path from `base`. `None` when there is no home folder to expand to.
pub(super) fn resolve(path: &str, base: &Path) -> Option<PathBuf> {
    match Path::new(path).strip_prefix("~") {
        Ok(rest) => Some(env::home_dir()?.join(rest)),
        Err(_) => Some(base.join(path)),
    }
    .map(|path| path.components().collect())
}

fn text_of(field: &Field<Text>) -> Option<String> {
    field.get().map(|text| text.0.clone())
}

fn texts(list: &List<Text>) -> Option<Vec<String>> {
    list.is_given().then(|| list.items().map(|(text, _)| text.0.clone()).collect())
}

fn globs(list: &List<Glob>) -> Option<Vec<String>> {
    list.is_given().then(|| list.items().map(|(glob, _)| glob.0.clone()).collect())
}

fn words(list: &List<String>) -> Option<Vec<String>> {
    list.is_given().then(|| list.items().map(|(word, _)| word.clone()).collect())
}

fn budget(field: &Field<BudgetFile>) -> Budget {
    field.get().map_or_else(Budget::default, |file| Budget {
        usd: file.usd.get().map(|usd| Usd(usd.0)),
        tokens: file.tokens.get().map(|tokens| tokens.0),
        seconds: file.time.get().map(|time| time.0),
    })
}

impl Loader<'_> {
    fn config(&mut self, file: &ConfigFile) -> Config {
        let agent_names = BUILT_IN.iter().map(|built_in| built_in.name);
        let agent_names = agent_names.chain(file.agents.all().filter_map(|(name, _)| Some(&*name.get()?.0)));
        let agent_names: Vec<_> = agent_names.collect();
        let listed: Vec<_> = file.workspaces.all().filter_map(|(name, _)| Some(&*name.get()?.0)).collect();
        let budgets = file.budgets.get();
        let notices = file.notices.get().into_iter().flatten().flatten();
        Config {
            board: self.board(file),
            max_runs: file.max_runs.get().map_or(MAX_RUNS, |count| count.0 as usize),
            max_unreviewed: file.max_unreviewed.get().map(|count| count.0 as usize),
            min_free_disk: file.min_free_disk.get().map_or(MIN_FREE_DISK, |size| size.0),
            keep_awake: file.keep_awake.cloned().unwrap_or(true),
            budgets: budgets
                .map_or_else(Budgets::default, |caps| Budgets { run: budget(&caps.run), day: budget(&caps.day) }),
            agents: self.agents(file),
            workspaces: (file.workspaces.entries())
                .map(|(name, workspace, span)| (name.0.clone(), self.workspace(&name.0, workspace, span, &agent_names)))
                .collect(),
            schedules: (file.schedules.entries())
                .filter_map(|(name, schedule, span)| self.schedule(&name.0, schedule, span, &listed))
                .collect(),
            notices: notices.filter_map(|notice| self.notice(notice.get()?, notice.span())).collect(),
            env: Env::new(),
            places: self.places.clone(),
        }
    }

    fn board(&mut self, file: &ConfigFile) -> Option<SocketAddr> {
        let local = |port| SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let written = file.board.get().map_or("true".to_owned(), |text| text.to_lowercase());
        let address = match written.as_str() {
            "false" | "no" | "off" => return None,
            "true" | "yes" | "on" => Some(local(BOARD_PORT)),
            other => other.parse().ok().or_else(|| other.trim_start_matches("localhost:").parse().ok().map(local)),
        };
        match address {
            None => self
                .report
                .error(file.board.span(), "`board` must be an address with a port, or false")
                .hint(format!("for example `127.0.0.1:{BOARD_PORT}`")),
            Some(address) if !address.ip().is_loopback() && file.allow_remote_board.get() != Some(&true) => self
                .report
                .error(file.board.span(), "other machines could reach this `board`, which starts agents and has no TLS")
                .hint("use 127.0.0.1 and an SSH tunnel, or say `allow_remote_board: true`"),
            Some(_) => {}
        }
        address
    }

    fn agents(&mut self, file: &ConfigFile) -> IndexMap<String, Agent> {
        let unwritten = AgentFile::default();
        let defaults = file.defaults.get().unwrap_or(&unwritten);
        let shared = self.agent(defaults, Agent::default());
        let mut agents = IndexMap::new();
        for built_in in &BUILT_IN {
            let mut agent = Agent { name: built_in.name.to_owned(), ..shared.clone() };
            if !defaults.persona.is_given() {
                agent.persona = built_in.persona.to_owned();
            }
            // A default meant for the agents that write must not make writers of the read-only ones.
            if !defaults.writes.is_given() || built_in.writes.is_empty() {
                agent.writes = built_in.writes.iter().map(|glob| glob.to_string()).collect();
            }
            agents.insert(agent.name.clone(), agent);
        }
        let mut blamed = IndexMap::new();
        for (Text(name), own, span) in file.agents.entries() {
            // A slip would leave the built-in agent as it was, free to write anywhere. `engineer2` is no slip.
            if let Some(meant) = suggest::closest(name, BUILT_IN.iter().map(|built_in| built_in.name))
                && !name.contains(meant)
                && !own.persona.is_given()
            {
                self.report
                    .error(span, format!("`{name}` would be a new agent, and would change nothing about `{meant}`"))
                    .hint(format!("did you mean `{meant}`? A new agent with so close a name needs a `persona`"));
            }
            let mut base = agents.get(name).cloned().unwrap_or_else(|| Agent { name: name.clone(), ..shared.clone() });
            // One CLI's model, tools and flags mean nothing to another.
            if own.adapter.get().zip(defaults.adapter.get()).is_some_and(|(own, shared)| own != shared) {
                (base.model, base.effort, base.tools, base.billing) = (None, None, None, None);
                (base.command, base.args) = (Vec::new(), Vec::new());
            }
            agents.insert(name.clone(), self.agent(own, base));
            blamed.insert(name.clone(), (!own.command.is_given()).then_some(span));
        }
        for agent in agents.values().filter(|agent| agent.adapter == Adapter::Command && agent.command.is_empty()) {
            // A built-in agent that the file never mentions may never be used; it is refused when it is.
            if let Some(Some(span)) = blamed.get(&agent.name) {
                self.report.error(*span, missing_command(&agent.name)).hint(COMMAND_HINT);
            }
        }
        agents
    }

    /// `base` with what `file` says laid over it.
    fn agent(&mut self, file: &AgentFile, base: Agent) -> Agent {
        if let Some((_, span)) =
            file.args.items().chain(file.command.items().skip(1)).find(|(word, _)| *word == "--bare")
            && file.adapter.cloned().unwrap_or(base.adapter) == Adapter::ClaudeCode
        {
            self.report
                .error(span, "`--bare` is refused, because it silently leaves the subscription")
                .hint("to pay with an API key, say `billing: api`");
        }
        Agent {
            name: base.name,
            adapter: file.adapter.cloned().unwrap_or(base.adapter),
            model: text_of(&file.model).or(base.model),
            effort: text_of(&file.effort).or(base.effort),
            persona: self.persona(&file.persona).unwrap_or(base.persona),
            tools: texts(&file.tools).or(base.tools),
            writes: globs(&file.writes).unwrap_or(base.writes),
            command: match file.command.get().and(words(&file.command)) {
                Some(argv) => self.argv(argv, file.command.span()),
                None => base.command,
            },
            args: words(&file.args).unwrap_or(base.args),
            billing: file.billing.cloned().or(base.billing),
            timeout: file.timeout.get().map(|time| time.0).or(base.timeout),
            stall_after: file.stall_after.get().map(|time| time.0).or(base.stall_after),
            stall_limit: file.stall_limit.get().map(|time| time.0).or(base.stall_limit),
            budget: budget(&file.budget).or(base.budget),
        }
    }

    fn persona(&mut self, field: &Field<Text>) -> Option<String> {
        let path = self.path(&field.get()?.0, field.span());
        match text::read(self.watched.add(path), limits::CONFIG_BYTES) {
            Ok(persona) => Some(persona.replace("\r\n", "\n")),
            Err(cause) => {
                self.report
                    .error(field.span(), format!("cannot read the persona: {}", cause.message))
                    .hint(cause.hint.unwrap_or_else(|| "`persona` is a file's path, from the config folder".into()));
                None
            }
        }
    }

    fn workspace(&mut self, name: &str, file: &WorkspaceFile, span: Span, agents: &[&str]) -> Workspace {
        for (Text(agent), span) in file.agents.items().filter(|(agent, _)| !agents.contains(&&*agent.0)) {
            self.report.unknown(span, "agent", agent, agents.iter().copied());
        }
        let sandbox = file.sandbox.cloned().unwrap_or_default();
        if sandbox == SandboxMode::Container {
            file.image.require("image", "`sandbox: container`", file.sandbox.span(), &mut self.report);
        } else if file.network.get() == Some(&false) && (file.sandbox.get().is_some() || !file.sandbox.is_given()) {
            self.report
                .error(file.network.span(), "`network: false` would have no effect")
                .hint("only `sandbox: container` can cut steps off from the network");
        }
        let path = file.path.require("path", "a workspace", span, &mut self.report);
        Workspace {
            name: name.to_owned(),
            path: path.map(|path| canonical(&self.path(&path.0, file.path.span()))).unwrap_or_default(),
            agents: texts(&file.agents),
            isolation: file.isolation.cloned().unwrap_or(Isolation::Worktree),
            base: text_of(&file.base),
            test: text_of(&file.test),
            setup: text_of(&file.setup),
            protected: globs(&file.protected).unwrap_or_default(),
            copy: globs(&file.copy).unwrap_or_default(),
            sparse: globs(&file.sparse).unwrap_or_default(),
            submodules: texts(&file.submodules),
            skip_lfs: file.lfs.get() == Some(&false),
            sandbox,
            writable: file.writable.items().map(|(path, span)| self.path(&path.0, span)).collect(),
            image: text_of(&file.image),
            no_network: file.network.get() == Some(&false),
            memory: file.memory.get().map(|size| size.0.to_string()),
            trust: file.trust.cloned().unwrap_or(false),
            max_runs: file.max_runs.get().map(|count| count.0 as usize),
            max_unreviewed: file.max_unreviewed.get().map(|count| count.0 as usize),
        }
    }

    pub fn path(&mut self, written: &str, span: Span) -> PathBuf {
        resolve(written, &self.places.config_dir).unwrap_or_else(|| {
            self.report.error(span, "`~` cannot be expanded, because HOME is not set").hint("write the full path");
            PathBuf::new()
        })
    }

    /// A program with a relative path is the one beside the config if there is one, and else one in the work tree.
    pub fn argv(&mut self, mut argv: Vec<String>, span: Span) -> Vec<String> {
        match argv.first_mut() {
            Some(program) if looks_like_path(program) => {
                let path = self.path(program, span);
                if program.starts_with('~') || self.watched.add(path.clone()).exists() {
                    *program = path.display().to_string();
                }
            }
            Some(program) if !program.is_empty() => {}
            _ => self.report.error(span, "`command` names no program").hint(COMMAND_HINT),
        }
        argv
    }
}

pub(super) const COMMAND_HINT: &str = "give the program and its arguments: `command: [my-agent, --quiet]`";

pub(super) fn missing_command(agent: &str) -> String {
    format!("agent `{agent}` has the `command` adapter but no `command`")
}

/// The path without links, or as it is if it does not exist.
pub(super) fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
