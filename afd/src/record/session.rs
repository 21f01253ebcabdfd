//! An agent's conversation, as much of it as the next turn needs.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Usage;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    /// Our name for it, a UUID. The agent sees it as `AF_SESSION`.
    pub key: String,
    /// The CLI's name for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cli_id: Option<String>,
    /// Where the conversation is, for a CLI that lets us choose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<PathBuf>,
    /// The turns started so far, however they ended.
    pub turns: u32,
    /// The agent is known to have received a prompt. Until then each turn starts the conversation afresh, so it needs
    /// the whole prompt and not just "continue".
    pub created: bool,
    /// The CLI's running total for the conversation, as last seen.
    #[serde(skip_serializing_if = "Usage::is_empty")]
    pub total: Usage,
    /// What has been counted since then. The CLI's next total may or may not include it.
    #[serde(skip_serializing_if = "Usage::is_empty")]
    pub since_total: Usage,
}

impl Session {
    /// A conversation that has had no turn.
    pub fn fresh() -> Self {
        Self { key: uuid::Uuid::new_v4().to_string(), ..Self::default() }
    }
}
