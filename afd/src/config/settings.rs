//! The loaded config, and the questions that the daemon asks of it.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
};

use indexmap::IndexMap;

use super::{
    Adapter, Agent, Budget, Env, Error, Isolation, Notice, Places, Result, Schedule, Usd, Workspace,
    file::ConfigFile,
    load::{self, canonical},
    source::Watched,
    suggest,
};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Budgets {
    pub run: Budget,
    pub day: Budget,
}

impl Budgets {
    /// What a run may be charged on metered billing when `run` names no dollar cap.
    pub const METERED_RUN_USD: Usd = Usd(10.0);
}

#[derive(Debug, Clone, PartialEq)]
pub struct Config {
    /// `None` turns the board off.
    pub board: Option<SocketAddr>,
    pub max_runs: usize,
    pub max_unreviewed: Option<usize>,
    /// In bytes.
    pub min_free_disk: u64,
    pub keep_awake: bool,
    pub budgets: Budgets,
    pub schedules: Vec<Schedule>,
    pub notices: Vec<Notice>,
    /// The `env` file. Every value in it is a secret.
    pub env: Env,
    pub(super) agents: IndexMap<String, Agent>,
    pub(super) workspaces: IndexMap<String, Workspace>,
    pub(super) places: Places,
}

impl Config {
    /// An absent or empty file gives the defaults.
    pub fn load(places: &Places) -> Result<Self> {
        load::load(places, &mut Watched::default())
    }

    /// Takes `source` as the text of the config file. It reads personas, but not the `env` file.
    pub fn parse(places: &Places, source: &str) -> Result<Self> {
        load::parse(places, source, &mut Watched::default())
    }

    pub fn json_schema() -> serde_json::Value {
        schemars::schema_for!(ConfigFile).to_value()
    }

    pub fn agent(&self, name: &str) -> Result<&Agent> {
        let agent = self.agents.get(name).ok_or_else(|| {
            Error::not_found(format!("there is no agent named `{name}`"))
                .hint(suggest::hint(name, self.agents.keys().map(String::as_str)))
        })?;
        if agent.adapter == Adapter::Command && agent.command.is_empty() {
            return Err(Error::invalid(load::missing_command(name)).hint(load::COMMAND_HINT));
        }
        Ok(agent)
    }

    /// The built-in agents, then the user's.
    pub fn agents(&self) -> impl Iterator<Item = &Agent> + Clone {
        self.agents.values()
    }

    /// The agents that may work in `workspace`.
    pub fn roster(&self, workspace: &Workspace) -> Vec<&Agent> {
        self.agents()
            .filter(|agent| workspace.agents.as_ref().is_none_or(|names| names.contains(&agent.name)))
            .collect()
    }

    /// The listed workspaces, usable or not.
    pub fn workspaces(&self) -> impl Iterator<Item = &Workspace> + Clone {
        self.workspaces.values()
    }

    /// The workspace with this name, or else the one that holds this path. A relative path is taken from `cwd`.
    pub fn workspace(&self, name_or_path: &str, cwd: Option<&Path>) -> Result<Workspace> {
        if let Some(listed) = self.workspaces.get(name_or_path) {
            return self.usable(listed);
        }
        let path = load::resolve(name_or_path, cwd.unwrap_or(Path::new("")));
        match path.filter(|path| !name_or_path.is_empty() && path.is_absolute() && path.is_dir()) {
            Some(dir) => self.workspace_containing(&dir)?.ok_or_else(|| {
                Error::invalid(format!("{} is not inside a git repository", dir.display())).hint("run `git init` there")
            }),
            None => Err(Error::not_found(format!("there is no workspace or folder named `{name_or_path}`")).hint(
                match self.workspaces.is_empty() {
                    true => "run `afctl init` inside a repository to list it".to_owned(),
                    false => suggest::hint(name_or_path, self.workspaces.keys().map(String::as_str)),
                },
            )),
        }
    }

    /// The innermost listed workspace around `dir`, or else its repository as a detected one.
    pub fn workspace_containing(&self, dir: &Path) -> Result<Option<Workspace>> {
        let dir = canonical(dir);
        let top = repository_top(&dir);
        if let Some(listed) = self.listed_around(&dir, top.as_deref()) {
            return self.usable(listed).map(Some);
        }
        Ok(top.map(|top| {
            let detected = Workspace::detected(&top);
            // Limits and costs go by name, so it must not pass for a listed one.
            match self.workspaces.contains_key(&detected.name) {
                true => Workspace { name: top.display().to_string(), ..detected },
                false => detected,
            }
        }))
    }

    /// A repository that is nested in a workspace is not part of it.
    pub(super) fn listed_around(&self, dir: &Path, top: Option<&Path>) -> Option<&Workspace> {
        let around = self.workspaces().map(|listed| (canonical(&listed.path), listed));
        around
            .filter(|(path, _)| dir.starts_with(path) && top.is_none_or(|top| path.starts_with(top)))
            .min_by_key(|(path, _)| std::cmp::Reverse(path.as_os_str().len()))
            .map(|(_, listed)| listed)
    }

    /// Checked at each use, so that one unmounted disk spoils only the runs that need it.
    fn usable(&self, listed: &Workspace) -> Result<Workspace> {
        let (name, file) = (&listed.name, self.places.config_file());
        let path = canonical(&listed.path);
        if !path.is_dir() {
            return Err(Error::invalid(format!("the folder of workspace `{name}` is missing: {}", path.display()))
                .hint(format!("correct its `path` in {}", file.display())));
        }
        let in_place = (listed.isolation == Isolation::InPlace).then_some(&path);
        for open in in_place.into_iter().chain(&listed.writable).map(|open| canonical(open)) {
            let ours = [&self.places.config_dir, &self.places.state_dir].map(|ours| canonical(ours));
            if let Some(ours) = ours.iter().find(|ours| ours.starts_with(&open)) {
                let hint = match open == path {
                    true => "use `isolation: worktree`, or keep AF_HOME outside the repository",
                    false => "name narrower folders in `writable`",
                };
                return Err(Error::invalid(format!(
                    "steps in workspace `{name}` could write {}, which holds the settings and records that judge them",
                    ours.display()
                ))
                .hint(hint));
            }
        }
        Ok(Workspace { path, ..listed.clone() })
    }
}

/// The top folder of the repository that holds `dir`.
pub fn repository_top(dir: &Path) -> Option<PathBuf> {
    dir.ancestors().find(|folder| folder.join(".git").exists()).map(Path::to_owned)
}
