//! Proving that a bundle keeps its invariants, and that its workflow still asks for the steps that it recorded.

use std::{collections::HashSet, fs, mem};

use af_proto as proto;

use super::{Supervisor, log, workplace};
use crate::{
    config::{Context, Error, ErrorKind, Result},
    drivers::{self, Finished, Next, RunContext},
    record::{self, Bundle, Event, Frozen, Lane, State, StepStatus, WorkflowKind, trace::Line},
    step::{SETUP_STEP, replay},
};

impl Supervisor {
    pub fn verify(&self, name: &str) -> Result<proto::VerifyReply> {
        let runs = if name.is_empty() { self.mirror.read(|db| db.runs_in(Lane::ALL))? } else { vec![self.find(name)?] };
        let verified = |run: record::RunState| {
            let mut verified = proto::Verified { run: run.origin.id, ..Default::default() };
            let damaged = match self.verify_bundle(&self.bundle(&verified.run), &mut verified) {
                Ok(()) => false,
                Err(error) => {
                    verified.problems.push(error.message);
                    error.kind == ErrorKind::Damaged
                }
            };
            // It may also have been mended since it was found damaged.
            if damaged != (run.status == record::Status::Damaged) {
                log(&verified.run, self.take_in_again(&verified.run));
            }
            verified.ok = verified.problems.is_empty();
            verified
        };
        Ok(proto::VerifyReply { runs: runs.into_iter().map(verified).collect() })
    }

    fn verify_bundle(&self, bundle: &Bundle, verified: &mut proto::Verified) -> Result<()> {
        let frozen = bundle.frozen()?;
        let stored = fs::read(bundle.state_file()).map_err(|cause| Error::damaged(format!("state.json: {cause}")))?;
        let stored: serde_json::Value =
            serde_json::from_slice(&stored).map_err(|cause| Error::damaged(format!("state.json: {cause}")))?;
        let mut order = Order::default();
        let (state, _) = bundle.fold(|line, state| {
            verified
                .problems
                .extend(order.check(line).map(|problem| format!("trace.jsonl line {}: {problem}", line.entry.seq)));
            if stored["seq"] == line.entry.seq && !agrees(&stored, state)? {
                verified
                    .problems
                    .push(format!("state.json: it is not what the trace's first {} events come to", line.entry.seq));
            }
            Ok(())
        })?;
        verified.events = state.run.seq;
        for step in state.steps.values().filter(|step| step.status == StepStatus::Passed) {
            if !bundle.artifact(step.id()).exists() && bundle.result(step)?.is_some_and(|result| result.abridged) {
                verified.problems.push(format!("{}: it is missing", Bundle::artifact_name(step.id())));
            }
        }
        // After forced drift, earlier rounds ran under another workflow, and this one may have yet to be replayed.
        let drifted = frozen.revision > 1 || state.run.origin.fork.is_some();
        let rounds = match drifted {
            false => 1..=state.run.round(),
            true if state.run.status.has_passed() => state.run.round()..=state.run.round(),
            true => return Ok(()),
        };
        rounds.into_iter().try_for_each(|round| self.verify_round(bundle, &state, &frozen, round, verified))
    }

