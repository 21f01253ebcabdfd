//! `afctl completions`

use clap_complete::env::Shells;
use serde_json::json;

use crate::{
    Context,
    args::complete,
    error::{Cannot, Exit, Result},
};

/// Print the script that makes a shell complete commands, workflows and runs
///
/// For bash, put `source <(afctl completions bash)` in ~/.bashrc.
#[derive(clap::Args)]
pub struct Args {
    /// The shell
    #[arg(value_parser = ["bash", "zsh", "fish"])]
    shell: String,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let shells = Shells::builtins();
    let shell = shells.completer(&args.shell).ok_or("there is no script for it").cannot("complete in that shell")?;
    let mut script = Vec::new();
    shell.write_registration(complete::VARIABLE, "afctl", "afctl", "afctl", &mut script).cannot("write the script")?;
    let script = String::from_utf8_lossy(&script);
    cx.ui.show(&json!({"ok": true, "script": script}), || script.to_string())?;
    Ok(Exit::Ok)
}
