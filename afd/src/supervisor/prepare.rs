//! From a request to what its bundle will hold. Whatever can be refused is refused here, before anything starts.

use std::path::Path;

use super::{Supervisor, request::RunRequest};
use crate::{
    config::{Budget, Budgets, Config, Error, Isolation, Result, Usd, Workspace, limits, suggest, text},
    drivers::{self, Args, Outline},
    record::{Frozen, Origin, RunState, Settings, Status, Workflow, WorkflowKind, clip},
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
        check_args(&workflow, &outline.args, request, &roster(config, workspace.as_ref()))?;
        if request.batch.is_none() {
            check_input(&workflow, &outline, request.input.as_deref())?;
            check_not_blank(&workflow, &outline, request.input.as_deref())?;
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
            // Its work belongs where the earlier run's does, whichever branch the checkout is on now.
            prepared.origin.base_branch = earlier.origin.base_branch.or(prepared.origin.base_branch);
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

/// An argument that the workflow never reads would be dropped unseen.
fn check_args(workflow: &Workflow, read: &Args, request: &RunRequest, roster: &[String]) -> Result<()> {
    for (key, value) in &request.args {
        if !read.is_open && !read.names.contains(key) {
            let hint = match read.names.is_empty() {
                true => "only a script that reads `run.args` takes any".into(),
                false => suggest::hint(key, read.names.iter().map(String::as_str)),
            };
            return Err(Error::invalid(format!("workflow `{}` takes no argument `{key}`", workflow.name)).hint(hint));
        }
        if read.agents.contains(key) {
            drivers::script::on_roster(value, roster)?;
        }
    }
    Ok(())
}

/// Refuses a run that could never start from the branch of `earlier`.
fn check_has_branch(earlier: &RunState, workspace: &Workspace) -> Result<()> {
    let id = earlier.id();
    if earlier.status == Status::Rejected {
        return Err(Error::conflict(format!("run {id} is rejected, so no run can follow it"))
            .hint(format!("to open another round first: afctl revise {id} FEEDBACK")));
    }
    match earlier.place.as_ref().and_then(|place| place.branch.as_deref()) {
        Some(branch) if repository(workspace)?.resolve_base(Some(branch)).is_err() => {
            Err(Error::conflict(format!("the branch of run {id} is gone, so no run can follow it"))
                .hint("if it was merged or changed nothing, leave `after` out"))
        }
        _ => Ok(()),
    }
}

/// A run starts from the branch of the one that it follows, so it needs a worktree of the same repository.
fn check_can_follow(earlier: &Workspace, later: &Workspace) -> Result<()> {
    let git_folder = |workspace| repository(workspace).map(|repository| repository.common_dir);
    if earlier.isolation == Isolation::InPlace
        || (later.isolation != Isolation::InPlace && git_folder(earlier)? == git_folder(later)?)
    {
        return Ok(());
    }
    let message = format!("workspace `{}` cannot start from the branch of a run in `{}`", later.name, earlier.name);
    Err(Error::invalid(message).hint("with `after`, leave the workspace out"))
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

pub fn refuse_errors(workflow: &Workflow, outline: &Outline, strict: bool) -> Result<()> {
    let fatal: Vec<_> = outline.diagnostics.iter().filter(|it| strict || it.is_error()).cloned().collect();
    if fatal.is_empty() {
        return Ok(());
    }
    Err(Error::invalid(format!("workflow `{}` is not valid", workflow.name)).with_diagnostics(fatal))
}

pub fn check(workflow: &Workflow, outline: &Outline, workspace: Option<&Workspace>, strict: bool) -> Result<()> {
    refuse_errors(workflow, outline, strict)?;
    let name = &workflow.name;
    match workspace {
        None if outline.needs_workspace && workflow.kind == WorkflowKind::Graph => {
            Err(Error::invalid(format!("workflow `{name}` has `writes`, which only a workspace can enforce"))
                .hint("name one with `-w`; `-w .` is the repository around you"))
        }
        None if outline.needs_workspace => Err(Error::invalid(format!("workflow `{name}` needs a workspace"))
            .hint("run it inside a git repository, or name one with `-w`")),
        Some(workspace) if outline.needs_test && workspace.test.is_none() => Err(Error::invalid(format!(
            "workflow `{name}` runs the tests, and workspace `{}` has no `test` command",
            workspace.name
        ))
        .hint("set `test:` for it in config.yaml, or run `afctl init --test COMMAND` in the repository")),
        _ => Ok(()),
    }
}

pub fn check_input(workflow: &Workflow, outline: &Outline, input: Option<&[u8]>) -> Result<()> {
    match input {
        // A graph's commands read the exact bytes. For the rest it is text, which must not be garbled unnoticed.
        Some(input) if workflow.kind == WorkflowKind::Graph => check_size("the input", input.len()),
        Some(input) => check_size("the input", input.len()).and_then(|()| text::decode(input, "the input").map(drop)),
        None if outline.needs_input => Err(Error::invalid(format!("workflow `{}` needs an input", workflow.name))
            .hint("give it after the workflow's name, with `--input-file`, or as `input` in a request or a schedule")),
        None => Ok(()),
    }
}

/// An unset shell variable or an empty file would otherwise set agents to work on nothing. A graph's input is bytes.
fn check_not_blank(workflow: &Workflow, outline: &Outline, input: Option<&[u8]>) -> Result<()> {
    let is_blank = input.is_some_and(|input| input_text(input).trim().is_empty());
    if is_blank && outline.needs_input && workflow.kind != WorkflowKind::Graph {
        return Err(Error::invalid(format!("workflow `{}` needs an input, and the one given is empty", workflow.name)));
    }
    Ok(())
}

pub fn check_size(what: &str, bytes: usize) -> Result<()> {
    if bytes <= limits::INPUT_BYTES {
        return Ok(());
    }
    let limit = bytesize::ByteSize(limits::INPUT_BYTES as u64);
    Err(Error::invalid(format!("{what} is larger than {limit}")).hint("put it in a file, and give the file's path"))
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
