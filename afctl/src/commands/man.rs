//! `afctl man`

use std::{fs, path::PathBuf};

use serde_json::json;

use crate::{
    Context, cli,
    error::{Cannot, Exit, Result},
    human::text,
};

/// Write a man page for each command
#[derive(clap::Args)]
pub struct Args {
    /// The folder to write them in, such as ~/.local/share/man/man1
    dir: PathBuf,
}

pub fn run(cx: &Context, Args { dir }: Args) -> Result<Exit> {
    fs::create_dir_all(&dir)
        .and_then(|()| clap_mangen::generate_to(cli::command(), &dir))
        .cannot_at("write in", &dir)?;
    let dir = dir.to_string_lossy();
    cx.ui.show(&json!({"ok": true, "dir": dir}), || format!("Wrote the man pages in {}", text::line(&dir)))?;
    Ok(Exit::Ok)
}
