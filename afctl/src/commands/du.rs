//! `afctl du`

use std::cmp::Reverse;

use af_proto::{Empty, RunDisk};

use crate::{
    Context,
    daemon::Api,
    error::{Exit, Result},
    human::{self, table, text, units::bytes},
    json,
};

/// Show the disk that each run takes, the largest first
#[derive(clap::Args)]
pub struct Args {}

pub fn run(cx: &Context, _: Args) -> Result<Exit> {
    let mut disk = cx.daemon.call(Api::disk_usage, Empty {})?;
    disk.runs.sort_by_key(|run| Reverse(run.bundle_bytes + run.worktree_bytes));
    cx.ui.show(&json::ok(&disk), || {
        let rows = disk.runs.iter().map(|run| {
            let worktree = if run.worktree_bytes > 0 { bytes(run.worktree_bytes) } else { text::dim("-") };
            vec![text::line(&run.run), human::run::state(&run.state), bytes(run.bundle_bytes), worktree]
        });
        let sum = |part: fn(&RunDisk) -> u64| bytes(disk.runs.iter().map(part).sum());
        let total =
            vec![text::bold("total"), String::new(), sum(|run| run.bundle_bytes), sum(|run| run.worktree_bytes)];
        let table = table::columns(&["run", "state", ">record", ">worktree"], rows.chain([total]));
        format!("{table}\nThe database takes {}, and {} is free.", bytes(disk.database_bytes), bytes(disk.free_bytes))
    })?;
    Ok(Exit::Ok)
}
