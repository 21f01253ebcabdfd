//! Claude Code's `stream-json`.

use indexmap::IndexMap;
use jiff::Timestamp;
use serde_json::Value;

use crate::{
    agents::{
        Event, Turn,
        failure::Cause,
        meter,
        reader::{Ending, Report, Stream},
        text::{self, list, string},
    },
    config::Billing,
    record::Usage,
};

const REQUEST_TOKENS: [&str; 4] =
    ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
const MODEL_TOKENS: [&str; 4] = ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"];
/// More requests than Claude and its subagents have open at once.
const OPEN_REQUESTS: usize = 256;
/// The model of a message that the CLI wrote itself.
const SYNTHETIC: &str = "<synthetic>";

#[derive(Default)]
pub struct Claude {
    wants_key: bool,
    /// What is counted for the latest requests, by message id. Each is reported several times.
    requests: IndexMap<String, Usage>,
    /// What is counted since this process's last `result`.
    since_result: Usage,
    /// The latest message was the CLI's own, and this is what it stood for.
    synthetic: Option<Cause>,
    reset: Option<Timestamp>,
    on_overage: bool,
    background_work: bool,
}

impl Stream for Claude {
    fn line(&mut self, line: &Value, report: &mut Report) {
        match string(&line["type"]) {
            "system" => self.system(line, report),
            "stream_event" => self.partial(line, report),
            "assistant" => self.assistant(line, report),
            "user" => {
                for block in list(&line["message"]["content"]).iter().filter(|block| block["type"] == "tool_result") {
                    let output = text::content(&block["content"]);
                    report.events.push(text::tool_result(&block["tool_use_id"], block["is_error"] != true, &output));
                }
            }
            "rate_limit_event" => self.quota(&line["rate_limit_info"], report),
            "result" => self.result(line, report),
            _ => {}
        }
    }
}

impl Claude {
    pub fn new(turn: &Turn) -> Self {
        Self { wants_key: turn.agent.billing == Some(Billing::Api), ..Self::default() }
    }

    fn system(&mut self, line: &Value, report: &mut Report) {
        match string(&line["subtype"]) {
            "init" => {
                report.conversation(string(&line["session_id"]));
                report.model(string(&line["model"]), line["claude_code_version"].as_str());
                match line["apiKeySource"].as_str() {
                    Some("none") if self.wants_key => {
                        report.refuse(Cause::Login, "the agent has `billing: api`, but Claude has no API key");
                    }
                    Some(source) if source != "none" && !self.wants_key => {
                        let why = format!("Claude is using an API key (from {source}) and not the subscription");
                        report.refuse(Cause::Login, &why);
                    }
                    _ => {}
                }
            }
            "api_retry" => {
                let status =
                    line["error_status"].as_u64().map(|status| format!(" (HTTP {status})")).unwrap_or_default();
                report.events.push(Event::Retry { why: text::line(string(&line["error"])) + &status });
            }
            "permission_denied" => report.events.push(Event::PermissionDenied {
                id: text::line(string(&line["tool_use_id"])),
                tool: text::line(string(&line["tool_name"])),
            }),
            "background_tasks_changed" => self.background_work = !list(&line["tasks"]).is_empty(),
            _ => {}
        }
    }

    fn partial(&mut self, line: &Value, report: &mut Report) {
        let event = &line["event"];
        match string(&event["type"]) {
            "message_start" => self.count(&event["message"]["id"], &event["message"]["usage"], report),
            "message_delta" => self.count(&line["api_message_id"], &event["usage"], report),
            _ => {}
        }
    }

    fn assistant(&mut self, line: &Value, report: &mut Report) {
        let message = &line["message"];
        self.count(&message["id"], &message["usage"], report);
        let synthetic = message["model"] == SYNTHETIC || line["error"].is_string();
        let main_thread = line["parent_tool_use_id"].is_null();
        if main_thread {
            self.synthetic = synthetic.then(|| match string(&line["error"]) {
                "rate_limit" => Cause::RateLimit,
                "authentication_failed" => Cause::Login,
                "billing_error" => Cause::Credit,
                "server_error" | "overloaded" => Cause::Transient,
                _ => Cause::of(&text::content(&message["content"])),
            });
        }
        for block in list(&message["content"]) {
            match string(&block["type"]) {
                "text" if main_thread && !synthetic => report.events.extend(text::said(string(&block["text"]))),
                "tool_use" => {
                    report.events.push(text::tool_call(&block["id"], string(&block["name"]), &block["input"]))
                }
                _ => {}
            }
        }
    }

