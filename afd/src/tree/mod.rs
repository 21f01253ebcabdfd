//! Snapshots, the write boundary, worktrees and git.
