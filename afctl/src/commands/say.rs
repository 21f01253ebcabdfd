//! `afctl say`

use crate::{
    Context,
    args::{RunArg, input},
    daemon::Api,
    error::{Exit, Result},
    follow,
};

/// Interject in a team's conversation
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    /// What to say, or `-` for stdin
    text: String,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let run = cx.daemon.call(Api::say, args.run.with(input::text(cx.ui, args.text)?))?;
    follow::recorded(cx, &run, format!("Said to {}", run.id))
}
