//! Arithmetic on the usage that CLIs report.

use serde_json::Value;

use crate::{config::Usd, record::Usage};

/// No real figure comes near these, and sums of them cannot overflow.
const MOST_TOKENS: u64 = 100_000_000_000;
const MOST_DOLLARS: f64 = 1e6;

/// Reads the counts of input, output, cache reads and cache writes, from fields of those names.
pub fn tokens(value: &Value, fields: [&str; 4]) -> Usage {
    let [input, output, cache_read, cache_write] =
        fields.map(|field| value[field].as_u64().filter(|&count| count <= MOST_TOKENS).unwrap_or(0));
    Usage { input, output, cache_read, cache_write, cost: None }
}

/// A CLI that has no price for a model reports zero, so zero is unknown.
pub fn dollars(value: &Value) -> Option<Usd> {
    // Adding rounds off the binary noise in the CLI's own arithmetic.
    let amount = Usd::default() + Usd(value.as_f64()?);
    (amount.0 > 0.0 && amount.0 <= MOST_DOLLARS).then_some(amount)
}

/// The part of `total` that is not in `counted`.
pub fn beyond(total: Usage, counted: Usage) -> Usage {
    Usage {
        input: total.input.saturating_sub(counted.input),
        output: total.output.saturating_sub(counted.output),
        cache_read: total.cache_read.saturating_sub(counted.cache_read),
        cache_write: total.cache_write.saturating_sub(counted.cache_write),
        cost: total.cost.map(|cost| cost - counted.cost.unwrap_or_default()).filter(|cost| cost.0 > 0.0),
    }
}

/// Raises `counted` to `total`, and returns the rise.
pub fn raise(counted: &mut Usage, total: Usage) -> Usage {
    let rise = beyond(total, *counted);
    *counted += rise;
    rise
}
