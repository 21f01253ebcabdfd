//! Named points at which the fault tests make the daemon die.

use std::sync::{
    LazyLock,
    atomic::{AtomicU64, Ordering},
};

use nix::sys::signal::{Signal, raise};

/// `AF_CRASH_AT=NAME:N` kills the daemon when it reaches the point `NAME` for the Nth time.
static ARMED: LazyLock<Option<(String, AtomicU64)>> = LazyLock::new(|| {
    let setting = std::env::var("AF_CRASH_AT").ok()?;
    let (name, count) = setting.split_once(':')?;
    Some((name.to_owned(), AtomicU64::new(count.parse().ok()?)))
});

pub fn crash_point(name: &str) {
    if let Some((armed, left)) = &*ARMED
        && armed == name
        && left.fetch_sub(1, Ordering::Relaxed) == 1
    {
        let _ = raise(Signal::SIGKILL);
    }
}
