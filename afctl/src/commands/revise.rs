//! `afctl revise`

use af_proto::ReviseRequest;

use crate::{
    Context,
    args::{self, RunArg, input},
    daemon::Api,
    error::{Exit, Result},
    follow::DetachArg,
};

/// Send a run back with feedback, for another round on the same branch
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    /// What to change, or `-` for stdin
    feedback: String,
    #[command(flatten)]
    detach: DetachArg,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let request =
        ReviseRequest { run: args.run.run, feedback: input::text(cx.ui, args.feedback)?, shell: args::shell()? };
    args.detach.launch(cx, || cx.daemon.call(Api::revise, request))
}
