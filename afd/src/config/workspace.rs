//! A workspace with every default filled in, as a run freezes it.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where a run does its work.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    /// In a worktree and on a branch of its own.
    #[default]
    Worktree,
    /// In the checkout itself, one run at a time.
    InPlace,
}

/// What keeps a step's processes from writing outside the work tree.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SandboxMode {
    /// Landlock, where the system has it.
    #[default]
    Auto,
    Off,
    /// podman or docker, with the workspace's `image`.
    Container,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workspace {
    pub name: String,
    /// Absolute and canonical: a repository's top folder, or a folder inside one. Globs are relative to it.
    pub path: PathBuf,
    /// The roster. `None` admits every agent.
    pub agents: Option<Vec<String>>,
    pub isolation: Isolation,
    /// The revision that runs start from. `None` is the checkout's HEAD.
    pub base: Option<String>,
    pub test: Option<String>,
    pub setup: Option<String>,
    /// Globs that no step may change.
    pub protected: Vec<String>,
    /// Globs of ignored files to copy into each worktree.
    pub copy: Vec<String>,
    /// The only folders to check out. Empty means all.
    pub sparse: Vec<String>,
    /// The submodules to populate. `None` means those that the checkout has populated.
    pub submodules: Option<Vec<String>>,
    /// Leave LFS files as pointers (`lfs: false` in the config).
    pub skip_lfs: bool,
    pub sandbox: SandboxMode,
    /// Further absolute paths that sandboxed steps may write.
    pub writable: Vec<PathBuf>,
    pub image: Option<String>,
    /// Cut containers off from the network (`network: false` in the config).
    pub no_network: bool,
    /// A container's memory limit, such as `4g`.
    pub memory: Option<String>,
    /// Let the repository's own agent hooks and MCP servers run.
    pub trust: bool,
    pub max_runs: Option<usize>,
    pub max_unreviewed: Option<usize>,
}
