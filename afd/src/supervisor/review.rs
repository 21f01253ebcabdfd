//! What a person looks at before deciding: the change, and the evidence for it.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::Path,
};

use af_proto as proto;

use super::{Supervisor, chain, view, workplace};
use crate::{
    config::{Error, Result, suggest},
    drivers::name_of,
    record::{Lane, RunState, StepKind, StepState, StepStatus, clip},
    step::SETUP_STEP,
    tree::{self, Diff, Tracker},
};

/// A reply of the diff's stream is sent once it is about this large.
const DIFF_BATCH_BYTES: usize = 1 << 20;

impl Supervisor {
    /// Reads the run's tree, at any time and without disturbing it. `None` if it has none.
    pub(super) fn inspect(&self, run: &RunState) -> Result<Option<Tracker>> {
        let bundle = self.bundle(run.id());
        let Some(checkout) = workplace::checkout(run)? else { return Ok(None) };
        let workspace = bundle.frozen()?.settings.workspace.unwrap_or_default();
        Tracker::inspect(&checkout, &workspace, &bundle.tree_store(), &self.env_of(run.id())).map(Some)
    }

    pub(super) fn current_tree(&self, run: &RunState) -> Result<Option<String>> {
        self.inspect(run)?.map_or(Ok(None), |mut tracker| tracker.current_tree())
    }

    pub fn review(&self, name: &str) -> Result<proto::ReviewReply> {
        let run = self.find(name)?;
        let steps = self.mirror.read_now(|db| db.steps(run.id(), 0))?;
        let mut reply = proto::ReviewReply {
            run: Some(self.view(&run)),
            steps: steps.iter().map(|step| view::step(step, run.status)).collect(),
            base_branch: run.origin.base_branch.clone(),
            builds_on: self.below(&run).next().map(|earlier| earlier.origin.id),
            warnings: run.warnings.clone(),
            ..Default::default()
        };
        let (Some(mut tracker), Some(checkout)) = (self.inspect(&run)?, workplace::checkout(&run)?) else {
            return Ok(reply);
        };
        let (is_own, blot) = (is_own(&run, &steps)?, self.blotter(run.id()));
        for (file, patch) in
            run_diff(&mut tracker, &run, &steps)?.patches(&[], true)?.into_iter().filter(|it| is_own(&it.0))
        {
            if adds_secret(&patch, &blot) {
                reply
                    .warnings
                    .push(format!("{} now holds one of your secrets, which the diff shows as ***", file.path));
            }
            reply.files.push(file_diff(file));
        }
        reply.commits =
            tracker.commits()?.into_iter().map(|it| proto::Commit { sha: it.sha, subject: it.subject }).collect();
        reply.merge_command = checkout.merge_command().filter(|_| !reply.commits.is_empty());
        reply.warnings.extend(conflict_warning(&tracker, checkout.base.branch.as_deref().unwrap_or_default()));
        if let Some(now) = tracker.current_tree()? {
            for step in evidence(&steps) {
                if step.tree_after.as_ref().map_or(Ok(false), |then| tracker.has_moved_on(then, &now))? {
                    reply.stale_steps.push(step.id().into());
                }
            }
            reply.stale_acceptance = run.accepted_tree.as_deref().is_some_and(|then| tree::tree_of(then) != now);
        }
        let sandboxed =
            |step: &StepState| step.attempts.iter().all(|it| !matches!(&*it.start.protection, "off" | "unavailable"));
        if !steps.iter().all(sandboxed) {
            reply.warnings.extend(
                tracker.shared_changes().iter().map(|path| {
                    format!("{path} changed while an unsandboxed step was at work; all worktrees share it")
                }),
            );
        }
        if reply.merge_command.is_some() {
            reply.warnings.extend(self.carried(&run)?.iter().map(chain::warning));
        }
        reply.overlaps = self.overlaps(&run, &checkout.repo.subfolder, &reply.files)?;
        Ok(reply)
    }

    /// Goes by what the other runs' steps recorded, which spares opening each one's tree.
    fn overlaps(&self, run: &RunState, subfolder: &Path, files: &[proto::FileDiff]) -> Result<Vec<proto::Overlap>> {
        let own: HashSet<&str> = files.iter().map(|file| file.path.as_str()).collect();
        let builds_on = |later: &RunState, earlier: &RunState| self.below(later).any(|it| it.id() == earlier.id());
        let mut overlaps = Vec::new();
        for other in self.mirror.read_now(|db| db.runs_in(&[Lane::Review]))? {
            if other.id() == run.id() || other.origin.workspace != run.origin.workspace {
                continue;
            }
            let steps = self.mirror.read_now(|db| db.steps(other.id(), 0))?;
            let changes = steps.into_iter().filter(|step| step.id() != SETUP_STEP).flat_map(|step| step.changes);
            let changed = changes.map(|change| from_top(subfolder, &change.path));
            let paths: BTreeSet<String> = changed.filter(|path| own.contains(path.as_str())).collect();
            if !paths.is_empty() && !builds_on(run, &other) && !builds_on(&other, run) {
                overlaps.push(proto::Overlap { run: other.origin.id, paths: paths.into_iter().collect() });
            }
        }
        Ok(overlaps)
    }

