//! Brings a change from elsewhere in the repository into the work tree, as plain changes.

use std::fs::{self, File};

use serde::{Deserialize, Serialize};

use super::{
    Change, ChangeKind, Checkout, Tracker,
    git::{Git, nul_terminated},
    listing::Finder,
    objects::{self, SUBMODULE_MODE, Version, Versions},
    paths::{ancestors, as_path, records},
    snapshot::TransferIntent,
    tree_builder::{Edits, TreeBuilder},
    writer::Writer,
};
use crate::config::{Context, Error, Result};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Captured {
    /// The commit that the change starts from. HEAD is there, so `git diff HEAD` shows the change.
    pub base: String,
    /// Empty when there is nothing to review.
    pub files: Vec<Change>,
}

impl Tracker {
    /// Puts a change up for review in the run's tree: a range (`A..B`, from where they parted) or one commit, or
    /// with `None` what is uncommitted in the user's checkout, which is left as it is.
    pub fn capture(&mut self, range: Option<&str>) -> Result<Captured> {
        let builder = self.tree_builder()?;
        let users_git = self.users_git.with_filters(&self.checkout.settings.filters)?;
        let (from, to) = match range {
            Some(range) => self.resolve_range(range, &users_git)?,
            None => (self.checkout.repo.resolve_base(None)?.sha, self.uncommitted_tree(&builder, &users_git)?),
        };
        let changed = objects::changed(&builder.objects, &from, &to)?;
        if !self.checkout.is_in_place() {
            self.transfer(&builder, &self.checkout.base.sha.clone(), &to, true)?;
            self.ledger.base.clone_from(&from);
            self.save_ledger()?;
            self.move_head(&from)?;
            // So that `git diff` shows new files too.
            let added =
                changed.iter().filter(|(_, old, new)| old.is_none() && new.is_some_and(|new| new.0 != SUBMODULE_MODE));
            let added = nul_terminated(added.map(|change| &change.0));
            if !added.is_empty() {
                let git =
                    self.git.with_filters(&self.checkout.settings.filters)?.with_env("GIT_LITERAL_PATHSPECS", "1");
                git.feed(&["add", "-Nf", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"], added)?;
            }
        }
        Ok(Captured { base: from, files: self.as_changes(&changed) })
    }

    /// Brings in what another run of this repository committed. A conflict changes nothing.
    pub fn adopt(&mut self, other: &Checkout) -> Result<Vec<Change>> {
        let tip = other.tip()?.ok_or_else(|| Error::not_found("the branch of the run to adopt is gone"))?;
        let builder = self.tree_builder()?;
        self.transfer(&builder, &other.base.sha, &tip, false)?;
        Ok(self.as_changes(&objects::changed(&builder.objects, &other.base.sha, &tip)?))
    }

    fn resolve_range(&self, range: &str, git: &Git) -> Result<(String, String)> {
        if self.checkout.is_in_place() {
            return Err(Error::invalid("a range of commits cannot be put into an in_place workspace")
                .hint("use `isolation: worktree`, or review the uncommitted change"));
        }
        let commit = |name: &str| self.checkout.repo.resolve_base(Some(name.trim()).filter(|name| !name.is_empty()));
        let Some((from, to)) = range.split_once("...").or_else(|| range.split_once("..")) else {
            let to = commit(range)?.sha;
            let parent = git.ask(&["rev-parse", "--verify", "--quiet", &format!("{to}^")])?;
            return Ok((
                parent.ok_or_else(|| Error::invalid(format!("`{range}` has no parent to compare it with")))?,
                to,
            ));
        };
        let (from, to) = (commit(from)?.sha, commit(to)?.sha);
        let parted = git.ask(&["merge-base", &from, &to])?;
        Ok((parted.ok_or_else(|| Error::invalid(format!("the two ends of `{range}` share no history")))?, to))
    }

    /// The user's checkout as a tree, staged, unstaged and untracked files included.
    fn uncommitted_tree(&self, builder: &TreeBuilder, users_git: &Git) -> Result<String> {
        let (index, copy) = (self.checkout.repo.git_dir.join("index"), builder.dir.path().join("users-index"));
        let copy_index = || {
            fs::copy(&index, &copy)?;
            File::open(&copy)?.set_modified(index.metadata()?.modified()?)
        };
        copy_index().cannot_at("copy", &index)?;
        let git = users_git.with_env("GIT_INDEX_FILE", &copy).with_config("core.splitIndex", "false");
        let listed = git.run(&["ls-files", "-z", "--modified", "--others", "--exclude-standard"])?;
        // A name with a slash at its end is a repository of its own.
        let is_wanted = |path: &&[u8]| !path.ends_with(b"/") && !self.checkout.is_copied(path);
        let files: Vec<Vec<u8>> = records(&listed).filter(is_wanted).map(Vec::from).collect();
        git.feed(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], nul_terminated(&files))?;
        git.line(&["write-tree"])
    }

    /// Carries the change from `ancestor` to `source` over to the files. With `overwrite`, `source` wins a conflict.
    fn transfer(&mut self, builder: &TreeBuilder, ancestor: &str, source: &str, overwrite: bool) -> Result<()> {
        let intent = match self.ledger.transfer.clone().filter(|intent| intent.source == source) {
            Some(unfinished) => unfinished,
            None => self.plan_transfer(builder, ancestor, source, overwrite)?,
        };
        self.ledger.transfer = Some(intent.clone());
        self.save_ledger()?;
        let changed = objects::changed(&builder.objects, &intent.from, &intent.to)?;
        let writer = Writer::new(&self.checkout.root);
        for (path, ..) in changed.iter().filter(|(_, _, new)| new.is_none()) {
            if !self.checkout.root.join(as_path(path)).symlink_metadata().is_ok_and(|found| found.is_dir()) {
                writer.remove(path)?;
                ancestors(path).rev().try_for_each(|folder| writer.remove_if_empty(folder))?;
            }
        }
        fs::create_dir_all(&self.checkout.cwd).cannot_at("create", &self.checkout.cwd)?;
        let written = changed.iter().filter(|(_, _, new)| new.is_some()).map(|change| &change.0);
        builder.git.run(&["read-tree", &intent.to])?;
        builder.git.feed(&["checkout-index", "--force", "-z", "--stdin"], nul_terminated(written))?;
        self.ledger.transfer = None;
        self.save_ledger()
    }

    fn plan_transfer(
        &mut self,
        builder: &TreeBuilder,
        ancestor: &str,
        source: &str,
        overwrite: bool,
    ) -> Result<TransferIntent> {
        let mut changed = objects::changed(&builder.objects, ancestor, source)?;
        changed.retain(|(_, old, new)| [old, new].into_iter().flatten().all(|(mode, _)| *mode != SUBMODULE_MODE));
        let now_id = self.snapshot()?;
        let own = self.deltas(&self.ledger.first, &now_id)?;
        self.refuse_changed_filters(
            changed.iter().map(|change| change.0.as_slice()).chain(own.iter().map(|delta| delta.path())),
        )?;
        let (now, first) = (self.load(&now_id)?, self.load(&self.ledger.first)?);
        let (mut now, mut first) = (Finder::new(&self.store, &now.tree), Finder::new(&self.store, &first.tree));
        let mut present = Edits::default();
        for (path, old, _) in &changed {
            if now.find(path)?.has_content() {
                present.files.push(path.clone());
            } else {
                // A file outside a sparse checkout is unchanged, not deleted.
                present
                    .versions
                    .insert(path.clone(), old.filter(|_| first.find(path).is_ok_and(|file| !file.exists())));
            }
        }
        let from = builder.tree(&self.tip()?, &present)?;
        let ours = Versions::of(&builder.objects, &from)?;
        let (mut merged, mut conflicts) = (Edits::default(), Vec::new());
        for (path, old, new) in changed {
            match builder.merge(old, ours.get(&path)?, new)?.or(overwrite.then_some(new)) {
                Some(version) => drop(merged.versions.insert(path, version)),
                None => conflicts.push(self.shown(&path)),
            }
        }
        if !conflicts.is_empty() {
            return Err(Error::conflict(format!(
                "this run has other changes to the same lines of {}",
                conflicts.join(", ")
            ))
            .hint("adopt a run before changing the same files, or merge its branch yourself"));
        }
        Ok(TransferIntent { source: source.into(), to: builder.tree(&from, &merged)?, from })
    }

    fn as_changes(&self, changed: &[(Vec<u8>, Version, Version)]) -> Vec<Change> {
        let change = |(path, old, new): &(Vec<u8>, Version, Version)| {
            let kind = match (old, new) {
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Deleted,
                (Some(old), Some(new)) if old.1 == new.1 => ChangeKind::Mode,
                _ => ChangeKind::Modified,
            };
            Change { path: self.shown(path), kind, ignored: false }
        };
        changed.iter().map(change).collect()
    }
}
