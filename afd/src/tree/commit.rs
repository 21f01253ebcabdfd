//! Commits the run's work: with the repository's filters, and with no hook, signature or prompt.

use std::{collections::BTreeMap, fs, time::Duration};

use bstr::ByteSlice;
use git2::Oid;
use serde::{Deserialize, Serialize};

use super::{
    LeftOut, Tracker,
    cache::{self, SECOND, Stamp},
    git,
    objects::{self, Version},
    paths::{records, text},
    snapshot::CommitIntent,
    stage::Staged,
    tree_builder::{TreeBuilder, set_versions},
};
use crate::{
    config::{Context, Error, Result},
    record::crash_point,
};

const LOCK_POLL: Duration = Duration::from_millis(20);
const LOCK_POLLS: usize = 100;
/// A lock that was taken later than this after a commit began is not that commit's.
const OWN_LOCK_WINDOW: i64 = 10 * SECOND;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Committed {
    /// `None` when there was nothing to commit.
    pub sha: Option<String>,
    /// Relative to the workspace.
    pub files: Vec<String>,
    pub left_out: Vec<LeftOut>,
}

impl Tracker {
    /// Commits what the run changed; in place, of the paths in `only`. A repeat with the same `key` gives the same
    /// commit, wherever the first call was cut off.
    pub fn commit(&mut self, key: &str, message: &str, only: Option<&[String]>) -> Result<Committed> {
        self.require_own_branch()?;
        let builder = self.tree_builder()?;
        let staged = self.stage(&builder, only)?;
        let earlier = self.ledger.commit.clone();
        if earlier.as_ref().is_some_and(|intent| !intent.done) {
            self.clear_locks_after_cut()?;
        }
        let intent = match self.write_commit(&builder, &staged, message)? {
            Some(sha) => {
                self.await_index()?;
                let intent =
                    CommitIntent { key: key.into(), parent: staged.parent, sha, began: cache::now(), done: false };
                self.ledger.commit = Some(intent.clone());
                self.save_ledger()?;
                let subject = message.trim().lines().next().unwrap_or_default();
                self.move_branch(&builder, &intent.parent, &intent.sha, &format!("commit: {subject}"))?;
                Some(intent)
            }
            None => earlier.filter(|intent| intent.key == key && intent.sha == staged.parent),
        };
        let mut committed = Committed { sha: None, files: Vec::new(), left_out: staged.left_out };
        if let Some(intent) = intent {
            let changed = objects::changed(&builder.objects, &intent.parent, &intent.sha)?;
            committed.files = changed.iter().map(|(path, ..)| self.shown(path)).collect();
            committed.sha = Some(intent.sha.clone());
            self.ledger.commit = Some(CommitIntent { done: true, ..intent });
            self.save_ledger()?;
        }
        Ok(committed)
    }

    /// A commit of the run's work as it is now, for a child run to start from. No branch moves.
    pub fn commit_aside(&mut self, only: Option<&[String]>) -> Result<String> {
        let builder = self.tree_builder()?;
        let staged = self.stage(&builder, only)?;
        Ok(self.write_commit(&builder, &staged, "Work in progress in the parent run")?.unwrap_or(staged.parent))
    }

    fn write_commit(
        &self,
        builder: &TreeBuilder,
        Staged { parent, tree, .. }: &Staged,
        message: &str,
    ) -> Result<Option<String>> {
        if objects::tree(&builder.objects, parent)?.id().to_string() == *tree {
            return Ok(None);
        }
        let message = message.replace('\0', "");
        if message.trim().is_empty() {
            return Err(Error::invalid("the commit message is empty").hint("give `message` some text"));
        }
        // Without `useConfigOnly`, git would make up an address from the host's name.
        let mut git = builder.git.with_config("user.useConfigOnly", "true");
        for role in ["AUTHOR", "COMMITTER"] {
            if git.ask(&["var", &format!("GIT_{role}_IDENT")])?.is_none() {
                git = git.with_env(&format!("GIT_{role}_NAME"), "agentflows");
                git = git.with_env(&format!("GIT_{role}_EMAIL"), "agentflows@localhost");
            }
        }
        let message = format!("{}\n", message.trim()).into_bytes();
        Ok(Some(git::line(&git.feed(&["commit-tree", "--no-gpg-sign", "-p", parent, tree], message)?)))
    }

