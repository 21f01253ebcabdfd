//! `afctl run`

use std::path::{Path, PathBuf};

use af_proto::SubmitRequest;

use crate::{
    Context,
    args::{self, BudgetArgs, complete, input, time},
    daemon::Api,
    error::{Exit, Result},
    follow::DetachArg,
};

/// Start a workflow, and follow it until it ends or needs you
///
/// Inside a repository, a script works on that repository. The run gets this shell's environment. Ctrl-C kills the
/// run, and `afctl resume` can continue it; closing the terminal does not stop it.
#[derive(clap::Args)]
pub struct Args {
    /// A workflow's name, or the path of a script, a graph or a graph's folder
    #[arg(add = complete::workflows())]
    workflow: String,
    /// The request
    #[arg(value_name = "INPUT", group = "source")]
    words: Option<String>,
    /// The request, which here may start with a hyphen
    #[arg(long, value_name = "TEXT", group = "source", allow_hyphen_values = true)]
    input: Option<String>,
    /// Read the request from a file, or from stdin for `-`
    #[arg(long, value_name = "FILE", group = "source")]
    input_file: Option<PathBuf>,
    #[command(flatten)]
    detach: DetachArg,
    #[command(flatten)]
    settings: Settings,
    /// Start at a time such as 22:30 or "2026-08-23 22:30", or after a delay such as 2h
    #[arg(long, value_name = "TIME", value_parser = time::future)]
    at: Option<f64>,
    /// Start from that run's branch, once it has passed
    #[arg(long, value_name = "RUN", conflicts_with = "base", value_parser = args::not_blank, add = complete::runs())]
    after: Option<String>,
}

// What a single run and a batch both take.
#[derive(clap::Args)]
pub struct Settings {
    /// The workspace to work in: its name in the config, or its path
    #[arg(short, long, value_parser = args::not_blank)]
    workspace: Option<String>,
    /// Start from this commit or branch, and not the checkout's HEAD
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Submitting the same key again gives the first run, and starts nothing
    #[arg(long, value_parser = args::not_blank)]
    key: Option<String>,
    /// A value that a script reads from `run.args`; may be repeated
    #[arg(long = "arg", value_name = "KEY=VALUE", value_parser = args::pair)]
    args: Vec<(String, String)>,
    /// Use this model for every agent
    #[arg(long)]
    model: Option<String>,
    /// Refuse a workflow about which `validate` has advice
    #[arg(long)]
    strict: bool,
    /// Do not answer a graph's steps from the cache
    #[arg(long)]
    no_cache: bool,
    #[command(flatten)]
    budget: BudgetArgs,
}

impl Settings {
    pub fn request(self, workflow: String) -> Result<SubmitRequest> {
        Ok(SubmitRequest {
            workflow,
            workspace: self.workspace,
            shell: args::shell()?,
            base: self.base,
            key: self.key,
            args: self.args.into_iter().collect(),
            model: self.model,
            strict: self.strict,
            no_cache: self.no_cache,
            budget: self.budget.budget(),
            ..SubmitRequest::default()
        })
    }
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    if let Some(file) = args.words.as_ref().filter(|words| words.contains(['.', '/']) && Path::new(words).is_file()) {
        cx.ui.warn(&format!("the request is the name `{file}`; to send the text of that file, use --input-file"));
    }
    let input = match args.input_file {
        Some(file) => Some(input::read(cx.ui, &file)?),
        None => args.words.or(args.input).map(String::into_bytes),
    };
    let request = SubmitRequest { input, at_ms: args.at, after: args.after, ..args.settings.request(args.workflow)? };
    args.detach.launch(cx, || cx.daemon.call(Api::submit, request))
}
