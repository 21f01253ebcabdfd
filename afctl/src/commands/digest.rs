//! `afctl digest`

use af_proto::{CostRequest, ListRunsRequest, Run};
use serde_json::json;

use super::{cost, list};

use crate::{
    Context,
    args::time,
    daemon::Api,
    error::{Exit, Result},
    human::{self, run::LANES, text, units},
    json,
};

/// Sum up the night on one screen: what waits for you, what failed, what it cost
#[derive(clap::Args)]
pub struct Args {
    /// How far back to look, such as 8h, 18:00 or 2026-08-23
    #[arg(long, value_name = "TIME", default_value = "24h", value_parser = time::past)]
    since: f64,
}

const ROWS_PER_GROUP: usize = 6;

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    // What is still open belongs in the digest, however old it is.
    let open = LANES.iter().map(|(lane, _)| *lane).filter(|lane| *lane != "finished").map(String::from).collect();
    let finished = vec!["finished".into()];
    let mut runs = list::fetch(&cx.daemon, ListRunsRequest { lanes: open, ..Default::default() }, u32::MAX)?.runs;
    let recent = ListRunsRequest { lanes: finished, updated_since_ms: Some(args.since), ..Default::default() };
    runs.extend(list::fetch(&cx.daemon, recent, u32::MAX)?.runs);
    let spent = cx.daemon.call(Api::cost, CostRequest { since_ms: Some(args.since), by: Vec::new() })?;
    let spent = spent.total.unwrap_or_default();

    let mut digest = json!({"ok": true, "since": json::time(args.since), "cost": cost::fields(&[], &spent)});
    let mut groups = Vec::new();
    for (key, name) in GROUPS {
        let mut members: Vec<_> = runs.iter().filter(|run| group(run) == key).collect();
        digest[key] = members.iter().copied().map(json::run).collect();
        let total = members.len();
        members.truncate(ROWS_PER_GROUP);
        let count = if total > members.len() { format!("{} of {total}", members.len()) } else { total.to_string() };
        if total > 0 {
            groups.push((format!("{} {}", text::bold(name), text::dim(&count)), members));
        }
    }
    cx.ui.show(&digest, || {
        let summary = units::joined([&units::count(runs.len(), "run"), &cost::sentence(&spent)]);
        let page = format!("Since {}: {summary}\n\n{}", units::moment(args.since), human::run::groups(&groups));
        page.trim_end().into()
    })?;
    Ok(Exit::Ok)
}

const GROUPS: [(&str, &str); 5] = [
    ("needs_you", "Needs you"),
    ("review", "Ready for review"),
    ("failed", "Did not pass"),
    ("in_progress", "Still going"),
    ("passed", "Passed"),
];

fn group(run: &Run) -> &'static str {
    match run.state.as_str() {
        "needs_you" | "interrupted" => "needs_you",
        "review" => "review",
        _ if !run.at_rest => "in_progress",
        _ if run.has_passed() => "passed",
        _ => "failed",
    }
}
