//! How the user wants to hear about runs.

use axum::http::Uri;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    file::NoticeFile,
    load::Loader,
    yaml::{OneOrMany, Span},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NoticeEvent {
    NeedsYou,
    Review,
    Failed,
    Done,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Channel {
    Desktop,
    /// An argv. A command that was written as one string is `bash -c` and that string.
    Command(Vec<String>),
    /// An http or https URL. It is often a secret.
    Webhook(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Notice {
    pub channel: Channel,
    pub on: Vec<NoticeEvent>,
}

impl Loader<'_> {
    pub(super) fn notice(&mut self, file: &NoticeFile, span: Span) -> Option<Notice> {
        if [file.desktop.is_given(), file.command.is_given(), file.webhook.is_given()].iter().filter(|is| **is).count()
            != 1
        {
            self.report.error(span, "a notice needs exactly one of `desktop`, `command` and `webhook`");
        }
        let channel = match (file.command.get(), file.webhook.get()) {
            (Some(OneOrMany::One(script)), _) => Channel::Command(vec!["bash".into(), "-c".into(), script.0.clone()]),
            (Some(OneOrMany::Many(words)), _) => {
                let words = words.iter().map(|word| Some(word.get()?.0.clone())).collect::<Option<_>>()?;
                Channel::Command(self.argv(words, file.command.span()))
            }
            (_, Some(url)) => {
                let is_web = |url: Uri| matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some();
                if !url.0.parse().is_ok_and(is_web) {
                    self.report.error(file.webhook.span(), "`webhook` must be an http:// or https:// URL");
                }
                Channel::Webhook(url.0.clone())
            }
            _ => file.desktop.cloned()?.then_some(Channel::Desktop)?,
        };
        let on = match file.on.is_given() {
            true => file.on.items().map(|(event, _)| *event).collect(),
            false => vec![NoticeEvent::NeedsYou, NoticeEvent::Review, NoticeEvent::Failed],
        };
        Some(Notice { channel, on })
    }
}
