//! Sharing out the dollars of a cap among turns that run side by side.
//!
//! Claude names its cost only when its turn ends, so it is told how much it may spend. Told all that is left, each of
//! several turns could spend that. So each claims a share, and the shares never add up to more than is left.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::{Allowance, Cap};
use crate::{
    config::{Result, Usd},
    process::Cancel,
};

/// How often a turn that found everything claimed looks again.
const PATIENCE: Duration = Duration::from_millis(200);
/// Less than this is not worth starting a process for, while another turn may give some back.
const LEAST: Usd = Usd(0.001);

/// The claims of all runs.
#[derive(Default)]
pub struct Shares(Mutex<Vec<Arc<Claim>>>);

struct Claim {
    /// The [`Cap::pool`] of each cap that it counts against.
    pools: Vec<String>,
    dollars: Usd,
}

/// Dropping it gives back what was not spent. By then the turn's cost must be recorded.
pub struct Share<'a> {
    shares: &'a Shares,
    claim: Arc<Claim>,
    /// It is less than the caps have left.
    pub is_partial: bool,
}

impl Shares {
    /// `None` if no cap is in dollars, or the run was stopped while it waited. A `modest` turn leaves room for others
    /// that are yet to come, and one that has used up a share already does not. `waits` is called if the turn has to.
    pub fn claim(
        &self,
        caps: impl Fn() -> Result<Allowance>,
        modest: bool,
        cancel: &Cancel,
        waits: impl FnOnce() -> Result<()>,
    ) -> Result<Option<Share<'_>>> {
        let mut waits = Some(waits);
        while !cancel.is_cancelled() {
            // Read under the lock, or a claim could be given back between the two, with its cost in neither.
            let mut claims = self.0.lock();
            let allowance = caps()?;
            let Some((left, _)) = allowance.dollars_left() else { break };
            let share_of = |cap: &Cap| {
                let others: Vec<f64> =
                    claims.iter().filter(|it| it.pools.contains(&cap.pool)).map(|it| it.dollars.0).collect();
                let free = (cap.budget.usd? - cap.usd).0 - others.iter().sum::<f64>();
                Some(free / (others.len() + 1 + usize::from(modest && cap.is_shared)) as f64)
            };
            let dollars = Usd(allowance.0.iter().filter_map(share_of).fold(left.0, f64::min));
            let pools: Vec<_> =
                allowance.0.iter().filter(|cap| cap.budget.usd.is_some()).map(|cap| cap.pool.clone()).collect();
            if dollars >= LEAST || !claims.iter().any(|other| other.pools.iter().any(|pool| pools.contains(pool))) {
                let claim = Arc::new(Claim { pools, dollars });
                claims.push(claim.clone());
                return Ok(Some(Share { shares: self, claim, is_partial: dollars < left }));
            }
            drop(claims);
            waits.take().map_or(Ok(()), |waits| waits())?;
            cancel.sleep(PATIENCE);
        }
        Ok(None)
    }
}

impl Share<'_> {
    pub fn dollars(&self) -> Usd {
        self.claim.dollars
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.shares.0.lock().retain(|claim| !Arc::ptr_eq(claim, &self.claim));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Budget, Context};

    fn caps(pool: &str, is_shared: bool) -> impl Fn() -> Result<Allowance> {
        let budget = Budget { usd: Some(Usd(15.0)), ..Budget::default() };
        move || Ok(Allowance(vec![Cap { pool: pool.into(), is_shared, budget, usd: Usd(3.0), ..Cap::default() }]))
    }

    #[test]
    fn shares_add_up_to_no_more_than_is_left_and_a_turn_alone_has_it_all() {
        let (shares, cancel) = (Shares::default(), Cancel::new());
        let claim =
            |pool, is_shared, modest| shares.claim(caps(pool, is_shared), modest, &cancel, || Ok(())).unwrap().unwrap();
        let held =
            [claim("day", true, true), claim("day", true, true), claim("day", true, true), claim("run", false, true)];
        assert_eq!(
            held.each_ref().map(|share| (share.dollars().0, share.is_partial)),
            [(6.0, true), (2.0, true), (1.0, true), (12.0, false)]
        );
        drop(held);
        assert_eq!(claim("day", true, false).dollars(), Usd(12.0));
    }

    #[test]
    fn a_turn_waits_while_another_has_it_all() {
        let (shares, cancel) = (Shares::default(), Cancel::new());
        let all = Mutex::new(shares.claim(caps("day", true), false, &cancel, || Ok(())).unwrap());
        let (waiting, is_waiting) = std::sync::mpsc::channel();
        std::thread::scope(|threads| {
            let second = threads.spawn(|| {
                let waits = || waiting.send(()).cannot("tell the test");
                shares.claim(caps("day", true), true, &cancel, waits).unwrap().unwrap().dollars()
            });
            is_waiting.recv().unwrap();
            all.lock().take();
            assert_eq!(second.join().unwrap(), Usd(6.0));
        });
    }
}
