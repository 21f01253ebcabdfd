//! Where a run does its work, as its trace records it.

use std::{fs, path::PathBuf};

use git2::ObjectFormat;
use serde::{Deserialize, Serialize};

use super::{
    Base, Repository,
    git::{self, Config, Git},
    objects,
    paths::{as_bytes, as_path},
};
use crate::config::{Env, Result, Workspace};

/// Where the branches of runs are.
pub const RUN_BRANCHES: &str = "refs/heads/af/";

/// Git has no helper for this scheme, and says so with its name.
const NOWHERE: &str = "agentflows-steps-do-not-push://";
/// Pushes to these fail whichever repository they come from. Paths are left, since test suites push to their own.
const NETWORK_PREFIXES: [&str; 4] = ["https://", "ssh://", "git://", "git@"];

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkout {
    pub repo: Repository,
    /// The top of the run's worktree; in place, of the user's checkout.
    pub root: PathBuf,
    /// Where steps run: `root`, and the workspace's subfolder.
    pub cwd: PathBuf,
    pub git_dir: PathBuf,
    /// `af/ID`, or `None` in place.
    pub branch: Option<String>,
    pub base: Base,
    /// The user's checkout had uncommitted changes, and the worktree does not.
    pub uncommitted_left_out: bool,
    /// The files and folders that were copied in, below `root`.
    pub copied: Vec<PathBuf>,
    pub(super) settings: Settings,
}

/// Git's config as it was before any agent ran.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Settings {
    pub filters: Config,
    pub global_excludes: Option<PathBuf>,
    /// `core.hooksPath`, where that is a folder of the work tree.
    pub hooks_in_tree: Option<PathBuf>,
    pub ignore_case: bool,
    pub converts_line_ends: bool,
    pub skip_lfs: bool,
    pub sparse: bool,
}

impl Settings {
    pub fn read(git: &Git, repo: &Repository, workspace: &Workspace, env: &Env) -> Result<Self> {
        let all = git.config()?;
        let config: Config = all.iter().cloned().collect();
        let is_true = |key| config.get(key).is_some_and(|value| git2::Config::parse_bool(value).unwrap_or(false));
        let variable = |name| env.get(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let path = |value: &String| match value.strip_prefix("~/") {
            Some(rest) => Some(variable("HOME")?.join(rest)),
            None => (!value.is_empty()).then(|| repo.top.join(value)),
        };
        let config_home = || variable("XDG_CONFIG_HOME").or_else(|| Some(variable("HOME")?.join(".config")));
        // The repository's own value: the last is the one that turns hooks off for us.
        let hooks = all.iter().rfind(|(key, value)| key == "core.hookspath" && value != "/dev/null");
        let hooks =
            hooks.and_then(|(_, value)| Some(path(value)?.strip_prefix(&repo.top).ok()?.components().collect()));
        Ok(Self {
            filters: git::filters_in(&all),
            global_excludes: match config.get("core.excludesfile") {
                Some(value) => path(value),
                None => config_home().map(|folder| folder.join("git/ignore")),
            },
            hooks_in_tree: hooks,
            ignore_case: is_true("core.ignorecase"),
            converts_line_ends: is_true("core.autocrlf")
                || config.get("core.eol").is_some_and(|eol| eol.eq_ignore_ascii_case("crlf")),
            skip_lfs: workspace.skip_lfs,
            sparse: false,
        })
    }
}

impl Checkout {
    pub fn is_in_place(&self) -> bool {
        self.branch.is_none()
    }

