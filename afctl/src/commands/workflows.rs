//! `afctl workflows`

use af_proto::{Empty, WorkflowInfo};

use crate::{
    Context,
    daemon::Api,
    error::{Exit, Result},
    human::{table, text},
};

/// List the workflows that can be run by name
#[derive(clap::Args)]
pub struct Args {}

pub fn run(cx: &Context, _: Args) -> Result<Exit> {
    let workflows = cx.daemon.call(Api::workflows, Empty {})?.workflows;
    let row = |workflow: &WorkflowInfo| {
        let about = workflow.problem.as_deref().map_or_else(|| text::line(&workflow.description), text::red);
        let origin = if workflow.path.is_some() { &workflow.kind } else { "built in" };
        vec![text::bold(&workflow.name), text::dim(origin), about]
    };
    cx.ui.show(&workflows, || table::table(&[], workflows.iter().map(row)))?;
    let folder = cx.daemon.places.workflows();
    cx.ui.note(&format!("\n{}", text::dim(&format!("To add one, put a file in {}", folder.display()))));
    Ok(Exit::Ok)
}
