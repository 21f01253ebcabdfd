//! The events of `codex exec --json`.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::rollout::{self, Rollout};
use crate::{
    agents::{
        Event, Turn,
        failure::Cause,
        meter,
        reader::{Ending, Report, Stream},
        state,
        text::{self, list, string},
    },
    config::Adapter,
};

/// How often in a row Codex may wait for the network. It has no limit of its own.
const NETWORK_WAITS: u32 = 3;

#[derive(Default)]
pub struct Codex {
    home: Option<PathBuf>,
    rollout: Rollout,
    answer: String,
    network_waits: u32,
}

impl Stream for Codex {
    fn line(&mut self, line: &Value, report: &mut Report) {
        match string(&line["type"]) {
            "thread.started" => return report.conversation(string(&line["thread_id"])),
            "item.started" => self.item(&line["item"], false, report),
            "item.completed" => self.item(&line["item"], true, report),
            "error" => self.error(string(&line["message"]), report),
            "turn.completed" => {
                report.prompted();
                // This is the total of the whole thread, less any request that a kill made Codex forget.
                let rise = meter::raise(&mut report.session.total, rollout::usage(&line["usage"]));
                report.usage(rise);
                report.end(Ending::Answer(std::mem::take(&mut self.answer)));
            }
            "turn.failed" => report.end(Ending::error(string(&line["error"]["message"]))),
            _ => return,
        }
        self.follow_rollout(report);
    }

    fn close(&mut self, report: &mut Report) {
        self.follow_rollout(report);
    }
}

impl Codex {
    pub fn new(turn: &Turn) -> Self {
        Self { home: state::state_folder(Adapter::Codex, turn.env), ..Self::default() }
    }

    fn follow_rollout(&mut self, report: &mut Report) {
        let (Some(home), Some(thread)) = (&self.home, &report.session.cli_id) else { return };
        self.rollout.catch_up(home, thread);
        report.model(&self.rollout.model, None);
        let rise = meter::raise(&mut report.session.total, self.rollout.total);
        report.usage(rise);
    }

    fn item(&mut self, item: &Value, completed: bool, report: &mut Report) {
        let kind = string(&item["type"]);
        if kind == "error" {
            return report.events.push(Event::Warning(text::reason(string(&item["message"]))));
        }
        report.prompted();
        self.network_waits = 0;
        let (name, input, output) = match kind {
            "agent_message" if completed => {
                self.answer = string(&item["text"]).to_owned();
                return report.events.extend(text::said(&self.answer));
            }
            "command_execution" => {
                let input = json!({"command": unwrapped(string(&item["command"]))});
                ("shell".to_owned(), input, string(&item["aggregated_output"]).to_owned())
            }
            "file_change" => {
                let paths: Vec<_> = list(&item["changes"]).iter().map(|change| string(&change["path"])).collect();
                ("apply_patch".to_owned(), json!({"path": paths.join(", ")}), String::new())
            }
            "mcp_tool_call" => {
                let output = text::content(&item["result"]["content"]) + string(&item["error"]["message"]);
                (
                    format!("mcp__{}__{}", string(&item["server"]), string(&item["tool"])),
                    item["arguments"].clone(),
                    output,
                )
            }
            "web_search" => (kind.to_owned(), json!({"query": item["query"]}), String::new()),
            _ => return,
        };
        report.events.push(if completed {
            text::tool_result(&item["id"], item["status"] == "completed" || item["status"].is_null(), &output)
        } else {
            text::tool_call(&item["id"], &name, &input)
        });
    }

    fn error(&mut self, message: &str, report: &mut Report) {
        report.prompted();
        if !message.starts_with("Reconnecting") {
            report.ending = Some(Ending::error(message));
            return;
        }
        let why = text::reason(message);
        report.events.push(Event::Retry { why: why.clone() });
        self.network_waits += u32::from(message.contains("waiting for network"));
        // Codex sleeps for as long as a 429 asks, and does not say how long that is. A run waits better without it.
        if Cause::of(message) == Cause::RateLimit || self.network_waits >= NETWORK_WAITS {
            report.ending = Some(Ending::error(message));
            report.events.push(Event::Stop { why });
        }
    }
}

/// The script inside `bash -lc SCRIPT`.
fn unwrapped(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some([_, flag, script]) if flag == "-lc" || flag == "-c" => script.clone(),
        _ => command.to_owned(),
    }
}
