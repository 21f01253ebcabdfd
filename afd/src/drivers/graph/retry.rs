//! How often a step is tried, and how long it pauses in between.

use sha2::{Digest, Sha256};

use super::format::{Backoff, RetryClass, StepFile};
use crate::{record::FailureKind, step::Retry};

const RETRIES: u64 = 1;
const JUDGED_ATTEMPTS: u64 = 3;
const MAX_DELAY_SECONDS: f64 = 300.0;
/// After this many pauses the last one repeats.
const DISTINCT_PAUSES: u32 = 1000;

#[derive(Debug)]
pub struct Policy {
    times: u32,
    on: Vec<FailureKind>,
    delay: f64,
    doubles: bool,
    jitter: f64,
    max_delay: f64,
}

impl Policy {
    pub fn read(step: &StepFile) -> Self {
        let retries = step.retries.get().map_or(RETRIES, |count| count.0);
        let judged = step.judge.get().map_or(1, |judge| judge.max_iters.get().map_or(JUDGED_ATTEMPTS, |count| count.0));
        let is_wanted = |class| !step.retry_on.is_given() || step.retry_on.items().any(|(named, _)| *named == class);
        Self {
            times: retries.max(judged - 1).try_into().unwrap_or(u32::MAX),
            on: RetryClass::KINDS.into_iter().filter(|(class, _)| is_wanted(*class)).map(|(_, kind)| kind).collect(),
            delay: step.retry_delay_seconds.get().map_or(0.0, |seconds| seconds.0),
            doubles: step.retry_backoff.get() == Some(&Backoff::Exponential),
            jitter: step.retry_jitter.get().map_or(0.0, |share| share.0),
            max_delay: step.retry_max_delay_seconds.get().map_or(MAX_DELAY_SECONDS, |seconds| seconds.0),
        }
    }

    pub fn for_step(&self, id: &str) -> Retry {
        let pauses = if self.delay == 0.0 { 0 } else { self.times.min(DISTINCT_PAUSES) };
        let pauses_ms = (1..=pauses).map(|attempt| (self.pause(id, attempt) * 1000.0).round() as u64).collect();
        Retry { times: self.times, on: self.on.clone(), pauses_ms }
    }

    /// The jitter comes from a hash, so that every run of a step pauses alike and no two steps do.
    fn pause(&self, id: &str, attempt: u32) -> f64 {
        let hash = Sha256::digest(format!("{id}:{attempt}"));
        let chance = hash[..8].iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte)) as f64 / u64::MAX as f64;
        let growth = if self.doubles { 2f64.powi(attempt as i32 - 1) } else { 1.0 };
        (self.delay * growth * (1.0 + (2.0 * chance - 1.0) * self.jitter)).min(self.max_delay)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::yaml;

    fn retry(step: &str) -> Retry {
        Policy::read(&yaml::parse("step", step).unwrap()).for_step("j")
    }

    #[test]
    fn pauses_are_reproducible_and_capped_last() {
        let step = "retries: 3\nretry_delay_seconds: 0.1\nretry_backoff: exponential\nretry_jitter: 0.5\n";
        assert_eq!(retry(step).pauses_ms, [106, 215, 450]);
        assert_eq!(retry(&format!("{step}retry_max_delay_seconds: 0.2")).pauses_ms, [106, 200, 200]);
        assert_eq!(retry(&step.replace("retries: 3", "retries: 99999999999")).pauses_ms.last(), Some(&300_000));
    }

    #[test]
    fn a_judge_raises_the_budget_and_timeouts_can_be_named() {
        let times =
            ["{}", "retries: 0", "judge: {}", "{retries: 5, judge: {max_iters: 2}}"].map(|step| retry(step).times);
        assert_eq!(times, [1, 0, 2, 5]);
        assert_eq!(retry("retry_on: [command_timeout]").on, [FailureKind::CommandTimeout]);
    }
}
