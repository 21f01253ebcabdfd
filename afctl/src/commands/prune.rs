//! `afctl prune`

use std::collections::BTreeSet;

use af_proto::{PruneItem, PruneRequest};

use crate::{
    Context,
    args::time,
    daemon::Api,
    error::{Exit, Result},
    human::{table, text, units},
    json,
};

/// Remove the worktrees of runs that are merged or changed nothing
///
/// It lists them and asks first. With nobody to ask, it only lists. Uncommitted work is always kept, and so is
/// a branch with commits.
#[derive(clap::Args)]
pub struct Args {
    /// Also delete the records of finished runs older than this, such as 30d
    #[arg(long, value_name = "DURATION", value_parser = time::seconds)]
    bundles_older_than: Option<u64>,
    /// Remove without asking
    #[arg(short, long)]
    yes: bool,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let mut request = PruneRequest { bundles_older_than_seconds: args.bundles_older_than, remove: Vec::new() };
    let mut found = cx.daemon.call(Api::prune, request.clone())?;
    let runs: BTreeSet<_> = with(&found.items, "removable").map(|item| item.run.clone()).collect();
    request.remove = runs.into_iter().collect();
    if !cx.ui.json {
        cx.ui.print(&listing(found.items.iter()))?;
    }

    let question = format!("Remove {}?", amount(&found.items, "removable"));
    let mut summary = String::new();
    if request.remove.is_empty() {
        summary += "Nothing can be removed.";
    } else if args.yes || (cx.ui.can_ask() && cx.ui.confirm(&question)?) {
        // Each is assessed again, so work that has turned up since the listing is kept.
        let done = cx.daemon.call(Api::prune, request.clone())?.items;
        let was_asked = |item: &PruneItem| request.remove.binary_search(&item.run).is_ok();
        found.items.retain(|item| !was_asked(item));
        let done: Vec<_> = done.into_iter().filter(was_asked).collect();
        summary = format!("{}Removed {}.", listing(with(&done, "kept")), amount(&done, "removed"));
        found.items.extend(done);
    } else {
        cx.ui.note("Nothing was removed. To remove without being asked, add --yes.");
    }
    cx.ui.show(&json::ok(&found), || summary)?;
    Ok(Exit::Ok)
}

fn with<'a>(items: &'a [PruneItem], outcome: &'a str) -> impl Iterator<Item = &'a PruneItem> {
    items.iter().filter(move |item| item.outcome == outcome)
}

fn amount(items: &[PruneItem], outcome: &str) -> String {
    let bytes = units::bytes(with(items, outcome).map(|item| item.bytes).sum());
    format!("{} ({bytes})", units::count(with(items, outcome).count(), "item"))
}

fn listing<'a>(items: impl Iterator<Item = &'a PruneItem>) -> String {
    let row = |item: &PruneItem| {
        let outcome = if item.outcome == "kept" { text::dim("kept") } else { text::yellow(&item.outcome) };
        vec![outcome, text::line(&item.run), text::line(&item.what), units::bytes(item.bytes), text::dim(&item.why)]
    };
    table::columns(&["", "", "", ">", ""], items.map(row))
}
