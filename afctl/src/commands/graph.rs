//! `afctl graph`

use af_proto::{GraphRequest, graph_request::Source};

use crate::{
    Context,
    args::{self, complete},
    daemon::Api,
    error::{Exit, Result},
    human, json,
    ui::Ui,
};

/// Show a workflow's steps and how they depend on each other
#[derive(clap::Args)]
pub struct Args {
    /// A workflow's name or path
    #[arg(required_unless_present = "run", add = complete::workflows())]
    workflow: Option<String>,
    /// Show the plan that this run proposes, or else its frozen workflow
    #[arg(long, conflicts_with = "workflow", value_parser = args::not_blank, add = complete::runs())]
    run: Option<String>,
    /// How to print it
    #[arg(long, default_value = "text", value_parser = ["text", "json", "mermaid"])]
    format: String,
    /// The same as --format mermaid
    #[arg(long, conflicts_with = "format")]
    mermaid: bool,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let source = match args.run {
        Some(run) => {
            let (run, _) = cx.daemon.get(&run)?;
            run.question.and_then(|question| question.plan).map_or(Source::Run(run.id), Source::Text)
        }
        None => Source::Workflow(args.workflow.unwrap_or_default()),
    };
    let graph = cx.daemon.call(Api::graph, GraphRequest { source: Some(source), shell: args::shell()? })?;
    let draw = if args.mermaid || args.format == "mermaid" { human::graph::mermaid } else { human::graph::text };
    Ui { json: cx.ui.json || args.format == "json" }.show(&json::ok(&graph), || draw(&graph))?;
    Ok(Exit::Ok)
}
