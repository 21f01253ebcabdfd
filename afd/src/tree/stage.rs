//! Works out the git tree that holds the run's own work and nothing else.

use std::collections::{BTreeSet, HashSet};

use git2::Oid;
use serde::{Deserialize, Serialize};

use super::{
    Tracker,
    listing::{self, Entry, Finder, LINK},
    objects::{self, SUBMODULE_MODE, Version, Versions},
    paths::{ancestors, split},
    snapshot::Snapshot,
    tree_builder::{Edits, TreeBuilder},
};
use crate::config::{Error, Result};

/// A change that no commit of the run can carry. It stays in the work tree.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOut {
    pub path: String,
    pub why: String,
}

pub(super) struct Staged {
    pub parent: String,
    pub tree: String,
    pub left_out: Vec<LeftOut>,
}

/// All that is known of one path that may have changed.
struct Candidate<'a> {
    file: Entry,
    /// The file before the run's own work, where that may differ from the base commit's.
    start: Option<&'a Entry>,
    original: Version,
    committed: Version,
}

impl Candidate<'_> {
    fn is_untouched(&self) -> bool {
        self.start.is_some_and(|start| (start.mode, &start.id) == (self.file.mode, &self.file.id))
    }
}

enum Outcome {
    /// The file as it is in the work tree.
    Whole,
    Becomes(Version),
    Overlaps,
}

/// Whether the file's bytes are that very blob.
fn is_version(entry: &Entry, version: Version) -> bool {
    version.map_or(!entry.has_content(), |(mode, oid)| entry.id == oid.as_bytes() && entry.git_mode() == mode)
}

impl Tracker {
    pub(super) fn tip(&self) -> Result<String> {
        self.checkout.tip()?.ok_or_else(|| {
            let branch = self.checkout.branch.as_deref().unwrap_or("that the checkout is on");
            Error::conflict(format!("the branch {branch} is gone")).hint("create it again, or start a new run")
        })
    }

    /// The run's work on top of its branch. `only` limits it to some paths, as [`Change`](super::Change) spells them.
    pub(super) fn stage(&mut self, builder: &TreeBuilder, only: Option<&[String]>) -> Result<Staged> {
        // With no record of how the tree began, every file in it may be work.
        let first = if self.ledger.first.is_empty() { Vec::new() } else { self.load(&self.ledger.first)?.tree };
        let now = self.snapshot()?;
        let (now, parent, held) = (self.load(&now)?, self.tip()?, self.held()?);
        let paths = self.paths_to_stage(builder, &first, &now, &parent, only)?;
        let (tip, base) =
            (Versions::of(&builder.objects, &parent)?, Versions::of(&builder.objects, &self.checkout.base.sha)?);
        let (mut files, mut first) = (Finder::new(&self.store, &now.tree), Finder::new(&self.store, &first));
        let (mut edits, mut left_out) = (Edits::default(), Vec::new());
        let mut leave_out = |path: &[u8], why: &str| left_out.push(LeftOut { path: self.shown(path), why: why.into() });
        let is_submodule = |path: &[u8]| matches!(tip.get(path), Ok(Some((SUBMODULE_MODE, _))));
        let is_repository =
            |path: &[u8]| self.ledger.nested.iter().any(|nested| nested.path == path) || is_submodule(path);
        let test_output: HashSet<_> = self.ledger.test_output.iter().collect();
        for path in paths {
            let at_first = first.find(&path)?;
            let start = held.get(&path).or(self.checkout.is_in_place().then_some(&at_first));
            let mut it =
                Candidate { file: files.find(&path)?, start, original: base.get(&path)?, committed: tip.get(&path)? };
            if test_output.contains(&path) && !it.is_untouched() {
                it.start = None;
            }
            let outside_sparse = !it.file.exists() && !at_first.exists() && it.original.is_some();
            if it.file.ignored || outside_sparse || is_submodule(&path) {
                continue;
            }
            if ancestors(&path).any(is_repository) {
                if !it.is_untouched() {
                    leave_out(&path, "it is inside a submodule, so it has to be committed there");
                }
                continue;
            }
            match self.outcome(builder, &it)? {
                Outcome::Whole => edits.files.push(path),
                Outcome::Becomes(version) => {
                    edits.versions.extend((version != it.committed).then_some((path, version)))
                }
                Outcome::Overlaps => leave_out(&path, self.overlap()),
            }
        }
        // A command may have moved a submodule to another commit.
        for refs in now.state.refs.iter().filter(|refs| !self.checkout.is_in_place() && is_submodule(&refs.path)) {
            let commit = Oid::from_str_ext(&refs.commit, self.store.format).ok().map(|oid| (SUBMODULE_MODE, oid));
            if commit.is_some() && tip.get(&refs.path)? != commit {
                edits.versions.insert(refs.path.clone(), commit);
            }
        }
        Ok(Staged { tree: builder.tree(&parent, &edits)?, parent, left_out })
    }

    fn paths_to_stage(
        &self,
        builder: &TreeBuilder,
        first: &[u8],
        now: &Snapshot,
        tip: &str,
        only: Option<&[String]>,
    ) -> Result<BTreeSet<Vec<u8>>> {
        let deltas = listing::compare(&self.store, first, &now.tree)?;
        if !first.is_empty() {
            self.refuse_changed_filters(deltas.iter().map(|delta| delta.path()))?;
        }
        let mut paths: BTreeSet<_> = deltas.into_iter().map(|delta| delta.before.path).collect();
        // An earlier commit may have a change that has been undone since.
        paths.extend(
            objects::changed(&builder.objects, &self.checkout.base.sha, tip)?.into_iter().map(|change| change.0),
        );
        paths.retain(|path| !self.checkout.is_copied(path) && split(path).1 != b".git");
        if let Some(only) = only.map(HashSet::<&String>::from_iter) {
            paths.retain(|path| only.contains(&self.shown(path)));
        }
        Ok(paths)
    }

    fn outcome(&self, builder: &TreeBuilder, it: &Candidate) -> Result<Outcome> {
        if is_version(&it.file, it.committed) {
            return Ok(Outcome::Becomes(it.committed));
        }
        let anothers = it.start.filter(|start| !is_version(start, it.original) && !is_version(start, it.committed));
        Ok(match anothers {
            Some(_) if it.is_untouched() => Outcome::Becomes(it.original),
            _ if !it.file.has_content() => Outcome::Becomes(None),
            Some(start) => self.own_part(builder, start, it)?.map_or(Outcome::Overlaps, Outcome::Becomes),
            None => Outcome::Whole,
        })
    }

    /// For a file that `setup` or the user had changed before the run did: the `original` with only the run's change.
    fn own_part(&self, builder: &TreeBuilder, start: &Entry, it: &Candidate) -> Result<Option<Version>> {
        let Candidate { original, committed, .. } = *it;
        if original.is_none() && committed.is_none() {
            return Ok(None);
        }
        let cleaned = |entry: &Entry| -> Result<Version> {
            let path = (entry.kind() != LINK).then_some(entry.path.as_slice());
            let blob = entry.has_content().then(|| builder.blob(self.store.get(&entry.id)?, path));
            Ok(blob.transpose()?.map(|oid| (entry.git_mode(), oid)))
        };
        let start = cleaned(start)?;
        builder.merge(start, if start == committed { committed } else { original }, cleaned(&it.file)?)
    }

    fn overlap(&self) -> &'static str {
        match self.checkout.is_in_place() {
            true => "the run's change to it cannot be told apart from uncommitted work that was there before",
            false => "the run's change to it cannot be told apart from what setup wrote, or what was ignored before",
        }
    }
}