    /// Counts a request's tokens as they become known. Their cost comes only with a `result`.
    fn count(&mut self, id: &Value, usage: &Value, report: &mut Report) {
        report.prompted();
        let Some(id) = id.as_str() else { return };
        let rise = meter::raise(self.requests.entry(text::line(id)).or_default(), meter::tokens(usage, REQUEST_TOKENS));
        if self.requests.len() > OPEN_REQUESTS {
            self.requests.shift_remove_index(0);
        }
        self.since_result += rise;
        report.session.since_total += rise;
        report.usage(rise);
    }

    /// `rejected` alone ends nothing: with extra usage turned on, the run goes on at a price.
    fn quota(&mut self, info: &Value, report: &mut Report) {
        let reset = info["resetsAt"].as_i64().and_then(|second| Timestamp::from_second(second).ok());
        let on_overage = info["isUsingOverage"] == true;
        self.reset = reset.filter(|_| info["status"] == "rejected" && !on_overage);
        if on_overage && !self.on_overage {
            let warning = "the subscription's limit is reached, and Claude is going on with paid extra usage";
            report.events.extend([Event::Warning(warning.into()), Event::ExtraUsage { until: reset }]);
        }
        self.on_overage = on_overage;
    }

    fn result(&mut self, line: &Value, report: &mut Report) {
        self.settle_usage(line, report);
        let errors = list(&line["errors"]).iter().map(string).collect::<Vec<_>>().join("; ");
        let message = line["result"].as_str().unwrap_or(&errors);
        // `subtype` says "success" after an API error too, and a message of the CLI's own is never an answer.
        let ending = if line["subtype"] == "error_max_budget_usd" {
            Ending::OverBudget
        } else if line["is_error"] == false && self.synthetic.is_none() {
            Ending::Answer(message.to_owned())
        } else if string(&line["terminal_reason"]).starts_with("aborted") {
            Ending::caused(Cause::Transient, "Claude was interrupted")
        } else {
            let by_status = line["api_error_status"].as_u64().map(Cause::of_status);
            let named = self.synthetic.into_iter().chain(by_status).find(|&cause| cause != Cause::Other);
            let message = if message.is_empty() { string(&line["subtype"]) } else { message };
            Ending::Error {
                cause: named.unwrap_or_else(|| Cause::of(message)),
                message: text::reason(message),
                reset: self.reset,
            }
        };
        if self.background_work {
            report.ending = Some(ending);
        } else {
            report.end(ending);
        }
    }

    /// Brings the count up to Claude's own figures, which add costs, subagents and its requests behind the scenes.
    fn settle_usage(&mut self, result: &Value, report: &mut Report) {
        let total = over_models(&result["modelUsage"]);
        if total.is_empty() {
            return;
        }
        let this_process = over_models(&result["model_usage_since_last_result"]);
        let counted_now = std::mem::take(&mut self.since_result);
        let session = &mut report.session;
        let counted_earlier = meter::beyond(std::mem::take(&mut session.since_total), counted_now);
        // The total takes in an earlier process that was stopped gently, but not one that was killed outright.
        let inherited = meter::beyond(meter::beyond(total, session.total), this_process);
        session.total = total;
        let mut owed = meter::beyond(this_process, counted_now);
        owed += meter::beyond(inherited, counted_earlier);
        report.usage(owed);
    }
}

fn over_models(models: &Value) -> Usage {
    let mut sum = Usage::default();
    for model in models.as_object().into_iter().flat_map(|models| models.values()) {
        sum += Usage { cost: meter::dollars(&model["costUSD"]), ..meter::tokens(model, MODEL_TOKENS) };
    }
    sum
}
