//! The adapter for Codex.

mod argv;
mod rollout;
mod stream;

pub(super) use argv::build;
pub(super) use stream::Codex;
