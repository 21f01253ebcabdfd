//! Checking, from inside the daemon, that runs will find what they need.

use af_proto as proto;

use super::{Supervisor, prepare};
use crate::{
    agents,
    config::{Adapter, Agent, Billing, Config, Env, Error, Result, SandboxMode, Workspace},
    process::{self, Protection, Spec},
    record::{Lane, Status},
};

struct Findings(Vec<proto::Finding>);

impl Findings {
    /// A problem gets `severity`: `fail` if nothing can run, else `warn`.
    fn add(&mut self, name: impl Into<String>, severity: &str, found: Result<String>) {
        let (status, detail, hint) = match found {
            Ok(detail) => ("ok", detail, None),
            Err(error) => (severity, Error { hint: None, ..error.clone() }.to_string(), error.hint),
        };
        self.0.push(proto::Finding { name: name.into(), status: status.into(), detail, hint });
    }
}

impl Supervisor {
    pub fn doctor(&self, shell: Option<&proto::Shell>, board: Result<String>) -> Result<proto::DoctorReply> {
        let mut findings = Findings(Vec::new());
        let (config, own_env, shell_env) = (self.config.last_good(), self.env_from(None), self.env_from(shell));
        findings.add(
            "daemon",
            "fail",
            Ok(format!("afd {}, with its state in {}", proto::VERSION, self.places.state_dir.display())),
        );
        let file = self.places.config_file();
        let described = if file.exists() { file.display().to_string() } else { "none, so the defaults apply".into() };
        findings.add("config", "fail", self.config.current().map(|_| described));

        // Runs from a shell get that shell's PATH, and all others the daemon's.
        let in_both = |findings: &mut Findings, name: &str, severity: &str, look: &dyn Fn(&Env) -> Result<String>| {
            let unattended = |error: Error| {
                let hint = format!("set PATH or the missing token in {}", self.places.env_file().display());
                error
                    .about(
                        "fine from this shell, but schedules, request files and the board use the daemon's environment",
                    )
                    .hint(hint)
            };
            match look(&shell_env) {
                Ok(found) if own_env != shell_env => {
                    findings.add(name, "warn", look(&own_env).map(|_| found).map_err(unattended))
                }
                found => findings.add(name, severity, found),
            }
        };
        for program in ["git", "bash"] {
            in_both(&mut findings, program, "fail", &|env| first_line(&[program, "--version"], env));
        }
        let mut seen = Vec::new();
        let kind =
            |agent: &Agent| (agent.adapter, agent.command.clone(), agent.billing, agents::account(agent, &shell_env));
        for agent in config.agents() {
            if !seen.contains(&kind(agent)) {
                seen.push(kind(agent));
                let alike = config.agents().filter(|other| kind(other) == kind(agent));
                let names = alike.map(|agent| agent.name.as_str()).collect::<Vec<_>>().join(", ");
                in_both(&mut findings, "agents", "warn", &|env| {
                    check_agent(agent, env)
                        .map(|found| format!("{names}: {found}"))
                        .map_err(|error| error.about(&names))
                });
            }
        }
        findings.add(
            "sandbox",
            "warn",
            match Protection::of_auto() {
                Protection::Landlock => Ok("Landlock".into()),
                _ => Err(Error::system("this system has no Landlock, so only the diff guards against stray writes")
                    .hint("`sandbox: container` also confines steps")),
            },
        );
        for workspace in config.workspaces() {
            findings.add(
                format!("workspace {}", workspace.name),
                "warn",
                check_workspace(&config, workspace, &shell_env),
            );
        }
        let free =
            || Ok(format!("{} free", bytesize::ByteSize(process::free_bytes(&self.places.state_dir)?).display().si()));
        findings.add(
            "disk",
            "fail",
            self.observer.shortage(config.min_free_disk).map_or_else(free, |text| Err(Error::system(text))),
        );
        if config.board.is_some() {
            findings.add("board", "warn", board);
        }
        findings.add("runs", "warn", self.check_runs());
        if let Err(refused) = self.check_refused() {
            findings.add("queue", "warn", Err(refused));
        }
        for hold in self.table.lock().holds.describe() {
            findings.add("account", "warn", Err(Error::system(hold)));
        }
        Ok(proto::DoctorReply { ok: findings.0.iter().all(|finding| finding.status != "fail"), findings: findings.0 })
    }

