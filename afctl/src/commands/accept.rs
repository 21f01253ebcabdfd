//! `afctl accept`

use af_proto::RunRef;
use serde_json::json;

use crate::{
    Context,
    args::RunArg,
    daemon::Api,
    error::{Exit, Result},
    human::{self, text},
    json,
};

/// Approve a run that is in review
///
/// This records your decision and prints the merge command. It merges nothing.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let run = cx.daemon.call(Api::accept, args.run.reference())?;
    // The decision stands even if the branch can no longer be read.
    let (steps, stale, merge) = match cx.daemon.call(Api::review, RunRef { run: run.id.clone() }) {
        Ok(review) => (review.steps, review.stale_steps, review.merge_command),
        Err(_) => (cx.daemon.get(&run.id)?.1, Vec::new(), None),
    };
    let receipt = json::merged(json::receipt(&run, &steps), json!({"merge_command": merge, "stale_steps": stale}));
    cx.ui.show(&receipt, || match &merge {
        Some(command) => format!("Accepted {}\nNothing is merged yet. To merge:\n  {}", run.id, text::block(command)),
        None => format!("Accepted {}", run.id),
    })?;
    let warnings: Vec<_> = stale.iter().map(|step| format!("the tree has changed since `{step}` judged it")).collect();
    cx.ui.note(&human::run::warnings(&warnings));
    Ok(Exit::Ok)
}
