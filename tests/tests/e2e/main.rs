//! Behaviour through the real binaries. All of it links into this one test program.

#![allow(clippy::unwrap_used, reason = "a test's helpers may panic as the test does")]

mod boundary;
mod chains;
mod commands;
#[cfg(target_os = "linux")]
mod containers;
mod daemon;
mod main_job;
mod mistakes;
mod notices;
mod queue;
mod requests;
mod review;
mod rig;
#[cfg(target_os = "linux")]
mod sandbox;
mod schedules;
mod steps;
mod worktrees;
