//! The work tree as the steps of a run share it: those that may change nothing side by side, any other alone.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::{SETUP_STEP, Stage};
use crate::{
    config::{Error, ErrorKind, Result},
    record::{Change, ChangeKind, Event, Failure, FailureKind, State, StepState, Violation, Watch, crash_point},
    tree::{self, Checkout, Policy, Tracker},
};

/// A snapshot this young stands in for a new one: a write since then is as good as a write during the next step.
const FRESH: Duration = Duration::from_millis(250);

pub struct SharedTree {
    pub checkout: Checkout,
    turns: RwLock<()>,
    inner: Mutex<Inner>,
}

struct Inner {
    tracker: Tracker,
    latest: Option<(String, Instant)>,
    /// Processes in the tree now, and how many have ever entered it.
    inside: u32,
    entered: u64,
    /// Violations that happened among several steps.
    unexplained: u64,
    /// What the trace last said is not watched.
    unwatched: Option<String>,
    /// Why a boundary has been left for recovery to check. Until then, any other write would be taken for a violation.
    unchecked: Option<Error>,
}

impl Inner {
    fn snapshot(&mut self) -> Result<String> {
        match &self.latest {
            // Steps that share the tree must share one snapshot, or one's stray write would be the next one's baseline.
            Some((latest, taken)) if self.inside > 0 || taken.elapsed() < FRESH => Ok(latest.clone()),
            _ => {
                let snapshot = self.tracker.snapshot()?;
                self.latest = Some((snapshot.clone(), Instant::now()));
                Ok(snapshot)
            }
        }
    }
}

/// One process's stay in the tree.
pub struct Turn<'a> {
    pub before: String,
    tree: &'a SharedTree,
    pub(super) had_company: bool,
    entered: u64,
    unexplained: u64,
    _shared: Option<RwLockReadGuard<'a, ()>>,
    _alone: Option<RwLockWriteGuard<'a, ()>>,
}

pub struct Checked {
    pub after: String,
    pub violations: Vec<Violation>,
    /// There was a violation that this step may or may not have caused.
    pub suspect: bool,
}

impl SharedTree {
    pub fn new(checkout: Checkout, tracker: Tracker) -> Self {
        let inner =
            Inner { tracker, latest: None, inside: 0, entered: 0, unexplained: 0, unwatched: None, unchecked: None };
        Self { checkout, turns: RwLock::new(()), inner: Mutex::new(inner) }
    }

    /// The tree as it is between writers.
    pub fn snapshot(&self) -> Result<String> {
        let _no_writer = self.turns.read();
        self.inner.lock().snapshot()
    }

    /// Does something of the engine's own to the tree, with no step in it.
    pub fn alone<T>(&self, act: impl FnOnce(&mut Tracker) -> Result<T>) -> Result<T> {
        let _alone = self.turns.write();
        let mut inner = self.inner.lock();
        inner.unchecked.clone().map_or(Ok(()), Err)?;
        inner.latest = None;
        act(&mut inner.tracker)
    }

    pub(super) fn enter(&self, shared: bool) -> Result<Turn<'_>> {
        let (_shared, _alone) = if shared { (Some(self.turns.read()), None) } else { (None, Some(self.turns.write())) };
        let mut inner = self.inner.lock();
        inner.unchecked.clone().map_or(Ok(()), Err)?;
        let (before, had_company) = (inner.snapshot()?, inner.inside > 0);
        inner.inside += 1;
        inner.entered += 1;
        let (entered, unexplained) = (inner.entered, inner.unexplained);
        Ok(Turn { before, tree: self, had_company, entered, unexplained, _shared, _alone })
    }

    pub(super) fn changes_of(&self, step: &StepState, after: &str) -> Result<Vec<Change>> {
        let attempts = step.valid_attempts();
        let own: BTreeSet<&str> =
            attempts.iter().flat_map(|it| &it.changes).map(|change| change.path.as_str()).collect();
        let Some(before) = step.tree_before.as_ref().filter(|_| !own.is_empty()) else { return Ok(Vec::new()) };
        let mut changes = recorded_changes(self.inner.lock().tracker.changes(before, after)?);
        changes.retain(|change| own.contains(change.path.as_str()));
        Ok(changes)
    }

    /// In place, the paths that the run has changed, which are all that it may commit. In a worktree, all of it is the run's.
    pub fn own_paths(&self, state: &State) -> Option<Vec<String>> {
        let steps = state.steps.values().filter(|step| step.id() != SETUP_STEP);
        let changes =
            steps.flat_map(|step| step.valid_attempts().iter().flat_map(|it| &it.changes).chain(&step.changes));
        let paths = || changes.map(|change| change.path.clone()).collect::<BTreeSet<_>>().into_iter().collect();
        self.checkout.branch.is_none().then(paths)
    }
}

