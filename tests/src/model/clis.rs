//! The real agent CLIs, sealed off from the machine and pointed at a scripted model.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde_json::json;

use super::{Model, Tokens};

/// What pi is told that its model costs, in dollars per million tokens of input, output and cached input.
const PI_PRICES: [f64; 3] = [3.0, 15.0, 0.3];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cli {
    Claude,
    Codex,
    Pi,
}

impl Cli {
    pub const ALL: [Self; 3] = [Self::Claude, Self::Codex, Self::Pi];

    /// An agent's `adapter`.
    pub fn adapter(self) -> &'static str {
        match self {
            Self::Claude => "claude_code",
            Self::Codex => "codex",
            Self::Pi => "pi",
        }
    }

    /// An agent's `model`. pi also has `chat/model` and `responses/model`, which use OpenAI's two APIs.
    pub fn model(self) -> &'static str {
        match self {
            Self::Claude => "claude-sonnet-5-6",
            Self::Codex => "gpt-6.3-astra",
            Self::Pi => "messages/model",
        }
    }

    /// The dollars that the CLI reports for `tokens` of that model, to the nine places that are recorded.
    pub fn cost(self, tokens: Tokens) -> Option<f64> {
        let [input, output, cached] = match self {
            Self::Claude => [2.0, 10.0, 0.1],
            Self::Codex => return None,
            Self::Pi => PI_PRICES,
        };
        let millionths = tokens.input as f64 * input + tokens.output as f64 * output + tokens.cached as f64 * cached;
        Some((millionths * 1e3).round() / 1e9)
    }
}

/// Proof that the CLIs are installed, and that nothing started from here can reach a real model.
pub struct RealClis {
    bin: PathBuf,
}

impl RealClis {
    /// The subscription token that Claude is given.
    pub const CLAUDE_TOKEN: &str = "dummy-subscription-token";

    /// Panics outside a network namespace that has only loopback.
    pub fn find() -> Self {
        let interfaces = fs::read_to_string("/proc/self/net/dev").unwrap_or_default();
        assert!(only_loopback(&interfaces), "run the real agent CLIs under tests/agent-clis/loopback-only.sh");
        let bin = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(".cache/agent-clis/node_modules/.bin");
        assert!(bin.join("claude").exists(), "install the agent CLIs with tests/agent-clis/install.sh");
        Self { bin }
    }

    /// Writes each CLI's settings into the scratch folder `home`, and returns the whole environment to run them in.
    pub fn point_at(&self, model: &Model, home: &Path) -> BTreeMap<String, String> {
        let url = model.url();
        let write = |name: &str, text: String| {
            let file = home.join(name);
            fs::create_dir_all(file.parent().expect("it is in home")).expect("a writable home");
            fs::write(file, text).expect("a writable home");
        };
        write(".codex/config.toml", codex_config(url));

        let [input, output, cached] = PI_PRICES;
        let models =
            json!([{"id": "model", "cost": {"input": input, "output": output, "cacheRead": cached, "cacheWrite": 0}}]);
        let provider = |api: &str, path: &str| json!({"api": api, "baseUrl": format!("{url}{path}"), "apiKey": "dummy-pi-key", "models": models});
        let providers = json!({
            "messages": provider("anthropic-messages", ""),
            "chat": provider("openai-completions", "/v1"),
            "responses": provider("openai-responses", "/v1"),
        });
        write(".pi/agent/models.json", json!({"providers": providers}).to_string());
        let settings = json!({"defaultProvider": "messages", "defaultModel": "model", "retry": {"enabled": false}});
        write(".pi/agent/settings.json", settings.to_string());

        let env = [
            ("HOME", &*home.to_string_lossy()),
            ("PATH", &format!("{}:/usr/local/bin:/usr/bin:/bin", self.bin.display())),
            ("LANG", "C.UTF-8"),
            ("TZ", "UTC"),
            ("ANTHROPIC_BASE_URL", url),
            ("CLAUDE_CODE_OAUTH_TOKEN", Self::CLAUDE_TOKEN),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("CLAUDE_CODE_MAX_RETRIES", "0"),
            ("SCRIPTED_MODEL_KEY", "dummy-codex-key"),
            ("PI_OFFLINE", "1"),
            ("PI_TELEMETRY", "0"),
        ];
        env.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }
}

/// As for the other two, retries are off, so that one scripted failure fails one turn at once.
fn codex_config(url: &str) -> String {
    format!(
        r#"model_provider = "scripted"
check_for_update_on_startup = false

[features]
plugins = false

[analytics]
enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_MODEL_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"#
    )
}

/// Reads the table in `/proc/net/dev`.
pub(super) fn only_loopback(interfaces: &str) -> bool {
    // The kernel puts one of these in every namespace if its module is loaded. They lead nowhere by themselves.
    const TUNNEL_STUBS: &[&str] =
        &["tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0"];
    let names = interfaces.lines().filter_map(|line| Some(line.split_once(':')?.0.trim()));
    names.filter(|name| !TUNNEL_STUBS.contains(name)).eq(["lo"])
}
