//! The one fold from events to state.

use jiff::{SignedDuration, Timestamp};

use super::{
    Attempt, Counts, Entry, Event, Gap, Heading, Outcome, Round, RunState, State, Status, StepKind, StepResult,
    StepStart, StepState, StepStatus, Usage, clip,
};

/// More than this many say nothing new, and would make every summary of the run large.
const WARNINGS_KEPT: usize = 20;

impl State {
    /// Folds in the entry that starts at byte `offset` of the trace. Tells `changed` the position of each step it touches.
    pub fn apply(&mut self, entry: &Entry, offset: u64, changed: &mut impl FnMut(usize)) {
        let Entry { seq, at, step, event } = entry;
        self.run.seq = *seq;
        // A daemon's death is recorded by the next one, which may start hours later.
        let was_dead = matches!(event, Event::RunQueued { reason, .. } if reason == Event::DAEMON_DIED);
        if matches!(self.run.status, Status::Running | Status::Stalled) && !was_dead {
            self.run.worked += at.duration_since(self.run.updated).max(SignedDuration::ZERO);
        }
        self.run.updated = *at;
        let was_settled = self.run.status.is_settled();
        self.run.apply(event, step.as_deref(), *at);

        let mut touch = |state: &mut Self, id: &str, change: &mut dyn FnMut(&mut StepState, &mut RunState)| {
            let Some((position, _, step)) = state.steps.get_full_mut(id) else { return };
            state.run.counts.tally(step, u32::wrapping_sub);
            change(step, &mut state.run);
            state.run.counts.tally(step, u32::wrapping_add);
            step.seq = *seq;
            changed(position);
        };
        match event {
            Event::Said { text } => self.unheard.push(text.clone()),
            Event::SessionChanged { session } => {
                self.sessions.insert(session.key.clone(), session.clone());
            }
            Event::SessionLost { session } => _ = self.sessions.remove(session),
            Event::StepsPlanned { steps } => {
                for heading in steps {
                    self.introduce(heading);
                    touch(self, &heading.id, &mut |_, _| {});
                }
            }
            Event::StepsInvalidated { steps, .. } => {
                for id in steps {
                    // Such a session remembers work that has been undone.
                    let attempts = self.steps.get(id).into_iter().flat_map(|step| &step.attempts);
                    for key in attempts.filter_map(|attempt| attempt.start.session.as_ref()) {
                        self.sessions.remove(key);
                    }
                    touch(self, id, &mut |step, _| step.invalidate());
                }
            }
            // No later round goes on with a step that this one left unfinished.
            Event::RoundOpened { .. } => {
                let open = self.steps.values().filter(|step| step.open);
                for id in open.map(|step| step.id().to_owned()).collect::<Vec<_>>() {
                    touch(self, &id, &mut |step, _| step.open = false);
                }
            }
            // Whether an open step shows as running depends on its run.
            Event::RunResumed { .. } | Event::RunSettled { .. } | Event::RunParked { .. } | Event::RunQueued { .. } => {
                let resumed = matches!(event, Event::RunResumed { .. });
                let redo = |step: &StepState| resumed && was_settled && step.status == StepStatus::Failed;
                let affected = self.steps.values().filter(|step| step.open || redo(step));
                for id in affected.map(|step| step.id().to_owned()).collect::<Vec<_>>() {
                    touch(self, &id, &mut |step, _| {
                        step.cleared |= resumed;
                        step.activity.clear();
                    });
                }
            }
            Event::Output { .. } | Event::AgentText { .. } | Event::Note { .. } | Event::Silence { .. } => {}
            _ => {
                match event {
                    Event::StepStarted(start) => self.introduce(&start.heading),
                    Event::StepFinished { result, .. } => {
                        self.unheard.drain(..result.heard.len().min(self.unheard.len()));
                    }
                    _ => {}
                }
                if let Some(id) = step {
                    touch(self, id, &mut |step, run| step.apply(event, *at, offset, run));
                }
            }
        }
        if let Event::RunParked { wait: super::Wait::Question, .. } = event {
            let asking = self.steps.values().find(|step| step.open && step.question.is_some() && step.answer.is_none());
            self.run.question = asking.and_then(|step| Some((step.id().to_owned(), step.question.clone()?)));
        }
    }

    fn introduce(&mut self, heading: &Heading) {
        if !self.steps.contains_key(&heading.id) {
            let position = self.steps.len() as u32;
            let step =
                StepState { heading: heading.clone(), position, round: self.run.round(), ..StepState::default() };
            self.steps.insert(heading.id.clone(), step);
            self.run.counts.total += 1;
        }
    }
}

