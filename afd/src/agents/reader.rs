//! From a CLI's stdout to events, and from its end to an outcome.

use jiff::{Timestamp, tz::TimeZone};
use serde_json::Value;

use super::{
    Event, Outcome, Turn, account, claude, codex, command,
    failure::{self, Cause},
    lines::{BadLine, Line, Lines},
    pi, reset, text,
};
use crate::{
    config::{Adapter, limits},
    process::Status,
    record::{Session, Usage},
};

/// One CLI's dialect of JSON Lines.
pub(super) trait Stream: Send {
    fn line(&mut self, line: &Value, report: &mut Report);

    /// Reports what is still owed once the process has ended.
    fn close(&mut self, _report: &mut Report) {}
}

/// What a stream says of its turn.
pub(super) enum Ending {
    Answer(String),
    Error { cause: Cause, message: String, reset: Option<Timestamp> },
    OverBudget,
}

impl Ending {
    /// An error that is known only by its text.
    pub fn error(message: &str) -> Self {
        Self::caused(Cause::of(message), message)
    }

    pub fn caused(cause: Cause, message: &str) -> Self {
        Self::Error { cause, message: text::reason(message), reset: None }
    }
}

/// Where a stream puts what it learns.
pub(super) struct Report {
    pub session: Session,
    pub events: Vec<Event>,
    /// How the turn ended, if the stream were to end here.
    pub ending: Option<Ending>,
    /// An ending that no later line can change.
    refusal: Option<Ending>,
    /// The id that the CLI was asked to resume.
    resumes: Option<String>,
    model: String,
}

impl Report {
    pub fn usage(&mut self, usage: Usage) {
        if !usage.is_empty() {
            self.events.push(Event::Usage(usage));
        }
    }

    pub fn model(&mut self, model: &str, version: Option<&str>) {
        let model = text::line(model);
        if !model.is_empty() && model != self.model {
            self.model.clone_from(&model);
            self.events.push(Event::Started { model, version: version.map(text::line) });
        }
    }

    /// Takes the CLI's id for the conversation. Asked for one that they lack, some start another and say nothing.
    pub fn conversation(&mut self, id: &str) {
        match &self.resumes {
            Some(asked) if asked != id => self.refuse(Cause::SessionGone, "the CLI no longer has the conversation"),
            // The id goes on the next command line.
            _ if uuid::Uuid::try_parse(id).is_ok() => self.session.cli_id = Some(id.to_owned()),
            _ => {}
        }
    }

    /// The prompt has reached the model, so the CLI has saved it.
    pub fn prompted(&mut self) {
        self.session.created |= self.session.cli_id.is_some();
    }

    pub fn end(&mut self, ending: Ending) {
        self.ending = Some(ending);
        self.events.push(Event::ResultIn);
    }

    /// Has the process stopped, and disregards any answer that it still gives.
    pub fn refuse(&mut self, cause: Cause, why: &str) {
        if self.refusal.is_none() {
            self.refusal = Some(Ending::caused(cause, why));
            self.events.push(Event::Stop { why: text::reason(why) });
        }
    }
}

enum Source {
    Json { lines: Lines, stream: Box<dyn Stream>, spoke: bool },
    Plain(command::Reply),
}

/// Reads one turn. It accepts any bytes, and its memory is bounded.
pub struct Reader {
    source: Source,
    report: Report,
    /// The session that the caller has.
    known: Session,
    adapter: Adapter,
    isolated: bool,
    login_mend: String,
    zone: Option<String>,
}

impl Reader {
    pub fn new(turn: &Turn) -> Self {
        let resumes = turn.resumes().map(str::to_owned);
        let mut session = turn.session.clone();
        if resumes.is_none() && turn.agent.adapter != Adapter::Command {
            session = Session { key: session.key, turns: session.turns, ..Session::default() };
        }
        session.turns = session.turns.saturating_add(1);
        let json = |stream| Source::Json { lines: Lines::default(), stream, spoke: false };
        let source = match turn.agent.adapter {
            Adapter::ClaudeCode => json(Box::new(claude::Claude::new(turn))),
            Adapter::Codex => json(Box::new(codex::Codex::new(turn))),
            Adapter::Pi => json(Box::new(pi::Pi::new(turn))),
            Adapter::Command => Source::Plain(command::Reply::default()),
        };
        Self {
            source,
            report: Report { session, events: Vec::new(), ending: None, refusal: None, resumes, model: String::new() },
            known: turn.session.clone(),
            adapter: turn.agent.adapter,
            isolated: turn.isolated.is_some(),
            login_mend: account::login_mend(turn.agent, turn.env),
            zone: turn.env.get("TZ").cloned(),
        }
    }

