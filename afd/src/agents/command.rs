//! Any program as an agent: the prompt on stdin, the reply on stdout.

use jiff::{SignedDuration, Timestamp};

use super::{
    Launch, Turn,
    failure::Cause,
    files,
    reader::{Ending, Report, exited},
    text,
};
use crate::{
    config::{Result, limits},
    process::Status,
};

/// From sysexits.h.
const EX_TEMPFAIL: i32 = 75;
const EX_NOPERM: i32 = 77;

pub fn build(turn: &Turn, launch: &mut Launch) -> Result<()> {
    let agent = turn.agent;
    launch.args(&agent.args);
    let persona = [turn.system_prompt().unwrap_or_default(), &agent.persona].join("\n\n");
    let persona = Some(persona.trim()).filter(|text| !text.is_empty());
    let persona_file = persona.map(|text| files::write(turn, "persona.md", text.as_bytes())).transpose()?;
    for (name, value) in [
        ("AF_PERSONA_FILE", persona_file),
        ("AF_MODEL", agent.model.clone()),
        ("AF_EFFORT", agent.effort.clone()),
        ("AF_TOOLS", agent.tools.as_ref().map(|tools| tools.join(","))),
    ] {
        // A run that an agent started has inherited that agent's.
        launch.env.remove(name);
        launch.env.extend(value.map(|value| (name.to_owned(), value)));
    }
    Ok(())
}

#[derive(Default)]
pub struct Reply(pub Vec<u8>);

impl Reply {
    pub fn feed(&mut self, bytes: &[u8], report: &mut Report) {
        if self.0.len() + bytes.len() > limits::STREAM_LINE_BYTES {
            report.refuse(Cause::Other, &format!("the reply is over {} MiB", limits::STREAM_LINE_BYTES >> 20));
        } else {
            self.0.extend_from_slice(bytes);
        }
    }

    pub fn end(&self, exit: Status, stderr: &str, now: Timestamp, report: &mut Report) -> Ending {
        let reply = String::from_utf8_lossy(&self.0);
        report.events.extend(text::said(&reply));
        let (cause, reset) = match exit {
            Status::Code(0) => {
                report.session.created = true;
                return Ending::Answer(reply.into_owned());
            }
            Status::Code(EX_TEMPFAIL) => {
                (Cause::RateLimit, retry_after(stderr).and_then(|wait| now.checked_add(wait).ok()))
            }
            Status::Code(EX_NOPERM) => (Cause::Login, None),
            Status::Stopped => (Cause::Transient, None),
            _ => (Cause::Other, None),
        };
        Ending::Error { cause, message: text::reason(&exited("the command", exit, stderr)), reset }
    }
}

fn retry_after(stderr: &str) -> Option<SignedDuration> {
    stderr.lines().rev().find_map(|line| {
        let (_, seconds) = line.split_once(':').filter(|(name, _)| name.trim().eq_ignore_ascii_case("retry-after"))?;
        SignedDuration::try_from_secs_f64(seconds.trim().parse().ok()?).ok()
    })
}