impl Counts {
    fn tally(&mut self, step: &StepState, by: fn(u32, u32) -> u32) {
        if step.invalidated {
            return;
        }
        self.total = by(self.total, 1);
        let count = match step.status {
            StepStatus::Passed => &mut self.passed,
            StepStatus::Failed if !step.open => &mut self.failed,
            StepStatus::Skipped => &mut self.skipped,
            _ => return,
        };
        *count = by(*count, 1);
    }
}

impl RunState {
    fn apply(&mut self, event: &Event, step: Option<&str>, at: Timestamp) {
        match event {
            Event::RunCreated(origin) => {
                self.origin = (**origin).clone();
                self.created = at;
                self.rounds.push(Round { started: at, feedback: None });
                self.enter(Status::Queued, "", at);
            }
            Event::RunStarted => {
                self.started.get_or_insert(at);
                self.enter(Status::Running, "", at);
            }
            Event::RunParked { wait, reason } => {
                self.enter(wait.status(), reason, at);
                self.gaps.retain(|gap| gap.to.is_some());
                self.gaps.push(Gap { from: at, to: None, cause: wait.name().into(), text: clip(reason, 200) });
                self.wait = Some(wait.clone());
                self.crashes = 0;
            }
            Event::RunQueued { reason, crashed } => {
                self.crashes += u32::from(*crashed);
                self.enter(Status::Queued, reason, at);
            }
            Event::RunResumed { budget } => {
                self.raised = budget.or(self.raised);
                self.enter(Status::Queued, "", at);
            }
            Event::RoundOpened { feedback } => {
                self.rounds.push(Round { started: at, feedback: Some(feedback.clone()) });
                self.accepted_tree = None;
                self.enter(Status::Queued, "", at);
            }
            Event::Answered { .. } => self.enter(Status::Queued, "", at),
            Event::RunSettled { state, reason, red_verdict } => {
                self.enter(*state, reason, at);
                self.ended = Some(at);
                self.red_verdict = *red_verdict;
            }
            Event::RunAccepted { tree } => {
                self.status = Status::Accepted;
                self.accepted_tree = tree.clone();
            }
            Event::RunRejected { reason } => {
                self.status = Status::Rejected;
                self.reason = reason.clone();
            }
            Event::CheckoutReady(place) => {
                self.place = Some((**place).clone());
                self.pruned = false;
            }
            Event::WorktreeRemoved => self.pruned = true,
            Event::StepsInvalidated { tree, .. } => self.restore_tree = tree.clone(),
            Event::TreeRestored => self.restore_tree = None,
            Event::Note { text, warning: true } if self.warnings.len() < WARNINGS_KEPT => {
                let text = step.map_or_else(|| text.clone(), |step| format!("{step}: {text}"));
                if !self.warnings.contains(&text) {
                    self.warnings.push(text);
                }
            }
            Event::Silence { stalled: true } if self.status == Status::Running => self.status = Status::Stalled,
            Event::Silence { stalled: false } | Event::AttemptFinished(_) if self.status == Status::Stalled => {
                self.status = Status::Running;
            }
            Event::StepFinished { .. } => self.crashes = 0,
            _ => {}
        }
    }

    fn enter(&mut self, status: Status, reason: &str, at: Timestamp) {
        self.status = status;
        self.reason = reason.to_owned();
        (self.wait, self.question, self.ended, self.red_verdict) = (None, None, None, false);
        if let Some(gap) = self.gaps.last_mut() {
            gap.to.get_or_insert(at);
        }
        if status == Status::Queued {
            self.gaps.push(Gap { from: at, to: None, cause: "queued".into(), text: clip(reason, 200) });
        }
    }
}

impl StepState {
    fn apply(&mut self, event: &Event, at: Timestamp, offset: u64, run: &mut RunState) {
        match event {
            Event::StepStarted(start) => self.start(start, at, run.round()),
            Event::AttemptStarted(start) => {
                let mut start = start.clone();
                let unchecked = start.watch.take();
                self.attempts.push(Attempt { start, started: at, unchecked, ..Attempt::default() });
                // A child step keeps a person's word until it has passed it on to its child.
                self.cleared &= self.child.is_some();
                run.focus(self);
            }
            Event::QuestionAsked(question) => {
                (self.question, self.answer) = (Some(question.clone()), None);
                run.focus(self);
            }
            Event::Answered { answer } => self.answer = Some(answer.clone()),
            Event::ChildStarted { child } => (self.child, self.cleared) = (Some(child.clone()), false),
            Event::StepFinished { result, tree } => {
                self.finish(result, run);
                (self.ended, self.tree_after, self.result_at) = (Some(at), tree.clone(), Some(offset));
            }
            _ => self.apply_to_attempt(event, at, run),
        }
    }

