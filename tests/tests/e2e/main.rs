//! Behaviour through the real binaries. All of it links into this one test program.

#![allow(clippy::unwrap_used, reason = "a test's helpers may panic as the test does")]

mod main_job;
