//! Following an agent's output into the trace, and deciding when it has to stop.

use std::{mem, time::Duration};

use super::Call;
use crate::{
    agents::{self, Reader},
    config::{Adapter, Result},
    process::{Flow, Sink, Stream},
    record::Event,
    step::{
        Parking, Stage,
        output::{LazyFile, Tracer},
    },
};

const DEFAULT_STALL_AFTER: u64 = 5 * 60;
/// Longer than the CLIs let one of their own commands run.
const DEFAULT_STALL_LIMIT: u64 = 20 * 60;
/// How long an agent that has given its result may take to exit.
const GRACE: Duration = Duration::from_secs(5);
const STDERR_KEPT: usize = 8192;

/// Why we stopped the agent ourselves.
pub enum Stop {
    Budget(Parking),
    Silence(Duration),
    /// It had given its handoff, and did not exit.
    Lingering,
}

pub struct Listener<'a> {
    stage: &'a Stage,
    step: &'a str,
    call: &'a Call<'a>,
    metered: bool,
    stream: LazyFile,
    tracer: Tracer<'a>,
    pub stderr: Vec<u8>,
    pub versioned: bool,
    result_in: bool,
    stalled: bool,
    /// A command has printed something that has yet to be searched for a handoff.
    may_be_done: bool,
    pub stopped_for: Option<Stop>,
}

impl<'a> Listener<'a> {
    pub fn new(stage: &'a Stage, step: &'a str, call: &'a Call, metered: bool, stream: LazyFile) -> Self {
        let (tracer, stderr, stopped_for) = (Tracer::new(stage, step), Vec::new(), None);
        let (versioned, result_in, stalled, may_be_done) = Default::default();
        Self {
            stage,
            step,
            call,
            metered,
            stream,
            tracer,
            stderr,
            versioned,
            result_in,
            stalled,
            may_be_done,
            stopped_for,
        }
    }

    pub fn take_in(&mut self, events: Vec<agents::Event>) -> Result<Flow> {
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
                Said::ExtraUsage { until } => {
                    self.stage.host.meter(&agents::account(self.call.agent, &self.stage.env), until);
                    self.metered = true;
                    Event::BecameMetered
                }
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
        if spent && let Some(parking) = self.call.allowance(self.stage, self.step, self.metered)?.spent() {
            self.stopped_for.get_or_insert(Stop::Budget(parking));
            flow = Flow::Stop;
        }
        Ok(flow)
    }

    fn refused_write(&self, ok: bool, output: &str) -> Option<String> {
        self.stage.sandboxes.lock().get(&self.call.agent.name).filter(|_| !ok)?.hint(output)
    }
}

pub struct Following<'a, 'b> {
    pub reader: &'b mut Reader,
    pub listener: &'b mut Listener<'a>,
}

impl Following<'_, '_> {
    /// The silences after which the agent shows as stalled, and is stopped.
    fn stall_times(&self) -> (Duration, Duration) {
        let agent = self.listener.call.agent;
        let after = agent.stall_after.unwrap_or(DEFAULT_STALL_AFTER);
        let limit = agent.stall_limit.unwrap_or(DEFAULT_STALL_LIMIT.max(after.saturating_mul(2)));
        (Duration::from_secs(after.min(limit)), Duration::from_secs(limit))
    }

    /// A plain command has no event that ends its turn, so its handoff stands for one.
    fn has_handed_off(&self) -> bool {
        let reply = self.reader.plain_reply().map(String::from_utf8_lossy);
        self.listener.call.contract.zip(reply).is_some_and(|(contract, reply)| contract.ends(&reply))
    }
}

impl Sink for Following<'_, '_> {
    fn output(&mut self, stream: Stream, chunk: &[u8]) -> Result<Flow> {
        let listener = &mut *self.listener;
        if mem::take(&mut listener.stalled) {
            listener.stage.record(listener.step, Event::Silence { stalled: false })?;
        }
        if stream == Stream::Stdout {
            listener.may_be_done = listener.call.agent.adapter == Adapter::Command;
            listener.stream.write(chunk)?;
            return listener.take_in(self.reader.feed(chunk));
        }
        listener.stderr.extend_from_slice(chunk);
        listener.stderr.drain(..listener.stderr.len().saturating_sub(STDERR_KEPT));
        listener.tracer.trace(stream, chunk).map(|()| Flow::Continue)
    }

    fn patience(&self) -> Option<Duration> {
        let (after, limit) = self.stall_times();
        Some(match (self.listener.stalled, self.listener.may_be_done) {
            (true, _) => limit,
            (false, true) => after.min(GRACE),
            (false, false) => after,
        })
    }

    fn silent(&mut self, length: Duration) -> Result<Flow> {
        if mem::take(&mut self.listener.may_be_done) && self.has_handed_off() {
            self.listener.stopped_for.get_or_insert(Stop::Lingering);
            return Ok(Flow::Stop);
        }
        let ((after, limit), listener) = (self.stall_times(), &mut *self.listener);
        if length >= after && !mem::replace(&mut listener.stalled, true) {
            listener.stage.record(listener.step, Event::Silence { stalled: true })?;
        }
        if length < limit {
            return Ok(Flow::Continue);
        }
        listener.stopped_for.get_or_insert(Stop::Silence(limit));
        Ok(Flow::Stop)
    }
}
