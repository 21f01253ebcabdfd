//! A model server that answers from a script, so that the real agent CLIs can run with no account.
//!
//! It speaks Anthropic's Messages API, and OpenAI's Responses and Chat Completions APIs. One script serves any CLI.

mod anthropic;
mod clis;
mod openai;
mod request;
mod script;
mod server;
#[cfg(test)]
mod tests;
mod tools;

pub use clis::{Cli, RealClis};
pub use request::{Api, Message, Request, Role};
pub use script::{Action, Reply, Tokens};
pub use server::Model;
