//! What a run's steps may ask of the supervisor: holds, budgets, slots and children.

use std::{sync::Arc, time::Duration};

use jiff::{Timestamp, ToSpan, ZonedDateTime};

use super::{Supervisor, workplace};
use crate::{
    config::{Budget, Budgets, Context, Error, Result},
    mirror::{Spend, SpendScope},
    process::Cancel,
    record::{Recorder, Settings},
    step::{Allowance, Cap, ChildAsk, Hold, Host, Parking, Progress, Shares, Spender},
    tree::Checkout,
};

/// Stands in for the default cap in dollars, where nobody says what tokens cost.
const UNPRICED_RUN_TOKENS: u64 = 10_000_000;

pub struct RunHost {
    pub supervisor: Arc<Supervisor>,
    pub recorder: Arc<Recorder>,
    pub settings: Settings,
    pub cancel: Cancel,
    /// A child shares the budget of the run that a person started.
    root: String,
    budget: Budget,
    raised: Budget,
}

impl RunHost {
    pub fn new(
        supervisor: Arc<Supervisor>,
        recorder: Arc<Recorder>,
        settings: Settings,
        cancel: Cancel,
    ) -> Result<Self> {
        let run = recorder.state().run.clone();
        let root = run.origin.root().to_owned();
        let above = if root == run.id() { None } else { supervisor.mirror.read(|db| db.run(&root))? };
        let above = above.as_ref().unwrap_or(&run);
        let raised = run.raised.raised_to(above.raised).or(above.raised);
        Ok(Self { budget: raised.or(above.origin.budget), raised, root, supervisor, recorder, settings, cancel })
    }
}

impl Host for RunHost {
    fn hold_on(&self, account: &str) -> Option<Parking> {
        self.supervisor.table.lock().holds.on(account, self.recorder.id())
    }

    fn hold(&self, account: &str, hold: Hold) -> Parking {
        self.supervisor.table.lock().holds.place(account, self.recorder.id(), hold)
    }

    fn account_answered(&self, account: &str) {
        self.supervisor.table.lock().holds.answered(account);
    }

    fn meter(&self, account: &str, until: Option<Timestamp>) {
        self.supervisor.table.lock().holds.meter(account, until);
    }

    fn is_metered(&self, account: &str) -> bool {
        self.supervisor.table.lock().holds.is_metered(account)
    }

    fn allowance(&self, spender: Spender) -> Result<Allowance> {
        let budgets = self.supervisor.config.last_good().budgets;
        let (run, day) = (self.budget.or(budgets.run), budgets.day.raised_to(self.raised));
        let applies = |budget: Budget| {
            if spender == Spender::Command { budget.seconds.is_some() } else { budget != Budget::default() }
        };
        let spend = |scope| self.supervisor.mirror.read(|db| db.spend(&scope));
        let cap = |who: &str, pool: &str, budget, spend: Spend| Cap {
            who: who.into(),
            pool: pool.into(),
            is_shared: self.root != self.recorder.id(),
            budget,
            is_default: false,
            usd: spend.metered.unwrap_or_default() + spend.subscription.unwrap_or_default(),
            tokens: spend.tokens,
            worked: Duration::from_millis(spend.work_ms),
            until: None,
        };

        let mut caps = Vec::new();
        if applies(run) {
            caps.push(cap("the run", &self.root, run, spend(SpendScope::Family(&self.root))?));
        }
        if let Spender::Agent { metered: true, priced } = spender {
            let usd = run.usd.is_none().then_some(Budgets::METERED_RUN_USD);
            let tokens = (run.tokens.is_none() && !priced).then_some(UNPRICED_RUN_TOKENS);
            let charged = Spend { subscription: None, ..spend(SpendScope::Family(&self.root))? };
            let pool = format!("{} metered", self.root);
            caps.push(Cap {
                is_default: true,
                ..cap("the run", &pool, Budget { usd, tokens, seconds: None }, charged)
            });
        }
        if applies(day) {
            let midnight = ZonedDateTime::now().start_of_day().cannot("find the start of the day")?;
            let until = midnight.checked_add(1.day()).ok().map(|tomorrow| tomorrow.timestamp());
            caps.push(Cap {
                until,
                is_shared: true,
                ..cap("today's work", "day", day, spend(SpendScope::Since(midnight.timestamp()))?)
            });
        }
        Ok(Allowance(caps))
    }

    fn shares(&self) -> &Shares {
        &self.supervisor.shares
    }

    fn run_child(&self, ask: &ChildAsk) -> Result<Progress> {
        self.follow_child(ask)
    }

    fn checkout_of(&self, run: &str) -> Result<Checkout> {
        workplace::checkout(&self.supervisor.find(run)?)?
            .ok_or_else(|| Error::invalid(format!("run {run} has no work tree")))
    }
}

impl Supervisor {
    /// A parent that only waits for its children leaves its slot to them.
    pub(super) fn give_up_slot(&self, id: &str) {
        let mut table = self.table.lock();
        if table.active.get_mut(id).is_some_and(|run| std::mem::take(&mut run.has_slot)) {
            self.stir(&mut table);
        }
    }

    /// Waits for a slot, if the run has none. False if it was stopped first.
    pub(super) fn take_slot(&self, id: &str, cancel: &Cancel) -> bool {
        let mut table = self.table.lock();
        if table.active.get(id).is_none_or(|run| run.has_slot) {
            return true;
        }
        table.wanting_slot += 1;
        while !cancel.is_cancelled() && table.slots_taken() >= self.config.last_good().max_runs {
            self.changed.wait(&mut table);
        }
        table.wanting_slot -= 1;
        table.active.entry(id.to_owned()).and_modify(|run| run.has_slot = !cancel.is_cancelled());
        self.stir(&mut table);
        !cancel.is_cancelled()
    }

    /// Ends a run's workplace, leaving the run to go on later.
    pub(super) fn stop_stint(&self, id: &str) {
        let mut table = self.table.lock();
        table.active.get(id).inspect(|run| run.cancel.cancel());
        self.stir(&mut table);
    }
}
