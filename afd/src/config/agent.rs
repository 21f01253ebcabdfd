//! An agent with every default filled in, as a run freezes it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Budget;

/// Which program plays an agent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Adapter {
    #[default]
    ClaudeCode,
    Pi,
    Codex,
    Command,
}

impl Adapter {
    /// The name that users type.
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude_code",
            Self::Pi => "pi",
            Self::Codex => "codex",
            Self::Command => "command",
        }
    }
}

/// Who pays for an agent's turns.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Billing {
    /// A flat-rate login. Costs are list prices, not charges.
    #[default]
    Subscription,
    /// An API key, charged by the token.
    Api,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Agent {
    pub name: String,
    pub adapter: Adapter,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// The persona's text, added to the CLI's own system prompt.
    pub persona: String,
    /// `None` leaves the CLI its usual tools.
    pub tools: Option<Vec<String>>,
    /// Globs of what it may change, relative to the workspace.
    pub writes: Vec<String>,
    /// The `command` adapter's argv. For another adapter, what to run in place of the CLI found on PATH.
    pub command: Vec<String>,
    /// Extra arguments for the CLI.
    pub args: Vec<String>,
    /// `None` is the adapter's usual way of paying.
    pub billing: Option<Billing>,
    /// Seconds of work that one attempt may take.
    pub timeout: Option<u64>,
    /// Seconds of silence after which it shows as stalled.
    pub stall_after: Option<u64>,
    /// Seconds of silence after which it is stopped and resumed.
    pub stall_limit: Option<u64>,
    /// The cap on each of its steps.
    pub budget: Budget,
}
