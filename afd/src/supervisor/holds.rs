//! Accounts that a rate limit or a lost login holds.
//!
//! Nothing here is stored. The parked runs are the record, and holds are read back from them at start.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::view::local_time;
use crate::{
    record::{RunState, Wait},
    step::{Hold, Parking},
};

const FIRST_BACKOFF: SignedDuration = SignedDuration::from_secs(30);
const LONGEST_BACKOFF: SignedDuration = SignedDuration::from_mins(30);

#[derive(Default)]
pub struct Holds {
    limited_until: BTreeMap<String, Timestamp>,
    /// The one run that asks a person to log in again.
    login_lost: BTreeMap<String, String>,
    /// The last pause, for an account whose limit names no reset time.
    backoff: BTreeMap<String, SignedDuration>,
    /// Subscriptions that are on paid extra usage. After a restart, their next turn says so again.
    metered_until: BTreeMap<String, Timestamp>,
}

impl Holds {
    /// How `run` must wait before it may use `account`.
    pub fn on(&self, account: &str, run: &str) -> Option<Parking> {
        if let Some(asker) = self.login_lost.get(account).filter(|asker| *asker != run) {
            let reason = format!("waiting for a login to {account}; run {asker} says how");
            return Some(Parking { wait: Wait::Account { account: account.into() }, reason });
        }
        self.limited_until
            .get(account)
            .filter(|until| **until > Timestamp::now())
            .map(|until| self.limited(account, *until))
    }

    pub fn place(&mut self, account: &str, run: &str, hold: Hold) -> Parking {
        // Runs that were already in a turn meet the same wall, and join the hold that is there.
        match (hold, self.on(account, run)) {
            (Hold::LoginLost { .. }, Some(held @ Parking { wait: Wait::Account { .. }, .. })) => held,
            (Hold::LoginLost { why, mend }, _) => {
                self.login_lost.insert(account.into(), run.into());
                let reason =
                    format!("the login to {account} is lost: {why}\nTo mend it: {mend}\nThen: afctl resume --all");
                Parking { wait: Wait::Login { account: account.into() }, reason }
            }
            (Hold::RateLimit { until: None }, Some(held)) => held,
            (Hold::RateLimit { until }, _) => {
                if until.is_some() {
                    self.backoff.remove(account);
                }
                let until = until.unwrap_or_else(|| {
                    let pause =
                        self.backoff.get(account).map_or(FIRST_BACKOFF, |last| (*last * 2).min(LONGEST_BACKOFF));
                    self.backoff.insert(account.into(), pause);
                    Timestamp::now() + pause
                });
                self.limited_until.insert(account.into(), until);
                self.limited(account, until)
            }
        }
    }

    pub fn answered(&mut self, account: &str) {
        self.backoff.remove(account);
    }

    pub fn meter(&mut self, account: &str, until: Option<Timestamp>) {
        self.metered_until.insert(account.into(), until.unwrap_or_else(|| Timestamp::now() + LONGEST_BACKOFF));
    }

    pub fn is_metered(&self, account: &str) -> bool {
        self.metered_until.get(account).is_some_and(|until| *until > Timestamp::now())
    }

    /// A person wants it tried now.
    pub fn lift(&mut self, account: &str) {
        self.limited_until.remove(account);
        self.login_lost.remove(account);
    }

    pub fn is_login_lost(&self, account: &str) -> bool {
        self.login_lost.contains_key(account)
    }

    pub fn is_limited(&self, account: &str) -> bool {
        self.limited_until.contains_key(account)
    }

    /// Keeps the holds in step with a run that has been filed. A login is held only while its asker is asking.
    pub fn follow(&mut self, run: &RunState) {
        self.login_lost.retain(|_, asker| asker != run.id());
        match &run.wait {
            Some(Wait::Login { account }) => drop(self.login_lost.insert(account.clone(), run.id().into())),
            Some(Wait::Quota { account, until }) => drop(self.limited_until.entry(account.clone()).or_insert(*until)),
            _ => {}
        }
    }

    pub fn describe(&self) -> Vec<String> {
        let accounts = self.limited_until.keys().chain(self.login_lost.keys());
        accounts.filter_map(|account| self.on(account, "")).map(|parking| parking.reason).collect()
    }

    fn limited(&self, account: &str, until: Timestamp) -> Parking {
        let time = local_time(until);
        let reason = if self.backoff.contains_key(account) {
            format!("{account} is rate-limited and gave no reset time; trying again at {time}")
        } else {
            format!("{account} is rate-limited until {time}")
        };
        Parking { wait: Wait::Quota { account: account.into(), until }, reason }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_run_to_lose_a_login_asks_for_a_person() {
        let lost = || Hold::LoginLost { why: "401".into(), mend: "log in".into() };
        let mut holds = Holds::default();
        assert!(matches!(holds.place("a", "one", lost()).wait, Wait::Login { .. }));
        assert!(matches!(holds.place("a", "two", lost()).wait, Wait::Account { .. }));
        assert_eq!(holds.on("b", "two"), None);
    }

    #[test]
    fn extra_usage_ends_at_the_reset() {
        let mut holds = Holds::default();
        holds.meter("a", Some(Timestamp::now() + FIRST_BACKOFF));
        holds.meter("b", Some(Timestamp::now() - FIRST_BACKOFF));
        assert_eq!(["a", "b", "c"].map(|account| holds.is_metered(account)), [true, false, false]);
    }

    #[test]
    fn a_limit_with_no_reset_time_backs_off_until_the_account_answers() {
        let mut holds = Holds::default();
        let pause = |holds: &mut Holds| {
            holds.lift("a");
            let before = Timestamp::now();
            let until = holds.place("a", "one", Hold::RateLimit { until: None }).wait.until().unwrap();
            until.duration_since(before).as_secs() / 30
        };
        assert_eq!([(); 8].map(|()| pause(&mut holds)), [1, 2, 4, 8, 16, 32, 60, 60]);
        holds.answered("a");
        assert_eq!(pause(&mut holds), 1);
    }
}
