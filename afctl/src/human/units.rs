//! Times, money and sizes in a few characters.

use af_proto::Usage;
use bytesize::ByteSize;
use jiff::{Timestamp, ZonedDateTime, tz::TimeZone};

pub fn now_ms() -> f64 {
    Timestamp::now().as_millisecond() as f64
}

pub fn duration(ms: f64) -> String {
    let ms = ms.max(0.0) as u64;
    match ms / 1000 {
        0 => format!("{ms}ms"),
        seconds @ 1..10 => format!("{seconds}.{}s", ms % 1000 / 100),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

/// How long something took, or has taken so far. Empty if it has not started.
pub fn elapsed(started_ms: Option<f64>, ended_ms: Option<f64>) -> String {
    started_ms.map(|started| duration(ended_ms.unwrap_or_else(now_ms) - started)).unwrap_or_default()
}

pub fn ago(ms: f64) -> String {
    match (now_ms() - ms) as u64 / 1000 {
        seconds @ 0..60 => format!("{seconds}s ago"),
        seconds @ 60..3600 => format!("{}m ago", seconds / 60),
        seconds @ 3600..172_800 => format!("{}h ago", seconds / 3600),
        seconds => format!("{}d ago", seconds / 86_400),
    }
}

fn local(ms: f64) -> ZonedDateTime {
    Timestamp::from_millisecond(ms as i64).unwrap_or_default().to_zoned_datetime(TimeZone::system())
}

pub fn clock(ms: f64) -> String {
    local(ms).strftime("%H:%M:%S").to_string()
}

/// A local time, with its date unless that is today's.
pub fn moment(ms: f64) -> String {
    let time = local(ms);
    time.strftime(if time.date() == local(now_ms()).date() { "%H:%M" } else { "%a %Y-%m-%d %H:%M" }).to_string()
}

pub fn dollars(usd: f64) -> String {
    let digits = if usd != 0.0 && usd.abs() < 0.1 { 4 } else { 2 };
    format!("${usd:.digits$}")
}

/// Empty where no model was used. A cost that is unknown never reads as zero.
pub fn cost(usage: Option<Usage>) -> String {
    let usage = usage.unwrap_or_default();
    match usage.cost_usd {
        Some(usd) if usd > 0.0 || usage.tokens() > 0 => dollars(usd),
        None if usage.tokens() > 0 => "cost unknown".into(),
        _ => String::new(),
    }
}

pub fn tokens(count: u64) -> String {
    match count {
        0 => "-".into(),
        1..10_000 => count.to_string(),
        10_000..1_000_000 => format!("{}k", count / 1000),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

pub fn bytes(count: u64) -> String {
    ByteSize(count).display().si().to_string()
}

/// `1 run`, `2 runs`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The parts that are not empty, on one line.
pub fn joined<const N: usize>(parts: [&str; N]) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_stay_short() {
        let shown = [-5.0, 12.0, 1250.0, 59_999.0, 61_000.0, 7_380_000.0].map(duration);
        assert_eq!(shown, ["0ms", "12ms", "1.2s", "59s", "1m01s", "2h03m"]);
    }

    #[test]
    fn an_unknown_cost_is_not_zero() {
        let used = |cost_usd| cost(Some(Usage { input: 5, cost_usd, ..Usage::default() }));
        assert_eq!([None, Some(0.0), Some(0.0042), Some(1.5)].map(used), ["cost unknown", "$0.00", "$0.0042", "$1.50"]);
        assert_eq!(cost(None), "");
    }
}
