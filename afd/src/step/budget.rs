//! Holding a step to what it, its run and the day may spend.

use std::{fmt::Display, sync::atomic::Ordering, time::Duration};

use jiff::{SignedDuration, Timestamp};

use super::{Parking, Stage};
use crate::{
    config::{Adapter, Budget, Result, Usd},
    record::{Usage, Wait},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spender {
    /// It spends only time, so it may still run when the dollars are gone.
    Command,
    /// `priced` if its CLI says what its tokens cost.
    Agent { metered: bool, priced: bool },
}

/// One budget, and what has been spent against it.
#[derive(Debug, Clone, Default)]
pub struct Cap {
    /// Reads before "has spent": "the run".
    pub who: String,
    /// The same for all that spend against it, in any run.
    pub pool: String,
    /// Other turns may start on it while this one works.
    pub is_shared: bool,
    pub budget: Budget,
    /// Nobody set it.
    pub is_default: bool,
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
    fn parking(&self, spent: impl Display, budget: impl Display, flag: &str) -> Parking {
        let (who, default) = (&self.who, if self.is_default { "default " } else { "" });
        let reason =
            format!("{who} has spent {spent} of its {default}budget of {budget}; resume it with a higher {flag}");
        Parking { wait: Wait::Budget { until: self.until }, reason }
    }

    fn time_left(&self) -> Option<(Duration, Parking)> {
        let budget = Duration::from_secs(self.budget.seconds?);
        let shown = SignedDuration::try_from(budget).unwrap_or(SignedDuration::MAX);
        Some((budget.saturating_sub(self.worked), self.parking("all", format!("{shown:#} of work"), "--budget-time")))
    }

    fn spent(&self) -> Option<Parking> {
        match (self.budget.usd, self.budget.tokens) {
            (Some(usd), _) if self.usd >= usd => Some(self.parking(self.usd, usd, "--budget-usd")),
            (_, Some(tokens)) if self.tokens >= tokens => {
                Some(self.parking(self.tokens, format!("{tokens} tokens"), "--budget-tokens"))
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
        let left = |cap: &Cap| cap.budget.usd.map(|usd| (usd - cap.usd, cap.parking("all", usd, "--budget-usd")));
        self.0.iter().filter_map(left).min_by(|(a, _), (b, _)| a.0.total_cmp(&b.0))
    }

    /// Whether a person has set a cap in dollars.
    pub fn has_chosen_dollars(&self) -> bool {
        self.0.iter().any(|cap| cap.budget.usd.is_some() && !cap.is_default)
    }
}

/// Whether the agent at work in `step` says what its tokens cost, as far as can be told by now.
pub(super) fn is_priced(stage: &Stage, step: &str, adapter: Adapter) -> bool {
    let state = stage.recorder.state();
    let lacks_price = |usage: &Usage| usage.tokens() > 0 && usage.cost.is_none();
    match adapter {
        Adapter::Codex => false,
        Adapter::Pi => {
            !lacks_price(&state.run.usage) && !state.steps.get(step).is_some_and(|it| lacks_price(&it.usage))
        }
        // Claude's prices come at the end of its turn, and a command reports no tokens to put a price on.
        Adapter::ClaudeCode | Adapter::Command => true,
    }
}

/// The caps on an agent's step, as of now.
pub(super) fn for_agent(stage: &Stage, step: &str, own: Budget, spender: Spender) -> Result<Allowance> {
    let mut allowance = stage.host.allowance(spender)?;
    let side_by_side = stage.side_by_side.load(Ordering::Relaxed);
    allowance.0.iter_mut().for_each(|cap| cap.is_shared |= side_by_side);
    if own != Budget::default() {
        let state = stage.recorder.state();
        let (usage, worked) = state.steps.get(step).map_or((Usage::default(), 0), |step| (step.usage, step.work_ms()));
        allowance.0.push(Cap {
            who: format!("step `{step}`"),
            pool: format!("{}/{step}", stage.recorder.id()),
            is_shared: false,
            budget: own.raised_to(state.run.raised),
            is_default: false,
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
