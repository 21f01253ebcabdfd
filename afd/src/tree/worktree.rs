//! Makes a run's worktree and branch, so that it can be cut off anywhere and repeated.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use super::{
    Base, Checkout, Repository, Supervision,
    checkout::Settings,
    copy::copy_in,
    git::{Git, short},
    paths::read_if_present,
    provision,
    seed::Seed,
    threads::side_by_side,
    writer::remove_all,
};
use crate::{
    config::{Context, Env, Error, Isolation, Result, Workspace},
    record::{crash_point, files},
};

impl Checkout {
    /// Gives the place where a run will work: a new worktree at `worktree` on the branch `af/RUN`, or with
    /// `isolation: in_place` the checkout itself. Once it has succeeded, a repeat changes nothing.
    pub fn prepare(
        workspace: &Workspace,
        run_id: &str,
        worktree: &Path,
        base: &Base,
        env: &Env,
        supervision: &Supervision,
    ) -> Result<Self> {
        let repo = Repository::discover(&workspace.path).ok_or_else(|| {
            Error::invalid(format!("{} is not in a git repository", workspace.path.display()))
                .hint("run `git init` there and make a first commit, or correct the workspace's `path`")
        })?;
        let users_git = Git::new(&repo.top, env).supervised(supervision);
        let in_place = Self {
            root: repo.top.clone(),
            cwd: folder_below(&repo.top, &repo.subfolder),
            git_dir: repo.git_dir.clone(),
            branch: None,
            base: base.clone(),
            uncommitted_left_out: false,
            copied: Vec::new(),
            settings: Settings::read(&users_git, &repo, workspace, env)?,
            repo,
        };
        if workspace.isolation == Isolation::InPlace {
            return in_place.starting_from_head();
        }
        let (parent, name) = (worktree.parent().unwrap_or(worktree), worktree.file_name().unwrap_or_default());
        let root =
            fs::create_dir_all(parent).and_then(|()| parent.canonicalize()).cannot_at("create", parent)?.join(name);
        let mut checkout = Self {
            cwd: folder_below(&root, &in_place.repo.subfolder),
            git_dir: in_place.repo.common_dir.join("worktrees").join(name),
            branch: Some(format!("af/{run_id}")),
            root,
            ..in_place
        };
        if let Some(ready) = checkout.finished_earlier()? {
            return Ok(ready);
        }
        checkout.claim()?;
        if let Err(error) = checkout.create(workspace, env, &users_git, supervision) {
            // The cause is worth more than a failure to tidy up after it, and a repeat tidies again.
            if checkout.discard(&Git::new(&checkout.repo.top, env)).is_ok() {
                remove_all(&checkout.unfinished_mark())?;
            }
            return Err(error);
        }
        files::replace_durably(&checkout.ready_mark(), &serde_json::to_vec(&checkout).cannot("record the worktree")?)?;
        remove_all(&checkout.unfinished_mark())?;
        Ok(checkout)
    }

    fn starting_from_head(self) -> Result<Self> {
        let head = self.repo.resolve_base(None)?;
        match &self.base.branch {
            _ if head.sha == self.base.sha => Ok(self),
            // The run waited in the queue while its branch moved on.
            branch if *branch == head.branch && branch.is_some() => Ok(Self { base: head, ..self }),
            branch => {
                let base = branch.as_deref().unwrap_or(short(&self.base.sha));
                Err(Error::conflict(format!("an in_place run works on the checkout as it is, which is not at {base}"))
                    .hint("switch the checkout to it, or use `isolation: worktree`"))
            }
        }
    }

    fn ready_mark(&self) -> PathBuf {
        self.git_dir.join("af-ready.json")
    }

    /// While this exists the worktree holds nobody's work, and may be wiped.
    fn unfinished_mark(&self) -> PathBuf {
        self.root.with_file_name(format!(".{}.unfinished", self.root.file_name().unwrap_or_default().display()))
    }

    fn finished_earlier(&self) -> Result<Option<Self>> {
        let Some(json) = read_if_present(&self.ready_mark())? else { return Ok(None) };
        let ready: Self = serde_json::from_slice(&json).cannot_at("read", &self.ready_mark())?;
        if ready.root != self.root || !self.root.is_dir() {
            return Ok(None);
        }
        remove_all(&self.unfinished_mark())?;
        Ok(Some(ready))
    }

