//! Doing two things at once.

use std::{panic, thread};

use crate::config::{Context, Result};

/// Runs `ours` on this thread and `theirs` on another, and waits for both.
pub fn side_by_side<A, B: Send>(ours: impl FnOnce() -> A, theirs: impl FnOnce() -> B + Send) -> Result<(A, B)> {
    thread::scope(|threads| {
        let helper = thread::Builder::new().spawn_scoped(threads, theirs).cannot("start a thread")?;
        Ok((ours(), helper.join().unwrap_or_else(|cause| panic::resume_unwind(cause))))
    })
}
