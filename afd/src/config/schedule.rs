//! Runs that start by the clock.

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule},
};
use jiff::{Timestamp, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    file::ScheduleFile,
    load::{Loader, looks_like_path},
    values,
    yaml::Span,
};

/// What to do when a time comes and the schedule's previous run is unfinished.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Overlap {
    /// Start nothing.
    #[default]
    Skip,
    /// Start once the previous run has ended.
    Queue,
    /// Start beside it.
    Allow,
}

/// What to do about times that passed while the daemon was down or the machine asleep.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Missed {
    /// Wait for the next time.
    Skip,
    /// Start one run for all of them.
    #[default]
    Once,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Schedule {
    /// Safe as part of a file name.
    pub name: String,
    /// As the user wrote it.
    pub cron: String,
    pub timezone: TimeZone,
    /// A name, or an absolute path.
    pub workflow: String,
    pub input: Option<String>,
    /// A listed name, or an absolute path.
    pub workspace: Option<String>,
    pub overlap: Overlap,
    pub missed: Missed,
    times: Cron,
}

impl Schedule {
    /// The first time later than `instant`.
    ///
    /// A fixed time that daylight saving skips comes at the end of the gap, and one that it repeats comes once.
    pub fn next_after(&self, instant: Timestamp) -> Option<Timestamp> {
        Some(self.times.find_next_occurrence(&self.whole_second(instant)?, false).ok()?.timestamp())
    }

    /// The last time that is not later than `instant`, however many were missed before it.
    pub fn latest_until(&self, instant: Timestamp) -> Option<Timestamp> {
        Some(self.times.find_previous_occurrence(&self.whole_second(instant)?, true).ok()?.timestamp())
    }

    fn whole_second(&self, instant: Timestamp) -> Option<jiff::ZonedDateTime> {
        Some(Timestamp::from_second(instant.as_second()).ok()?.to_zoned_datetime(self.timezone.clone()))
    }
}

impl Loader<'_> {
    pub(super) fn schedule(
        &mut self,
        name: &str,
        file: &ScheduleFile,
        span: Span,
        listed: &[&str],
    ) -> Option<Schedule> {
        if !values::is_name(name) {
            self.report.error(span, "a schedule's name may have only letters, digits, `_` and `-`");
        }
        let timezone = match file.timezone.get() {
            None => TimeZone::system(),
            Some(zone) => TimeZone::get(&zone.0).unwrap_or_else(|_| {
                let zones: Vec<_> = jiff::tz::db().available().map(|zone| zone.to_string()).collect();
                self.report.unknown(file.timezone.span(), "time zone", &zone.0, zones.iter().map(String::as_str));
                TimeZone::UTC
            }),
        };
        let workspace = file.workspace.get().map(|workspace| match workspace.0.as_str() {
            name if listed.contains(&name) => name.to_owned(),
            path if looks_like_path(path) => self.path(path, file.workspace.span()).display().to_string(),
            name => {
                self.report.unknown(file.workspace.span(), "workspace", name, listed.iter().copied());
                name.to_owned()
            }
        });
        let workflow = file.workflow.require("workflow", "a schedule", span, &mut self.report).map(|workflow| {
            let is_file = [".star", ".yaml", ".yml"].iter().any(|ending| workflow.0.ends_with(ending));
            match is_file || looks_like_path(&workflow.0) {
                true => self.path(&workflow.0, file.workflow.span()).display().to_string(),
                false => workflow.0.clone(),
            }
        });

        let cron = file.cron.require("cron", "a schedule", span, &mut self.report)?.0.clone();
        // As in Vixie cron, `30 2,14 * * *` names fixed times, which daylight saving neither drops nor doubles.
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).sloppy_ranges(true).build();
        let times = match parser.parse(&cron) {
            Ok(times) => times,
            Err(cause) => {
                self.report
                    .error(file.cron.span(), format!("`cron` is not valid: {cause}"))
                    .hint("write minute, hour, day of month, month and day of week: `30 2 * * mon-fri`");
                return None;
            }
        };
        let schedule = Schedule {
            name: name.to_owned(),
            cron,
            timezone,
            workflow: workflow?,
            input: file.input.cloned(),
            workspace,
            overlap: file.overlap.cloned().unwrap_or_default(),
            missed: file.missed.cloned().unwrap_or_default(),
            times,
        };
        if schedule.next_after(Timestamp::UNIX_EPOCH).is_none() {
            self.report.error(file.cron.span(), "`cron` names a date that never comes");
        }
        Some(schedule)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Config, Places};

    fn schedule(cron: &str) -> Schedule {
        let source = format!("schedules:\n  s: {{cron: '{cron}', timezone: America/New_York, workflow: w}}");
        Config::parse(&Places::under("/nowhere"), &source).unwrap().schedules.remove(0)
    }

    fn times(cron: &str, from: &str, count: usize) -> Vec<String> {
        let schedule = schedule(cron);
        let all = std::iter::successors(Some(from.parse().unwrap()), |time| schedule.next_after(*time));
        all.skip(1).take(count).map(|time| time.to_string()).collect()
    }

    #[test]
    fn a_time_that_spring_skips_comes_at_the_end_of_the_gap() {
        let wanted = ["2026-03-07T07:30:00Z", "2026-03-08T07:00:00Z", "2026-03-09T06:30:00Z"];
        assert_eq!(times("30 2 * * *", "2026-03-07T00:00:00.5Z", 3), wanted);
    }

    #[test]
    fn a_time_that_autumn_repeats_comes_once() {
        let wanted = ["2026-11-01T05:30:00Z", "2026-11-01T18:30:00Z", "2026-11-02T06:30:00Z"];
        assert_eq!(times("30 1,13 * * *", "2026-11-01T00:00:00Z", 3), wanted);
        let in_the_repeat = "2026-11-01T06:45:00Z".parse().unwrap();
        assert_eq!(schedule("30 1 * * *").latest_until(in_the_repeat).unwrap().to_string(), wanted[0]);
    }

    #[test]
    fn an_interval_keeps_its_pace_through_the_repeat() {
        let wanted = ["2026-11-01T05:00:00Z", "2026-11-01T06:00:00Z", "2026-11-01T07:00:00Z"];
        assert_eq!(times("0 * * * *", "2026-11-01T04:00:00Z", 3), wanted);
    }
}
