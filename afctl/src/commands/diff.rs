//! `afctl diff`

use std::io::{self, IsTerminal};

use af_proto::{DiffRequest, FileDiff};
use serde_json::json;

use crate::{
    Context,
    args::RunArg,
    daemon::Api,
    error::{Exit, Result},
    human, json,
};

/// Show what a run changed, or what one of its steps did
///
/// Into a pipe or a file it writes a plain patch, with secrets masked.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    /// Only these files
    paths: Vec<String>,
    /// Only what this step changed
    #[arg(long)]
    step: Option<String>,
    /// List the files, without their patches
    #[arg(long)]
    stat: bool,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let request = DiffRequest { run: args.run.run, step: args.step, paths: args.paths, stat: args.stat };
    let mut stream = cx.daemon.call(Api::diff, request)?;
    let mut files = Vec::new();
    let mut is_empty = true;
    while let Some(mut part) = cx.daemon.runtime.block_on(stream.message())? {
        is_empty &= part.files.is_empty();
        if cx.ui.json || args.stat {
            files.append(&mut part.files);
        } else if io::stdout().is_terminal() {
            cx.ui.print(&part.files.iter().map(|file| human::diff::patch(&file.patch)).collect::<String>())?;
        } else {
            cx.ui.raw(&part.files.into_iter().map(|file| file.patch).collect::<Vec<_>>().concat())?;
        }
    }
    let with_patch = |file: &FileDiff| {
        json::merged(json::file(file), json!({"patch": (!args.stat).then(|| String::from_utf8_lossy(&file.patch))}))
    };
    let report = json!({"ok": true, "files": files.iter().map(with_patch).collect::<Vec<_>>()});
    cx.ui.show(&report, || if files.is_empty() { String::new() } else { human::diff::stat(&files) })?;
    if is_empty {
        cx.ui.note("No changes.");
    }
    Ok(Exit::Ok)
}