    /// Takes the next piece of stdout. The first call reports the session with this turn counted, so feed it nothing
    /// before starting the process and a crash cannot repeat a turn's number.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Event> {
        let report = &mut self.report;
        match &mut self.source {
            Source::Plain(reply) => reply.feed(bytes, report),
            Source::Json { lines, stream, spoke } => {
                let strict = self.isolated && self.adapter == Adapter::Pi;
                lines.feed(bytes, |line| {
                    *spoke |= line.is_ok();
                    take(line, stream.as_mut(), strict, report);
                });
            }
        }
        self.drain()
    }

    /// All that a `command` agent has printed so far.
    pub fn plain_reply(&self) -> Option<&[u8]> {
        if let Source::Plain(reply) = &self.source { Some(&reply.0) } else { None }
    }

    /// `stderr` is the end of what the process printed there. A process that the caller stopped keeps any outcome
    /// that it had reached, and is otherwise `Transient`.
    pub fn finish(mut self, exit: Status, stderr: &str, now: Timestamp) -> (Vec<Event>, Outcome) {
        let (name, report) = (self.adapter.name(), &mut self.report);
        let ending = match &mut self.source {
            Source::Plain(reply) => reply.end(exit, stderr, now, report),
            Source::Json { lines, stream, spoke } => {
                // A last line with no LF is either whole, or was torn by the end of the process.
                lines.feed(b"\n", |line| {
                    if line.is_ok() || exit.success() {
                        take(line, stream.as_mut(), self.isolated && self.adapter == Adapter::Pi, report);
                    }
                });
                stream.close(report);
                match (report.ending.take(), exit) {
                    (Some(Ending::Answer(_)), Status::Code(1..)) => {
                        Ending::caused(Cause::Other, &exited(name, exit, stderr))
                    }
                    (Some(ending), _) => ending,
                    (None, _) => unfinished(&exited(name, exit, stderr), stderr, *spoke, exit),
                }
            }
        };
        let ending = self.report.refusal.take().unwrap_or(ending);
        (self.drain(), self.outcome(ending, now))
    }

    fn drain(&mut self) -> Vec<Event> {
        let mut events = std::mem::take(&mut self.report.events);
        if !self.isolated && self.report.session != self.known {
            self.known = self.report.session.clone();
            events.push(Event::Session(self.known.clone()));
        }
        events
    }

    fn outcome(self, ending: Ending, now: Timestamp) -> Outcome {
        let (cause, why, reset) = match ending {
            Ending::Answer(text) if self.isolated && text.trim().is_empty() => {
                return Outcome::Failed { why: "the answer is blank".into() };
            }
            Ending::Answer(text) => return Outcome::Answered { text },
            Ending::OverBudget => return Outcome::OverBudget,
            Ending::Error { cause, message, reset } => (cause, message, reset),
        };
        // A limit's reset time may be in the JSON.
        let why = if cause == Cause::RateLimit { why } else { text::reason(&failure::unwrapped(&why)) };
        match cause {
            Cause::RateLimit => {
                let named = self.zone.and_then(|zone| TimeZone::get(&zone).or_else(|_| TimeZone::posix(&zone)).ok());
                let reset = reset.or_else(|| reset::find(&why, now, &named.unwrap_or_else(TimeZone::system)));
                Outcome::RateLimited { until: reset.and_then(|reset| reset::plausible(reset, now)) }
            }
            Cause::Login => Outcome::LoginLost { why, mend: self.login_mend },
            Cause::Credit => Outcome::LoginLost { why, mend: "add credit to the account".into() },
            Cause::Transient => Outcome::Transient { why },
            Cause::SessionGone if self.report.resumes.is_some() => Outcome::SessionGone,
            Cause::SessionGone | Cause::Other => Outcome::Failed { why },
        }
    }
}

fn take(line: Line, stream: &mut dyn Stream, strict: bool, report: &mut Report) {
    match line {
        Ok(line) => stream.line(&line, report),
        Err(BadLine::TooLong) => {
            let why = format!("the agent printed a line of over {} MiB", limits::STREAM_LINE_BYTES >> 20);
            report.refuse(Cause::Other, &why);
        }
        Err(BadLine::Malformed) if strict => report.refuse(Cause::Other, "pi printed a line that is not a JSON event"),
        // A wrapper script or an extension may print anything.
        Err(BadLine::Malformed) => {}
    }
}

/// Says how a process ended, with its last words.
pub(super) fn exited(name: &str, exit: Status, stderr: &str) -> String {
    const LAST_LINES: usize = 6;
    let mut last: Vec<_> = stderr.lines().filter(|line| !line.trim().is_empty()).rev().take(LAST_LINES).collect();
    last.reverse();
    if last.is_empty() { format!("{name} {exit}") } else { format!("{name} {exit}: {}", last.join(" ")) }
}

/// The stream has no ending. A CLI that got going was cut off; one that did not has said why on stderr.
fn unfinished(how: &str, stderr: &str, spoke: bool, exit: Status) -> Ending {
    let cause = match Cause::of(how) {
        // What it had logged by then is not why it ended.
        _ if !matches!(exit, Status::Code(_)) => Cause::Transient,
        Cause::Other if spoke => Cause::Transient,
        cause => cause,
    };
    match failure::login_line(stderr).filter(|_| cause == Cause::Login) {
        Some(line) => Ending::caused(cause, line),
        None => Ending::caused(cause, &format!("no answer: {how}")),
    }
}
