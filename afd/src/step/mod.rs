//! The one step primitive: replay, attempts, corrections, budgets and checks.

mod request;
mod why;

use std::path::Path;

pub use request::{
    Action, AgentCall, AgentRef, Check, ChildRun, ChildWorkflow, Command, Isolated, Judge, Program, Question, Request,
    Retry,
};
use serde_json::Value;
pub use why::why_problem;

use crate::{
    config::Result,
    record::{Change, CheckItem},
};

/// What an attempt produced, as a check sees it.
pub struct Candidate<'a> {
    pub step: &'a str,
    pub handoff: Option<&'a Value>,
    /// What the step has changed so far.
    pub changes: &'a [Change],
    /// The file that holds the reply or the output.
    pub artifact: &'a Path,
}

/// Runs the checks that a driver defines. Steps that run side by side call it from their own threads.
pub trait DriverChecks: Send + Sync {
    /// An error means that the check itself is broken, which fails the step with no correction.
    fn check(&self, key: u32, candidate: &Candidate) -> Result<Vec<CheckItem>>;
}
