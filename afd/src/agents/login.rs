//! A stored login, which a sandboxed turn may use and not renew.
//!
//! Renewing spends the refresh token, so a new one that ended up in a turn's copy would log the person out. The copy
//! has none. The CLI renews the person's own, in a call that runs no model and no tool.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::Value;

use super::{
    Launch, claude, files,
    state::{layout, state_folder},
    turn::program,
};
use crate::{
    config::{Adapter, Agent, Billing, Env, Result},
    process::{self, Spec},
};

/// As Claude, Codex and pi name it.
const REFRESH_TOKEN: [&str; 3] = ["refreshToken", "refresh_token", "refresh"];
/// How long before a token expires the CLIs renew it.
const MARGIN: SignedDuration = SignedDuration::from_mins(5);
/// Longer than a CLI waits for its lock and its server. Stopping it sooner could lose the new token.
const TIMEOUT: Duration = Duration::from_secs(120);

/// The text of the person's login file.
pub fn stored(agent: &Agent, env: &Env) -> Option<String> {
    let file = state_folder(agent.adapter, env)?.join(layout(agent.adapter)?.login);
    Some(files::settings(&file)).filter(|text| !text.is_empty())
}

/// Any JSON file, with its refresh tokens emptied.
pub fn without_refresh_tokens(file: Vec<u8>) -> Vec<u8> {
    fn empty(value: &mut Value) -> bool {
        let Value::Object(fields) = value else { return false };
        let mut found = false;
        for (name, field) in fields {
            found |= match field {
                Value::String(token) if REFRESH_TOKEN.contains(&name.as_str()) => !std::mem::take(token).is_empty(),
                other => empty(other),
            };
        }
        found
    }
    let mut json = parse(&file);
    if empty(&mut json) { json.to_string().into_bytes() } else { file }
}

pub fn renew_if_due(agent: &Agent, env: &Env) {
    renew_expiring(agent, env, Timestamp::now() + MARGIN);
}

pub fn renew(agent: &Agent, env: &Env) {
    renew_expiring(agent, env, Timestamp::MAX);
}

/// A failure is only logged: the turn then finds that its login is refused, and says how to mend that.
fn renew_expiring(agent: &Agent, env: &Env, by: Timestamp) {
    // Codex takes no lock, so two that start together would both spend the one refresh token.
    static CODEX: Mutex<()> = Mutex::new(());
    let _alone = (agent.adapter == Adapter::Codex).then(|| CODEX.lock());
    let Value::Object(logins) = parse(stored(agent, env).unwrap_or_default().as_bytes()) else { return };
    for (name, login) in logins {
        let can_renew = REFRESH_TOKEN.iter().any(|name| login[name].as_str().is_some_and(|token| !token.is_empty()));
        // Codex has the time only inside its token, so it is always asked.
        let expires = login["expiresAt"].as_f64().or(login["expires"].as_f64()).unwrap_or(0.0);
        if can_renew
            && expires <= by.as_millisecond() as f64
            && let Err(error) = ask_cli(agent, env, &name)
        {
            tracing::warn!("cannot renew the login of agent `{}`: {error}", agent.name);
        }
    }
}

/// Runs a command for which the CLI needs a valid token. pi has a login for each `provider`.
fn ask_cli(agent: &Agent, env: &Env, provider: &str) -> Result<()> {
    let mut launch = Launch { argv: program(agent)?, env: env.clone(), stdin: String::new() };
    match agent.adapter {
        Adapter::ClaudeCode if agent.billing != Some(Billing::Api) => claude::show_usage(&mut launch),
        Adapter::Codex => launch.args(["debug", "models"]),
        Adapter::Pi => launch.args(["auth", "check", "--provider", provider]),
        Adapter::ClaudeCode | Adapter::Command => return Ok(()),
    }
    process::output(&Spec { timeout: Some(TIMEOUT), ..Spec::new(launch.argv, "/", launch.env) }).map(drop)
}

/// pi reads a file that starts with a byte order mark.
fn parse(file: &[u8]) -> Value {
    serde_json::from_slice(file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file)).unwrap_or_default()
}
