//! Scalars that check themselves as they are read. A refusal is a predicate, and its second line is the hint.

use bytesize::ByteSize;
use jiff::SpanRelativeTo;
use schemars::JsonSchema;
use serde::Deserialize;

pub const NAME_PATTERN: &str = "^[A-Za-z0-9][A-Za-z0-9_-]{0,95}$";

/// Whether `text` matches [`NAME_PATTERN`], and so is safe as a file name, a branch and an argument.
pub fn is_name(text: &str) -> bool {
    text.len() <= 96
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
}

/// Text that is not blank.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, description = "", extend("minLength" = 1))]
pub struct Text(pub String);

impl TryFrom<String> for Text {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.trim().is_empty() { Err("must not be empty") } else { Ok(Self(text)) }
    }
}

/// A whole number from `MIN` to `MAX`.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "i64")]
#[schemars(inline, description = "", extend("minimum" = MIN, "maximum" = MAX))]
pub struct Whole<const MIN: u64, const MAX: u64 = { i64::MAX as u64 }>(pub u64);

impl<const MIN: u64, const MAX: u64> TryFrom<i64> for Whole<MIN, MAX> {
    type Error = String;

    fn try_from(number: i64) -> Result<Self, String> {
        match u64::try_from(number) {
            Ok(number) if (MIN..=MAX).contains(&number) => Ok(Self(number)),
            _ if MIN == MAX => Err(format!("must be {MIN}")),
            _ if MAX == i64::MAX as u64 => Err(format!("must be at least {MIN}")),
            _ => Err(format!("must be from {MIN} to {MAX}")),
        }
    }
}

/// A number from 0 to `MAX`.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(inline, description = "", extend("minimum" = 0, "maximum" = MAX))]
pub struct Amount<const MAX: u64 = { i64::MAX as u64 }>(pub f64);

impl<const MAX: u64> TryFrom<f64> for Amount<MAX> {
    type Error = String;

    fn try_from(number: f64) -> Result<Self, String> {
        match number {
            _ if number < 0.0 => Err("must not be negative".to_owned()),
            _ if number > MAX as f64 => Err(format!("must be at most {MAX}")),
            _ => Ok(Self(number)),
        }
    }
}

/// Seconds, or a duration such as `90s`, `30m` or `1h 30m`.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("type" = ["string", "number"]))]
pub struct Seconds(pub u64);

impl TryFrom<String> for Seconds {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let with_units = || text.parse::<jiff::Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok();
        match text.parse::<f64>().ok().or_else(|| Some(with_units()?.as_secs_f64())) {
            Some(seconds) if seconds > f64::from(u32::MAX) => Err("is too long"),
            Some(seconds) if seconds > 0.0 => Ok(Self(seconds.ceil() as u64)),
            Some(_) => Err("must be more than zero"),
            None => Err("is not a duration\nwrite seconds, or a number with a unit: `90s`, `30m`, `1h 30m`"),
        }
    }
}

/// Bytes, or a size such as `500MB` or `2GiB`.
#[derive(Debug, Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("type" = ["string", "integer"]))]
pub struct Bytes(pub u64);

impl TryFrom<String> for Bytes {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let size = text.parse::<ByteSize>().map_err(|_| "is not a size\nwrite a number with a unit: `500MB`, `2GB`")?;
        Ok(Self(size.as_u64()))
    }
}

/// A path or glob relative to the workspace, such as `src/**`.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Glob(pub String);

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(glob: String) -> Result<Self, String> {
        let Text(glob) = glob.try_into()?;
        // Each of these would match nothing, and so protect nothing, without a word.
        if glob.starts_with("~/") || glob.starts_with('/') {
            return Err("must be relative to the workspace\nfor example `src/**`".to_owned());
        }
        if glob.starts_with('!') {
            return Err("cannot be negated with `!`\nlist what it should match".to_owned());
        }
        globset::Glob::new(&glob).map_err(|cause| format!("is not a valid glob: {}", cause.kind()))?;
        Ok(Self(glob))
    }
}
