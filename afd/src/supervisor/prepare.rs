//! From a request to what its bundle will hold. It is done before anything starts, so that a refusal costs nothing.

use std::path::Path;

use super::{
    Supervisor,
    chain::{check_can_follow, check_has_branch, has_own_branch},
    refusals::{check, check_args, check_input},
    request::RunRequest,
};
use crate::{
    config::{Budget, Budgets, Config, Error, Isolation, Result, Usd, Workspace},
    drivers::{self, Outline},
    record::{Frozen, Origin, Settings, Workflow, WorkflowKind, clip},
    tree::Repository,
};

pub struct Prepared {
    pub frozen: Frozen,
    pub origin: Origin,
}

impl Supervisor {
    pub(super) fn prepare(&self, request: &RunRequest, config: &Config) -> Result<Prepared> {
        let cwd = request.cwd.as_deref();
        if let Some(cwd) = cwd.filter(|cwd| !cwd.is_absolute() || !cwd.is_dir()) {
            return Err(Error::invalid(format!(
                "`cwd` must be the absolute path of a folder, and {} is not",
                cwd.display()
            )));
        }
        let workflow = match &request.team {
            Some(team) => drivers::team::workflow(&team.members, team.turns, team.budget_usd.map(Usd))?,
            None => drivers::find(&self.places, request.workflow.trim(), cwd.unwrap_or(&self.places.config_dir))?,
        };
        let after = request.after.as_deref().map(|name| self.find(name)).transpose()?;
        let followed = after.as_ref().map(|after| self.bundle(after.id()).frozen()).transpose()?;
        let followed = followed.and_then(|frozen| frozen.settings.workspace);
        let named = request.workspace.clone().or_else(|| Some(name_of(followed.as_ref()?, config)));
        let (outline, workspace) = outline_in(&workflow, config, named.as_deref().map(str::trim), cwd)?;
        if let Some((earlier, its_workspace)) = after.as_ref().zip(followed.as_ref()) {
            check_has_branch(earlier, its_workspace)?;
        }
        if let Some((earlier, later)) = followed.as_ref().zip(workspace.as_ref()) {
            check_can_follow(earlier, later)?;
        }
        check(&workflow, &outline, workspace.as_ref(), request.strict)?;
        check_args(&workflow, &outline.args, request.args.iter(), &roster(config, workspace.as_ref()))?;
        if request.batch.is_none() {
            check_input(&workflow, &outline, request.input.as_deref())?;
        }
        let settings = settings(config, workspace, &workflow, &outline)?;

        let mut budget = request.budget;
        // A team or a batch stops itself at its own cap, and the default one must leave room for the work under way then.
        let own_cap = request
            .team
            .as_ref()
            .and_then(|team| team.budget_usd)
            .or(request.batch.as_ref().and_then(|it| it.max_cost))
            .filter(|_| config.budgets.run.usd.is_none());
        budget = budget.or(Budget { usd: own_cap.map(|cap| Usd(cap) + Budgets::METERED_RUN_USD), ..Budget::default() });
        let workflow = match &request.batch {
            Some(batch) => {
                drivers::batch::workflow(workflow, &cwd.unwrap_or(Path::new("/")).join(&batch.corpus), batch)?
            }
            None => workflow,
        };
        let mut prepared = Prepared::new(request, workflow, settings)?;
        prepared.origin.budget = budget;
        if let Some(workspace) = &prepared.frozen.settings.workspace {
            let base = repository(workspace)?.resolve_base(request.base.as_deref().or(workspace.base.as_deref()))?;
            (prepared.origin.base, prepared.origin.base_branch) = (Some(base.sha), base.branch);
        }
        if let Some(earlier) = after {
            if has_own_branch(&earlier) {
                // Its work belongs where the earlier run's does, whichever branch the checkout is on now.
                prepared.origin.base_branch = earlier.origin.base_branch.or(prepared.origin.base_branch);
            }
            prepared.origin.after = Some(earlier.origin.id);
        }
        let has_worktree = prepared.origin.base.is_some() && prepared.origin.in_place.is_none();
        if request.base.is_some() && (!has_worktree || request.after.is_some()) {
            return Err(Error::invalid("a base is for a run that gets its own worktree, and does not go with `after`"));
        }
        Ok(prepared)
    }
}

