//! `afctl pr`

use af_proto::PullRequestRequest;

use crate::{
    Context,
    args::{self, RunArg},
    daemon::Api,
    error::{Exit, Result},
    human::text,
    json,
};

/// Push a run's branch and open a draft pull request with `gh`
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    /// The remote to push to
    #[arg(long)]
    remote: Option<String>,
    /// The branch to merge into; by default, the one that the run started from
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let request = PullRequestRequest { run: args.run.run, remote: args.remote, base: args.base, shell: args::shell()? };
    let opened = cx.daemon.call(Api::pull_request, request)?;
    cx.ui.note(&format!("Pushed {}, and opened a draft:", text::line(&opened.branch)));
    cx.ui.show(&json::ok(&opened), || text::line(&opened.url))?;
    Ok(Exit::Ok)
}
