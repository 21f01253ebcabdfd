//! One turn of an agent's CLI: starting it, following its stream into the trace, and classing how it ended.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    Hold, Isolated, Parking, Stage,
    attempt::{Attempt, Role, Tried},
    budget,
    execute::Cut,
    output::{LazyFile, Tracer},
};
use crate::{
    agents::{self, Outcome, Reader},
    config::{Adapter, Agent, Billing, Budget, Result},
    process::{Flow, Protection, Sink, Status, Stream},
    record::{AttemptOutcome, AttemptStart, Event, Failure, FailureKind, Session, files},
};

const DEFAULT_TIMEOUT: u64 = 2 * 3600;
const DEFAULT_STALL_AFTER: u64 = 5 * 60;
/// Longer than the CLIs let one of their own commands run.
const DEFAULT_STALL_LIMIT: u64 = 20 * 60;
/// How long a CLI that has given its result may take to exit.
const GRACE: Duration = Duration::from_secs(5);
const STDERR_KEPT: usize = 8192;

pub struct Call<'a> {
    pub agent: &'a Agent,
    pub prompt: &'a str,
    pub session: Session,
    pub isolated: Option<&'a Isolated>,
    pub writes: Vec<Vec<String>>,
    pub timeout: Option<u64>,
    pub budget: Budget,
    /// It scores the attempt's work, instead of being it.
    pub judging: bool,
}

