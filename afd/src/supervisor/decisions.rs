//! A person's decisions about a run. Each is durable when it returns.

use std::sync::Arc;

use af_proto as proto;

use super::{Supervisor, refusals::check_size};
use crate::{
    config::{Error, ErrorKind, Result},
    record::{Event, Frozen, Recorder, RunState, Status, Wait, WorkflowKind},
};

impl Supervisor {
    pub fn kill(&self, name: &str) -> Result<proto::Run> {
        let run = self.find(name)?;
        if run.status.is_settled() {
            return Err(wrong_state(&run, "killed"));
        }
        // Parents first, so that none of them takes a killed child for a result and goes on.
        let mut family = vec![run.origin.id];
        let mut next = 0;
        while let Some(id) = family.get(next).cloned() {
            self.kill_one(&id)?;
            let children = self.unsettled_children(&id);
            // All are told before any is waited for, so that they stop side by side.
            let mut table = self.table.lock();
            children.iter().for_each(|child| _ = table.mark_killed(child));
            self.stir(&mut table);
            family.extend(children);
            next += 1;
        }
        Ok(self.view(&self.find(&family[0])?))
    }

    fn kill_one(&self, id: &str) -> Result<()> {
        loop {
            let mut table = self.table.lock();
            if table.mark_killed(id) {
                self.stir(&mut table);
                self.changed.wait_while(&mut table, |table| table.mark_killed(id));
            }
            drop(table);
            let killed = self.amend(id, |recorder| {
                let settled = recorder.state().run.status.is_settled();
                let killed = Event::killed();
                if settled { Ok(()) } else { recorder.record(killed) }
            });
            match killed {
                // It was admitted between the two.
                Err(error) if error.kind == ErrorKind::Conflict && self.table.lock().active.contains_key(id) => {}
                killed => return killed.map(drop),
            }
        }
    }

    pub(super) fn unsettled_children(&self, id: &str) -> Vec<String> {
        let table = self.table.lock();
        let origins = table.unsettled_origins();
        origins.filter(|it| it.parent.as_ref().is_some_and(|parent| parent.run == id)).map(|it| it.id.clone()).collect()
    }

    /// The run that asks: `run` itself, or the child that it waits for.
    pub(super) fn asker(&self, run: &RunState) -> Option<RunState> {
        match run.wait {
            Some(Wait::Question) => Some(run.clone()),
            Some(Wait::Children { wants_person: true }) => self.unsettled_children(run.id()).iter().find_map(|child| {
                let child = self.table.lock().waiting_run(child)?.clone();
                self.asker(&child)
            }),
            _ => None,
        }
    }

    pub fn answer(&self, name: &str, text: &str) -> Result<proto::Run> {
        check_text("the answer", text)?;
        let named = self.find(name)?;
        let asker = self.asker(&named).unwrap_or_else(|| named.clone());
        self.amend(asker.id(), |recorder| {
            let run = recorder.state().run.clone();
            let Some((step, question)) = &run.question else {
                return Err(Error::conflict(format!(
                    "run {} is {}, and has no question to answer",
                    run.id(),
                    run.status
                ))
                .hint(format!("`afctl status {}` says what it needs", run.id())));
            };
            let typed = text.trim().to_lowercase();
            let choice = question.choices.iter().find(|choice| *choice == text);
            let answer = match choice.or_else(|| question.choices.iter().find(|choice| choice.to_lowercase() == typed))
            {
                Some(choice) => choice.clone(),
                None if question.choices.is_empty() => text.to_owned(),
                None => {
                    return Err(Error::invalid(format!("the answer must be one of: {}", question.choices.join(", "))));
                }
            };
            recorder.record_step(step, [Event::Answered { answer }])
        })?;
        self.wake_ancestors(&asker);
        Ok(self.view(&self.find(named.id())?))
    }

    /// Queues the parents that were parked on `child` now, so that whoever follows one does not find it still waiting.
    pub(super) fn wake_ancestors(&self, child: &RunState) {
        let Some(parent) = &child.origin.parent else { return };
        let woken = self.amend(&parent.run, |recorder| {
            let parked = matches!(recorder.state().run.wait, Some(Wait::Children { .. }));
            if parked { recorder.record(Event::RunQueued { reason: String::new(), crashed: false }) } else { Ok(()) }
        });
        if let Ok((parent, ())) = woken {
            self.wake_ancestors(&parent);
        }
    }

    /// Records a person's approval of the tree as it is. It merges nothing.
    pub fn accept(&self, name: &str) -> Result<proto::Run> {
        self.decide(name, |recorder, run| match run.status {
            Status::Review => {
                self.refuse_rejected_below(run)?;
                recorder.record(Event::RunAccepted { tree: self.current_tree(run)? })
            }
            _ => Err(wrong_state(run, "accepted")),
        })
    }