    fn apply_to_attempt(&mut self, event: &Event, at: Timestamp, run: &mut RunState) {
        let Some(attempt) = self.attempts.last_mut() else { return };
        match event {
            Event::AgentIdentified { model, cli_version } => {
                // The first model stands: a later one is a judge's.
                attempt.model = attempt.model.take().or(model.clone());
                attempt.cli_version = attempt.cli_version.take().or(cli_version.clone());
            }
            Event::ToolCall { tool, summary, .. } => {
                attempt.tool_calls += 1;
                self.activity = format!("{tool}: {summary}");
            }
            Event::CheckStarted { watch } => attempt.unchecked = Some(watch.clone()),
            Event::BoundaryChecked { changes, violations } => {
                attempt.unchecked = None;
                attempt.changes.extend_from_slice(changes);
                attempt.violations.extend_from_slice(violations);
            }
            Event::ToolResult { .. } => self.activity.clear(),
            Event::BecameMetered => attempt.start.metered = true,
            Event::UsageReported { usage } => {
                // A child's own attempts have its usage, and budgets add up attempts.
                if self.child.is_none() {
                    attempt.usage += *usage;
                }
                self.usage += *usage;
                run.usage += *usage;
            }
            Event::AttemptFinished(end) => {
                (attempt.ended, attempt.end) = (Some(at), Some((**end).clone()));
                run.cost_partial |= attempt.is_unpriced() && !self.reused;
                self.activity.clear();
            }
            _ => {}
        }
    }

    fn start(&mut self, start: &StepStart, at: Timestamp, round: u32) {
        let StepStart { heading, digest, detail, tree, continues, reused } = start.clone();
        // A failed step that is resumed goes on from its own work, so the tree before it stays what it was.
        if self.valid_attempts().is_empty() {
            self.tree_before = tree;
        }
        (self.heading, self.digest, self.detail, self.continues) = (heading, digest, detail, continues);
        (self.status, self.open, self.failure) = (StepStatus::Failed, true, Some(Self::unfinished()));
        (self.reused, self.invalidated, self.cached) = (reused, false, false);
        (self.round, self.started_from, self.ended, self.result_at) = (round, self.attempts.len(), None, None);
        self.cleared = self.child.is_some();
        self.started.get_or_insert(at);
    }

    fn finish(&mut self, result: &StepResult, run: &mut RunState) {
        self.status = match result.outcome {
            Outcome::Passed => StepStatus::Passed,
            Outcome::Failed => StepStatus::Failed,
            Outcome::Skipped => StepStatus::Skipped,
        };
        (self.open, self.cleared, self.cached, self.exit_code) = (false, false, result.cached, result.exit_code);
        (self.failure, self.handoff) = (result.failure.clone(), result.handoff.clone());
        (self.changes, self.commit, self.heard) = (result.changes.clone(), result.commit.clone(), result.heard.clone());
        self.summary = match (&result.handoff, &result.child) {
            (Some(handoff), _) => handoff["summary"].as_str().unwrap_or_default().to_owned(),
            (_, Some(child)) => child.reason.clone(),
            _ if self.heading.kind == StepKind::Agent => clip(&result.text, 2000),
            _ => String::new(),
        };
        if let Some(child) = result.child.as_ref().filter(|_| !self.reused) {
            run.cost_partial |= child.cost_partial;
            // A resumed child reports its whole usage again.
            run.usage += result.usage.since(self.usage);
            self.usage = result.usage;
        }
    }

    fn invalidate(&mut self) {
        if self.child.is_some() {
            // The next child's usage counts from nothing. The run keeps this one's.
            self.usage = Usage::default();
        }
        (self.invalidated, self.open, self.status) = (true, false, StepStatus::Skipped);
        (self.valid_from, self.started_from) = (self.attempts.len(), self.attempts.len());
        (self.result_at, self.question, self.answer, self.child, self.failure) = (None, None, None, None, None);
        (self.started, self.commit, self.changes) = (None, None, Vec::new());
    }
}

impl RunState {
    fn focus(&mut self, step: &StepState) {
        self.step.clone_from(&step.heading.id);
        self.why.clone_from(&step.heading.why);
    }
}