/// The agent's reply, or what the attempt comes to without one.
pub fn take(attempt: &mut Attempt, call: &Call) -> Result<Result<String, Tried>> {
    let (stage, id, agent) = (attempt.stage, attempt.id(), call.agent);
    let account = agents::account(agent);
    if let Some(parking) = stage.host.hold_on(&account) {
        return Ok(Err(Tried::Parked(AttemptOutcome::RateLimited, parking)));
    }
    let metered = agents::billing(agent, &stage.env) == Billing::Api;
    let allowance = budget::for_agent(stage, id, call.budget, metered)?;
    if let Some(parking) = allowance.spent() {
        return Ok(Err(Tried::Parked(AttemptOutcome::OverBudget, parking)));
    }

    let cwd = stage.agent_cwd(attempt.request)?;
    let sandbox = stage.sandbox(Some(agent), &cwd)?;
    let protection = sandbox.protection();
    let dollars_left = allowance.dollars_left();
    let turn = agents::Turn {
        agent,
        prompt: call.prompt,
        session: &call.session,
        cwd: &cwd,
        env: &stage.env,
        folder: &stage.session_folder()?,
        run: stage.recorder.id(),
        step: id,
        sandboxed: matches!(protection, Protection::Landlock | Protection::Container),
        read_only: stage.tree.is_some() && call.writes.iter().any(Vec::is_empty),
        trust: stage.settings.workspace.as_ref().is_some_and(|workspace| workspace.trust),
        dollars_left: dollars_left.as_ref().map(|(left, _)| *left),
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
    let ran = attempt.run(
        role,
        call.writes.clone(),
        &spec,
        &mut Following { reader: &mut reader, listener: &mut listener },
    )?;

    let status = ran.as_ref().ok().map(|exit| exit.status);
    let (events, outcome) =
        reader.finish(status.unwrap_or(Status::Stopped), &String::from_utf8_lossy(&listener.stderr), Timestamp::now());
    listener.take_in(events)?;
    if !listener.versioned && attempt.has_begun() && agent.adapter != Adapter::Command {
        let cli_version = agents::version(agent, &stage.env).ok().flatten().map(|version| version.to_string());
        stage.record(id, Event::AgentIdentified { model: agent.model.clone(), cli_version })?;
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
            cut_off(Cut::Stalled, format!("the agent was silent for {} s", limit.as_secs()))
        }
        (Outcome::RateLimited { until }, ..) => {
            Tried::Parked(AttemptOutcome::RateLimited, stage.host.hold(&account, Hold::RateLimit { until }))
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
            Some((_, parking)) => over_budget(parking),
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

/// Why we stopped the agent ourselves.
enum Stop {
    Budget(Parking),
    Silence(Duration),
}

/// Puts what the agent reports into the trace, and decides when it has to stop.
struct Listener<'a> {
    stage: &'a Stage,
    step: &'a str,
    call: &'a Call<'a>,
    metered: bool,
    stream: LazyFile,
    tracer: Tracer<'a>,
    stderr: Vec<u8>,
    versioned: bool,
    result_in: bool,
    stalled: bool,
    stopped_for: Option<Stop>,
}

impl<'a> Listener<'a> {
    fn new(stage: &'a Stage, step: &'a str, call: &'a Call, metered: bool, stream: LazyFile) -> Self {
        let (tracer, stderr, stopped_for) = (Tracer::new(stage, step), Vec::new(), None);
        let (versioned, result_in, stalled) = Default::default();
        Self { stage, step, call, metered, stream, tracer, stderr, versioned, result_in, stalled, stopped_for }
    }

    fn take_in(&mut self, events: Vec<agents::Event>) -> Result<Flow> {
        use agents::Event as Said;
        let note = |text, warning| Event::Note { text, warning };
        let (mut flow, mut spent, mut recorded) = (Flow::Continue, false, Vec::new());
        for event in events {
            let event = match event {
                Said::Session(_) if self.call.isolated.is_some() => continue,
                Said::Session(session) => Event::SessionChanged { session },
                Said::Started { model, version } => {
                    self.versioned |= version.is_some();
                    Event::AgentIdentified { model: Some(model), cli_version: version }
                }
                Said::Text(text) => Event::AgentText { text },
                Said::ToolCall { id, name, summary, input } => Event::ToolCall { call: id, tool: name, summary, input },
                Said::ToolResult { id, ok, text } => {
                    recorded.extend(self.refused_write(ok, &text).map(|hint| note(hint, true)));
                    Event::ToolResult { call: id, ok, text }
                }
                Said::Usage(usage) => {
                    spent = true;
                    Event::UsageReported { usage }
                }
                Said::PermissionDenied { tool, .. } => note(format!("the agent was denied the tool {tool}"), true),
                Said::Retry { why } => note(format!("the agent retries a model request: {why}"), false),
                Said::Warning(text) => note(text, true),
                Said::Stop { why } => {
                    flow = Flow::Stop;
                    note(format!("stopping the agent: {why}"), false)
                }
                Said::ResultIn => {
                    self.result_in = true;
                    continue;
                }
            };
            recorded.push(event);
        }
        if !recorded.is_empty() {
            self.stage.recorder.record_step(self.step, recorded)?;
        }
        if self.result_in {
            // An answer that is paid for is kept, even if it used up the budget.
            return Ok(if flow == Flow::Stop { flow } else { Flow::StopAfter(GRACE) });
        }
        if spent
            && let Some(parking) = budget::for_agent(self.stage, self.step, self.call.budget, self.metered)?.spent()
        {
            self.stopped_for.get_or_insert(Stop::Budget(parking));
            flow = Flow::Stop;
        }
        Ok(flow)
    }

    fn refused_write(&self, ok: bool, output: &str) -> Option<String> {
        self.stage.sandboxes.lock().get(&self.call.agent.name).filter(|_| !ok)?.hint(output)
    }
}

struct Following<'a, 'b> {
    reader: &'b mut Reader,
    listener: &'b mut Listener<'a>,
}

impl Sink for Following<'_, '_> {
    fn output(&mut self, stream: Stream, chunk: &[u8]) -> Result<Flow> {
        let listener = &mut *self.listener;
        if std::mem::take(&mut listener.stalled) {
            listener.stage.record(listener.step, Event::Silence { stalled: false })?;
        }
        if stream == Stream::Stdout {
            listener.stream.write(chunk)?;
            return listener.take_in(self.reader.feed(chunk));
        }
        listener.stderr.extend_from_slice(chunk);
        listener.stderr.drain(..listener.stderr.len().saturating_sub(STDERR_KEPT));
        listener.tracer.trace(stream, chunk).map(|()| Flow::Continue)
    }

    fn patience(&self) -> Option<Duration> {
        let agent = self.listener.call.agent;
        let after = agent.stall_after.unwrap_or(DEFAULT_STALL_AFTER);
        let limit = agent.stall_limit.unwrap_or(DEFAULT_STALL_LIMIT.max(2 * after));
        Some(Duration::from_secs(if self.listener.stalled { limit } else { after.min(limit) }))
    }

    fn silent(&mut self, length: Duration) -> Result<Flow> {
        let listener = &mut *self.listener;
        if !std::mem::replace(&mut listener.stalled, true) {
            listener.stage.record(listener.step, Event::Silence { stalled: true })?;
        }
        if self.patience().is_some_and(|limit| length < limit) {
            return Ok(Flow::Continue);
        }
        self.listener.stopped_for.get_or_insert(Stop::Silence(length));
        Ok(Flow::Stop)
    }
}
