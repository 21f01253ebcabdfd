//! The write boundary: judges what a step changed, and undoes what it may not.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{
    Change, Policy, SnapshotId, Tracker, Violation,
    listing::{Delta, Finder, OPAQUE},
    paths::ancestors,
    policy::Judged,
    rollback::Saved,
    snapshot::Snapshot,
};
use crate::config::{Error, Result};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Enforced {
    /// The tree once the boundary was done with it.
    pub after: SnapshotId,
    /// The changes that are in bounds, and stay.
    pub changes: Vec<Change>,
    /// Any of these fails the step.
    pub violations: Vec<Violation>,
    /// What a person should know, though it is no fault of the step's.
    pub notes: Vec<String>,
}

impl Tracker {
    /// Rolls back what changed since `before` against the policy, having first saved it in `save_dir`.
    ///
    /// Each check needs a `save_dir` of its own, which is made only if something is saved. Repeating a check that was
    /// cut off finishes the rollback, and gives the violations of both calls.
    pub fn enforce(&mut self, before: &str, policy: &Policy, save_dir: &Path) -> Result<Enforced> {
        let (before, bounds) = (self.load(before)?, self.bounds(policy)?);
        let mut saved = Saved::open(&self.store, save_dir)?;
        let mut notes = self.note_shared_changes(&before)?;
        let rules = &before.state.rules;
        // Files come first: git's state may be past mending, and that must not leave them unchecked.
        let mut survey = self.survey(rules, true)?;
        let mut judged = self.judge(&bounds, &before.tree, &survey.tree)?;
        saved.record(&judged.violations)?;
        if saved.has_files() || !judged.offenders.is_empty() {
            self.roll_back(&before, &judged.offenders, &mut saved)?;
            let hollow = self.survey(rules, true)?.hollow;
            self.restore_hollow_folders(&before, &hollow, &saved, &|path| bounds.allows(path))?;
            survey = self.survey(rules, true)?;
            judged = self.judge(&bounds, &before.tree, &survey.tree)?;
            notes.extend(unrestored(&judged)?);
        }
        if policy.guard_git {
            self.guard_git(&before.state, Some(&mut saved))?;
        }
        let after = self.snapshot_after(Some((survey, rules)), &|path| bounds.allows(path))?;
        Ok(Enforced { after, changes: judged.kept, violations: saved.violations, notes })
    }

    /// Judges like [`Tracker::enforce`], but changes nothing: for when a person may have been at work in the tree.
    pub fn report(&mut self, before: &str, policy: &Policy) -> Result<Enforced> {
        let (before, bounds) = (self.load(before)?, self.bounds(policy)?);
        let notes = self.note_shared_changes(&before)?;
        let survey = self.survey(&before.state.rules, true)?;
        let Judged { kept, mut violations, .. } = self.judge(&bounds, &before.tree, &survey.tree)?;
        if policy.guard_git {
            violations.extend(self.guard_git(&before.state, None)?);
        }
        let after = self.snapshot_after(Some((survey, &before.state.rules)), &|path| bounds.allows(path))?;
        Ok(Enforced { after, changes: kept, violations, notes })
    }

    /// Keeps off the branch the files that running the tests made between two snapshots, and gives those that are new.
    /// What they did to any other file is work like any other, and so is a snapshot.
    pub fn hold_test_output(&mut self, before: &str, after: &str) -> Result<Vec<String>> {
        let (held, first) = (self.held()?, self.load(&self.ledger.first)?.tree);
        let (mut first, mut output, mut new) = (Finder::new(&self.store, &first), Vec::new(), Vec::new());
        for delta in self.deltas(before, after)? {
            let is_own = !delta.before.exists() || held.get(delta.path()) == Some(&delta.before);
            let is_spare = delta.after.has_content() && !delta.ignored() && !is_expectation(delta.path());
            if is_own && is_spare && !first.find(delta.path())?.exists() {
                new.extend((!held.contains_key(delta.path())).then(|| delta.path().to_vec()));
                output.push(delta.after);
            }
        }
        let shown = new.iter().map(|path| self.shown(path)).collect();
        if !output.is_empty() {
            self.ledger.test_output.extend(new);
            self.hold(output)?;
            self.save_ledger()?;
        }
        Ok(shown)
    }

    fn note_shared_changes(&mut self, before: &Snapshot) -> Result<Vec<String>> {
        let changed = self.shared_deltas(&before.state)?;
        self.ledger.shared_changes.extend(changed.iter().cloned());
        self.ledger.shared_changes.sort();
        self.ledger.shared_changes.dedup();
        let note = |path| format!("the repository's shared {path} changed during the step, and was left as it is");
        Ok(changed.iter().map(note).collect())
    }
}

/// Notes on what no rollback can bring back. Any other offender that is left means that the boundary does not hold.
fn unrestored(judged: &Judged) -> Result<Vec<String>> {
    let note = |(delta, Violation { path, .. }): (&Delta, &Violation)| match delta.before.kind() {
        OPAQUE => Ok(format!("{path} could not be restored: no copy is kept of a nested repository or a special file")),
        _ => Err(Error::conflict(format!("{path} changed again while it was being rolled back"))
            .hint("stop whatever is writing to the work tree, then resume the run")),
    };
    judged.offenders.iter().zip(&judged.violations).map(note).collect()
}

/// A snapshot is what a later run of the tests compares with, as Jest, Vitest, insta, syrupy and Playwright name theirs.
fn is_expectation(path: &[u8]) -> bool {
    path.ends_with(b".snap") || ancestors(path).any(|it| it.ends_with(b"__snapshots__") || it.ends_with(b"-snapshots"))
}
