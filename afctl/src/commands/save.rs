//! `afctl save`

use crate::{
    Context,
    args::RunArg,
    daemon::Api,
    error::{Exit, Result},
    human::{self, text},
    json,
};

/// Keep the plan that a run proposed as a workflow
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    /// The new workflow's name
    name: String,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let next = format!("afctl run {}", text::quoted(&args.name));
    let file = cx.daemon.call(Api::save, args.run.with(args.name))?;
    cx.ui.show(&json::ok(&file), || format!("Saved {}", text::line(&file.path)))?;
    cx.ui.note(&human::next::suggest([(next, "run it again")]));
    Ok(Exit::Ok)
}
