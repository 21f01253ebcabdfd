//! `afctl reject`

use crate::{
    Context,
    args::{RunArg, input},
    daemon::Api,
    error::{Exit, Result},
    follow,
};

/// Turn down a run that is in review
///
/// Its branch and worktree are kept.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    /// Why, for the record; or `-` for stdin
    reason: String,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let run = cx.daemon.call(Api::reject, args.run.with(input::text(cx.ui, args.reason)?))?;
    follow::recorded(cx, &run, format!("Rejected {}", run.id))
}
