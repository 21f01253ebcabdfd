//! What the model is to say.

use std::{collections::BTreeMap, iter::Sum};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One answer. Each request uses up the first reply that is left and whose `when` matches.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reply {
    /// Text that the latest prompt must contain.
    pub when: String,
    /// Never used up.
    pub always: bool,
    pub say: Option<String>,
    pub then: Action,
    pub tokens: Tokens,
    pub headers: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    /// End the turn.
    #[default]
    Finish,
    /// Call the CLI's shell tool, whatever its name.
    Shell(String),
    /// Call its tool for writing a file.
    Write {
        path: String,
        content: String,
    },
    Tool {
        name: String,
        input: Value,
    },
    /// Answer with this HTTP status.
    Fail(u16),
    /// Report a subscription's limit, which resets in this many seconds.
    UsageLimit(i64),
    /// Fall silent until the client goes: at once, or in the middle of `say`.
    Hang,
}

/// `input` does not include `cached`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cached: u64,
}

impl Default for Tokens {
    fn default() -> Self {
        Self { input: 100, output: 20, cached: 0 }
    }
}

impl Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self { input: 0, output: 0, cached: 0 }, |sum, next| Self {
            input: sum.input + next.input,
            output: sum.output + next.output,
            cached: sum.cached + next.cached,
        })
    }
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        Self::default().saying(text)
    }

    pub fn shell(command: impl Into<String>) -> Self {
        Action::Shell(command.into()).into()
    }

    pub fn write(path: impl Into<String>, content: impl Into<String>) -> Self {
        Action::Write { path: path.into(), content: content.into() }.into()
    }

    pub fn tool(name: impl Into<String>, input: Value) -> Self {
        Action::Tool { name: name.into(), input }.into()
    }

    pub fn fail(status: u16) -> Self {
        Action::Fail(status).into()
    }

    pub fn usage_limit(resets_in_seconds: i64) -> Self {
        Action::UsageLimit(resets_in_seconds).into()
    }

    pub fn hang() -> Self {
        Action::Hang.into()
    }

    pub fn saying(self, text: impl Into<String>) -> Self {
        Self { say: Some(text.into()), ..self }
    }

    pub fn when(self, prompt_contains: impl Into<String>) -> Self {
        Self { when: prompt_contains.into(), ..self }
    }

    pub fn always(self) -> Self {
        Self { always: true, ..self }
    }

    pub fn tokens(self, input: u64, output: u64, cached: u64) -> Self {
        Self { tokens: Tokens { input, output, cached }, ..self }
    }

    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.insert(name.to_owned(), value.to_string());
        self
    }
}

impl From<Action> for Reply {
    fn from(then: Action) -> Self {
        Self { then, ..Self::default() }
    }
}
