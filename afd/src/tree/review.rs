//! What a person needs to judge a run. All of it works on a tracker from [`Tracker::inspect`].

use std::collections::HashSet;

use git2::{FileMode, Oid, Repository, build::TreeUpdateBuilder};
use serde::{Deserialize, Serialize};

use super::{
    Diff, Tracker,
    listing::{self, Delta, Entry},
    objects::{self, LARGE_BYTES},
    paths::{as_path, text},
    tree_of,
};
use crate::config::{Context, Result};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommitSummary {
    pub sha: String,
    pub subject: String,
}

impl Tracker {
    /// The run's work against its base, uncommitted work included, as a merge would bring it.
    pub fn diff(&mut self) -> Result<Diff> {
        let from = self.base().to_string();
        match self.checkout.tip()?.filter(|_| !self.checkout.is_in_place()) {
            Some(_) if self.has_work_tree() => {
                let builder = self.tree_builder()?;
                let to = self.stage(&builder, None)?.tree;
                Ok(Diff { objects: builder.objects, from, to, _private: Some(builder.dir) })
            }
            Some(to) => Ok(Diff { objects: self.objects()?, from, to, _private: None }),
            // In place the files have moved on since, so the snapshots are the record; so they are with no branch.
            None if self.ledger.first.is_empty() => self.diff_of(&[]),
            None => {
                let held = self.held()?;
                let mut deltas = self.deltas(&self.ledger.first, &self.ledger.last)?;
                for delta in &mut deltas {
                    delta.before = held.get(delta.path()).unwrap_or(&delta.before).clone();
                }
                self.diff_of(&deltas)
            }
        }
    }

    /// What changed between two snapshots, byte for byte. Ignored and copied files are left out, as they hold secrets.
    pub fn diff_between(&self, before: &str, after: &str) -> Result<Diff> {
        self.diff_of(&self.deltas(before, after)?)
    }

    /// What to compare with [`tree_of`] a snapshot that evidence was given for. `None` once the work tree is gone.
    pub fn current_tree(&mut self) -> Result<Option<String>> {
        self.has_work_tree().then(|| Ok(tree_of(&self.snapshot()?).into())).transpose()
    }

    /// Whether the work has changed from a step's snapshot to the tree `now`. What the tests leave behind is not work.
    pub fn has_moved_on(&self, then: &str, now: &str) -> Result<bool> {
        if tree_of(then) == now {
            return Ok(false);
        }
        let (held, output) =
            (self.held()?, HashSet::<&[u8]>::from_iter(self.ledger.test_output.iter().map(Vec::as_slice)));
        let is_output = |delta: &Delta| output.contains(delta.path()) && held.get(delta.path()) == Some(&delta.after);
        let now = hex::decode(now).cannot("read a tree's id")?;
        Ok(!listing::compare(&self.store, &self.load(then)?.tree, &now)?.iter().all(is_output))
    }

    /// Whether the run's branch differs from its base. Never in place, where a run has no branch.
    pub fn has_changes(&self) -> Result<bool> {
        let Some(tip) = self.checkout.tip()?.filter(|_| !self.checkout.is_in_place()) else { return Ok(false) };
        let objects = self.objects()?;
        Ok(objects::tree(&objects, &tip)?.id() != objects::tree(&objects, self.base())?.id())
    }

    /// The commits on the run's branch, oldest first. In place, the run's record has them.
    pub fn commits(&self) -> Result<Vec<CommitSummary>> {
        let Some(tip) = self.checkout.tip()?.filter(|_| !self.checkout.is_in_place()) else { return Ok(Vec::new()) };
        let repository = objects::open(&self.checkout.repo.common_dir)?;
        let list = || -> Result<Vec<CommitSummary>, git2::Error> {
            let mut walk = repository.revwalk()?;
            walk.push_range(&format!("{}..{tip}", self.base()))?;
            walk.set_sorting(git2::Sort::TOPOLOGICAL | git2::Sort::REVERSE)?;
            let summary = |commit: git2::Commit| CommitSummary {
                sha: commit.id().to_string(),
                subject: text(commit.summary_bytes().unwrap_or_default()),
            };
            walk.map(|oid| repository.find_commit(oid?).map(summary)).collect()
        };
        list().cannot("list the run's commits")
    }

    /// The repository's hooks and config files that changed while a step of a worktree run was at work. Only a sandbox
    /// can rule out that the step did it.
    pub fn shared_changes(&self) -> &[String] {
        &self.ledger.shared_changes
    }

    pub(super) fn has_work_tree(&self) -> bool {
        self.checkout.root.symlink_metadata().is_ok_and(|root| root.is_dir()) && self.checkout.git_dir.is_dir()
    }

    pub(super) fn objects(&self) -> Result<Repository> {
        objects::view(&self.checkout.repo.common_dir, self.store.format, None)
    }

    fn diff_of(&self, deltas: &[Delta]) -> Result<Diff> {
        let objects = self.objects()?;
        let shown = || deltas.iter().filter(|delta| !delta.ignored() && !self.checkout.is_copied(delta.path()));
        let from = self.tree_in_memory(&objects, shown().map(|delta| &delta.before))?;
        let to = self.tree_in_memory(&objects, shown().map(|delta| &delta.after))?;
        Ok(Diff { objects, from, to, _private: None })
    }

    fn tree_in_memory<'a>(&self, objects: &Repository, entries: impl Iterator<Item = &'a Entry>) -> Result<String> {
        let mut builder = TreeUpdateBuilder::new();
        for entry in entries.filter(|entry| entry.has_content()) {
            let blob = match self.store.size(&entry.id) {
                None => Oid::from_bytes(&entry.id),
                Some(size) if size > LARGE_BYTES => objects.blob(&[b"\0", entry.id.as_slice()].concat()),
                Some(_) => objects.blob(&self.store.get(&entry.id)?),
            };
            let mode = match entry.git_mode() {
                0o120000 => FileMode::Link,
                0o100755 => FileMode::BlobExecutable,
                _ => FileMode::Blob,
            };
            builder.upsert(as_path(&entry.path), blob.cannot("load a file")?, mode).cannot("compare two snapshots")?;
        }
        let empty = objects.treebuilder(None).and_then(|empty| objects.find_tree(empty.write()?));
        Ok(empty.and_then(|empty| builder.create_updated(objects, &empty)).cannot("compare two snapshots")?.to_string())
    }
}
