//! Money, and caps on what work may spend.

use std::{fmt, ops};

use serde::{Deserialize, Deserializer, Serialize, de};

/// US dollars.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd, Serialize)]
pub struct Usd(pub f64);

// With serde_json's `arbitrary_precision`, a plain `f64` cannot be read inside a tagged or flattened type.
impl<'de> Deserialize<'de> for Usd {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let number = serde_json::Number::deserialize(input)?;
        number.as_f64().map(Usd).ok_or_else(|| de::Error::custom("the amount is out of range"))
    }
}

impl Usd {
    /// Keeps sums free of binary noise such as 0.30000000000000004.
    fn rounded(dollars: f64) -> Self {
        Self((dollars * 1e9).round() / 1e9)
    }
}

impl ops::Add for Usd {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::rounded(self.0 + other.0)
    }
}

impl ops::Sub for Usd {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::rounded(self.0 - other.0)
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let digits = if self.0 != 0.0 && self.0.abs() < 0.1 { 4 } else { 2 };
        write!(out, "${:.digits$}", self.0)
    }
}

/// A cap on a step, a run or a day. A part that is absent has no cap.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usd: Option<Usd>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    /// Working time. Time asleep, queued or waiting does not count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<u64>,
}

impl Budget {
    /// Lifts each part that this budget caps to that of `raised`, if that is higher.
    pub fn raised_to(self, raised: Self) -> Self {
        fn higher<T: PartialOrd>(own: Option<T>, raised: Option<T>) -> Option<T> {
            if own.is_some() && raised > own { raised } else { own }
        }
        Self {
            usd: higher(self.usd, raised.usd),
            tokens: higher(self.tokens, raised.tokens),
            seconds: higher(self.seconds, raised.seconds),
        }
    }

    /// Fills the parts that this budget leaves open from `fallback`.
    pub fn or(self, fallback: Self) -> Self {
        Self {
            usd: self.usd.or(fallback.usd),
            tokens: self.tokens.or(fallback.tokens),
            seconds: self.seconds.or(fallback.seconds),
        }
    }
}
