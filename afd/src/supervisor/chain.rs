//! Runs that start from another run's branch. Their diff leaves that run's change out, and their merge brings it along.

use std::iter;

use super::{Supervisor, prepare::repository};
use crate::{
    config::{Error, Isolation, Result, Workspace},
    record::{RunState, Status, WorkflowKind},
    tree::Assessment,
};

impl Supervisor {
    /// The runs whose branches lie below `run`'s, nearest first, as far as their records are kept.
    pub(super) fn below(&self, run: &RunState) -> impl Iterator<Item = RunState> {
        iter::successors(self.starts_from(run), |run| self.starts_from(run))
    }

    fn starts_from(&self, run: &RunState) -> Option<RunState> {
        let origin = &run.origin;
        let stored = |id: &str| self.mirror.read(|db| db.run(id)).ok().flatten();
        if let Some(source) = origin.fork.as_ref().map(|fork| &fork.run).or(origin.parent.as_ref().map(|it| &it.run)) {
            return self.starts_from(&stored(source)?);
        }
        stored(origin.after.as_deref().or(origin.base_branch.as_deref()?.strip_prefix("af/"))?).filter(has_own_branch)
    }

    /// The runs whose unmerged work a merge of `run` would bring with it.
    pub(super) fn carried(&self, run: &RunState) -> Result<Vec<RunState>> {
        let mut carried = Vec::new();
        for earlier in self.below(run) {
            match self.inspect(&earlier)?.map(|mut tracker| tracker.assess()).transpose()? {
                Some(Assessment::Merged) => break,
                Some(Assessment::Unmerged | Assessment::Dirty) => carried.push(earlier),
                // `prune` takes only what is merged or empty, but a person removes a worktree to give its work up.
                Some(Assessment::Gone) if !earlier.pruned && earlier.status == Status::Rejected => {
                    carried.push(earlier)
                }
                _ => {}
            }
        }
        Ok(carried)
    }

    /// Work that a person turned down must not reach their branch under another run's name.
    pub(super) fn refuse_rejected_below(&self, run: &RunState) -> Result<()> {
        let Some(rejected) = self.carried(run)?.into_iter().find(|it| it.status == Status::Rejected) else {
            return Ok(());
        };
        let (id, rejected) = (run.id(), rejected.id());
        Err(Error::conflict(format!("run {id} builds on run {rejected}, which you rejected, and would bring its change along"))
            .hint(format!("`afctl revise {rejected} FEEDBACK` reopens that run; or cherry-pick the commits that `afctl review {id}` lists")))
    }
}

pub fn warning(carried: &RunState) -> String {
    let title = if carried.origin.title.is_empty() { &carried.origin.workflow } else { &carried.origin.title };
    let (id, state) = (carried.id(), carried.status);
    format!("merging this also brings in run {id} ({state}: {title}), which it builds on and the diff does not show")
}

/// Whether `run` works on a branch of its own, or will. A run that follows any other only waits for it.
pub fn has_own_branch(run: &RunState) -> bool {
    run.origin.base.is_some() && run.origin.in_place.is_none() && run.origin.kind != WorkflowKind::Batch
}

/// Refuses a run that could never start from the branch of `earlier`.
pub fn check_has_branch(earlier: &RunState, workspace: &Workspace) -> Result<()> {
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
pub fn check_can_follow(earlier: &Workspace, later: &Workspace) -> Result<()> {
    let git_folder = |workspace| repository(workspace).map(|repository| repository.common_dir);
    if earlier.isolation == Isolation::InPlace
        || (later.isolation != Isolation::InPlace && git_folder(earlier)? == git_folder(later)?)
    {
        return Ok(());
    }
    let message = format!("workspace `{}` cannot start from the branch of a run in `{}`", later.name, earlier.name);
    Err(Error::invalid(message).hint("with `after`, leave the workspace out"))
}
