//! What a snapshot holds besides its tree, and what a tracker remembers between snapshots.

use prost::Message;

use super::{
    listing::Entry,
    store::{Id, Store},
};
use crate::config::{Error, Result};

/// `TREE.STATE`: the watched files, and git's own state with the ignore rules. A commit changes only the second part.
pub type SnapshotId = String;

/// The part of a snapshot's id that is equal for equal files. Evidence is stale once this differs.
pub fn tree_of(snapshot: &str) -> &str {
    snapshot.split_once('.').map_or(snapshot, |(tree, _)| tree)
}

#[derive(Clone)]
pub struct Snapshot {
    pub tree: Id,
    pub state: State,
}

impl Snapshot {
    pub fn load(store: &Store, id: &str) -> Result<Self> {
        let parts = id.split_once('.').and_then(|(tree, state)| hex::decode(tree).ok().zip(hex::decode(state).ok()));
        let (tree, state) = parts.ok_or_else(|| Error::damaged(format!("`{id}` is not the id of a snapshot")))?;
        Ok(Self { tree, state: store.get_message(&state)? })
    }

    pub fn save(&self, store: &Store) -> Result<SnapshotId> {
        Ok(format!("{}.{}", hex::encode(&self.tree), hex::encode(store.put(&self.state.encode_to_vec())?)))
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct State {
    #[prost(message, required, tag = 1)]
    pub rules: Rules,
    /// Folders with nothing watched in them. They are no part of the tree, but a rollback leaves them as they were.
    #[prost(message, repeated, tag = 2)]
    pub hollow: Vec<Entry>,
    #[prost(message, repeated, tag = 3)]
    pub areas: Vec<Area>,
    /// The run's repository first, then each one nested in it.
    #[prost(message, repeated, tag = 4)]
    pub refs: Vec<Refs>,
}

/// All that decides which paths are scratch.
#[derive(Clone, PartialEq, Message)]
pub struct Rules {
    /// The user's global ignore file, followed by `info/exclude`.
    #[prost(bytes, tag = 1)]
    pub excludes: Id,
    /// What git's index lists. A tracked file is never scratch.
    #[prost(bytes, tag = 2)]
    pub tracked: Id,
    /// Each folder that has a `.gitignore`, with that file's id.
    #[prost(message, repeated, tag = 3)]
    pub files: Vec<Entry>,
}

/// Some of git's own files, as a tree.
#[derive(Clone, PartialEq, Message)]
pub struct Area {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(bytes, tag = 2)]
    pub tree: Id,
    /// Git rereads files that are as new as its index, so a restored index needs its old time.
    #[prost(int64, tag = 3)]
    pub index_time: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Refs {
    /// The work tree's path below the top folder.
    #[prost(bytes, tag = 1)]
    pub path: Vec<u8>,
    /// The branch that HEAD is on. Empty when it is detached.
    #[prost(string, tag = 2)]
    pub head: String,
    #[prost(string, tag = 3)]
    pub commit: String,
    #[prost(btree_map = "string, string", tag = 4)]
    pub branches: std::collections::BTreeMap<String, String>,
    /// Newest first.
    #[prost(message, repeated, tag = 5)]
    pub stashes: Vec<Stash>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Stash {
    #[prost(string, tag = 1)]
    pub commit: String,
    #[prost(string, tag = 2)]
    pub message: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Ledger {
    #[prost(string, tag = 1)]
    pub first: SnapshotId,
    #[prost(string, tag = 2)]
    pub last: SnapshotId,
    /// A listing, by path, of versions that are not the run's work: what `setup` wrote, and what was scratch before.
    #[prost(bytes, tag = 3)]
    pub held: Id,
    /// When the run's own work began.
    #[prost(int64, tag = 4)]
    pub ready_at: i64,
    /// Submodules and other repositories that were in the tree before any agent was.
    #[prost(message, repeated, tag = 5)]
    pub nested: Vec<Nested>,
    /// Hooks and config of the repository that changed while a step of a worktree run was at work.
    #[prost(string, repeated, tag = 6)]
    pub shared_changes: Vec<String>,
    /// The commit that a captured change starts from, which replaces the checkout's base.
    #[prost(string, tag = 7)]
    pub base: String,
    #[prost(message, optional, tag = 8)]
    pub commit: Option<CommitIntent>,
    #[prost(message, optional, tag = 9)]
    pub transfer: Option<TransferIntent>,
    #[prost(string, tag = 10)]
    pub after_setup: SnapshotId,
    /// The paths in `held` that the tests made. Once any other step changes one, it is the run's work.
    #[prost(bytes, repeated, tag = 11)]
    pub test_output: Vec<Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Nested {
    #[prost(bytes, tag = 1)]
    pub path: Vec<u8>,
    #[prost(bytes, tag = 2)]
    pub git_dir: Vec<u8>,
}

/// The latest commit, recorded before the branch moves so that a repeat finishes it instead of making another.
#[derive(Clone, PartialEq, Message)]
pub struct CommitIntent {
    #[prost(string, tag = 1)]
    pub key: String,
    #[prost(string, tag = 2)]
    pub parent: String,
    #[prost(string, tag = 3)]
    pub sha: String,
    #[prost(int64, tag = 4)]
    pub began: i64,
    #[prost(bool, tag = 5)]
    pub done: bool,
}

/// Files that are being written from a commit, recorded so that a repeat does not take half a file for a conflict.
#[derive(Clone, PartialEq, Message)]
pub struct TransferIntent {
    /// The commit or tree that is being brought in.
    #[prost(string, tag = 1)]
    pub source: String,
    /// The tree of the files as they were, and as they will be.
    #[prost(string, tag = 2)]
    pub from: String,
    #[prost(string, tag = 3)]
    pub to: String,
}