    fn verify_round(
        &self,
        bundle: &Bundle,
        state: &State,
        frozen: &Frozen,
        round: u32,
        verified: &mut proto::Verified,
    ) -> Result<()> {
        let recorded =
            || state.steps.values().filter(|step| step.round == round && step.id() != SETUP_STEP && !step.invalidated);
        let mut unasked: HashSet<&str> =
            recorded().filter(|step| replay::has_run(step)).map(|step| step.id()).collect();
        let must_pass = round == state.run.round() && state.run.status.has_passed();
        let start = |context| drivers::start(&frozen.workflow, context);
        let mut driver = match frozen.workflow.kind {
            _ if unasked.is_empty() && !must_pass => return Ok(()),
            // What it asks for depends on which item ends first.
            WorkflowKind::Batch => return Ok(()),
            // So does what a graph has asked for until all its steps have ended. Then it is the same in any order.
            WorkflowKind::Graph if recorded().any(|step| step.result_at.is_none()) => return Ok(()),
            // With no input file to copy it writes nothing. It cannot start once the folder that it ran in is gone.
            WorkflowKind::Graph => {
                match start(RunContext { input_file: None, ..workplace::context(bundle, state, frozen, round)? }) {
                    Ok(driver) => driver,
                    Err(_) => return Ok(()),
                }
            }
            WorkflowKind::Script | WorkflowKind::Team => start(workplace::context(bundle, state, frozen, round)?)?,
        };
        let mut finished = Vec::new();
        // Past the last recorded step, the workflow may do what made the run fail.
        while !unasked.is_empty() || must_pass {
            let requests = match driver.advance(mem::take(&mut finished))? {
                Next::Steps(requests) => requests,
                Next::Verdict(verdict) => {
                    let problem = format!("replay comes to a red verdict, and the run passed: {}", verdict.claim);
                    verified.problems.extend((must_pass && !verdict.ok).then_some(problem));
                    break;
                }
            };
            for request in requests {
                let id = &request.id;
                let Some(step) = state.steps.get(id).filter(|step| step.round == round && !step.invalidated) else {
                    verified.problems.extend(
                        must_pass.then(|| format!("replay asks for step `{id}`, which the run passed without")),
                    );
                    continue;
                };
                if unasked.remove(step.id()) {
                    verified.replayed_steps += 1;
                    if step.digest != replay::digest(&request, bundle.id(), &self.places) {
                        verified
                            .problems
                            .push(format!("replay asks for step `{id}` with other arguments than it ran with"));
                    }
                }
                finished.extend(bundle.result(step)?.map(|result| Finished { id: request.id, result }));
            }
            if finished.is_empty() {
                break;
            }
        }
        let missed = state.steps.keys().filter(|id| unasked.contains(id.as_str())).take(10);
        verified.problems.extend(missed.map(|id| format!("replay never asks for the recorded step `{id}`")));
        Ok(())
    }
}

/// Only what `state.json` has is compared, so that a later release may add to it.
fn agrees(stored: &serde_json::Value, state: &State) -> Result<bool> {
    use serde_json::Value;
    fn within(stored: &Value, folded: &Value) -> bool {
        match (stored, folded) {
            (Value::Object(fields), _) => fields.iter().all(|(name, field)| within(field, &folded[name])),
            (Value::Array(ours), Value::Array(theirs)) => {
                ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| within(a, b))
            }
            _ => stored == folded,
        }
    }
    Ok(within(stored, &serde_json::from_slice(&record::state_json(state)?).cannot("read the folded state")?))
}

/// The rules on the order of events.
#[derive(Default)]
struct Order {
    open: HashSet<String>,
    passed: HashSet<String>,
    /// Questions that nobody has answered.
    asking: HashSet<String>,
    in_review: bool,
}

impl Order {
    fn check(&mut self, line: &Line) -> Option<String> {
        let step = line.entry.step.clone().unwrap_or_default();
        let broken = |holds: bool, rule: &str| (!holds).then(|| format!("{rule} ({step})").replace(" ()", ""));
        match &line.entry.event {
            Event::StepStarted(_) => {
                self.open.insert(step.clone());
                broken(!self.passed.contains(&step), "a step that had passed starts again")
            }
            Event::AttemptStarted(_) => broken(self.open.contains(&step), "an attempt starts outside its step"),
            Event::QuestionAsked(_) => {
                self.asking.insert(step.clone());
                broken(self.open.contains(&step), "a question is asked outside its step")
            }
            Event::Answered { .. } => broken(self.asking.remove(&step), "an answer has no question"),
            Event::StepFinished { result, .. } => {
                if result.is_passed() {
                    self.passed.insert(step.clone());
                }
                let unanswered = self.asking.remove(&step) && result.is_passed();
                broken(self.open.remove(&step), "a step finishes that had not started")
                    .or(broken(!unanswered, "a question passes unanswered"))
            }
            Event::StepsInvalidated { steps, .. } => {
                for set in [&mut self.open, &mut self.passed, &mut self.asking] {
                    steps.iter().for_each(|step| _ = set.remove(step));
                }
                None
            }
            Event::RunSettled { state, .. } => {
                self.in_review = *state == record::Status::Review;
                None
            }
            Event::RunAccepted { .. } => {
                broken(mem::take(&mut self.in_review), "a run is accepted that was not in review")
            }
            Event::RunRejected { .. } | Event::RoundOpened { .. } => {
                self.in_review = false;
                None
            }
            _ => None,
        }
    }
}
