//! `afctl board`

use std::{
    env,
    os::unix::process::CommandExt,
    process::{Command, Stdio},
};

use af_proto::Empty;
use serde_json::json;

use crate::{
    Context,
    args::{self, complete},
    daemon::Api,
    error::{Exit, Result},
    human::text,
};

/// Open the board in a browser, and print its link
///
/// The link signs one browser in, once, within ten minutes.
#[derive(clap::Args)]
pub struct Args {
    /// Open it at this run
    #[arg(value_parser = args::not_blank, add = complete::runs())]
    run: Option<String>,
    /// Only print the link, as --json does
    #[arg(long)]
    no_open: bool,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let run = args.run.map(|run| cx.daemon.get(&run)).transpose()?;
    let place = run.map(|(run, _)| format!("#/runs/{}", run.id)).unwrap_or_default();
    let link = || cx.daemon.call(Api::board_link, Empty {}).map(|link| link.url + &place);
    let url = link()?;
    cx.ui.show(&json!({"ok": true, "url": url}), || text::line(&url))?;
    if !args.no_open && !cx.ui.json && !open(&link()?) {
        cx.ui.note(&text::dim("No browser could be started here. Open the link in one."));
    }
    Ok(Exit::Ok)
}

fn open(url: &str) -> bool {
    let is_mac = cfg!(target_os = "macos");
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    // With no desktop, xdg-open would start a text browser, which cannot show the board.
    let has_desktop = is_mac || ["DISPLAY", "WAYLAND_DISPLAY", "BROWSER"].into_iter().any(is_set);
    let mut opener = Command::new(if is_mac { "open" } else { "xdg-open" });
    opener.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    has_desktop && opener.spawn().is_ok()
}
