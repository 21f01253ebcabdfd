//! Which steps go next. Each step and each edge is looked at once.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use super::{
    model::{Graph, QA_STEP},
    requests::{Requests, Setting},
};
use crate::{
    config::{Error, Result},
    drivers::{Driver, Finished, Next, Verdict},
    record::{Heading, Outcome},
    step::DriverChecks,
};

pub struct GraphDriver {
    graph: Arc<Graph>,
    requests: Requests,
    /// For each step, those that depend on it, in file order.
    dependents: Vec<Vec<usize>>,
    /// For each step, how many of its dependencies have yet to end.
    waits_for: Vec<usize>,
    ready: VecDeque<usize>,
    /// The steps that were asked for and have not ended, each with its index. QA has none.
    open: HashMap<String, Option<usize>>,
    failed: bool,
    asked_qa: bool,
}

impl GraphDriver {
    pub fn new(graph: Graph, setting: Setting) -> Self {
        let mut dependents = vec![Vec::new(); graph.steps.len()];
        for (at, step) in graph.steps.iter().enumerate() {
            step.needs.iter().for_each(|need| dependents[need.step].push(at));
        }
        let waits_for: Vec<_> = graph.steps.iter().map(|step| step.needs.len()).collect();
        Self {
            requests: Requests::new(&graph, setting),
            graph: Arc::new(graph),
            dependents,
            ready: (0..waits_for.len()).filter(|at| waits_for[*at] == 0).collect(),
            waits_for,
            open: HashMap::new(),
            failed: false,
            asked_qa: false,
        }
    }

    fn take_in(&mut self, Finished { id, result }: Finished) -> Result<()> {
        let at =
            self.open.remove(&id).ok_or_else(|| Error::system(format!("step `{id}` ended, but was not running")))?;
        self.failed |= result.outcome == Outcome::Failed;
        let Some(at) = at else { return Ok(()) };
        self.requests.record(at, result);
        // A step below a failure waits too, so that the reason it is skipped does not depend on timing.
        for &dependent in &self.dependents[at] {
            self.waits_for[dependent] -= 1;
            if self.waits_for[dependent] == 0 {
                self.ready.push_back(dependent);
            }
        }
        Ok(())
    }
}

impl Driver for GraphDriver {
    fn advance(&mut self, finished: Vec<Finished>) -> Result<Next> {
        finished.into_iter().try_for_each(|finished| self.take_in(finished))?;
        let mut requests = Vec::new();
        while self.open.len() < self.graph.workers
            && let Some(at) = self.ready.pop_front()
        {
            self.open.insert(self.graph.steps[at].id.clone(), Some(at));
            requests.push(self.requests.step(&self.graph, at));
        }
        if !self.open.is_empty() {
            return Ok(Next::Steps(requests));
        }
        if let Some(qa) = self.graph.qa.as_ref().filter(|_| !self.asked_qa) {
            self.asked_qa = true;
            self.open.insert(QA_STEP.to_owned(), None);
            return Ok(Next::Steps(vec![self.requests.qa(&self.graph, qa, self.failed)]));
        }
        let claim = if self.asked_qa { "no step fails, and QA passes" } else { "no step fails" };
        Ok(Next::Verdict(Verdict { ok: !self.failed, claim: claim.to_owned() }))
    }

    fn checks(&self) -> Arc<dyn DriverChecks> {
        self.graph.clone()
    }

    fn planned(&self) -> Vec<Heading> {
        self.graph.headings().collect()
    }
}
