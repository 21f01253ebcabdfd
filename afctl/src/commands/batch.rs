//! `afctl batch`

use af_proto::{Batch, ResumeRequest, SubmitRequest};
use clap::value_parser;
use serde_json::json;

use super::{resume, run::Settings};

use crate::{
    Context,
    args::{self, complete},
    daemon::Api,
    error::{Error, Exit, Result},
    follow::{self, DetachArg, Follower, Rested},
    human::{self, live::Live, text, units},
    json,
};

/// Run a workflow once for each item of a corpus
///
/// The batch is a run whose steps are the items, so `status`, `wait`, `kill` and `resume` work on it. Resuming skips
/// the items that passed. The outputs are gathered, in order, in the batch's `artifacts/outputs.jsonl`.
#[derive(clap::Args)]
pub struct Args {
    /// A workflow's name or path
    #[arg(required_unless_present = "resume", add = complete::workflows())]
    workflow: Option<String>,
    /// JSON Lines, CSV, a folder of files, or a file with an item on each line
    #[arg(long, value_name = "CORPUS", required_unless_present = "resume", value_hint = clap::ValueHint::AnyPath)]
    inputs: Option<String>,
    /// How many items to run at once
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    parallel: Option<u32>,
    /// Take only the first N items
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    limit: Option<u32>,
    /// Start no more items once this many have failed
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    stop_after_failures: Option<u32>,
    /// Start no more items once this many dollars are spent
    #[arg(long, value_name = "USD", value_parser = args::dollars)]
    max_cost: Option<f64>,
    /// The step whose output is gathered; by default, the last that passed
    #[arg(long, value_name = "STEP")]
    output_step: Option<String>,
    /// Go on with an earlier batch as it was set up, as `afctl resume` does
    #[arg(long, value_name = "RUN", value_parser = args::not_blank, add = complete::runs())]
    #[arg(conflicts_with_all = ["workflow", "inputs", "parallel", "limit", "stop_after_failures", "max_cost"])]
    #[arg(conflicts_with_all = ["output_step", "workspace", "base", "key", "args", "model", "strict", "no_cache"])]
    resume: Option<String>,
    #[command(flatten)]
    detach: DetachArg,
    #[command(flatten)]
    settings: Settings,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let batch = Batch {
        corpus: args.inputs.unwrap_or_default(),
        parallel: args.parallel,
        limit: args.limit,
        stop_after_failures: args.stop_after_failures,
        max_cost: args.max_cost,
        output_step: args.output_step,
    };
    let request = SubmitRequest { batch: Some(batch), ..args.settings.request(args.workflow.unwrap_or_default())? };
    let start = || match args.resume {
        Some(run) if cx.daemon.get(&run)?.0.kind != "batch" => Err(Error::usage(format!("{run} is not a batch"))),
        Some(run) => {
            resume::one(cx, ResumeRequest { run, budget: request.budget, shell: request.shell, ..Default::default() })
        }
        None => cx.daemon.call(Api::submit, request),
    };
    if args.detach.detach {
        return follow::leave(cx, &start()?);
    }
    let follower = Follower::owner(cx)?;
    let mut live = Live::new(cx.ui).since(units::now_ms());
    let Rested { run, steps } = follower.follow(&start()?.id, &mut live)?;

    let outputs = format!("{}/artifacts/outputs.jsonl", run.dir);
    let tally = json!({
        "outputs": outputs,
        "total": run.steps_total,
        "passed": run.steps_passed,
        "failed": run.steps_failed,
        "not_run": run.steps_total.saturating_sub(run.steps_passed + run.steps_failed),
    });
    cx.ui.show(&json::merged(json::receipt(&run, &steps), tally), || {
        format!("\n{}{} {}", human::run::outcome(&run, &[]), text::dim("outputs:"), text::line(&outputs))
    })?;
    cx.ui.note(&human::next::next_steps(&run, &steps));
    Ok(Exit::of(&run))
}
