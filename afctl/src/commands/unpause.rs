//! `afctl unpause`

use af_proto::PauseRequest;
use serde_json::json;

use crate::{
    Context,
    daemon::Api,
    error::{Exit, Result},
};

/// Let queued runs start again
#[derive(clap::Args)]
pub struct Args {}

pub fn run(cx: &Context, _: Args) -> Result<Exit> {
    cx.daemon.call(Api::pause, PauseRequest { paused: false })?;
    cx.ui.show(&json!({"ok": true, "paused": false}), || "Unpaused. Queued runs can start.".into())?;
    Ok(Exit::Ok)
}
