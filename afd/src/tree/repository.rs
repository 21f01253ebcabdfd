//! The user's repository, and the commit that a run starts from.

use std::path::{Path, PathBuf};

use git2::ErrorCode;
use serde::{Deserialize, Serialize};

use super::{objects, paths::text};
use crate::config::{Context, Error, Result};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repository {
    /// The top folder of the user's checkout.
    pub top: PathBuf,
    /// The workspace's place below it. Empty for the top itself.
    pub subfolder: PathBuf,
    /// The checkout's own git folder.
    pub git_dir: PathBuf,
    /// The git folder that all its worktrees share.
    pub common_dir: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Base {
    pub sha: String,
    /// The branch that it was the tip of, if it was asked for as one.
    pub branch: Option<String>,
}

impl Repository {
    /// The repository whose work tree holds `path`. It starts no process.
    pub fn discover(path: &Path) -> Option<Self> {
        let path = path.canonicalize().ok()?;
        let found = git2::Repository::discover(&path).ok()?;
        let top = found.workdir()?.canonicalize().ok()?;
        Some(Self {
            subfolder: path.strip_prefix(&top).ok()?.into(),
            git_dir: found.path().canonicalize().ok()?,
            common_dir: found.commondir().canonicalize().ok()?,
            top,
        })
    }

    /// Finds the commit that a revision names; with none, the checkout's HEAD.
    pub fn resolve_base(&self, revision: Option<&str>) -> Result<Base> {
        let repository = objects::open(&self.git_dir)?;
        let top = self.top.display();
        if revision.is_none() && repository.head().is_err_and(|error| error.code() == ErrorCode::UnbornBranch) {
            return Err(Error::invalid(format!("the repository at {top} has no commit yet"))
                .hint("make a first commit for runs to start from: git add -A && git commit -m 'First commit'"));
        }
        let revision = revision.unwrap_or("HEAD");
        let (object, reference) = repository.revparse_ext(revision).map_err(|_| {
            Error::invalid(format!("`{revision}` names no commit in {top}"))
                .hint("give a branch, a tag or a commit that the repository has; fetch it first if it is remote")
        })?;
        let commit = object.peel_to_commit().cannot(format_args!("read `{revision}` as a commit"))?;
        let branch = reference.and_then(|reference| reference.resolve().ok());
        let branch = branch.filter(|branch| branch.is_branch() || branch.is_remote());
        Ok(Base { sha: commit.id().to_string(), branch: branch.map(|branch| text(branch.shorthand_bytes())) })
    }
}