    /// Hands `send` the diff in batches, until it returns false.
    pub fn diff(&self, request: &proto::DiffRequest, mut send: impl FnMut(proto::DiffReply) -> bool) -> Result<()> {
        let run = self.find(&request.run)?;
        let no_tree = || Error::conflict(format!("run {} has no work tree, so it has no diff", run.id()));
        let mut tracker = self.inspect(&run)?.ok_or_else(no_tree)?;
        let steps = self.mirror.read_now(|db| db.steps(run.id(), 0))?;
        let diff = match &request.step {
            None => run_diff(&mut tracker, &run, &steps)?,
            Some(id) => match find_step(&run, steps.iter(), id)? {
                StepState { tree_before: Some(before), tree_after: Some(after), .. } => {
                    tracker.diff_between(before, after)?
                }
                StepState { open: true, .. } => {
                    return Err(Error::conflict(format!("step `{id}` has not finished"))
                        .hint("without `--step`, the diff shows the work so far"));
                }
                _ => return Ok(()),
            },
        };
        let blot = self.blotter(run.id());
        let (mut reply, mut bytes) = (proto::DiffReply::default(), 0);
        let is_own = is_own(&run, &steps)?;
        for (file, mut patch) in diff.patches(&request.paths, !request.stat)?.into_iter().filter(|it| is_own(&it.0)) {
            blot(&mut patch);
            bytes += patch.len() + 100;
            reply.files.push(proto::FileDiff { patch, ..file_diff(file) });
            if bytes >= DIFF_BATCH_BYTES {
                bytes = 0;
                if !send(std::mem::take(&mut reply)) {
                    return Ok(());
                }
            }
        }
        send(reply);
        Ok(())
    }
}

/// A merge that cannot be tried, as in a shallow clone, must not keep a person from the review.
fn conflict_warning(tracker: &Tracker, branch: &str) -> Option<String> {
    let paths = tracker.conflicts().inspect_err(|error| tracing::warn!("{error}")).ok()?;
    let listed = clip(&Vec::from_iter(paths).join(", "), 300);
    (!listed.is_empty()).then(|| format!("{branch} has moved on, and the merge will conflict in {listed}"))
}

/// In place, the checkout may also hold a person's work from before and after, so the diff spans only the run's steps.
fn run_diff(tracker: &mut Tracker, run: &RunState, steps: &[StepState]) -> Result<Diff> {
    let steps = steps.iter().filter(|step| step.id() != SETUP_STEP && !step.invalidated);
    let first = steps.clone().filter(|step| step.tree_before.is_some()).min_by_key(|step| step.started);
    let last = steps.filter(|step| step.tree_after.is_some()).max_by_key(|step| step.ended);
    match (first.and_then(|step| step.tree_before.as_ref()), last.and_then(|step| step.tree_after.as_ref())) {
        (Some(before), Some(after)) if run.origin.in_place.is_some() => tracker.diff_between(before, after),
        _ => tracker.diff(),
    }
}

pub fn adds_secret(patch: &[u8], blot: &impl Fn(&mut [u8])) -> bool {
    let added = patch
        .split_inclusive(|&byte| byte == b'\n')
        .filter_map(|line| line.strip_prefix(b"+"))
        .collect::<Vec<_>>()
        .concat();
    let mut blotted = added.clone();
    blot(&mut blotted);
    blotted != added
}

/// Tells the run's files from those that a person changed in place between two of its steps.
fn is_own(run: &RunState, steps: &[StepState]) -> Result<impl Fn(&tree::FileDiff) -> bool + use<>> {
    let in_place = workplace::checkout(run)?.filter(|checkout| checkout.branch.is_none());
    let own = in_place.map(|checkout| {
        let changes = steps.iter().flat_map(|it| it.attempts.iter().flat_map(|it| &it.changes).chain(&it.changes));
        changes.map(|change| from_top(&checkout.repo.subfolder, &change.path)).collect::<HashSet<_>>()
    });
    Ok(move |file: &tree::FileDiff| {
        own.as_ref().is_none_or(|own| file.old_path.iter().chain([&file.path]).any(|path| own.contains(path)))
    })
}

/// A step records paths from the workspace's folder, and a diff has them from the top of the repository.
fn from_top(subfolder: &Path, path: &str) -> String {
    let below = path.trim_start_matches("../");
    let folder = subfolder.ancestors().nth((path.len() - below.len()) / "../".len());
    folder.unwrap_or(subfolder).join(below).display().to_string()
}

/// The steps whose results a reviewer relies on: the latest run of each command, and of each review.
///
/// Those from before the run's first change only prepared it, provided that another came after to judge it.
fn evidence(steps: &[StepState]) -> impl Iterator<Item = &StepState> {
    let judges = |step: &&StepState| {
        let is_review = step.handoff.as_ref().is_some_and(|handoff| handoff.get("verdict").is_some());
        let is_test = step.heading.kind == StepKind::Command && step.id() != SETUP_STEP;
        step.status == StepStatus::Passed && (is_review || is_test)
    };
    let first_change = steps.iter().position(|step| !step.changes.is_empty() && step.id() != SETUP_STEP);
    let since = first_change.map(|at| &steps[at..]).filter(|since| since.iter().any(|step| judges(&step)));
    let judging = since.unwrap_or(steps).iter().filter(judges);
    let latest: HashMap<_, _> = judging.map(|step| (name_of(step.id()), step.position)).collect();
    steps.iter().filter(move |step| latest.get(&name_of(step.id())) == Some(&step.position))
}

pub fn find_step<'a>(
    run: &RunState,
    steps: impl Iterator<Item = &'a StepState> + Clone,
    id: &str,
) -> Result<&'a StepState> {
    steps.clone().find(|step| step.id() == id).ok_or_else(|| {
        Error::not_found(format!("run {} has no step `{id}`", run.id()))
            .hint(suggest::hint(id, steps.map(StepState::id)))
    })
}

fn file_diff(file: tree::FileDiff) -> proto::FileDiff {
    proto::FileDiff {
        path: file.path,
        old_path: file.old_path,
        status: file.status.name().into(),
        added: file.added as u32,
        removed: file.removed as u32,
        binary: file.binary,
        patch: Vec::new(),
    }
}
