//! Whose account an agent uses, and who pays.

use std::time::Duration;

use serde_json::Value;

use super::{files, state::state_folder, turn::program};
use crate::{
    config::{Adapter, Agent, Billing, Env, Error, Result},
    process::{self, Spec},
};

/// The providers at which signing in to pi means a flat-rate plan. At others, such as OpenRouter, it is still metered.
const PI_PLANS: &[&str] =
    &["openai", "openai-codex", "github-copilot", "google-ai-ultra", "kimi-coding", "meta", "xai"];

/// What a rate limit or a lost login holds. Agents with the same account wait together.
///
/// A key or token in the environment is an account of its own: a schedule that lacks it, or has a stale one, must not
/// hold up the runs from a shell that has a good one.
pub fn account(agent: &Agent, env: &Env) -> String {
    let variable = match (agent.adapter, agent.billing) {
        (Adapter::ClaudeCode, Some(Billing::Api)) => Some("ANTHROPIC_API_KEY".into()),
        (Adapter::ClaudeCode, _) => Some("CLAUDE_CODE_OAUTH_TOKEN".into()),
        (Adapter::Codex, Some(Billing::Subscription)) | (Adapter::Command, _) => None,
        (Adapter::Codex, _) => Some("CODEX_API_KEY".into()),
        (Adapter::Pi, _) => named_provider(agent).map(|it| format!("{}_API_KEY", it.to_uppercase().replace('-', "_"))),
    };
    match variable.and_then(|name: String| env.get(&name)).filter(|key| !key.is_empty()) {
        // Enough to tell two keys apart, and too little to give one away.
        Some(key) => format!("{} #{:04x}", service(agent), crc32fast::hash(key.as_bytes()) as u16),
        None => service(agent),
    }
}

fn service(agent: &Agent) -> String {
    match (agent.adapter, agent.billing) {
        (Adapter::ClaudeCode, Some(Billing::Api)) => "Claude API key".into(),
        (Adapter::ClaudeCode, _) => "Claude subscription".into(),
        (Adapter::Codex, _) => "Codex".into(),
        (Adapter::Pi, _) => named_provider(agent).map_or_else(|| "pi".into(), |provider| format!("pi ({provider})")),
        (Adapter::Command, _) => {
            // The arguments tell one `sh` or `python` from another, but may be long or secret.
            let program = agent.command.first().and_then(|program| program.rsplit('/').next()).unwrap_or_default();
            format!("command {program} ({:08x})", crc32fast::hash(agent.command.join("\0").as_bytes()))
        }
    }
}

/// Whether the agent's turns are metered. What cannot be shown to be a flat-rate login counts as metered.
pub fn billing(agent: &Agent, env: &Env) -> Billing {
    agent.billing.unwrap_or_else(|| {
        let setting = |name: &str| state_folder(agent.adapter, env).map(|folder| files::settings(&folder.join(name)));
        let json = |name| setting(name).and_then(|text| serde_json::from_str(&text).ok()).unwrap_or(Value::Null);
        let flat_rate = match agent.adapter {
            Adapter::ClaudeCode => true,
            Adapter::Codex => {
                let login = json("auth.json");
                let has_key = is_set(env, "CODEX_API_KEY") || login["OPENAI_API_KEY"].is_string();
                login["tokens"].is_object() && !has_key && !codex_has_other_provider(env)
            }
            Adapter::Pi => {
                let settings = json("settings.json");
                let default = settings["defaultProvider"].as_str().filter(|_| agent.model.is_none());
                let plan = named_provider(agent).or(default).filter(|provider| PI_PLANS.contains(provider));
                plan.is_some_and(|provider| json("auth.json")[provider]["type"] == "oauth")
            }
            Adapter::Command => false,
        };
        if flat_rate { Billing::Subscription } else { Billing::Api }
    })
}

/// Refuses if the agent plainly has no login. It asks no server, so one that has expired passes.
pub fn check_login(agent: &Agent, env: &Env) -> Result<()> {
    let ask = |question: &[&str]| {
        let mut env = env.clone();
        if agent.adapter == Adapter::ClaudeCode {
            // Claude would count these as a login, but a run on the subscription is given neither.
            env.retain(|name, _| !["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"].contains(&name.as_str()));
        }
        let argv = program(agent)?.into_iter().chain(question.iter().copied().map(String::from));
        let spec = Spec { timeout: Some(Duration::from_secs(30)), ..Spec::new(argv, "/", env) };
        process::output(&spec)
    };
    let is_logged_out = |question: &[&str]| ask(question).map(|answer| answer.status.code() == Some(1));
    let lacks_login = match (agent.adapter, agent.billing) {
        (Adapter::ClaudeCode, Some(Billing::Api)) => !is_set(env, "ANTHROPIC_API_KEY"),
        (Adapter::ClaudeCode, _) => is_logged_out(&["auth", "status"])?,
        (Adapter::Codex, _) => {
            !is_set(env, "CODEX_API_KEY") && !codex_has_other_provider(env) && is_logged_out(&["login", "status"])?
        }
        (Adapter::Pi, _) => match (named_provider(agent), &agent.model) {
            (Some(provider), _) => is_logged_out(&["auth", "check", "--no-refresh", "--provider", provider])?,
            (None, Some(model)) => is_logged_out(&["auth", "check", "--no-refresh", "--model", model])?,
            // pi then takes any model that it has a login for.
            (None, None) => ask(&["--list-models"])?.stdout.starts_with(b"No models available"),
        },
        (Adapter::Command, _) => false,
    };
    if lacks_login {
        return Err(Error::system(format!("there is no login to {}", service(agent))).hint(login_mend(agent, env)));
    }
    Ok(())
}

fn codex_has_other_provider(env: &Env) -> bool {
    let config = state_folder(Adapter::Codex, env).map(|folder| files::settings(&folder.join("config.toml")));
    config.is_some_and(|config| config.contains("model_provider"))
}

/// What a person does to make the account usable again.
pub(super) fn login_mend(agent: &Agent, env: &Env) -> String {
    match (agent.adapter, agent.billing) {
        (Adapter::ClaudeCode, Some(Billing::Api)) => "export a valid ANTHROPIC_API_KEY".into(),
        (Adapter::ClaudeCode, _) => {
            let login = if is_set(env, "CLAUDE_CODE_OAUTH_TOKEN") {
                "run `claude setup-token` and export the new CLAUDE_CODE_OAUTH_TOKEN"
            } else {
                "run `claude auth login`"
            };
            format!("{login}; or, to pay by the token with ANTHROPIC_API_KEY, set `billing: api` in the config")
        }
        (Adapter::Codex, _) if is_set(env, "CODEX_API_KEY") => {
            "export a valid CODEX_API_KEY, or unset it and run `codex login`".into()
        }
        (Adapter::Codex, _) => "run `codex login`".into(),
        (Adapter::Pi, _) => {
            format!("run `pi auth login {}`, or export its API key", named_provider(agent).unwrap_or("PROVIDER"))
        }
        (Adapter::Command, _) => format!("log in again to the program that plays agent `{}`", agent.name),
    }
}

fn named_provider(agent: &Agent) -> Option<&str> {
    Some(agent.model.as_ref()?.split_once('/')?.0)
}

fn is_set(env: &Env, name: &str) -> bool {
    env.get(name).is_some_and(|value| !value.is_empty())
}