impl Turn<'_> {
    /// Checks the boundary, rolls back what crossed it, and records both.
    pub(super) fn leave(self, stage: &Stage, step: &str, attempt: u32, watch: &Watch) -> Result<Checked> {
        self.check(stage, step, attempt, watch).inspect_err(|error| {
            if error.kind == ErrorKind::DiskFull {
                self.tree.inner.lock().unchecked = Some(error.clone());
            }
        })
    }

    fn check(&self, stage: &Stage, step: &str, attempt: u32, watch: &Watch) -> Result<Checked> {
        let mut inner = self.tree.inner.lock();
        let enforced = inner.tracker.enforce(&watch.tree, &policy(watch), &stage.recorder.bundle.saved(step, attempt));
        if inner.inside == 1 {
            inner.latest = enforced.as_ref().ok().map(|enforced| (enforced.after.clone(), Instant::now()));
        }
        let enforced = enforced.map_err(|error| error.about("the write boundary could not be checked"))?;
        if !enforced.violations.is_empty() {
            crash_point("after-rollback");
        }
        let output =
            if watch.runs_tests { inner.tracker.hold_test_output(&watch.tree, &enforced.after)? } else { Vec::new() };
        let had_company = self.had_company || inner.entered != self.entered;
        inner.unexplained += u64::from(had_company && !enforced.violations.is_empty());
        let suspect = inner.unexplained != self.unexplained;
        let unwatched =
            inner.tracker.unwatched().filter(|now| inner.unwatched.replace(now.clone()).as_ref() != Some(now));
        drop(inner);

        let mut notes = enforced.notes;
        notes.extend(output.first().map(|first| {
            let more = if output.len() > 1 { format!(" and {} more", output.len() - 1) } else { String::new() };
            format!("the tests made {first}{more}, which no commit will have")
        }));
        let mut violations = recorded_violations(enforced.violations);
        if suspect && !violations.is_empty() {
            let paths = listed(&std::mem::take(&mut violations));
            notes.push(format!("this step or one beside it wrote {paths}, which was saved and rolled back"));
        }
        let notes = notes.into_iter().map(|text| Event::Note { text, warning: true });
        let checked =
            Event::BoundaryChecked { changes: recorded_changes(enforced.changes), violations: violations.clone() };
        stage.recorder.record_step(
            step,
            notes.chain(unwatched.map(|text| Event::Note { text, warning: false })).chain([checked]),
        )?;
        Ok(Checked { after: enforced.after, violations, suspect })
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.tree.inner.lock().inside -= 1;
    }
}

pub(super) fn recorded_changes(changes: Vec<tree::Change>) -> Vec<Change> {
    let kind = |kind| match kind {
        tree::ChangeKind::Added => ChangeKind::Added,
        tree::ChangeKind::Deleted => ChangeKind::Deleted,
        tree::ChangeKind::Modified | tree::ChangeKind::Mode | tree::ChangeKind::GitState => ChangeKind::Modified,
    };
    // What git ignores reaches no commit, and is no part of the work.
    changes
        .into_iter()
        .filter(|change| !change.ignored)
        .map(|change| Change { path: change.path, kind: kind(change.kind) })
        .collect()
}

pub(super) fn recorded_violations(violations: Vec<tree::Violation>) -> Vec<Violation> {
    violations.into_iter().map(|it| Violation { path: it.path, kind: it.kind.as_str().into(), why: it.why }).collect()
}

/// A command that nothing narrows is the workflow author's own, and may use git.
pub(super) fn policy(watch: &Watch) -> Policy {
    Policy { writes: watch.writes.clone(), guard_git: !watch.writes.is_empty() }
}

pub(super) fn failure(violations: &[Violation]) -> Failure {
    Failure::new(
        FailureKind::Boundary,
        format!("it wrote outside its boundary, which was rolled back: {}", listed(violations)),
    )
}

pub(super) fn listed(violations: &[Violation]) -> String {
    const SHOWN: usize = 10;
    let named = violations.iter().take(SHOWN).map(|it| format!("{} ({}: {})", it.path, it.kind, it.why));
    let more = (violations.len() > SHOWN).then(|| format!("and {} more", violations.len() - SHOWN));
    named.chain(more).collect::<Vec<_>>().join(", ")
}
