//! `afctl digest`

use af_proto::{CostRequest, Empty, ListRunsRequest, RefusedRequest, Run};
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

/// The most runs shown of a group that waits for a person, and of any other.
const WAITING_ROWS: usize = 25;
const OTHER_ROWS: usize = 6;

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    // What is still open belongs in the digest, however old it is.
    let open = LANES.iter().map(|(lane, _)| *lane).filter(|lane| *lane != "finished").map(String::from).collect();
    let finished = vec!["finished".into()];
    let mut runs = list::fetch(&cx.daemon, ListRunsRequest { lanes: open, ..Default::default() }, u32::MAX)?.runs;
    let recent = ListRunsRequest { lanes: finished, updated_since_ms: Some(args.since), ..Default::default() };
    runs.extend(list::fetch(&cx.daemon, recent, u32::MAX)?.runs);
    let spent = cx.daemon.call(Api::cost, CostRequest { since_ms: Some(args.since), by: Vec::new() })?;
    let spent = spent.total.unwrap_or_default();
    let mut refused = cx.daemon.call(Api::refused, Empty {})?.requests;
    refused.retain(|request| request.at_ms >= args.since);

    let mut digest = json!({"ok": true, "since": json::time(args.since), "cost": cost::fields(&[], &spent)});
    digest["refused"] =
        refused.iter().map(|it| json!({"path": it.path, "reason": it.reason, "at": json::time(it.at_ms)})).collect();
    let mut groups = Vec::new();
    for (key, name) in GROUPS {
        let mut members: Vec<_> = runs.iter().filter(|run| group(run) == key).collect();
        digest[key] = members.iter().copied().map(json::run).collect();
        let total = members.len();
        members.truncate(if ["needs_you", "review"].contains(&key) { WAITING_ROWS } else { OTHER_ROWS });
        let count = if total > members.len() { format!("{} of {total}", members.len()) } else { total.to_string() };
        if total > 0 {
            groups.push((format!("{} {}", text::bold(name), text::dim(&count)), members));
        }
    }
    cx.ui.show(&digest, || {
        let summary = units::joined([&units::count(runs.len(), "run"), &cost::sentence(&spent)]);
        let page = format!("Since {}: {summary}\n\n{}", units::moment(args.since), human::run::groups(&groups));
        format!("{}\n{}", page.trim_end(), never_started(&refused))
    })?;
    let oldest = |key| runs.iter().rfind(|run| group(run) == key).map(|run| &run.id);
    let is_cut = groups.iter().map(|(_, shown)| shown.len()).sum::<usize>() < runs.len();
    let next = [
        oldest("needs_you").map(|id| (format!("afctl status {id}"), "see what the oldest needs")),
        oldest("review").map(|id| (format!("afctl review {id}"), "review the oldest")),
        is_cut.then(|| ("afctl list --all".into(), "see the runs that are left out")),
    ];
    cx.ui.note(&human::next::suggest(next.into_iter().flatten()));
    Ok(Exit::Ok)
}

/// A request file or a schedule that was refused has no run to stand for it.
fn never_started(refused: &[RefusedRequest]) -> String {
    if refused.is_empty() {
        return String::new();
    }
    let row = |it: &RefusedRequest| {
        format!("{}\n  {}\n", text::line(&it.path), text::dim(it.reason.lines().next().unwrap_or_default()))
    };
    let rows: String = refused.iter().rev().take(OTHER_ROWS).map(row).collect();
    format!("\n{} {}\n{rows}", text::bold("Refused requests"), text::dim(&refused.len().to_string()))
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
