//! `afctl kill`

use crate::{
    Context,
    args::RunArg,
    daemon::Api,
    error::{Exit, Result},
    follow,
    human::text,
};

/// Stop a run and every process that it started
///
/// Its work is kept, and `afctl resume` can continue it.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let run = cx.daemon.call(Api::kill, args.run.reference())?;
    follow::recorded(cx, &run, format!("Killed {}", run.id))?;
    cx.ui.note(&text::dim(&format!("Its work is kept. To go on: afctl resume {}", run.id)));
    Ok(Exit::Ok)
}