impl Prepared {
    pub fn new(request: &RunRequest, workflow: Workflow, settings: Settings) -> Result<Self> {
        let input = request.input.as_deref().map(input_text).unwrap_or_default();
        let first_line = input.lines().map(str::trim).find(|line| !line.is_empty());
        let workspace = settings.workspace.as_ref();
        let in_place =
            workspace.filter(|it| it.isolation == Isolation::InPlace && workflow.kind != WorkflowKind::Batch);
        let origin = Origin {
            workflow: workflow.name.clone(),
            kind: workflow.kind,
            title: first_line.unwrap_or_default().to_owned(),
            workspace: workspace.map(|workspace| workspace.name.clone()),
            in_place: in_place.map(repository).transpose()?.map(|repository| repository.top),
            cwd: request.cwd.clone(),
            key: request.key.clone(),
            args: request.args.clone(),
            model: request.model.clone(),
            no_cache: request.no_cache,
            not_before: request.at,
            schedule: request.schedule.clone(),
            ..Origin::default()
        };
        Ok(Self { frozen: Frozen { workflow, settings, input: request.input.clone(), revision: 1 }, origin })
    }

    /// Cuts the title only once it is masked, so that no part of a secret is left in it.
    pub fn shorten_title(&mut self, mask: &crate::record::Mask) {
        mask(&mut self.origin.title);
        self.origin.title = clip(&self.origin.title, 200);
    }
}

/// An input as a workflow reads it: by its byte order mark, or else as UTF-8.
pub fn input_text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

pub fn repository(workspace: &Workspace) -> Result<Repository> {
    Repository::discover(&workspace.path).ok_or_else(|| {
        Error::invalid(format!("workspace `{}` is not in a git repository", workspace.name))
            .hint("run `git init` there")
    })
}

/// What finds `workspace` again: a repository that the config does not list is known only by its path.
pub fn name_of(workspace: &Workspace, config: &Config) -> String {
    let is_listed = config.workspaces().any(|listed| listed.name == workspace.name);
    if is_listed { workspace.name.clone() } else { workspace.path.display().to_string() }
}

/// The workspace that `workflow` would run in, and its outline held to that workspace's roster.
pub fn outline_in(
    workflow: &Workflow,
    config: &Config,
    named: Option<&str>,
    cwd: Option<&Path>,
) -> Result<(Outline, Option<Workspace>)> {
    let outline = drivers::outline(workflow, &roster(config, None))?;
    let is_implied = match workflow.kind {
        WorkflowKind::Graph => false,
        WorkflowKind::Team => true,
        WorkflowKind::Script | WorkflowKind::Batch => outline.needs_workspace,
    };
    let workspace = match (named, cwd) {
        (Some(name), _) => Some(config.workspace(name, cwd)?),
        (None, Some(cwd)) if is_implied => config.workspace_containing(cwd)?,
        (None, _) => None,
    };
    match workspace.as_ref().filter(|workspace| workspace.agents.is_some()) {
        Some(narrower) => Ok((drivers::outline(workflow, &roster(config, Some(narrower)))?, workspace)),
        None => Ok((outline, workspace)),
    }
}

/// The names of the agents that a run may use.
pub fn roster(config: &Config, workspace: Option<&Workspace>) -> Vec<String> {
    let agents = workspace.map_or_else(|| config.agents().collect(), |workspace| config.roster(workspace));
    agents.into_iter().map(|agent| agent.name.clone()).collect()
}

/// A graph names all its agents. A script may pick any of the roster as it goes, and so may its children.
pub fn settings(
    config: &Config,
    workspace: Option<Workspace>,
    workflow: &Workflow,
    outline: &Outline,
) -> Result<Settings> {
    outline.agents.iter().try_for_each(|name| config.agent(name).map(drop))?;
    let mut used = roster(config, workspace.as_ref());
    used.retain(|name| workflow.kind != WorkflowKind::Graph || outline.agents.contains(name));
    let agents = config.agents().filter(|agent| used.contains(&agent.name));
    Ok(Settings { agents: agents.map(|agent| (agent.name.clone(), agent.clone())).collect(), workspace })
}
