//! `afctl schema`

use af_proto::SchemaRequest;

use crate::{
    Context,
    daemon::Api,
    error::{Exit, Result},
};

/// Print the JSON Schema of steps.yaml or config.yaml, for an editor
#[derive(clap::Args)]
pub struct Args {
    /// Which file's schema
    #[arg(default_value = "steps", value_parser = ["steps", "config"])]
    name: String,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let schema = cx.daemon.call(Api::schema, SchemaRequest { name: args.name })?.json;
    cx.ui.raw(format!("{}\n", schema.trim_end()).as_bytes())?;
    Ok(Exit::Ok)
}
