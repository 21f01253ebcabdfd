//! Drivers decide which step comes next.
//!
//! Each kind of workflow has a module with its own `outline` and `start`, and a function that makes its [`Workflow`].

mod built_in;
mod catalog;
mod driver;
pub mod graph;
mod quote;
pub mod script;

pub use catalog::{Listed, find, list, reload};
pub use driver::{Driver, Edge, Finished, Next, Node, Outline, PastStep, RunContext, Verdict};

use crate::{
    config::{Error, Result},
    record::{Workflow, WorkflowKind},
};

/// Validates a workflow against the roster's names, and describes it. Its mistakes are in the outline's diagnostics.
pub fn outline(workflow: &Workflow, roster: &[String]) -> Result<Outline> {
    match workflow.kind {
        WorkflowKind::Script => script::outline(workflow, roster),
        WorkflowKind::Graph => graph::outline(workflow, roster),
        kind => Err(Error::invalid(format!("there is no {kind} driver"))),
    }
}

/// Opens a round.
pub fn start(workflow: &Workflow, context: RunContext) -> Result<Box<dyn Driver>> {
    match workflow.kind {
        WorkflowKind::Script => script::start(workflow, context),
        WorkflowKind::Graph => graph::start(workflow, context),
        kind => Err(Error::invalid(format!("there is no {kind} driver"))),
    }
}
