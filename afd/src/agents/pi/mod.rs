//! The adapter for pi.

mod argv;
mod stream;

pub(super) use argv::build;
pub(super) use stream::Pi;
