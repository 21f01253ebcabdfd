//! Firing each schedule once for each of its times, by writing a request file.

use std::{collections::BTreeMap, fs, iter, path::PathBuf};

use af_proto as proto;
use jiff::{SignedDuration, Timestamp};

use super::{Supervisor, log, view};
use crate::{
    config::{Config, Context, Missed, Overlap, Places, Result, Schedule},
    record::{crash_point, files},
};

/// A time that is noticed later than this was missed.
const ON_TIME: SignedDuration = SignedDuration::from_mins(2);

/// How far each schedule has been dealt with.
pub struct Timetable {
    file: PathBuf,
    marks: BTreeMap<String, Mark>,
}

#[derive(Clone, PartialEq, serde::Serialize, serde::Deserialize)]
struct Mark {
    /// Times up to here are past. A new or changed schedule starts from when it was first seen.
    until: Timestamp,
    cron: String,
    fired: Option<Timestamp>,
}

impl Timetable {
    pub fn load(places: &Places) -> Self {
        let file = places.state_dir.join("schedules.json");
        let marks = fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        Self { file, marks }
    }

    /// Fires what is due, and says when the next time is.
    pub fn fire_due(&mut self, supervisor: &Supervisor, config: &Config) -> Option<Timestamp> {
        let (now, before) = (Timestamp::now(), self.marks.clone());
        if !before.is_empty() && supervisor.config.current().is_ok() {
            self.marks.retain(|name, _| config.schedules.iter().any(|schedule| schedule.name == *name));
        }
        for schedule in &config.schedules {
            let fresh = Mark { until: now, cron: schedule.cron.clone(), fired: None };
            let mark = self.marks.entry(schedule.name.clone()).or_insert_with(|| fresh.clone());
            if mark.cron != schedule.cron {
                *mark = Mark { fired: mark.fired, ..fresh };
            }
            let Some(due) = schedule.latest_until(now).filter(|due| *due > mark.until) else { continue };
            let missed = now.duration_since(due) > ON_TIME || due < supervisor.started;
            let overlaps = || schedule.overlap == Overlap::Skip && supervisor.has_unsettled_run_of(&schedule.name);
            if (missed && schedule.missed == Missed::Skip) || overlaps() {
                tracing::info!("schedule {}: skipped {due}", schedule.name);
            } else if let Err(error) = write_request(&supervisor.places, schedule, due) {
                tracing::warn!("schedule {}: {error}", schedule.name);
                continue;
            } else {
                crash_point("after-schedule");
                mark.fired = Some(due);
            }
            mark.until = due;
        }
        if self.marks != before {
            let marks = serde_json::to_vec_pretty(&self.marks).cannot("encode the schedules' marks");
            log("the schedules", marks.and_then(|marks| files::replace(&self.file, &marks)));
        }
        config.schedules.iter().filter_map(|schedule| schedule.next_after(now)).min()
    }
}

/// The key makes it harmless to write this again, after a crash that came before the mark was saved.
fn write_request(places: &Places, schedule: &Schedule, due: Timestamp) -> Result<()> {
    let name = format!("{}-{}", schedule.name, due.strftime("%Y%m%dT%H%M%SZ"));
    let request = serde_json::json!({
        "workflow": schedule.workflow,
        "input": schedule.input,
        "workspace": schedule.workspace,
        "key": format!("schedule/{name}"),
        "schedule": schedule.name,
    });
    files::replace_durably(&places.queue().join(format!("{name}.json")), request.to_string().as_bytes())
}

impl Supervisor {
    fn has_unsettled_run_of(&self, schedule: &str) -> bool {
        let table = self.table.lock();
        let mut origins = table.unsettled_origins();
        origins.any(|origin| origin.schedule.as_deref() == Some(schedule))
    }

    pub fn schedules(&self) -> Result<proto::SchedulesReply> {
        let marks = Timetable::load(&self.places).marks;
        let describe = |schedule: &Schedule| {
            let times = iter::successors(schedule.next_after(Timestamp::now()), |last| schedule.next_after(*last));
            proto::Schedule {
                name: schedule.name.clone(),
                cron: schedule.cron.clone(),
                timezone: schedule.timezone.iana_name().unwrap_or("local").to_owned(),
                workflow: schedule.workflow.clone(),
                next_ms: times.take(3).map(view::millis).collect(),
                last_ms: marks.get(&schedule.name).and_then(|mark| mark.fired).map(view::millis),
            }
        };
        Ok(proto::SchedulesReply { schedules: self.config.current()?.schedules.iter().map(describe).collect() })
    }
}