    pub fn reject(&self, name: &str, reason: &str) -> Result<proto::Run> {
        check_text("the reason", reason)?;
        self.decide(name, |recorder, run| match run.status {
            Status::Review | Status::Accepted => recorder.record(Event::RunRejected { reason: reason.into() }),
            _ => Err(wrong_state(run, "rejected")),
        })
    }

    pub fn revise(&self, request: &proto::ReviseRequest) -> Result<proto::Run> {
        check_text("the feedback", &request.feedback)?;
        self.decide(&request.run, |recorder, run| {
            if run.origin.kind != WorkflowKind::Script {
                let message = format!("run {} is a {}, and only a script can take feedback", run.id(), run.origin.kind);
                return Err(Error::conflict(message).hint("`afctl fork` runs it again from a step"));
            }
            if !run.status.is_settled() {
                return Err(wrong_state(run, "revised"));
            }
            self.take_up_again(recorder, run, request.shell.as_ref())?;
            recorder.record(Event::RoundOpened { feedback: request.feedback.clone() })
        })
    }

    /// What resuming and revising share.
    pub(super) fn take_up_again(
        &self,
        recorder: &Recorder,
        run: &RunState,
        shell: Option<&proto::Shell>,
    ) -> Result<()> {
        if run.pruned {
            let message = format!("the worktree of run {} has been pruned", run.id());
            return Err(Error::conflict(message).hint("`afctl fork` goes on from one of its steps in a new one"));
        }
        if let Some(shell) = shell {
            recorder.set_mask(self.mask(&self.replace_env(run, shell)?));
        }
        Ok(())
    }

    /// Another `billing` is one way to mend a login, so a run that waits for one takes it up in spite of being frozen.
    pub(super) fn follow_billing(&self, recorder: &Recorder, run: &RunState) -> Result<()> {
        if !matches!(run.wait, Some(Wait::Login { .. } | Wait::Account { .. })) {
            return Ok(());
        }
        let (config, then) = (self.config.current()?, recorder.bundle.frozen()?);
        let mut settings = then.settings.clone();
        for agent in settings.agents.values_mut() {
            let now = config.agents().find(|now| (&now.name, now.adapter) == (&agent.name, agent.adapter));
            agent.billing = now.map_or(agent.billing, |now| now.billing);
        }
        if settings == then.settings {
            return Ok(());
        }
        recorder.refreeze(&Frozen { settings, revision: then.revision + 1, ..then })
    }

    /// Interjects in a team's conversation. The next member to speak hears it.
    pub fn say(&self, name: &str, text: &str) -> Result<proto::Run> {
        check_text("the message", text)?;
        let run = self.find(name)?;
        if run.origin.kind != WorkflowKind::Team || run.status.is_settled() {
            return Err(Error::conflict(format!("run {} is not a team in conversation", run.id())));
        }
        let said = || Event::Said { text: text.into() };
        let mut table = self.table.lock();
        while table.active.get(run.id()).is_some_and(|active| active.recorder.is_none()) {
            self.changed.wait_for(&mut table, std::time::Duration::from_millis(10));
        }
        // The table is held over the write, so that the run cannot settle in between.
        match table.active.get(run.id()).filter(|active| !active.leaving).and_then(|active| active.recorder.clone()) {
            Some(recorder) => recorder.record(said()).and_then(|()| {
                drop(table);
                recorder.sync()
            })?,
            None => {
                drop(table);
                self.amend(run.id(), |recorder| recorder.record(said()))?;
            }
        }
        Ok(self.view(&run))
    }

    fn decide(&self, name: &str, act: impl FnOnce(&Arc<Recorder>, &RunState) -> Result<()>) -> Result<proto::Run> {
        let (run, ()) = self.amend(self.find(name)?.id(), |recorder| {
            let run = recorder.state().run.clone();
            act(recorder, &run)
        })?;
        Ok(self.view(&run))
    }
}

pub fn wrong_state(run: &RunState, verb: &str) -> Error {
    let (id, state) = (run.id(), run.status);
    if state.name() == verb {
        return Error::conflict(format!("run {id} is {state} already"));
    }
    let error = Error::conflict(format!("run {id} is {state}, so it cannot be {verb}"));
    match state {
        Status::Review => error.hint("accept, reject or revise it"),
        Status::NeedsYou if run.question.is_some() => error.hint(format!("answer it: afctl answer {id} TEXT")),
        Status::Rejected | Status::Done => error.hint(format!("to open another round: afctl revise {id} FEEDBACK")),
        Status::Failed | Status::Killed | Status::Interrupted => {
            error.hint(format!("to go on with it: afctl resume {id}"))
        }
        _ => error,
    }
}

fn check_text(what: &str, text: &str) -> Result<()> {
    if text.trim().is_empty() { Err(Error::invalid(format!("{what} is empty"))) } else { check_size(what, text.len()) }
}