    fn check_refused(&self) -> Result<()> {
        let folder = self.refused_requests();
        match self.refused()?.requests.len() {
            0 => Ok(()),
            count => Err(Error::invalid(format!("refused requests in {}: {count}", folder.display()))
                .hint("each has its reason beside it; mend it and move it back, or delete it")),
        }
    }

    fn check_runs(&self) -> Result<String> {
        let runs = self.mirror.read(|db| db.runs_in(Lane::ALL))?;
        match runs.iter().filter(|run| run.status == Status::Damaged).count() {
            0 => Ok(format!("{} stored", runs.len())),
            damaged => {
                Err(Error::damaged(format!("{damaged} of {} are damaged", runs.len()))
                    .hint("`afctl verify` says where"))
            }
        }
    }
}

fn first_line(argv: &[&str], env: &Env) -> Result<String> {
    let timeout = Some(std::time::Duration::from_secs(10));
    let output = process::output(&Spec { timeout, ..Spec::new(argv, "/", env.clone()) })?;
    let line = String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default().to_owned();
    output.status.success().then_some(line).ok_or_else(|| Error::system(format!("{} {}", argv[0], output.status)))
}

fn check_agent(agent: &Agent, env: &Env) -> Result<String> {
    let adapter = agent.adapter.name();
    if agent.adapter == Adapter::Command {
        let program = agent.command.first().ok_or_else(|| Error::invalid("the `command` adapter has no `command`"))?;
        return process::find_program(program, env, "/".as_ref()).map(|path| format!("{adapter}: {}", path.display()));
    }
    let install = agents::install_command(agent.adapter).unwrap_or_default();
    let version = agents::version(agent, env).map_err(|error| error.hint(install))?;
    let billing =
        if agents::billing(agent, env) == Billing::Api { "charged by the token" } else { "on a subscription" };
    match (version, agents::oldest_supported(agent.adapter)) {
        (Some(version), Some(oldest)) if version < oldest => {
            Err(Error::system(format!("{adapter} {version} is too old: {oldest} or later is needed")).hint(install))
        }
        (version, _) => {
            agents::check_login(agent, env)?;
            Ok(format!("{adapter} {}, {billing}", version.map(|it| it.to_string()).unwrap_or_default()))
        }
    }
}

/// Looks for the program that a shell command starts with, if that is a plain name.
fn check_program(command: &str, env: &Env) -> Result<()> {
    let is_plain = |word: &&str| word.chars().all(|letter| letter.is_alphanumeric() || "._-".contains(letter));
    let Some(program) = command.split_whitespace().next().filter(is_plain) else { return Ok(()) };
    first_line(&["bash", "-c", "command -v -- \"$0\"", program], env).map(drop).map_err(|_| {
        Error::invalid(format!("`{command}` cannot start, as `{program}` is not on PATH"))
            .hint("install it, or mend the command in config.yaml")
    })
}

fn check_workspace(config: &Config, listed: &Workspace, env: &Env) -> Result<String> {
    let workspace = config.workspace(&listed.name, None)?;
    prepare::repository(&workspace)?.resolve_base(workspace.base.as_deref())?;
    if workspace.sandbox == SandboxMode::Container {
        first_line(&["podman", "--version"], env)
            .or_else(|error| first_line(&["docker", "--version"], env).map_err(|_| error))?;
    } else {
        [&workspace.setup, &workspace.test]
            .into_iter()
            .flatten()
            .try_for_each(|command| check_program(command, env))?;
    }
    let no_test = || Error::invalid("it has no `test` command").hint("workflows that run the tests will refuse it");
    Ok(format!("{}, tested by `{}`", workspace.path.display(), workspace.test.as_ref().ok_or_else(no_test)?))
}
