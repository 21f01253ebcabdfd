//! `afctl list`

use std::fs;

use af_proto::{ListRunsRequest, Run, RunList};

use crate::{
    Context,
    args::{self, complete},
    daemon::{Api, Daemon},
    error::{Exit, Result},
    human::{self, run::LANES, text},
    json,
};

/// List runs by what they want from you, the newest first
#[derive(clap::Args)]
pub struct Args {
    /// The most runs to list
    #[arg(short = 'n', long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// List every run
    #[arg(short, long, conflicts_with = "limit")]
    all: bool,
    /// Only runs in these lanes
    #[arg(long, value_delimiter = ',', value_parser = LANES.map(|(lane, _)| lane))]
    lane: Vec<String>,
    /// Only runs in these states
    #[arg(long, value_delimiter = ',', value_parser = STATES)]
    state: Vec<String>,
    /// Only runs in this workspace: its name, or a path such as `.`
    #[arg(short, long)]
    workspace: Option<String>,
    /// Only runs of this workflow
    #[arg(long, add = complete::workflows())]
    workflow: Option<String>,
    /// Only runs with this text in their id, workflow, workspace, request or current `why`
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// List this run's children, or this batch's items
    #[arg(long, value_name = "RUN", value_parser = args::not_blank, add = complete::runs())]
    parent: Option<String>,
}

const STATES: [&str; 13] = [
    "queued",
    "running",
    "rate_limited",
    "stalled",
    "interrupted",
    "needs_you",
    "review",
    "done",
    "accepted",
    "rejected",
    "failed",
    "killed",
    "damaged",
];

const PAGE: u32 = 1000;

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let filter = ListRunsRequest {
        lanes: args.lane,
        states: args.state,
        workspace: args.workspace.map(name_or_absolute).unwrap_or_default(),
        workflow: args.workflow.unwrap_or_default(),
        search: args.search.unwrap_or_default(),
        parent: args.parent.unwrap_or_default(),
        ..ListRunsRequest::default()
    };
    let is_filtered = filter != ListRunsRequest::default();
    let list = fetch(&cx.daemon, filter, if args.all { u32::MAX } else { args.limit })?;
    cx.ui.show(&list.runs.iter().map(json::run).collect::<Vec<_>>(), || lanes(&list, is_filtered))?;
    if list.more {
        cx.ui.note(&format!("\n{}", text::dim("There are older runs. See them with --all, or narrow with --lane.")));
    } else if list.runs.is_empty() {
        cx.ui.note(if is_filtered { "No run matches." } else { "No runs yet. Try: afctl run plan_build \"REQUEST\"" });
    }
    Ok(Exit::Ok)
}

fn name_or_absolute(workspace: String) -> String {
    let is_path = workspace.starts_with('.') || workspace.contains('/');
    fs::canonicalize(&workspace).ok().filter(|_| is_path).map_or(workspace, |path| path.display().to_string())
}

/// The newest `most` runs that match, over as many pages as that takes.
pub fn fetch(daemon: &Daemon, filter: ListRunsRequest, most: u32) -> Result<RunList> {
    let mut runs: Vec<Run> = Vec::new();
    loop {
        let before = runs.last().map(|run| run.id.clone()).unwrap_or_default();
        let limit = (most - runs.len() as u32).min(PAGE);
        let mut page = daemon.call(Api::list_runs, ListRunsRequest { limit, before, ..filter.clone() })?;
        runs.append(&mut page.runs);
        if !page.more || runs.len() >= most as usize {
            return Ok(RunList { runs, ..page });
        }
    }
}

fn lanes(list: &RunList, is_filtered: bool) -> String {
    let lane = |(lane, name): (&str, &str)| {
        let runs: Vec<_> = list.runs.iter().filter(|run| run.lane == lane).collect();
        // A lane shows even when all its runs are past the limit, so that nothing waits unseen.
        let total = list.lanes.get(lane).filter(|_| !is_filtered).map_or(0, |total| *total as usize).max(runs.len());
        let count = if total > runs.len() { format!("{} of {total}", runs.len()) } else { total.to_string() };
        (total > 0).then(|| (format!("{} {}", text::bold(name), text::dim(&count)), runs))
    };
    human::run::groups(&LANES.into_iter().filter_map(lane).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_waiting_run_past_the_limit_is_still_counted() {
        let done = Run { id: "ID".into(), lane: "finished".into(), state: "done".into(), ..Run::default() };
        let counts = [("needs_you".into(), 2), ("finished".into(), 1)].into();
        let shown = text::block(&lanes(&RunList { runs: vec![done], lanes: counts, ..RunList::default() }, false));
        assert!(shown.starts_with("Needs you 0 of 2\n\nFinished 1\nID  done"), "{shown}");
    }
}
