//! Telling the user about a run. Delivery happens on a thread of its own, and never touches the run.

use std::{thread, time::Duration};

use af_proto::receipt::Receipt;
use serde_json::Value;

use super::{Supervisor, log, view};
use crate::{
    config::{Channel, Context, Env, Error, NoticeEvent, Result},
    process::{self, Spec},
    record::{RunState, Status, clip},
};

const RETRY_PAUSES: [u64; 5] = [1, 5, 30, 120, 600];
const TIMEOUT: Duration = Duration::from_secs(30);

struct Message {
    /// For the log.
    about: String,
    title: String,
    body: String,
    receipt: Value,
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
        let (mirror, shown, status) = (self.mirror.clone(), view::run(&self.places, run), run.status);
        self.notify(event, move || {
            let steps = mirror.read(|db| db.steps(&shown.id, 0)).unwrap_or_default();
            let steps: Vec<_> = steps.iter().map(|step| view::step(step, status)).collect();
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
        let (request, reason) = (request.to_owned(), reason.trim_end().to_owned());
        self.notify(NoticeEvent::Failed, move || Message {
            about: format!("request {request}"),
            title: format!("agentflows: {request} was refused"),
            body: clip(&reason, 500),
            receipt: serde_json::json!({"ok": false, "error": reason, "request": request}),
        });
    }

    fn notify(&self, event: NoticeEvent, compose: impl Fn() -> Message + Clone + Send + 'static) {
        for notice in self.config.last_good().notices.iter().filter(|notice| notice.on.contains(&event)) {
            let (channel, env, compose) = (notice.channel.clone(), self.env_from(None), compose.clone());
            log("a notice", super::spawn("notice", move || keep_trying(&channel, &compose(), &env)));
        }
    }
}

fn keep_trying(channel: &Channel, message: &Message, env: &Env) {
    for pause in RETRY_PAUSES.map(Some).into_iter().chain([None]) {
        let Err(error) = deliver(channel, message, env) else { return };
        let next = pause.map_or("giving up".into(), |pause| format!("trying again in {pause} s"));
        tracing::warn!("a notice about {} was not delivered, {next}: {}", message.about, error.message);
        thread::sleep(Duration::from_secs(pause.unwrap_or(0)));
    }
}

fn deliver(channel: &Channel, message: &Message, env: &Env) -> Result<()> {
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
