//! Workflows written in Starlark.
//!
//! A script is evaluated and linted only in a child process: `evaluator` is the daemon's handle on one, and
//! `interpreter` and `lint` run inside it. There a step is a blocking call, which sends the request over the `wire` and
//! waits for the result.

mod driver;
mod evaluator;
mod files;
mod interpreter;
mod lint;
mod plan_check;
#[cfg(test)]
mod tests;
mod wire;

use std::path::{self, Path};

pub use evaluator::{ARGUMENT as EVALUATOR_ARGUMENT, evaluator_main};
pub(super) use files::with_loads;
pub use lint::on_roster;

use self::wire::{Order, Reply};
use super::{Driver, Outline, RunContext};
use crate::{
    config::{Context, Result},
    record::{Workflow, WorkflowKind},
};

/// What `afctl create` writes.
pub const TEMPLATE: &str = include_str!("template.star");

pub fn load(path: &Path) -> Result<Workflow> {
    let text = files::read_source(path)?;
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let entry = path.file_name().unwrap_or_default().to_string_lossy();
    let source = Some(path::absolute(path).cannot_at("find", path)?);
    with_loads(Workflow { source, ..Workflow::single(&name, WorkflowKind::Script, &entry, text) })
}

pub fn outline(workflow: &Workflow, roster: &[String]) -> Result<Outline> {
    let order = Order::Outline { workflow: workflow.clone(), roster: roster.to_vec() };
    match evaluator::consult(&workflow.entry, &order)? {
        Reply::Outline(outline) => Ok(outline),
        other => Err(evaluator::unexpected(other)),
    }
}

pub fn start(workflow: &Workflow, context: RunContext) -> Result<Box<dyn Driver>> {
    Ok(Box::new(driver::ScriptDriver::new(workflow, context)?))
}
