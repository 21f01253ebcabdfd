//! `afctl accept`

use af_proto::{ReviewReply, RunRef};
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
    let review = match cx.daemon.call(Api::review, RunRef { run: run.id.clone() }) {
        Ok(review) => review,
        Err(_) => {
            ReviewReply { steps: cx.daemon.get(&run.id)?.1, warnings: run.warnings.clone(), ..ReviewReply::default() }
        }
    };
    let ReviewReply { steps, stale_steps: stale, merge_command: merge, mut warnings, .. } = review;
    let more = json!({"merge_command": merge, "stale_steps": stale, "warnings": warnings});
    let receipt = json::merged(json::receipt(&run, &steps), more);
    cx.ui.show(&receipt, || match &merge {
        Some(command) => format!("Accepted {}\nNothing is merged yet. To merge:\n  {}", run.id, text::block(command)),
        None => format!("Accepted {}", run.id),
    })?;
    // The run's own were shown as it went. These are about the merge.
    warnings.retain(|warning| !run.warnings.contains(warning));
    warnings.extend(stale.iter().map(|step| format!("the tree has changed since `{step}` judged it")));
    cx.ui.note(&human::run::warnings(&warnings));
    Ok(Exit::Ok)
}
