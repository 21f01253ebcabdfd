//! Times and durations, as people type them.

use jiff::{
    Span, Timestamp, ZonedDateTime,
    civil::{DateTime, Time},
};

/// A duration such as `90s`, `2h` or `7d`, in seconds. A bare number is seconds.
pub fn seconds(words: &str) -> Result<u64, &'static str> {
    let of_span = || {
        let duration = words.parse::<Span>().ok()?.to_duration(&ZonedDateTime::now()).ok()?;
        u64::try_from(duration.as_secs()).ok()
    };
    words.parse().ok().or_else(of_span).ok_or("expected a duration such as 90s, 30m, 2h or 7d")
}

/// A time to come, in milliseconds since the epoch.
pub fn future(words: &str) -> Result<f64, &'static str> {
    let now = ZonedDateTime::now();
    let time = moment(words, &now, Toward::Future)
        .ok_or("expected a time such as 22:30 or \"2026-08-23 22:30\", or a delay such as 2h")?;
    // A script that works out "now" is a moment late by the time that it gets here.
    if now.timestamp().duration_since(time).as_secs() > 60 {
        return Err("that time has passed");
    }
    Ok(time.as_millisecond() as f64)
}

/// A time gone by, in milliseconds since the epoch.
pub fn past(words: &str) -> Result<f64, &'static str> {
    let time = moment(words, &ZonedDateTime::now(), Toward::Past);
    Ok(time.ok_or("expected a duration such as 12h or 7d, or a time such as 18:00 or 2026-08-23")?.as_millisecond()
        as f64)
}

#[derive(Clone, Copy)]
enum Toward {
    Future,
    Past,
}

fn moment(words: &str, now: &ZonedDateTime, toward: Toward) -> Option<Timestamp> {
    let words = words.trim().trim_start_matches("in ").trim_end_matches(" ago");
    let local = |time: DateTime| Some(time.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp());
    if let Ok(exact) = words.parse::<Timestamp>() {
        return Some(exact);
    }
    if let Ok(zoned) = words.parse::<ZonedDateTime>() {
        return Some(zoned.timestamp());
    }
    if let Ok(dated) = words.parse::<DateTime>() {
        return local(dated);
    }
    if let Ok(clock) = Time::strptime("%H:%M:%S", words).or_else(|_| Time::strptime("%H:%M", words)) {
        let day = match toward {
            Toward::Future if clock <= now.time() => now.date().tomorrow().ok()?,
            Toward::Past if clock > now.time() => now.date().yesterday().ok()?,
            _ => now.date(),
        };
        return local(day.to_datetime(clock));
    }
    let span = words.parse::<Span>().ok().filter(|span| !span.is_negative())?;
    let moved = match toward {
        Toward::Future => now.checked_add(span),
        Toward::Past => now.checked_sub(span),
    };
    Some(moved.ok()?.timestamp())
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;

    fn at(words: &str, toward: Toward) -> Option<String> {
        // Noon on the day before the clocks go forward.
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let now = "2026-03-28T11:00:00Z".parse::<Timestamp>().unwrap().to_zoned_datetime(zone);
        moment(words, &now, toward).map(|time| time.to_string())
    }

    #[test]
    fn times_to_come() {
        for (words, expected) in [
            ("22:30", "2026-03-28T21:30:00Z"),
            ("9:00", "2026-03-29T07:00:00Z"),
            ("12:00:05", "2026-03-28T11:00:05Z"),
            ("in 2h", "2026-03-28T13:00:00Z"),
            ("+90s", "2026-03-28T11:01:30Z"),
            ("2026-04-01 08:00", "2026-04-01T06:00:00Z"),
            ("2026-04-01T08:00:00-04:00", "2026-04-01T12:00:00Z"),
        ] {
            assert_eq!(at(words, Toward::Future).as_deref(), Some(expected), "{words}");
        }
        assert_eq!(["25:00", "soon", "7", "-2h", ""].map(|words| at(words, Toward::Future)), [const { None }; 5]);
        assert_eq!(future("2020-01-01"), Err("that time has passed"));
    }

    #[test]
    fn times_gone_by() {
        assert_eq!(at("7d", Toward::Past).unwrap(), "2026-03-21T11:00:00Z");
        assert_eq!(at("18:00", Toward::Past).unwrap(), "2026-03-27T17:00:00Z");
        assert_eq!(at("2026-03-01", Toward::Past).unwrap(), "2026-02-28T23:00:00Z");
    }

    #[test]
    fn durations() {
        assert_eq!(["45", "90s", "1h30m"].map(seconds), [Ok(45), Ok(90), Ok(5400)]);
        assert!(seconds("-5m").is_err() && seconds("long").is_err());
    }
}