    fn claim(&self) -> Result<()> {
        let owner = read_if_present(&self.git_dir.join("gitdir"))?.map(|link| super::git::line(&link));
        let is_anothers = owner.is_some_and(|link| self.git_dir.join(link).exists());
        let has_files = fs::read_dir(&self.root).is_ok_and(|mut entries| entries.next().is_some());
        if (has_files || is_anothers) && !self.unfinished_mark().exists() {
            let taken = if has_files { &self.root } else { &self.git_dir };
            return Err(Error::conflict(format!("{} is in use, and is not this run's worktree", taken.display()))
                .hint("move it away, then resume the run"));
        }
        // Made in place: it has no content to tear, and a kill would leave a temporary file beside the worktrees.
        files::write(&self.unfinished_mark(), b"")?;
        files::sync(self.root.parent().unwrap_or(&self.root))
    }

    fn create(&mut self, workspace: &Workspace, env: &Env, users_git: &Git, supervision: &Supervision) -> Result<()> {
        provision::check_lfs(self, users_git, env)?;
        self.clear_locks();
        self.remove_folders()?;
        let branch = self.branch.clone().unwrap_or_default();
        if self.tip()?.is_none() {
            // From a commit, not a name, so that no upstream is set and the shared config is not written.
            users_git.run(&["branch", "--no-track", &branch, &self.base.sha])?;
        }
        let registry = self.lock_worktrees()?;
        let add = ["worktree", "add", "--quiet", "--no-checkout"].map(std::ffi::OsStr::new);
        users_git.run(&[add.as_slice(), &[self.root.as_os_str(), branch.as_ref()]].concat())?;
        drop(registry);
        crash_point("in-worktree");

        provision::narrow(self, &workspace.sparse)?;
        let git = self.git(env).supervised(supervision).with_filters(&self.settings.filters)?;
        let users_git = &users_git.with_filters(&self.settings.filters)?;
        // With its usual twenty threads, the status would take the cores from the checkout.
        let on_one_core = users_git.with_config("core.preloadIndex", "false");
        let (checked_out, status) = side_by_side(
            || git.with_config("checkout.workers", "0").run(&["read-tree", "--reset", "-u", "HEAD"]),
            || on_one_core.run(&["status", "--porcelain", "--ignore-submodules=dirty"]),
        )?;
        checked_out?;
        self.uncommitted_left_out = !status?.is_empty();
        if !self.cwd.is_dir() {
            let (subfolder, base) = (self.repo.subfolder.display(), short(&self.base.sha));
            return Err(Error::invalid(format!("the workspace's folder {subfolder} is not checked out at {base}"))
                .hint("commit it first, choose another base, or add it to `sparse`"));
        }
        let submodule_git = Git::new(&self.root, env).supervised(supervision);
        provision::populate_submodules(self, workspace.submodules.as_deref(), &submodule_git)?;
        self.copied = copy_in(self, &workspace.copy, users_git)?;
        if self.tip()?.as_ref() == Some(&self.base.sha) {
            Seed::record(self)?;
        }
        Ok(())
    }

    /// Removes the worktree, and its branch if that has no commit of its own.
    pub(super) fn discard(&self, users_git: &Git) -> Result<()> {
        self.remove_folders()?;
        if let Some(name) = self.branch_ref()
            && self.tip()?.as_ref() == Some(&self.base.sha)
        {
            let _registry = self.lock_worktrees()?;
            users_git.run(&["update-ref", "-d", &name, &self.base.sha])?;
        }
        Ok(())
    }

    /// `git worktree prune` would also drop the user's own worktrees that are on a drive that is not plugged in.
    fn remove_folders(&self) -> Result<()> {
        remove_all(&self.root)?;
        let _registry = self.lock_worktrees()?;
        remove_all(&self.git_dir)
    }

    /// Git fails when it lists worktrees while another is half made, so those moments take turns, across daemons too.
    fn lock_worktrees(&self) -> Result<File> {
        let folder = File::open(&self.repo.common_dir);
        folder.and_then(|folder| folder.lock().map(|()| folder)).cannot_at("lock", &self.repo.common_dir)
    }
}

/// Like `join`, with no slash at the end for an empty subfolder.
fn folder_below(root: &Path, subfolder: &Path) -> PathBuf {
    root.components().chain(subfolder.components()).collect()
}
