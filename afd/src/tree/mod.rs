//! Snapshots, the write boundary, worktrees and git. `docs/boundary.md` gives the rules as a user sees them.
//!
//! A run gets a [`Checkout`] from [`Checkout::prepare`], and then does everything through a [`Tracker`].
//!
//! | Files | Job |
//! |---|---|
//! | `repository`, `checkout`, `worktree`, `provision`, `copy` | Finding a repository and making a run's worktree |
//! | `tracker`, `scan`, `cache`, `sight`, `seed`, `git_state` | Taking snapshots |
//! | `store`, `listing`, `snapshot` | Keeping and comparing them |
//! | `boundary`, `policy`, `globs`, `git_guard`, `shared_refs`, `rollback`, `writer` | Judging a step's changes and undoing them |
//! | `stage`, `tree_builder`, `commit`, `transfer` | Turning changes into commits, and commits into changes |
//! | `review`, `diff`, `conflicts`, `prune` | Reading a run's work, and removing it once it is merged |
//! | `git`, `objects`, `folder`, `paths`, `threads` | The git command, git's objects, open folders, paths as bytes, and threads |

mod boundary;
mod cache;
mod checkout;
mod commit;
mod conflicts;
mod copy;
mod diff;
mod folder;
mod git;
mod git_guard;
mod git_state;
mod globs;
mod listing;
mod objects;
mod paths;
mod policy;
mod provision;
mod prune;
mod repository;
mod review;
mod rollback;
mod scan;
mod seed;
mod shared_refs;
mod sight;
mod snapshot;
mod stage;
mod store;
#[cfg(test)]
mod tests;
mod threads;
mod tracker;
mod transfer;
mod tree_builder;
mod worktree;
mod writer;

pub use boundary::Enforced;
pub use checkout::Checkout;
pub use commit::Committed;
pub use diff::{Diff, FileDiff, FileStatus};
pub use git::Supervision;
pub use globs::escape_glob;
pub use policy::{Change, ChangeKind, Policy, Violation};
pub use prune::{Assessment, disk_usage};
pub use repository::{Base, Repository};
pub use review::CommitSummary;
pub use snapshot::{SnapshotId, tree_of};
pub use stage::LeftOut;
pub use tracker::Tracker;
pub use transfer::Captured;
