//! When a rate limit ends, from the prose that announces it.

use jiff::{
    SignedDuration, Span, SpanRelativeTo, Timestamp,
    civil::{DateTime, Time},
    tz::TimeZone,
};

/// No plan has a longer window, so a later time is a misreading.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(32 * 24);

/// A time that has passed would have the run try again at once, over and over.
pub fn plausible(reset: Timestamp, now: Timestamp) -> Option<Timestamp> {
    (reset > now && reset.duration_since(now) <= LONGEST_WAIT).then_some(reset)
}

/// `zone` is the one that the CLI printed its times in.
pub fn find(message: &str, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let message = message.to_lowercase();
    let after = |marker: &str| message.split_once(marker).map(|(_, rest)| rest.trim_start());
    (after("\"resets_at\":").and_then(unix_time))
        .or_else(|| now.checked_add(wait(after("try again in ")?)?).ok())
        .or_else(|| clock_time(after("try again at ")?, now, zone))
}

fn unix_time(text: &str) -> Option<Timestamp> {
    Timestamp::from_second(text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?).ok()
}

/// "1.5s." or "~42 min." or "2 days 3 hours."
fn wait(text: &str) -> Option<SignedDuration> {
    let sentence = text.split(['"', ')']).next()?.split(". ").next()?;
    let span: Span = sentence.trim_matches(['~', '.', ' ']).parse().ok()?;
    span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()
}

/// "5:01 pm." for today, or "jan 3rd, 2027 5:01 pm."
fn clock_time(text: &str, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let text = ["st,", "nd,", "rd,", "th,"]
        .iter()
        .fold(text.split('.').next()?.to_owned(), |text, ordinal| text.replace(ordinal, ","));
    let today = zone.to_datetime(now).date();
    let local = Time::strptime("%I:%M %p", &text)
        .map(|time| today.to_datetime(time))
        .or_else(|_| DateTime::strptime("%b %d, %Y %I:%M %p", &text));
    // The seconds are not printed, so the limit may last to the end of that minute.
    zone.to_timestamp(local.ok()?).ok()?.checked_add(SignedDuration::from_mins(1)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_wording_in_the_zone_of_the_cli() {
        let now: Timestamp = "2027-01-02T12:00:00Z".parse().unwrap();
        let zone = TimeZone::fixed(jiff::tz::offset(2));
        for (message, expected) in [
            ("or try again at 5:01 PM.", Some("2027-01-02T15:02:00Z")),
            ("Try again at Jan 3rd, 2027 12:30 AM.", Some("2027-01-02T22:31:00Z")),
            ("Please try again in 1.5s. Visit the site.", Some("2027-01-02T12:00:01.5Z")),
            ("Try again in ~42 min.", Some("2027-01-02T12:42:00Z")),
            ("try again in 2 days 3 hours.", Some("2027-01-04T15:00:00Z")),
            ("429 {\"resets_at\": 1798909286}", Some("2027-01-02T17:01:26Z")),
            ("try again at 9:00 AM.", None),
            ("try again in 400 days", None),
            ("try again in a moment", None),
        ] {
            let found = find(message, now, &zone).and_then(|reset| plausible(reset, now));
            assert_eq!(found, expected.map(|time| time.parse().unwrap()), "{message}");
        }
    }
}
