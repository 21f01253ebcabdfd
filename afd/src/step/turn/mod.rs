//! One turn of an agent's CLI: starting it, following its stream into the trace, and classing how it ended.

mod listener;

use std::time::Duration;

use jiff::Timestamp;

use self::listener::{Following, Listener, Stop};
use super::{
    Allowance, Hold, Isolated, Spender, Stage,
    attempt::{Attempt, Role, Tried},
    budget,
    execute::Cut,
    handoff::Contract,
    output::LazyFile,
    shares::Share,
};
use crate::{
    agents::{self, Outcome, Reader},
    config::{Adapter, Agent, Billing, Budget, Result},
    process::{Protection, Status},
    record::{AttemptOutcome, AttemptStart, Event, Failure, FailureKind, Session, files},
};

const DEFAULT_TIMEOUT: u64 = 2 * 3600;

pub struct Call<'a> {
    pub agent: &'a Agent,
    pub prompt: &'a str,
    pub session: Session,
    /// What its reply must end in, if anything.
    pub contract: Option<&'a Contract>,
    pub isolated: Option<&'a Isolated>,
    pub writes: Vec<Vec<String>>,
    pub timeout: Option<u64>,
    pub budget: Budget,
    /// It scores the attempt's work, instead of being it.
    pub judging: bool,
}

impl Call<'_> {
    fn allowance(&self, stage: &Stage, step: &str, metered: bool) -> Result<Allowance> {
        let priced = budget::is_priced(stage, step, self.agent.adapter);
        budget::for_agent(stage, step, self.budget, Spender::Agent { metered, priced })
    }
}

