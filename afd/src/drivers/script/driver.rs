//! The daemon's half of a running script: it passes requests out and results in.

use std::{
    collections::HashMap,
    mem,
    sync::{Arc, OnceLock},
    vec,
};

use parking_lot::Mutex;

use super::{
    evaluator::{self, Evaluator},
    plan_check,
    wire::{Order, Reply},
};
use crate::{
    config::{Error, Result},
    drivers::{Driver, Finished, Next, RunContext, Verdict},
    process::Cancel,
    record::{CheckItem, StepResult, Workflow},
    step::{Candidate, DriverChecks, Request},
};

pub struct ScriptDriver {
    script: Arc<Script>,
    /// Sent by the first `advance`.
    start: Option<Order>,
    /// The steps that the script waits for, in the order that it asked for them.
    awaited: Vec<String>,
    /// Those of them that wait for a worker.
    held: vec::IntoIter<Request>,
    arrived: HashMap<String, StepResult>,
}

/// Shared with the steps, which call the script's checks while it waits for them.
struct Script {
    name: String,
    roster: Vec<String>,
    /// `None` once the driver is gone.
    evaluator: Mutex<Option<Evaluator>>,
    cancel: OnceLock<Cancel>,
}

impl ScriptDriver {
    pub fn new(workflow: &Workflow, context: RunContext) -> Result<Self> {
        let evaluator = Mutex::new(Some(Evaluator::take()?));
        let script = Arc::new(Script {
            name: workflow.entry.clone(),
            roster: context.agents.clone(),
            evaluator,
            cancel: OnceLock::new(),
        });
        let start = Order::Start { workflow: workflow.clone(), context: Box::new(context) };
        Ok(Self {
            script,
            start: Some(start),
            awaited: Vec::new(),
            held: vec::IntoIter::default(),
            arrived: HashMap::new(),
        })
    }

    /// The results of the whole group, once the last of them is in.
    fn collect(&mut self, finished: Vec<Finished>) -> Result<Option<Vec<StepResult>>> {
        self.arrived.extend(finished.into_iter().map(|Finished { id, result }| (id, result)));
        if self.arrived.len() < self.awaited.len() {
            return Ok(None);
        }
        let results = mem::take(&mut self.awaited).into_iter().map(|id| {
            self.arrived.remove(&id).ok_or_else(|| Error::system(format!("another result came in place of `{id}`")))
        });
        results.collect::<Result<_>>().map(Some)
    }
}

impl Driver for ScriptDriver {
    fn advance(&mut self, finished: Vec<Finished>) -> Result<Next> {
        let freed = finished.len();
        let order = match self.start.take() {
            Some(start) => start,
            None => match self.collect(finished)? {
                // Also after a failure: which steps run must not depend on how soon that came.
                None => return Ok(Next::Steps(self.held.by_ref().take(freed).collect())),
                Some(results) if results.iter().all(StepResult::is_passed) => Order::Results(results),
                Some(_) => return Ok(Next::Verdict(Verdict::failed_step())),
            },
        };
        let reply = match self.script.ask(&order) {
            Err(_) if self.script.cancel.get().is_some_and(Cancel::is_cancelled) => return Ok(Next::Steps(Vec::new())),
            reply => reply?,
        };
        match reply {
            Reply::Steps { requests, workers } => {
                self.awaited = requests.iter().map(|request| request.id.clone()).collect();
                self.held = requests.into_iter();
                Ok(Next::Steps(self.held.by_ref().take(workers).collect()))
            }
            Reply::Verdict(verdict) => Ok(Next::Verdict(verdict)),
            other => Err(evaluator::unexpected(other)),
        }
    }

    fn obey(&mut self, cancel: &Cancel) {
        self.script.cancel.get_or_init(|| cancel.clone());
    }

    fn checks(&self) -> Arc<dyn DriverChecks> {
        self.script.clone()
    }
}

impl Drop for ScriptDriver {
    fn drop(&mut self) {
        if let Some(evaluator) = self.script.evaluator.lock().take() {
            evaluator.release();
        }
    }
}

impl Script {
    fn ask(&self, order: &Order) -> Result<Reply> {
        let mut evaluator = self.evaluator.lock();
        evaluator.as_mut().ok_or_else(|| Error::conflict("the script is no longer running"))?.ask(
            &self.name,
            order,
            self.cancel.get(),
        )
    }
}

impl DriverChecks for Script {
    fn check(&self, key: u32, candidate: &Candidate) -> Result<Vec<CheckItem>> {
        let (handoff, changes) = (candidate.handoff.cloned(), candidate.changes.to_vec());
        match self.ask(&Order::Check { step: candidate.step.to_owned(), key, handoff, changes })? {
            Reply::Items(items) => Ok(items),
            Reply::Plan(text) => plan_check::check(text, &self.roster),
            other => Err(evaluator::unexpected(other)),
        }
    }
}
