//! Drivers decide which step comes next.
//!
//! Each kind of workflow has a module with the same three entry points:
//!
//! - `load(path) -> Result<Workflow>` reads it, with all that it loads;
//! - `outline(&Workflow, roster: &[String]) -> Result<Outline>` validates and describes it;
//! - `start(&Workflow, RunContext) -> Result<Box<dyn Driver>>` opens a round.

mod driver;
pub mod graph;
pub mod script;

pub use driver::{Driver, Edge, Finished, Next, Node, Outline, PastStep, RunContext, Verdict};
