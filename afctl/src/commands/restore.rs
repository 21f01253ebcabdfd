//! `afctl restore`

use af_proto::RestoreRequest;

use crate::{
    Context,
    args::RunArg,
    daemon::Api,
    error::{Exit, Result},
    human::{text, units},
    json,
};

/// Put back the changes that the boundary rolled back
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    /// The step whose changes to put back; by default, the latest that had any rolled back
    #[arg(long)]
    step: Option<String>,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let restored = cx.daemon.call(Api::restore, RestoreRequest { run: args.run.run, step: args.step })?;
    cx.ui.show(&json::ok(&restored), || {
        let paths: String = restored.paths.iter().map(|path| format!("  {}\n", text::line(path))).collect();
        format!("Restored {} in {}\n{paths}", units::count(restored.paths.len(), "path"), text::line(&restored.folder))
    })?;
    Ok(Exit::Ok)
}
