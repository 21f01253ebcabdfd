//! Holding a step to what it, its run and the day may spend.

use std::time::Duration;

use jiff::Timestamp;

use super::{Parking, Stage};
use crate::{
    config::{Budget, Result, Usd},
    record::{Usage, Wait},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spender {
    /// It spends only time, so it may still run when the dollars are gone.
    Command,
    Agent {
        metered: bool,
    },
}

/// One budget, and what has been spent against it.
#[derive(Debug, Clone)]
pub struct Cap {
    /// Reads before "budget": "the run's".
    pub whose: String,
    pub budget: Budget,
    pub usd: Usd,
    pub tokens: u64,
    pub worked: Duration,
    /// When it starts afresh.
    pub until: Option<Timestamp>,
}

/// All the caps on a piece of work.
#[derive(Debug, Clone, Default)]
pub struct Allowance(pub Vec<Cap>);

impl Cap {
    fn parking(&self, budget: String, spent: String, flag: &str) -> Parking {
        let reason =
            format!("{} budget of {budget} is spent ({spent}); raise it with `afctl resume {flag}`", self.whose);
        Parking { wait: Wait::Budget { until: self.until }, reason }
    }

    fn time_left(&self) -> Option<(Duration, Parking)> {
        let seconds = self.budget.seconds?;
        let parking = self.parking(format!("{seconds} s"), "working time".into(), "--budget-time TIME");
        Some((Duration::from_secs(seconds).saturating_sub(self.worked), parking))
    }

    fn spent(&self) -> Option<Parking> {
        match (self.budget.usd, self.budget.tokens) {
            (Some(usd), _) if self.usd >= usd => {
                Some(self.parking(usd.to_string(), self.usd.to_string(), "--budget-usd N"))
            }
            (_, Some(tokens)) if self.tokens >= tokens => {
                Some(self.parking(format!("{tokens} tokens"), self.tokens.to_string(), "--budget-tokens N"))
            }
            _ => self.time_left().filter(|(left, _)| left.is_zero()).map(|(_, parking)| parking),
        }
    }
}

impl Allowance {
    /// How to wait, if any cap is reached.
    pub fn spent(&self) -> Option<Parking> {
        self.0.iter().find_map(Cap::spent)
    }

    /// The least that any cap has left, and how to wait once it is gone.
    pub fn time_left(&self) -> Option<(Duration, Parking)> {
        self.0.iter().filter_map(Cap::time_left).min_by_key(|(left, _)| *left)
    }

    pub fn dollars_left(&self) -> Option<(Usd, Parking)> {
        let left = |cap: &Cap| {
            let usd = cap.budget.usd?;
            Some((usd - cap.usd, cap.parking(usd.to_string(), "all of it".into(), "--budget-usd N")))
        };
        self.0.iter().filter_map(left).min_by(|(a, _), (b, _)| a.0.total_cmp(&b.0))
    }
}

/// The caps on an agent's step, as of now.
pub(super) fn for_agent(stage: &Stage, step: &str, own: Budget, metered: bool) -> Result<Allowance> {
    let mut allowance = stage.host.allowance(Spender::Agent { metered })?;
    if own != Budget::default() {
        let state = stage.recorder.state();
        let (usage, worked) = state.steps.get(step).map_or((Usage::default(), 0), |step| (step.usage, step.work_ms()));
        allowance.0.push(Cap {
            whose: format!("step `{step}`'s"),
            budget: own.raised_to(state.run.raised),
            usd: usage.cost.unwrap_or_default(),
            tokens: usage.tokens(),
            worked: Duration::from_millis(worked),
            until: None,
        });
    }
    Ok(allowance)
}

pub(super) fn for_command(stage: &Stage) -> Result<Result<Option<(Duration, Parking)>, Parking>> {
    Ok(match stage.host.allowance(Spender::Command)?.time_left() {
        Some((left, parking)) if left.is_zero() => Err(parking),
        time_left => Ok(time_left),
    })
}
