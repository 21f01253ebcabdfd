//! An attempt at an agent step: which session it is made in, what the agent is told, and what its reply means.

use std::fs;

use serde_json::Value;

use super::{
    Action, AgentCall, Request, Stage,
    attempt::{Attempt, Tried},
    handoff::Contract,
    prompt,
    turn::{self, Call},
};
use crate::{
    config::{Error, Result},
    record::{AttemptOutcome, Cause, Failure, FailureKind, Question, Session, StepResult, StepState, files},
};

/// The step that began the session which `request` continues.
pub fn session_root(stage: &Stage, request: &Request) -> Option<String> {
    let Action::Agent(AgentCall { session: Some(earlier), .. }) = &request.action else { return None };
    let state = stage.recorder.state();
    Some(state.steps.get(earlier).and_then(|step| step.continues.clone()).unwrap_or_else(|| earlier.clone()))
}

pub fn attempt(attempt: &mut Attempt, call: &AgentCall) -> Result<Tried> {
    let (stage, request) = (attempt.stage, attempt.request);
    let agent = stage.agent(&call.agent)?;
    let contract = call.handoff.as_ref().map(Contract::new).transpose()?;
    let writes: Vec<Vec<String>> = [agent.writes.clone()].into_iter().chain(request.writes.clone()).collect();

    let (session, prompt) = if call.isolated.is_some() {
        (Session::fresh(), prompt::isolated(&call.prompt, &attempt.past))
    } else {
        let task = prompt::task(stage, request, call, &writes, contract.as_ref());
        continue_session(attempt, &agent.name, task)?
    };
    let (isolated, timeout, budget) = (call.isolated.as_ref(), request.timeout, call.budget.or(agent.budget));
    let turn = Call {
        agent: &agent,
        prompt: &prompt,
        session,
        contract: contract.as_ref(),
        isolated,
        writes,
        timeout,
        budget,
        judging: false,
    };
    let reply = match turn::take(attempt, &turn)? {
        Ok(reply) => reply,
        Err(tried) => return Ok(tried),
    };
    let reply = stage.secrets.mask(&reply);
    files::write(&attempt.file("reply.md"), reply.as_bytes())?;
    files::write(&attempt.artifact(), reply.as_bytes())?;

    let handoff = match contract.map(|contract| contract.read(&reply)) {
        None if reply.trim().is_empty() => return Ok(Tried::rejected(FailureKind::ModelError, "the reply is empty")),
        None => return Ok(Tried::Made(StepResult::passed())),
        Some(Err(problem)) => return Ok(Tried::rejected(FailureKind::BadHandoff, problem)),
        Some(Ok(handoff)) => handoff,
    };
    let text = |field: &str| handoff.get(field).and_then(Value::as_str).map(str::to_owned);
    let summary = text("summary").unwrap_or_default();
    Ok(match text("status").as_deref() {
        Some("question") => Tried::Asked(Question { text: text("question").unwrap_or(summary), ..Question::default() }),
        Some("failed") => {
            let failure = Failure::new(FailureKind::AgentGaveUp, format!("the agent could not do it: {summary}"));
            Tried::Rejected(failure, StepResult { handoff: Some(handoff), ..StepResult::default() })
        }
        _ => Tried::Made(StepResult { handoff: Some(handoff), ..StepResult::passed() }),
    })
}

/// The session for this attempt, and the prompt that it needs.
fn continue_session(attempt: &Attempt, agent: &str, task: String) -> Result<(Session, String)> {
    let (stage, past) = (attempt.stage, &attempt.past);
    let root = past.continues.as_deref().unwrap_or(past.id());
    let in_session = |step: &&StepState| step.id() == root || step.continues.as_deref() == Some(root);
    let (began_with, known) = {
        let state = stage.recorder.state();
        let attempts =
            state.steps.values().rev().filter(in_session).flat_map(|step| step.valid_attempts().iter().rev());
        let latest = attempts.filter_map(|attempt| attempt.start.session.as_ref()).next();
        let began_with = state.steps.get(root).and_then(|step| step.heading.agent.clone());
        (began_with, latest.and_then(|key| state.sessions.get(key)).cloned())
    };
    if began_with.as_deref() != Some(agent) {
        return Err(Error::invalid(format!("step `{root}` has no session of agent `{agent}` to continue")));
    }

    let next = prompt::next(attempt.cause, past, task.clone());
    let session = match known {
        Some(session) if session.created => return Ok((session, next)),
        known => known.unwrap_or_else(Session::fresh),
    };
    let steps: Vec<StepState> = stage.recorder.state().steps.values().filter(in_session).cloned().collect();
    let history = history(stage, &steps);
    if history.is_empty() {
        return Ok((session, task));
    }
    let text = "the agent's session is gone, so a new one is given the earlier prompts and replies";
    stage.note(past.id(), text.into(), false)?;
    let own_reply = past.valid_attempts().iter().any(is_answered);
    let next = if own_reply || attempt.cause == Cause::First { next } else { task };
    Ok((session, prompt::retold(&history, &next)))
}

fn is_answered(attempt: &crate::record::Attempt) -> bool {
    matches!(attempt.outcome(), Some(AttemptOutcome::Accepted | AttemptOutcome::Rejected | AttemptOutcome::Question))
}

/// The prompts of these steps that were answered, each with its reply.
fn history(stage: &Stage, steps: &[StepState]) -> Vec<(String, String)> {
    let mut exchanges = Vec::new();
    for step in steps {
        let read = |number, name| fs::read_to_string(stage.recorder.bundle.attempt_file(step.id(), number, name)).ok();
        let mut first_prompt = None;
        for (index, attempt) in step.valid_attempts().iter().enumerate() {
            let prompt =
                read(attempt.start.attempt, "prompt.md").map(|prompt| prompt::without_retelling(&prompt).into());
            // The task is in a step's first prompt, even if only a later one was answered.
            let prompt = if index == 0 { first_prompt.insert(prompt).clone() } else { prompt };
            if is_answered(attempt) {
                let reply = read(attempt.start.attempt, "reply.md").unwrap_or_else(|| "(no reply)".into());
                exchanges.extend(first_prompt.take().unwrap_or(prompt).map(|prompt| (prompt, reply)));
            }
        }
    }
    exchanges
}
