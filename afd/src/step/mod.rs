//! The one step primitive: replay, attempts, corrections, budgets and checks.
//!
//! A driver describes a step as a [`Request`]. [`replay`] answers it from the trace if it has run before, and
//! [`execute`] otherwise runs it on its run's [`Stage`]. A step keeps nothing in memory between calls: where it stands
//! is read from the record, so going on after a crash, a question or a rate limit is the same as going on after a
//! rejected attempt.

mod actions;
mod agent;
mod artifact;
mod attempt;
mod boundary;
mod budget;
mod checks;
mod command;
mod confinement;
mod execute;
mod handoff;
mod judge;
mod locks;
mod output;
mod prompt;
mod recover;
pub mod replay;
mod request;
mod shares;
mod stage;
mod turn;
mod why;

pub use actions::commit;
pub use boundary::SharedTree;
pub use budget::{Allowance, Cap, Spender};
pub use checks::{Candidate, DriverChecks, NoChecks};
pub use execute::execute;
pub use handoff::last_object;
pub use recover::recover;
pub use request::{
    Action, AgentCall, AgentRef, Check, ChildRun, ChildWorkflow, Command, Isolated, Judge, Program, Request, Retry,
};
pub use shares::Shares;
pub use stage::{ChildAsk, Hold, Host, Parking, Progress, Stage};
pub use why::why_problem;

pub use crate::record::Question;

/// The step that runs a workspace's `setup` command.
pub const SETUP_STEP: &str = "_setup";

/// Stands for a step where the bundle keeps what undoing invalidated steps took out of the tree.
pub const DRIFT: &str = "_drift";
