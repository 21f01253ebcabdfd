//! `afctl wait`

use crate::{
    Context,
    args::RunArg,
    error::{Exit, Result},
    follow::Follower,
    human::live::Live,
};

/// Follow a run until it ends or needs you
///
/// Ctrl-C only detaches.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    // `last` may name another run by the time that a broken stream is opened again.
    let (run, _) = cx.daemon.get(&args.run.run)?;
    Follower::onlooker(cx)?.follow(&run.id, &mut Live::new(cx.ui))?.report(cx)
}
