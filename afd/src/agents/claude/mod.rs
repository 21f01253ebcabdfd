//! The adapter for Claude Code.

mod argv;
mod stream;

pub(super) use argv::{build, show_usage};
pub(super) use stream::Claude;