    /// Moves HEAD's branch to a commit, leaving the files as they are.
    pub(super) fn move_head(&self, commit: &str) -> Result<()> {
        if let Some(branch) = self.checkout.branch_ref() {
            self.checkout.clear_locks();
            self.git.run(&["symbolic-ref", "HEAD", &branch])?;
        }
        let tip = self.tip()?;
        if tip != commit {
            self.await_index()?;
            self.move_branch(&self.tree_builder()?, &tip, commit, &format!("reset: moving to {commit}"))?;
        }
        Ok(())
    }

    /// The index goes first, as setting it twice does no harm; then the branch, unless someone else has moved it.
    fn move_branch(&self, builder: &TreeBuilder, from: &str, to: &str, reason: &str) -> Result<()> {
        let git = self.git.with_filters(&self.checkout.settings.filters)?.with_config("core.fsync", "reference");
        let staged = if self.checkout.is_in_place() { Some(self.staged_versions()?) } else { None };
        let mut versions = BTreeMap::new();
        for (path, old, new) in objects::changed(&builder.objects, from, to)? {
            // What the user had staged of the same file stays staged.
            let ours = staged.as_ref().map_or(old, |staged| staged.get(&path).copied().flatten());
            versions.insert(path, builder.merge(old, ours, new)?.unwrap_or(new));
        }
        set_versions(&git, &versions, to.len())?;
        crash_point("before-branch-move");
        git.run(&["update-ref", "-m", reason, "HEAD", to, from])?;
        crash_point("after-branch-move");
        Ok(())
    }

    fn staged_versions(&self) -> Result<BTreeMap<Vec<u8>, Version>> {
        let entry = |record: &[u8]| {
            let (fields, path) = record.split_once_str("\t")?;
            let mut fields = fields.to_str().ok()?.split(' ');
            let mode = i32::from_str_radix(fields.next()?, 8).ok()?;
            Some((path.to_vec(), Some((mode, Oid::from_str_ext(fields.next()?, self.store.format).ok()?))))
        };
        Ok(records(&self.git.run(&["ls-files", "-z", "--stage"])?).filter_map(entry).collect())
    }

    /// The branch that HEAD is on, in full.
    pub(super) fn head_branch(&self) -> Result<Option<String>> {
        let repository = objects::open(&self.checkout.git_dir)?;
        Ok(repository.find_reference("HEAD").cannot("read HEAD")?.symbolic_target_bytes().map(text))
    }

    fn require_own_branch(&self) -> Result<()> {
        let is_merging =
            ["MERGE_HEAD", "rebase-merge", "rebase-apply"].iter().any(|name| self.checkout.git_dir.join(name).exists());
        if is_merging {
            return Err(Error::conflict(format!("a merge or rebase is under way in {}", self.checkout.root.display()))
                .hint("finish or abort it, then resume the run"));
        }
        match &self.checkout.branch {
            Some(branch) if self.head_branch()? != self.checkout.branch_ref() => {
                Err(Error::conflict(format!("the worktree has left the run's branch {branch}"))
                    .hint(format!("run `git switch {branch}` in {}, then resume", self.checkout.root.display())))
            }
            _ => Ok(()),
        }
    }

    /// In a worktree, a lock between steps is one that a killed git left. In place it may be a person's.
    fn await_index(&self) -> Result<()> {
        if !self.checkout.is_in_place() {
            self.checkout.clear_locks();
            return Ok(());
        }
        let lock = self.checkout.git_dir.join("index.lock");
        // An editor's `git status` holds it for a moment.
        for _ in 0..LOCK_POLLS {
            if !lock.exists() {
                return Ok(());
            }
            std::thread::sleep(LOCK_POLL);
        }
        Err(Error::conflict(format!("another git command holds {}", lock.display()))
            .hint("let it finish, or remove that file if no git is running; then resume the run"))
    }

    /// Removes the locks that our own git held when a commit was cut off: those made within moments of its record.
    fn clear_locks_after_cut(&self) -> Result<()> {
        let branch = self.head_branch()?.map(|name| self.checkout.repo.common_dir.join(name + ".lock"));
        let locks = ["index.lock", "HEAD.lock"].map(|name| self.checkout.git_dir.join(name));
        let began = self.ledger.commit.as_ref().map_or(0, |intent| intent.began);
        for lock in locks.iter().chain(&branch) {
            let changed = nix::sys::stat::lstat(lock).map(|stat| Stamp::of(&stat).changed);
            if changed.is_ok_and(|changed| changed - began < OWN_LOCK_WINDOW) {
                fs::remove_file(lock).cannot_at("remove", lock)?;
            }
        }
        Ok(())
    }
}
