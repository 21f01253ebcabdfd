//! What the daemon does when it is killed, damaged, starved or flooded.
//!
//! By default this is the quick, seeded form. `AF_CHAOS=long` is the long one, and `AF_CHAOS_SEED` picks another seed.

// The evidence comes from /proc, strace and mount namespaces.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used, reason = "a test's helpers may panic as the test does")]

mod chaos;
mod daemon;
mod damage;
mod disk;
mod fork;
mod format;
mod limits;
mod load;
mod mirror;
mod order;
mod recovery;
mod resume;
mod rig;
