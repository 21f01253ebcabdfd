//! Codex's own record of a thread. Its stdout names no model, and gives usage only after a turn that succeeded; this
//! file has both, request by request.

use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use jiff::{Timestamp, tz::TimeZone};
use serde_json::Value;

use crate::{
    agents::{files, lines::Lines, meter, text},
    record::Usage,
};

#[derive(Default)]
pub struct Rollout {
    file: Option<File>,
    lines: Lines,
    /// The sum over the thread's requests, in earlier turns too.
    pub total: Usage,
    pub model: String,
}

impl Rollout {
    /// Reads what has been appended since the last call.
    pub fn catch_up(&mut self, codex_home: &Path, thread: &str) {
        if self.file.is_none() {
            self.file = find(codex_home, thread).and_then(|path| files::open(&path));
        }
        let Some(file) = &mut self.file else { return };
        let mut buffer = [0; 16 * 1024];
        while let Ok(length @ 1..) = file.read(&mut buffer) {
            self.lines.feed(&buffer[..length], |line| {
                let Ok(line) = line else { return };
                match text::string(&line["type"]) {
                    "token_usage_record" => self.total += usage(&line["payload"]["usage"]),
                    "turn_context" => self.model = text::line(text::string(&line["payload"]["model"])),
                    _ => {}
                }
            });
        }
    }
}

/// Codex counts cached tokens as input too.
pub fn usage(value: &Value) -> Usage {
    let mut usage =
        meter::tokens(value, ["input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens"]);
    usage.input = usage.input.saturating_sub(usage.cache_read + usage.cache_write);
    usage
}

/// It is filed under the local day on which the thread began, and the thread's id holds that time in UTC.
fn find(codex_home: &Path, thread: &str) -> Option<PathBuf> {
    let (second, _) = uuid::Uuid::try_parse(thread).ok()?.get_timestamp()?.to_unix();
    let day = TimeZone::UTC.to_datetime(Timestamp::from_second(second.try_into().ok()?).ok()?).date();
    let suffix = format!("{thread}.jsonl");
    [Ok(day), day.yesterday(), day.tomorrow()]
        .into_iter()
        .filter_map(|day| fs::read_dir(codex_home.join(day.ok()?.strftime("sessions/%Y/%m/%d").to_string())).ok())
        .flat_map(Iterator::flatten)
        .find(|entry| entry.file_name().to_string_lossy().ends_with(&suffix))
        .map(|entry| entry.path())
}
