//! `afctl create`

use af_proto::CreateRequest;
use serde_json::json;

use crate::{
    Context, args,
    daemon::Api,
    error::{Exit, Result},
    human::{self, text},
};

/// Write a new workflow from a template
///
/// It never overwrites a file.
#[derive(clap::Args)]
pub struct Args {
    /// The workflow's name
    name: String,
    /// A graph of commands, a graph with an agent step, or a script
    #[arg(long, default_value = "shell", value_parser = ["shell", "agent", "script"])]
    template: String,
    /// Where to put it; by default, the workflows folder
    #[arg(long, value_hint = clap::ValueHint::DirPath)]
    dir: Option<String>,
    /// The model for the template's agent step
    #[arg(long)]
    model: Option<String>,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let Args { name, template, dir, model } = args;
    let by_name = dir.is_none().then(|| name.clone());
    let request = CreateRequest { name, template: template.clone(), dir, model, shell: args::shell()? };
    let path = cx.daemon.call(Api::create, request)?.path;
    let workflow = text::quoted(by_name.as_ref().unwrap_or(&path));
    // The agent's graph is about a repository, and a graph is never given one unasked.
    let place = if template == "agent" { " -w ." } else { "" };
    let next = [format!("afctl validate {workflow}"), format!("afctl run {workflow} \"REQUEST\"{place}")];
    let report = json!({"ok": true, "path": path, "template": template, "next": next});
    cx.ui.show(&report, || format!("Created {}", text::line(&path)))?;
    cx.ui.note(&human::next::suggest(next.into_iter().zip(["check it after editing", "try it"])));
    Ok(Exit::Ok)
}
