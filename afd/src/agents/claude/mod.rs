//! The adapter for Claude Code.

mod argv;
mod stream;

pub(super) use argv::build;
pub(super) use stream::Claude;
