//! One workflow over many inputs. A batch is a run whose steps are child runs, one for each item.

mod corpus;
mod driver;
#[cfg(test)]
mod tests;

use std::path::Path;

use serde::{Deserialize, Serialize};

use self::corpus::Item;
use super::{Driver, Outline, RunContext};
use crate::{
    config::{Context, Error, Result, Usd, limits, suggest},
    record::{Workflow, WorkflowKind},
};

const USUAL_PARALLEL: u32 = 4;
const ITEMS: &str = "items.json";

#[derive(Serialize, Deserialize)]
struct Batch {
    workflow: Workflow,
    parallel: usize,
    stop_after_failures: Option<u32>,
    max_cost: Option<Usd>,
    output_step: Option<String>,
}

/// Freezes `each`, the workflow of an item, together with the corpus.
pub fn workflow(each: Workflow, corpus: &Path, options: &af_proto::Batch) -> Result<Workflow> {
    let parallel = options.parallel.unwrap_or(USUAL_PARALLEL) as usize;
    if !(1..=limits::PARALLEL_STEPS).contains(&parallel) {
        return Err(Error::invalid(format!("--parallel must be from 1 to {}", limits::PARALLEL_STEPS)));
    }
    let amounts = [
        ("--limit", options.limit.map(f64::from)),
        ("--stop-after-failures", options.stop_after_failures.map(f64::from)),
        ("--max-cost", options.max_cost),
    ];
    if let Some((flag, _)) = amounts.iter().find(|(_, amount)| amount.is_some_and(|n| !(n > 0.0 && n.is_finite()))) {
        return Err(Error::invalid(format!("{flag} must be above 0")));
    }
    options.output_step.iter().try_for_each(|step| check_output_step(&each, step))?;
    let items = corpus::read(corpus, options.limit.map_or(usize::MAX, |limit| limit as usize))?;
    let name = each.name.clone();
    let batch = Batch {
        workflow: each,
        parallel,
        stop_after_failures: options.stop_after_failures,
        max_cost: options.max_cost.map(Usd),
        output_step: options.output_step.clone(),
    };
    let mut workflow = Workflow::single(&name, WorkflowKind::Batch, "batch.json", written(&batch)?);
    workflow.files.insert(ITEMS.into(), serde_json::to_string_pretty(&items).cannot("freeze the corpus")?);
    Ok(workflow)
}

/// With the workflow of an item as it is now. The items are input, and stay.
pub(super) fn reload(workflow: &Workflow) -> Result<Workflow> {
    let batch = read(workflow)?;
    let mut current = workflow.clone();
    current
        .files
        .insert(workflow.entry.clone(), written(&Batch { workflow: super::reload(&batch.workflow)?, ..batch })?);
    Ok(current)
}

fn written(batch: &Batch) -> Result<String> {
    serde_json::to_string_pretty(batch).cannot("freeze the batch")
}

fn read(workflow: &Workflow) -> Result<Batch> {
    serde_json::from_str(workflow.text()).cannot("read batch.json")
}

/// Otherwise a slip in it would show only after every item had run.
fn check_output_step(each: &Workflow, step: &str) -> Result<()> {
    let nodes = super::outline(each, &[])?.nodes;
    if nodes.iter().any(|node| node.may_be(step)) {
        return Ok(());
    }
    let hint = suggest::hint(step, nodes.iter().map(|node| node.id.as_str()));
    Err(Error::invalid(format!("`{}` has no step `{step}`", each.name)).hint(hint))
}

/// That of an item's workflow, whose input comes from the corpus.
pub(super) fn outline(workflow: &Workflow, roster: &[String]) -> Result<Outline> {
    Ok(Outline { needs_input: false, ..super::outline(&read(workflow)?.workflow, roster)? })
}

pub(super) fn start(workflow: &Workflow, context: RunContext) -> Result<Box<dyn Driver>> {
    let items = workflow.files.get(ITEMS).map_or("", String::as_str);
    let items: Vec<Item> = serde_json::from_str(items).cannot("read the batch's items")?;
    Ok(Box::new(driver::BatchDriver::new(read(workflow)?, items, context)))
}
