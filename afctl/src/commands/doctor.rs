//! `afctl doctor`

use af_proto::{DoctorRequest, Finding, VERSION};
use serde_json::json;

use crate::{
    Context, args,
    daemon::Api,
    error::{Exit, Result},
    human::{table, text},
};

/// Check the setup from inside the daemon: config, git, agents, sandbox
#[derive(clap::Args)]
pub struct Args {}

pub fn run(cx: &Context, _: Args) -> Result<Exit> {
    let health = cx.daemon.call(Api::doctor, DoctorRequest { shell: args::shell()? })?;
    let row = |finding: &Finding| {
        let mark = if finding.status == "warn" { text::yellow("!") } else { text::mark(finding.status == "ok") };
        let hint = finding.hint.as_ref().map(|hint| format!("\n{} {}", text::cyan("hint:"), text::block(hint)));
        let detail = text::block(finding.detail.trim_end()) + &hint.unwrap_or_default();
        vec![format!("{mark} {}", text::line(&finding.name)), detail]
    };
    let report = json!({"ok": health.ok, "version": VERSION, "findings": health.findings});
    cx.ui.show(&report, || table::columns(&[], health.findings.iter().map(row)))?;
    Ok(Exit::passed(health.ok))
}
