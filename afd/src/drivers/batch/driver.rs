//! Keeps `parallel` items going, and writes their outputs in order.

use std::{collections::HashMap, fs, mem, sync::Arc};

use serde_json::json;

use super::{Batch, Item};
use crate::{
    config::{Context, Result, Usd, text},
    drivers::{
        Driver, Finished, Next, RunContext, Verdict,
        ids::{Ids, name_of},
    },
    record::{Heading, StepKind, StepResult},
    step::{Action, ChildRun, ChildWorkflow, DriverChecks, NoChecks, Request},
};

struct Entry {
    item: Item,
    step: String,
    result: Option<StepResult>,
}

pub struct BatchDriver {
    batch: Batch,
    context: RunContext,
    entries: Vec<Entry>,
    /// The entries that no earlier round passed.
    todo: Vec<usize>,
    /// How many of `todo` have started.
    started: usize,
    running: HashMap<String, usize>,
    /// Over the first `counted` of `todo`.
    failures: u32,
    cost: Usd,
    counted: usize,
    has_ended: bool,
}

impl BatchDriver {
    pub fn new(batch: Batch, items: Vec<Item>, mut context: RunContext) -> Self {
        // An item that never started keeps its step, so that it is counted once.
        context.previous.retain(|past| past.result != StepResult::default());
        let mut ids = Ids::after(&context.previous);
        let passed = mem::take(&mut context.previous).into_iter().filter(|past| past.result.is_passed());
        let mut passed: HashMap<_, _> = passed.map(|past| (name_of(&past.heading.id).to_owned(), past)).collect();
        // An item's own id may be any text, so it cannot name a file.
        let names = (1..).map(|number| format!("item-{number}"));
        let entries = items.into_iter().zip(names).map(|(item, name)| match passed.remove(&name) {
            Some(past) => Entry { item, step: past.heading.id, result: Some(past.result) },
            None => Entry { item, step: ids.next(&name), result: None },
        });
        let entries: Vec<Entry> = entries.collect();
        let todo = (0..entries.len()).filter(|at| entries[*at].result.is_none()).collect();
        let (running, cost) = (HashMap::new(), Usd::default());
        Self { batch, context, entries, todo, started: 0, running, failures: 0, cost, counted: 0, has_ended: false }
    }

    fn heading(&self, entry: &Entry) -> Heading {
        let id: String = entry.item.id.chars().filter(|c| !c.is_control()).take(80).collect();
        let why = format!("Put `{id}` through {}", self.batch.workflow.name);
        Heading { id: entry.step.clone(), why, kind: StepKind::Child, ..Heading::default() }
    }

    fn request(&self, entry: &Entry) -> Request {
        let workflow = ChildWorkflow::Inline(self.batch.workflow.clone());
        let child = ChildRun {
            args: self.context.args.clone(),
            output_step: self.batch.output_step.clone(),
            check: true,
            reviewed: true,
            ..ChildRun::new(workflow, Some(entry.item.content.clone()))
        };
        let Heading { id, why, .. } = self.heading(entry);
        Request::new(id, why, Action::Child(child))
    }

    /// Whether the next item may start now.
    ///
    /// With a reason to stop early, that is decided by the items at least `parallel` places before it and by no others.
    /// So which items run does not depend on the order in which they finish, and a replay asks for the same ones.
    fn may_start(&mut self) -> bool {
        if self.started == self.todo.len() || self.running.len() >= self.batch.parallel {
            return false;
        }
        if self.batch.stop_after_failures.is_none() && self.batch.max_cost.is_none() {
            return true;
        }
        while self.counted + self.batch.parallel <= self.started {
            let Some(result) = &self.entries[self.todo[self.counted]].result else { return false };
            self.failures += u32::from(!result.is_passed());
            self.cost = self.cost + result.usage.cost.unwrap_or_default();
            self.counted += 1;
        }
        self.stop().is_none()
    }

    fn stop(&self) -> Option<String> {
        let failures = self.batch.stop_after_failures.filter(|most| self.failures >= *most);
        let cost = self.batch.max_cost.filter(|most| self.cost >= *most);
        (failures.map(|most| format!("--stop-after-failures {most}"))).or(cost.map(|most| format!("--max-cost {most}")))
    }

    fn write_outputs(&self) -> Result<()> {
        let mut lines = String::new();
        for Entry { item, step, result } in &self.entries {
            let passed = result.as_ref().filter(|result| result.is_passed());
            let output = passed.map(|result| self.whole_output(step, result)).transpose()?;
            let line = json!({
                "id": item.id,
                "status": result.as_ref().map_or("not_run", |result| result.outcome.name()),
                "output": output,
                "error": result.as_ref().and_then(|result| Some(&result.failure.as_ref()?.text)),
                "run": result.as_ref().and_then(|result| Some(&result.child.as_ref()?.id)),
                "cost_usd": result.as_ref().and_then(|result| result.usage.cost),
            });
            lines += &format!("{line}\n");
        }
        text::write(&self.context.artifacts.join("outputs.jsonl"), &lines)
    }

    fn whole_output(&self, step: &str, result: &StepResult) -> Result<String> {
        if !result.abridged {
            return Ok(result.text.clone());
        }
        let path = self.context.artifacts.join(format!("{step}.md"));
        Ok(String::from_utf8_lossy(&fs::read(&path).cannot_at("read", &path)?).into_owned())
    }

    fn verdict(&self) -> Verdict {
        let total = self.entries.len();
        let passed =
            self.entries.iter().filter(|entry| entry.result.as_ref().is_some_and(StepResult::is_passed)).count();
        let left = self.todo.len() - self.started;
        let stopped = self.stop().filter(|_| left > 0).map(|flag| format!("; {left} did not run, because of {flag}"));
        let claim = format!("every item passes ({passed} of {total} did{})", stopped.unwrap_or_default());
        Verdict { ok: passed == total, claim }
    }
}

/// A batch that is killed or parked leaves the outputs that it has.
impl Drop for BatchDriver {
    fn drop(&mut self) {
        if !self.has_ended
            && let Err(error) = self.write_outputs()
        {
            tracing::warn!("{}: {error}", self.context.id);
        }
    }
}

impl Driver for BatchDriver {
    fn advance(&mut self, finished: Vec<Finished>) -> Result<Next> {
        for Finished { id, result } in finished {
            if let Some(at) = self.running.remove(&id) {
                self.entries[at].result = Some(result);
            }
        }
        let mut requests = Vec::new();
        while self.may_start() {
            let at = self.todo[self.started];
            self.started += 1;
            self.running.insert(self.entries[at].step.clone(), at);
            requests.push(self.request(&self.entries[at]));
        }
        if !self.running.is_empty() {
            return Ok(Next::Steps(requests));
        }
        self.has_ended = true;
        self.write_outputs()?;
        Ok(Next::Verdict(self.verdict()))
    }

    fn checks(&self) -> Arc<dyn DriverChecks> {
        Arc::new(NoChecks)
    }

    fn planned(&self) -> Vec<Heading> {
        self.todo.iter().map(|at| self.heading(&self.entries[*at])).collect()
    }
}
