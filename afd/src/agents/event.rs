//! What a turn reports while it runs, and how it ends. All text here is the agent's: bounded, but not masked.

use jiff::Timestamp;

use crate::record::{Session, Usage};

#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    /// The session changed. Store it together with the `Usage` events before it, and hand it to the next turn.
    Session(Session),
    /// The model that answers, and the CLI's version if its stream names one.
    Started {
        model: String,
        version: Option<String>,
    },
    /// Something that the agent said.
    Text(String),
    /// `summary` is one line, and `input` is JSON that may be cut short.
    ToolCall {
        id: String,
        name: String,
        summary: String,
        input: String,
    },
    ToolResult {
        id: String,
        ok: bool,
        text: String,
    },
    /// What was consumed since the last such event. Tokens and their cost may arrive apart.
    Usage(Usage),
    /// The CLI refused the agent a tool call.
    PermissionDenied {
        id: String,
        tool: String,
    },
    /// A model request failed, and the CLI will try it again.
    Retry {
        why: String,
    },
    Warning(String),
    /// The subscription's limit is reached, and until it resets the account is charged by the token.
    ExtraUsage {
        until: Option<Timestamp>,
    },
    /// Stop the process at once: it bills the wrong account, has lost the conversation, or may wait for ever.
    /// `finish` gives the matching outcome.
    Stop {
        why: String,
    },
    /// The turn is over. A process that lingers can be stopped without losing its outcome.
    ResultIn,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    Answered {
        text: String,
    },
    /// `until` is in the future, and absent when the CLI gave no readable time.
    RateLimited {
        until: Option<Timestamp>,
    },
    /// The account cannot be used until a person does what `mend` says.
    LoginLost {
        why: String,
        mend: String,
    },
    /// The same session may well succeed if it is tried again.
    Transient {
        why: String,
    },
    /// The CLI no longer has the conversation. Go on with a fresh `Session`.
    SessionGone,
    /// The CLI stopped itself at `Turn::dollars_left`.
    OverBudget,
    Failed {
        why: String,
    },
}
