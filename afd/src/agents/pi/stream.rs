//! The events of `pi --mode json`. pi exits with 0 after an API error, so only these tell.

use std::path::PathBuf;

use serde_json::Value;

use super::argv::CONVERSATION;
use crate::{
    agents::{
        Event, Turn,
        failure::Cause,
        files, meter,
        reader::{Ending, Report, Stream},
        text::{self, string},
    },
    record::Usage,
};

#[derive(Default)]
pub struct Pi {
    file: PathBuf,
    isolated: bool,
    /// The `provider/model` that must answer. pi matches names loosely, and may pick another.
    required_model: Option<String>,
    /// What the message under way has used so far.
    unfinished: Usage,
    /// The latest text that the agent said.
    answer: String,
    /// How the turn ends if pi settles now.
    latest: Option<Ending>,
}

impl Stream for Pi {
    fn line(&mut self, line: &Value, report: &mut Report) {
        let message = &line["message"];
        let from_assistant = message["role"] == "assistant";
        match string(&line["type"]) {
            "session" => {
                report.conversation(string(&line["id"]));
                report.session.file = Some(self.file.clone());
            }
            "message_start" if from_assistant => {
                report.prompted();
                report.ending = None;
                self.unfinished = usage(&message["usage"]);
            }
            "message_update" => self.unfinished = usage(&line["usage"]),
            "message_end" if from_assistant => self.assistant(message, report),
            // Tools, compaction and cache warming make model calls of their own.
            "message_end" => report.usage(usage(&message["usage"])),
            "compaction_end" => report.usage(usage(&line["result"]["usage"])),
            "entry_appended" if line["entry"]["type"] == "usage" => report.usage(usage(&line["entry"]["usage"])),
            "tool_execution_start" => {
                report.events.push(text::tool_call(&line["toolCallId"], string(&line["toolName"]), &line["args"]));
            }
            "tool_execution_end" => {
                let output = text::content(&line["result"]["content"]);
                report.events.push(text::tool_result(&line["toolCallId"], line["isError"] != true, &output));
            }
            "auto_retry_start" => report.events.push(Event::Retry { why: text::reason(string(&line["errorMessage"])) }),
            "auto_retry_end" if line["success"] == false => {
                self.latest = Some(Ending::error(line["finalError"].as_str().unwrap_or("pi gave up retrying")));
            }
            "extension_error" => {
                let why = text::reason(&format!("a pi extension failed: {}", string(&line["error"])));
                if self.isolated {
                    report.refuse(Cause::Other, &why);
                } else {
                    report.events.push(Event::Warning(why));
                }
            }
            "agent_settled" => match self.latest.take() {
                Some(ending) => report.end(ending),
                None if report.ending.is_none() => {
                    report.end(Ending::caused(Cause::Other, "pi finished without an answer"))
                }
                None => {}
            },
            _ => {}
        }
    }

    fn close(&mut self, report: &mut Report) {
        report.usage(self.unfinished);
    }
}

impl Pi {
    pub fn new(turn: &Turn) -> Self {
        let isolated = turn.isolated.is_some();
        let required_model = turn.agent.model.clone().filter(|model| isolated && model.contains('/'));
        Self { file: files::path(turn, CONVERSATION), isolated, required_model, ..Self::default() }
    }

    fn assistant(&mut self, message: &Value, report: &mut Report) {
        let model = format!("{}/{}", string(&message["provider"]), string(&message["model"]));
        report.prompted();
        report.model(&model, None);
        report.usage(usage(&message["usage"]));
        report.ending = None;
        self.unfinished = Usage::default();

        let error = message["errorMessage"].as_str().filter(|error| !error.is_empty());
        let said = text::content(&message["content"]);
        if error.is_none() && !said.is_empty() {
            report.events.extend(text::said(&said));
            self.answer = said;
        }
        self.latest = Some(match (string(&message["stopReason"]), error, &self.required_model) {
            ("aborted", ..) => Ending::caused(Cause::Transient, "pi was interrupted"),
            (_, Some(error), _) => Ending::error(error),
            ("stop", _, Some(required)) if *required != model => {
                Ending::caused(Cause::Other, &format!("{model} answered in place of {required}"))
            }
            ("stop", ..) => Ending::Answer(self.answer.clone()),
            (reason, ..) => Ending::caused(Cause::Other, &format!("the model stopped before it was done (`{reason}`)")),
        });
    }
}

fn usage(value: &Value) -> Usage {
    let tokens = meter::tokens(value, ["input", "output", "cacheRead", "cacheWrite"]);
    Usage { cost: meter::dollars(&value["cost"]["total"]), ..tokens }
}
