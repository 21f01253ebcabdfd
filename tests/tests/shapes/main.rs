//! Graphs, batches, child runs, teams, plans and workflow tests, through the real binaries.

#![allow(clippy::unwrap_used, reason = "a test's helpers may panic as the test does")]

mod authoring;
mod batches;
mod children;
mod conformance;
mod examples;
mod graph_commands;
mod graph_prompts;
mod graph_resume;
mod graph_workspace;
mod manual;
mod parallel;
mod plans;
mod saved_files;
mod support;
mod teams;
