//! `afctl schedules`

use af_proto::{Empty, Schedule};
use serde_json::json;

use crate::{
    Context,
    daemon::Api,
    error::{Exit, Result},
    human::{table, text, units},
    json,
};

/// List the config's schedules, and when each fires next
#[derive(clap::Args)]
pub struct Args {}

pub fn run(cx: &Context, _: Args) -> Result<Exit> {
    let schedules = cx.daemon.call(Api::schedules, Empty {})?.schedules;
    if schedules.is_empty() && !cx.ui.json {
        let config = cx.daemon.places.config_file();
        cx.ui.note(&text::line(&format!("No schedules. They go under `schedules:` in {}", config.display())));
        return Ok(Exit::Ok);
    }
    let fields = |schedule: &Schedule| {
        let Schedule { name, cron, timezone, workflow, next_ms, last_ms } = schedule;
        let (next, last) = (next_ms.iter().map(|ms| json::time(*ms)).collect::<Vec<_>>(), json::time(*last_ms));
        json!({"name": name, "cron": cron, "timezone": timezone, "workflow": workflow, "next": next, "last": last})
    };
    let row = |schedule: &Schedule| {
        let next = schedule.next_ms.iter().take(3).map(|ms| units::moment(*ms)).collect::<Vec<_>>().join("\n");
        let last = schedule.last_ms.map_or_else(|| text::dim("never"), units::ago);
        let words =
            [&schedule.name, &schedule.workflow, &schedule.cron, &schedule.timezone].map(|word| text::line(word));
        words.into_iter().chain([last, next]).collect()
    };
    cx.ui.show(&schedules.iter().map(fields).collect::<Vec<_>>(), || {
        table::columns(
            &["name", "workflow", "cron", "time zone", "last", "next, in your time"],
            schedules.iter().map(row),
        )
    })?;
    Ok(Exit::Ok)
}
