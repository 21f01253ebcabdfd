//! What the user is told about a run, and how each channel takes it.

use std::time::Duration;

use af_proto::receipt::Receipt;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Supervisor, view};
use crate::{
    config::{Channel, Context, Env, Error, NoticeEvent, Result},
    process::{self, Spec},
    record::{RunState, Status, clip},
};

const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
pub(super) struct Message {
    /// For the log.
    pub about: String,
    title: String,
    body: String,
    pub receipt: Value,
}

impl Supervisor {
    pub(super) fn send_notices(&self, run: &RunState) {
        let event = match run.status {
            Status::NeedsYou | Status::Interrupted => NoticeEvent::NeedsYou,
            // A child's end is its parent's business.
            _ if run.origin.parent.is_some() => return,
            Status::Review => NoticeEvent::Review,
            Status::Failed => NoticeEvent::Failed,
            Status::Done => NoticeEvent::Done,
            _ => return,
        };
        self.notify(event, || {
            let shown = view::run(&self.places, run);
            let steps = self.mirror.read(|db| db.steps(&shown.id, 0)).unwrap_or_default();
            let steps: Vec<_> = steps.iter().map(|step| view::step(step, run.status)).collect();
            Message {
                about: format!("run {}", shown.id),
                title: format!("agentflows: {} {}", shown.workflow, shown.state.replace('_', " ")),
                body: [&shown.title, &clip(&shown.reason, 500), &shown.id].map(String::as_str).join("\n").trim().into(),
                receipt: serde_json::to_value(Receipt::new(&shown, &steps)).unwrap_or_default(),
            }
        });
    }

    /// Nobody watches a schedule, so a job that never became a run is told as a failure.
    pub(super) fn send_refusal_notices(&self, request: &str, reason: &str) {
        let reason = reason.trim_end();
        self.notify(NoticeEvent::Failed, || Message {
            about: format!("request {request}"),
            title: format!("agentflows: {request} was refused"),
            body: clip(reason, 500),
            receipt: serde_json::json!({"ok": false, "error": reason, "request": request}),
        });
    }

    fn notify(&self, event: NoticeEvent, compose: impl Fn() -> Message) {
        for notice in self.config.last_good().notices.iter().filter(|notice| notice.on.contains(&event)) {
            self.post(compose(), &notice.channel);
        }
    }
}

pub(super) fn deliver(channel: &Channel, message: &Message, env: &Env) -> Result<()> {
    let Message { title, body, receipt, .. } = message;
    let run = |argv: &[&str], stdin: String| {
        let secrets = process::Secrets::new(env, [""; 0]);
        let spec =
            Spec { stdin: stdin.into_bytes(), timeout: Some(TIMEOUT), secrets, ..Spec::new(argv, "/", env.clone()) };
        let output = process::output(&spec)?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        let failed = || Error::system(format!("{} {}: {}", argv[0], output.status, clip(stderr.trim(), 300)));
        output.status.success().then_some(()).ok_or_else(failed)
    };
    match channel {
        Channel::Desktop if cfg!(target_os = "macos") => {
            let script = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
            run(&["osascript", "-e", script, title, body], String::new())
        }
        Channel::Desktop => run(&["notify-send", "--app-name=agentflows", "--", title, &as_text(body)], String::new()),
        Channel::Command(argv) => run(&argv.iter().map(String::as_str).collect::<Vec<_>>(), format!("{receipt}\n")),
        Channel::Webhook(url) => {
            let payload = serde_json::json!({"text": as_text(&format!("{title}\n{body}")), "run": receipt});
            let request = ureq::post(url).config().timeout_global(Some(TIMEOUT)).max_redirects(0).build();
            let sent = request.content_type("application/json").send(payload.to_string());
            // The URL is often a secret, so it stays out of the log.
            let answered = sent
                .cannot("call the webhook")
                .map_err(|error| Error::system(error.message.replace(url, "its URL")))?;
            let status = answered.status();
            status.is_success().then_some(()).ok_or_else(|| Error::system(format!("the webhook answered {status}")))
        }
    }
}

/// Slack and desktop notifications both read these three as markup, with which an agent's words could ping or link.
fn as_text(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
