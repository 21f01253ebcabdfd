//! `afctl status`

use crate::{
    Context,
    args::RunArg,
    error::{Exit, Result},
    human, json, printed,
};

/// Show where a run stands now, with its steps
///
/// It exits as `wait` does, and with 0 for a run that is still going.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let (run, steps) = cx.daemon.get(&args.run.run)?;
    cx.ui.show(&json::receipt(&run, &steps), || {
        human::run::overview(&run, &steps) + &printed::last_words(cx, &run, &steps)
    })?;
    cx.ui.note(&human::next::next_steps(&run, &steps));
    Ok(Exit::of(&run))
}