/// The agent's reply, or what the attempt comes to without one.
pub fn take(attempt: &mut Attempt, call: &Call) -> Result<Result<String, Tried>> {
    let (stage, id, agent) = (attempt.stage, attempt.id(), call.agent);
    let account = agents::account(agent, &stage.env);
    if let Some(parking) = stage.host.hold_on(&account) {
        return Ok(Err(Tried::Parked(AttemptOutcome::RateLimited, parking)));
    }
    let metered = agents::billing(agent, &stage.env) == Billing::Api || stage.host.is_metered(&account);
    let share = match agent.adapter {
        Adapter::ClaudeCode => stage.host.shares().claim(
            || call.allowance(stage, id, metered),
            attempt.follows != Some(Cut::ShareSpent),
            &stage.cancel,
            || stage.note(id, "waiting: other turns hold all that is left of the budget".into(), false),
        )?,
        _ => None,
    };
    let allowance = call.allowance(stage, id, metered)?;
    if let Some(parking) = allowance.spent() {
        return Ok(Err(Tried::Parked(AttemptOutcome::OverBudget, parking)));
    }

    let cwd = stage.agent_cwd(attempt.request)?;
    let sandbox = stage.sandbox(Some(agent), &cwd)?;
    let protection = sandbox.protection();
    let sandboxed = matches!(protection, Protection::Landlock | Protection::Container);
    let state = if sandboxed { stage.state_copy(agent, &call.session)? } else { None };
    let dollars_left = allowance.dollars_left();
    let turn = agents::Turn {
        agent,
        prompt: call.prompt,
        session: &call.session,
        cwd: &cwd,
        env: state.as_ref().map_or(&stage.env, |copy| &copy.env),
        folder: &stage.session_folder()?,
        run: stage.recorder.id(),
        step: id,
        sandboxed,
        read_only: stage.tree.is_some() && call.writes.iter().any(Vec::is_empty),
        trust: stage.settings.workspace.as_ref().is_some_and(|workspace| workspace.trust),
        dollars_left: share.as_ref().map(Share::dollars),
        isolated: call.isolated.map(|isolated| agents::Isolated {
            system: isolated.system.as_deref().unwrap_or_default(),
            context_files: isolated.context_files,
        }),
    };
    let launch = agents::launch(&turn)?;
    let limit = Duration::from_secs(call.timeout.or(agent.timeout).unwrap_or(DEFAULT_TIMEOUT));
    let over_time = allowance.time_left().filter(|(left, _)| *left < limit);
    let mut spec = stage.spec(id, launch.argv, cwd.clone(), launch.env);
    (spec.stdin, spec.sandbox) = (launch.stdin.into_bytes(), sandbox);
    spec.timeout = Some(over_time.as_ref().map_or(limit, |(left, _)| *left));

    let file = |name: &str| attempt.file(&format!("{}{name}", if call.judging { "judge." } else { "" }));
    files::write(&file("prompt.md"), stage.secrets.mask(call.prompt).as_bytes())?;
    let mut reader = Reader::new(&turn);
    let mut listener = Listener::new(stage, id, call, metered, LazyFile::new(file("stream.jsonl")));
    // The turn is counted before it starts, so that a crash cannot give two turns one number.
    listener.take_in(reader.feed(&[]))?;
    let start = AttemptStart { session: Some(call.session.key.clone()), metered, ..attempt.start(protection.as_str()) };
    let role = if call.judging { Role::Check } else { Role::Main(start) };
    let shared_refs = stage.tree.as_ref().filter(|_| !sandboxed).map(|tree| tree.checkout.shared_refs()).transpose()?;
    let ran = attempt.run(
        role,
        call.writes.clone(),
        &spec,
        &mut Following { reader: &mut reader, listener: &mut listener },
    )?;

    for change in shared_refs.flatten().map(|before| before.changes()).transpose()?.unwrap_or_default() {
        stage.note(id, format!("while this agent worked with no sandbox, {change}"), true)?;
    }

    let lingered = matches!(listener.stopped_for, Some(Stop::Lingering));
    let status = ran.as_ref().ok().map(|exit| if lingered { Status::Code(0) } else { exit.status });
    let (events, outcome) =
        reader.finish(status.unwrap_or(Status::Stopped), &String::from_utf8_lossy(&listener.stderr), Timestamp::now());
    listener.take_in(events)?;
    if !listener.versioned && attempt.has_begun() {
        let cli_version = agents::version(agent, &stage.env).ok().flatten().map(|version| version.to_string());
        if agent.model.is_some() || cli_version.is_some() {
            stage.record(id, Event::AgentIdentified { model: agent.model.clone(), cli_version })?;
        }
    }
    if allowance.has_chosen_dollars() && !budget::is_priced(stage, id, agent.adapter) {
        let text = format!("agent `{}` names no price, so only a budget in tokens or time holds it", agent.name);
        stage.recorder.record(Event::Note { text, warning: true })?;
    }
    if let Err(crossed) = ran {
        return Ok(Err(crossed));
    }

    let model_error = |text: String| Failure::new(FailureKind::ModelError, text);
    // An isolated call belongs to a graph, whose own retries deal with every failure of the model.
    let cut_off = |cut, text| match call.isolated {
        Some(_) => Tried::rejected(FailureKind::ModelError, text),
        None => Tried::CutOff(cut, model_error(text)),
    };
    let over_budget = |parking| Tried::Parked(AttemptOutcome::OverBudget, parking);
    Ok(Err(match (outcome, status, listener.stopped_for) {
        (Outcome::Answered { text }, ..) => {
            stage.host.account_answered(&account);
            return Ok(Ok(text));
        }
        (_, Some(Status::Cancelled), _) => Tried::Stopped,
        (_, _, Some(Stop::Budget(parking))) => over_budget(parking),
        (_, _, Some(Stop::Silence(limit))) => {
            cut_off(Cut::Stalled, format!("the agent was silent for {} s, its `stall_limit`", limit.as_secs()))
        }
        (Outcome::RateLimited { until }, ..) => {
            Tried::Parked(AttemptOutcome::RateLimited, stage.host.hold(&account, Hold::RateLimit { until }))
        }
        (Outcome::LoginLost { why, .. }, ..) if state.is_some_and(|it| it.has_newer_login(agent, &stage.env)) => {
            Tried::CutOff(Cut::LoginRenewed, model_error(format!("its login had to be renewed: {why}")))
        }
        (Outcome::LoginLost { why, mend }, ..) => {
            Tried::Parked(AttemptOutcome::LoginLost, stage.host.hold(&account, Hold::LoginLost { why, mend }))
        }
        (_, Some(Status::TimedOut), _) => match over_time {
            Some((_, parking)) => over_budget(parking),
            None => {
                Tried::rejected(FailureKind::ModelError, format!("the agent timed out after {} s", limit.as_secs()))
            }
        },
        (Outcome::OverBudget, ..) => match dollars_left {
            Some((_, parking)) => match call.allowance(stage, id, metered)?.spent() {
                None if share.is_some_and(|share| share.is_partial) => Tried::CutOff(
                    Cut::ShareSpent,
                    model_error("it used up its share of the budget, and gets another".into()),
                ),
                spent => over_budget(spent.unwrap_or(parking)),
            },
            None => Tried::rejected(FailureKind::ModelError, "the agent stopped at a budget set in its own arguments"),
        },
        (Outcome::Transient { why }, ..) => cut_off(Cut::Transient, why),
        (Outcome::SessionGone, ..) => {
            stage.record(id, Event::SessionLost { session: call.session.key.clone() })?;
            cut_off(Cut::SessionGone, "the agent's session is gone".into())
        }
        (Outcome::Failed { why }, ..) => {
            let hint = spec.sandbox.hint(&why).map(|hint| format!("\n{hint}")).unwrap_or_default();
            Tried::rejected(FailureKind::ModelError, why + &hint)
        }
    }))
}
