//! `afctl verify`

use af_proto::{RunRef, Verified};
use serde_json::json;

use crate::{
    Context,
    args::{self, complete},
    daemon::Api,
    error::{Exit, Result},
    human::{
        text,
        units::{self, count},
    },
};

/// Check that a run's record is whole, and that its workflow replays to the same steps
#[derive(clap::Args)]
pub struct Args {
    /// The run; by default, every run
    #[arg(value_parser = args::not_blank, add = complete::runs())]
    run: Option<String>,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let runs = cx.daemon.call(Api::verify, RunRef { run: args.run.unwrap_or_default() })?.runs;
    let sound = runs.iter().filter(|run| run.ok).count();
    let finding = |run: &Verified| {
        let replayed = format!("{} replayed", count(run.replayed_steps as usize, "step"));
        let facts = text::dim(&units::joined([&count(run.events as usize, "event"), &replayed]));
        let problems = text::indent(&text::block(&run.problems.join("\n")), "    ");
        format!("{} {}  {facts}\n{problems}", text::mark(run.ok), text::line(&run.run))
    };
    cx.ui.show(&json!({"ok": sound == runs.len(), "runs": runs}), || match runs.as_slice() {
        [] => "There are no runs, so nothing was verified.".into(),
        [run] => finding(run),
        _ => {
            let damaged: String = runs.iter().filter(|run| !run.ok).map(finding).collect();
            format!("{damaged}{sound} of {} runs verified", runs.len())
        }
    })?;
    Ok(Exit::passed(sound == runs.len()))
}
