//! `afctl fork`

use af_proto::ForkRequest;

use crate::{
    Context,
    args::{self, RunArg},
    daemon::Api,
    error::{Exit, Result},
    follow::DetachArg,
};

/// Start a new run from just before a step of an earlier one
///
/// The results before that step are reused. The new run has its own worktree, as the tree was then, and fresh agent
/// sessions.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    /// The first step to run again
    #[arg(long, value_name = "STEP")]
    from: String,
    /// Use this model for every agent
    #[arg(long)]
    model: Option<String>,
    /// Use the workflow as it is now, and not as the run froze it
    #[arg(long)]
    edited: bool,
    #[command(flatten)]
    detach: DetachArg,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let Args { run, from, model, edited, detach } = args;
    let request = ForkRequest { run: run.run, from, model, edited, shell: args::shell()? };
    detach.launch(cx, || cx.daemon.call(Api::fork, request))
}
