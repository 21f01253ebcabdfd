//! Decides whether a worktree still holds work, and removes one that does not.

use std::{collections::HashSet, ffi::OsStr, os::unix::fs::MetadataExt, path::Path};

use git2::Repository;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::{
    Tracker,
    checkout::RUN_BRANCHES,
    objects::{self, Merge, Version, Versions},
    paths::as_path,
};
use crate::config::{Context, Error, Result};

/// How many of a branch's paths narrow the search for the commit that squashed it.
const SEARCHED_PATHS: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Assessment {
    /// Another branch has its commits, or their change, as after a squash or a rebase.
    Merged,
    /// It changed nothing.
    Empty,
    /// It has work that is in no commit.
    Dirty,
    Unmerged,
    /// There is no worktree: it was removed, or the run was in place.
    Gone,
}

/// The space that a folder takes, with each hard-linked file counted once and no symlink followed.
pub fn disk_usage(path: &Path) -> u64 {
    let mut seen = HashSet::new();
    // A live run's files come and go while they are counted.
    let files = WalkDir::new(path).follow_root_links(false).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
    let counted = files.filter(|file| file.is_dir() || file.nlink() == 1 || seen.insert((file.dev(), file.ino())));
    counted.map(|file| file.blocks() * 512).sum()
}

impl Tracker {
    pub fn assess(&mut self) -> Result<Assessment> {
        if self.checkout.is_in_place() || !self.checkout.root.symlink_metadata().is_ok_and(|root| root.is_dir()) {
            return Ok(Assessment::Gone);
        }
        let tip = self.checkout.tip()?.filter(|_| self.has_work_tree());
        // With no branch to compare them with, or on another one, the files may be anyone's work.
        let Some(tip) = tip.filter(|_| self.head_branch().is_ok_and(|head| head == self.checkout.branch_ref())) else {
            return Ok(Assessment::Dirty);
        };
        let builder = self.tree_builder()?;
        let staged = self.stage(&builder, None)?;
        let deltas = self.deltas(&self.ledger.first, &self.ledger.last)?;
        let held = self.held()?;
        let is_new_repository = |path: &[u8]| path.ends_with(b"/.git") && !held.contains_key(path);
        if !staged.left_out.is_empty()
            || !objects::changed(&builder.objects, &tip, &staged.tree)?.is_empty()
            || deltas.iter().any(|delta| delta.after.exists() && is_new_repository(delta.path()))
        {
            return Ok(Assessment::Dirty);
        }
        let changed = objects::changed(&builder.objects, self.base(), &tip)?;
        Ok(match changed.is_empty() {
            true => Assessment::Empty,
            false if self.is_merged(&builder.objects, &tip, &changed)? => Assessment::Merged,
            false => Assessment::Unmerged,
        })
    }

    /// Removes a merged or empty worktree. A branch with commits stays, so that the run's diff can still be read.
    pub fn remove(&mut self) -> Result<()> {
        let root = self.checkout.root.display().to_string();
        let branch = self.checkout.branch.clone().unwrap_or_default();
        let (fault, remedy) = match self.assess()? {
            _ if self.checkout.is_in_place() || !self.checkout.repo.common_dir.is_dir() => return Ok(()),
            Assessment::Merged | Assessment::Empty | Assessment::Gone => return self.checkout.discard(&self.users_git),
            Assessment::Dirty => ("has uncommitted work", "commit it".to_string()),
            Assessment::Unmerged => ("has work that no other branch has", format!("merge {branch}")),
        };
        Err(Error::conflict(format!("the worktree {root} {fault}"))
            .hint(format!("{remedy} first, or give it up with `git worktree remove --force {root}`")))
    }

    /// Removes the worktree whatever it holds, for a caller that knows it to hold no work.
    pub fn discard(&mut self) -> Result<()> {
        self.checkout.discard(&self.users_git)
    }

    fn is_merged(&self, objects: &Repository, tip: &str, changed: &[(Vec<u8>, Version, Version)]) -> Result<bool> {
        // The branches of runs do not count, pushed or not.
        let others = ["--exclude=af/*", "--branches", "--exclude=*/af/*", "--remotes", "HEAD"];
        let git = self.users_git.with_env("GIT_LITERAL_PATHSPECS", "1");
        let is_users = |head: git2::Reference| !head.name_bytes().starts_with(RUN_BRANCHES.as_bytes());
        let has_own_head = objects::open(&self.checkout.repo.git_dir)?.head().is_ok_and(is_users);
        let others = &others[..others.len() - usize::from(!has_own_head)];
        if git.run(&[&["rev-list", "--max-count=1", tip, "--not"], others].concat())?.is_empty() {
            return Ok(true);
        }
        let since_base = format!("^{}", self.base());
        let words = [&["rev-list", "--full-history", "--reverse", &since_base], others, &["--"]].concat();
        let paths = changed.iter().take(SEARCHED_PATHS).map(|(path, ..)| as_path(path).as_os_str());
        let candidates = git.line(&words.into_iter().map(OsStr::new).chain(paths).collect::<Vec<_>>())?;
        for commit in candidates.lines() {
            if holds_change(objects, commit, changed)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether merging the change into a commit would change nothing.
fn holds_change(repository: &Repository, commit: &str, changed: &[(Vec<u8>, Version, Version)]) -> Result<bool> {
    let tree = Versions::of(repository, commit)?;
    for (path, old, new) in changed {
        let theirs = tree.get(path)?;
        let merged = match objects::merge(repository, *old, theirs, *new)? {
            Merge::Is(version) => version,
            Merge::New(mode, content) => Some((mode, repository.blob(&content).cannot("hash a file")?)),
            Merge::Conflict => return Ok(false),
        };
        if merged != theirs {
            return Ok(false);
        }
    }
    Ok(true)
}