    /// Makes `env` fit for a step: its git finds this checkout, and its `git push` reaches no remote. Nothing is
    /// written to the config that other worktrees share.
    pub fn step_env(&self, env: &Env) -> Result<Env> {
        let mut step_env = env.clone();
        step_env.retain(|name, _| !git::LOCAL_VARIABLES.contains(&name.as_str()));
        let mut rewrite = |kind: &str, url: &str| git::add_config(&mut step_env, &format!("url.{NOWHERE}.{kind}"), url);
        NETWORK_PREFIXES.iter().for_each(|prefix| rewrite("pushInsteadOf", prefix));
        if !self.root.starts_with(&self.repo.top) {
            // The worktree's submodules are clones of those in the user's checkout.
            rewrite("pushInsteadOf", &format!("{}/", self.repo.top.display()));
        }
        for (key, url) in
            self.git(env).config()?.iter().filter(|(key, url)| key.starts_with("remote.") && !url.is_empty())
        {
            match key.rsplit('.').next() {
                Some("url") => rewrite("pushInsteadOf", url),
                // Git does not apply `pushInsteadOf` to an address that is only for pushing.
                Some("pushurl") => rewrite("insteadOf", url),
                _ => {}
            }
        }
        if self.settings.skip_lfs && !self.is_in_place() {
            step_env.insert("GIT_LFS_SKIP_SMUDGE".into(), "1".into());
        }
        Ok(step_env)
    }

    /// What a person types to take the run's work. `None` in place.
    pub fn merge_command(&self) -> Option<String> {
        let branch = self.branch.as_deref()?;
        let top = self.repo.top.to_string_lossy();
        let command = |words: &[&str]| shlex::try_join([&["git", "-C", &top], words].concat()).ok();
        // The work belongs on the branch that it started from, which the checkout may have left.
        let switch = self.base.branch.as_deref().filter(|base| self.is_other_local_branch(base));
        let commands = [switch.and_then(|base| command(&["switch", base])), command(&["merge", branch])];
        Some(commands.into_iter().flatten().collect::<Vec<_>>().join(" && "))
    }

    fn is_other_local_branch(&self, name: &str) -> bool {
        let full_name = format!("refs/heads/{name}");
        let is_other = |repository: git2::Repository| {
            repository.find_reference(&full_name).is_ok()
                && repository.head().is_ok_and(|head| head.name_bytes() != full_name.as_bytes())
        };
        !full_name.starts_with(RUN_BRANCHES) && objects::open(&self.repo.git_dir).is_ok_and(is_other)
    }

    /// Git for this checkout, named by its folders and not by its `.git` file.
    pub(super) fn git(&self, env: &Env) -> Git {
        let mut git = Git::new(&self.root, env)
            .with_env("GIT_DIR", &self.git_dir)
            .with_env("GIT_COMMON_DIR", &self.repo.common_dir)
            .with_env("GIT_WORK_TREE", &self.root);
        if self.settings.skip_lfs {
            git = git.with_env("GIT_LFS_SKIP_SMUDGE", "1");
        }
        // `git sparse-checkout` would turn on an extension in the shared config.
        if self.settings.sparse { git.with_config("core.sparseCheckout", "true") } else { git }
    }

    pub(super) fn branch_ref(&self) -> Option<String> {
        self.branch.as_ref().map(|branch| format!("refs/heads/{branch}"))
    }

    /// The commit at the tip of the run's branch, or `None` if the branch is gone. In place, HEAD.
    pub(super) fn tip(&self) -> Result<Option<String>> {
        let repository = objects::open(if self.is_in_place() { &self.git_dir } else { &self.repo.common_dir })?;
        Ok(repository.refname_to_id(self.branch_ref().as_deref().unwrap_or("HEAD")).ok().map(|oid| oid.to_string()))
    }

    pub(super) fn object_format(&self) -> ObjectFormat {
        if self.base.sha.len() == 64 { ObjectFormat::Sha256 } else { ObjectFormat::Sha1 }
    }

    pub(super) fn is_copied(&self, path: &[u8]) -> bool {
        self.copied.iter().any(|copied| path.starts_with(as_bytes(copied)) && as_path(path).starts_with(copied))
    }

    /// Removes the locks that a git killed at work leaves on the index, HEAD and the run's branch.
    pub(super) fn clear_locks(&self) {
        let branch = self.branch_ref().map(|name| self.repo.common_dir.join(name + ".lock"));
        let own = ["index.lock", "HEAD.lock"].map(|name| self.git_dir.join(name));
        // If one stays, git names it.
        own.iter().chain(&branch).for_each(|lock| drop(fs::remove_file(lock)));
    }
}
