//! Drivers decide which step comes next.
//!
//! Each kind of workflow has a module with its own `outline` and `start`, and a function that makes its [`Workflow`].

pub mod batch;
mod built_in;
mod catalog;
mod driver;
pub mod graph;
mod ids;
mod lingering;
mod quote;
pub mod rehearsal;
pub mod script;
pub mod team;

pub use catalog::{Listed, find, list, reload};
pub use driver::{Args, Driver, Edge, Finished, Next, Node, Outline, PastStep, RunContext, Verdict};
pub use ids::name_of;

use crate::{
    config::Result,
    record::{Workflow, WorkflowKind},
};

/// Validates a workflow against the roster's names, and describes it. Its mistakes are in the outline's diagnostics.
pub fn outline(workflow: &Workflow, roster: &[String]) -> Result<Outline> {
    match workflow.kind {
        WorkflowKind::Script => script::outline(workflow, roster),
        WorkflowKind::Graph => graph::outline(workflow, roster),
        WorkflowKind::Team => team::outline(workflow, roster),
        WorkflowKind::Batch => batch::outline(workflow, roster),
    }
}

/// Opens a round.
pub fn start(workflow: &Workflow, context: RunContext) -> Result<Box<dyn Driver>> {
    match workflow.kind {
        WorkflowKind::Script => script::start(workflow, context),
        WorkflowKind::Graph => graph::start(workflow, context),
        WorkflowKind::Team => team::start(workflow, context),
        WorkflowKind::Batch => batch::start(workflow, context),
    }
}

impl Verdict {
    /// That of a round which a failed step has ended.
    fn failed_step() -> Self {
        Self { ok: false, claim: "every step passes".into() }
    }
}
