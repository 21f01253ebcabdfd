//! `afctl answer`

use crate::{
    Context,
    args::{RunArg, input},
    daemon::Api,
    error::{Exit, Result},
    follow,
    human::text,
};

/// Answer the question that a run waits on
///
/// It returns once the answer is recorded, and the run goes on in the same agent session.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    /// The answer, or `-` for stdin
    #[arg(allow_negative_numbers = true)]
    text: String,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let run = cx.daemon.call(Api::answer, args.run.with(input::text(cx.ui, args.text)?))?;
    follow::recorded(cx, &run, format!("Answered {}", run.id))?;
    cx.ui.note(&text::dim(&format!("Follow it with: afctl wait {}", run.id)));
    Ok(Exit::Ok)
}
