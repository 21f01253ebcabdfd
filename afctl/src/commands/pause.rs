//! `afctl pause`

use af_proto::PauseRequest;
use serde_json::json;

use crate::{
    Context,
    daemon::Api,
    error::{Exit, Result},
};

/// Hold the queue; runs that have started carry on
#[derive(clap::Args)]
pub struct Args {}

pub fn run(cx: &Context, _: Args) -> Result<Exit> {
    cx.daemon.call(Api::pause, PauseRequest { paused: true })?;
    cx.ui
        .show(&json!({"ok": true, "paused": true}), || "Paused. No queued run starts until `afctl unpause`.".into())?;
    Ok(Exit::Ok)
}
