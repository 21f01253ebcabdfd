//! `afctl configure`

use af_proto::ConfigureRequest;

use crate::{
    Context,
    args::{self, complete},
    daemon::Api,
    error::{Exit, Result},
    human::{self, text},
    json,
};

/// Change a step of a graph, keeping the file's comments
///
/// An empty value removes the key. An edit that would make the graph invalid is not saved.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("edit").required(true).multiple(true))]
pub struct Args {
    /// A graph's name or path
    #[arg(add = complete::workflows())]
    workflow: String,
    /// The step's id
    step: String,
    /// The step's model
    #[arg(long, group = "edit")]
    model: Option<String>,
    /// How hard the model thinks
    #[arg(long, group = "edit", value_name = "LEVEL")]
    thinking: Option<String>,
    /// The command that must pass after the step
    #[arg(long, group = "edit", value_name = "COMMAND")]
    gate: Option<String>,
    /// The tools that it may use, separated by commas
    #[arg(long, group = "edit")]
    tools: Option<String>,
    /// Its prompt
    #[arg(long, group = "edit", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// What the step is for
    #[arg(long, group = "edit")]
    why: Option<String>,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let Args { workflow, step, model, thinking, gate, tools, prompt, why } = args;
    let keys =
        [("model", model), ("thinking", thinking), ("gate", gate), ("tools", tools), ("prompt", prompt), ("why", why)];
    let set = keys.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect();
    let edit = cx.daemon.call(Api::configure, ConfigureRequest { workflow, step, set, shell: args::shell()? })?;
    cx.ui.show(&json::ok(&edit), || {
        let done = match edit.changed.as_slice() {
            [] => format!("`{}` is already so in {}", edit.id, edit.path),
            keys => format!("Changed {} of `{}` in {}", keys.join(", "), edit.id, edit.path),
        };
        format!("{}\n{}", text::line(&done), edit.validation.as_ref().map(human::validation::file).unwrap_or_default())
    })?;
    Ok(Exit::Ok)
}
