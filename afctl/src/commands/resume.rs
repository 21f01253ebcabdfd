//! `afctl resume`

use af_proto::{ResumeRequest, Run};

use crate::{
    Context,
    args::{self, BudgetArgs, complete},
    daemon::Api,
    error::{Error, Exit, Result},
    follow::DetachArg,
    json,
};

/// Continue a run that failed, was killed or is parked
///
/// Finished steps do not run again. If the workflow has changed since the run started, this shows the difference and
/// refuses until you choose --force-drift or --frozen. The run gets this shell's environment.
#[derive(clap::Args)]
pub struct Args {
    /// A run's id, any unique part of one, or `last`
    #[arg(required_unless_present = "all", value_parser = args::not_blank, add = complete::runs())]
    run: Option<String>,
    /// Release every run that a lost login, a rate limit or the daily budget holds
    #[arg(long, conflicts_with_all = ["run", "force_drift"])]
    all: bool,
    /// Take the changed workflow, and run again the steps that it changes
    #[arg(long)]
    force_drift: bool,
    /// Keep the workflow as it was when the run started
    #[arg(long, conflicts_with = "force_drift")]
    frozen: bool,
    #[command(flatten)]
    detach: DetachArg,
    #[command(flatten)]
    budget: BudgetArgs,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let request = ResumeRequest {
        run: args.run.unwrap_or_default(),
        all: args.all,
        force_drift: args.force_drift,
        frozen: args.frozen,
        budget: args.budget.budget(),
        shell: args::shell()?,
    };
    if !args.all {
        return args.detach.launch(cx, || one(cx, request));
    }
    let runs = cx.daemon.call(Api::resume, request)?.runs;
    let report = json::ok(&serde_json::json!({"runs": runs.iter().map(json::run).collect::<Vec<_>>()}));
    cx.ui.show(&report, || runs.iter().map(|run| format!("Resumed {}\n", run.id)).collect())?;
    if runs.is_empty() {
        cx.ui.note("No run was held by a login, a rate limit or the daily budget.");
    }
    Ok(Exit::Ok)
}

pub fn one(cx: &Context, request: ResumeRequest) -> Result<Run> {
    let mut resumed = cx.daemon.call(Api::resume, request)?.runs.into_iter();
    resumed.next().ok_or_else(|| Error::failed("afd resumed nothing"))
}
