//! What an error means, where a CLI gives only its text. An agent's own words never come here.

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cause {
    RateLimit,
    Login,
    Credit,
    Transient,
    SessionGone,
    Other,
}

/// The first row that has a phrase in the text decides. Lack of credit comes first, as OpenAI sends it with a 429.
const PHRASES: &[(Cause, &[&str])] = &[
    (
        Cause::SessionGone,
        &[
            "no conversation found",
            "is already in use",
            "no rollout found",
            "no session found",
            "session found in different project",
        ],
    ),
    (
        Cause::Credit,
        &[
            "credit balance",
            "insufficient_quota",
            "insufficient credits",
            "out of credits",
            "quota exceeded. check your plan",
        ],
    ),
    (
        Cause::RateLimit,
        &[
            "usage limit",
            "usage_limit",
            "rate limit",
            "rate_limit",
            "rate-limit",
            "too many requests",
            "hit your",
            "resource_exhausted",
        ],
    ),
    (
        Cause::Login,
        &[
            "not logged in",
            "/login",
            "unauthorized",
            "authentication",
            "invalid api key",
            "invalid_api_key",
            "no api key",
            "missing environment variable",
            "sign in again",
            "refresh token",
            "token refresh",
            "oauth refresh",
            "token has expired",
        ],
    ),
    (
        Cause::Transient,
        &[
            "overloaded",
            "at capacity",
            "high demand",
            "internal server error",
            "service unavailable",
            "bad gateway",
            "connection",
            "econn",
            "enotfound",
            "eai_again",
            "network",
            "fetch failed",
            "error sending request",
            "socket",
            "timed out",
            "timeout",
            "stream disconnected",
            "stream ended",
            "terminated",
            "provider returned error",
        ],
    ),
];

impl Cause {
    pub fn of(message: &str) -> Self {
        let message = message.to_lowercase();
        let by_phrase = PHRASES.iter().find(|(_, phrases)| phrases.iter().any(|phrase| message.contains(phrase)));
        match (by_phrase.map(|(cause, _)| *cause), status(&message).map(Self::of_status)) {
            (Some(Self::Transient) | None, Some(by_status)) => by_status,
            (by_phrase, _) => by_phrase.unwrap_or(Self::Other),
        }
    }

    pub fn of_status(status: u64) -> Self {
        match status {
            401 => Self::Login,
            402 => Self::Credit,
            429 => Self::RateLimit,
            408 | 500..=599 => Self::Transient,
            _ => Self::Other,
        }
    }
}

/// An error without the JSON around it, where a CLI passes on the body of the service's reply.
pub fn unwrapped(message: &str) -> String {
    let inner = message.find('{').and_then(|start| {
        let body: serde_json::Value = serde_json::from_str(&message[start..]).ok()?;
        Some(format!("{}{}", &message[..start], body["error"]["message"].as_str()?))
    });
    inner.unwrap_or_else(|| message.to_owned())
}

/// The line in which a CLI says that it has no login, without the warnings and advice around it.
pub fn login_line(stderr: &str) -> Option<&str> {
    stderr.lines().find(|line| !line.starts_with("Warning:") && Cause::of(line) == Cause::Login)
}

/// An HTTP status where the CLIs put one: first in the message, or after a word that announces it.
fn status(message: &str) -> Option<u64> {
    let announced = ["status", "error"].iter().filter_map(|word| Some(message.split_once(word)?.1));
    std::iter::once(message).chain(announced).find_map(|text| {
        let digits = text.trim_start_matches([' ', ':', '(']).split(|c: char| !c.is_ascii_digit()).next()?;
        digits.parse().ok().filter(|status| (400..600).contains(status))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_counts_as_a_status_only_where_one_is_written() {
        for (message, cause) in [
            ("402 {\"error\":\"pay up\"}", Cause::Credit),
            ("429 {\"code\":\"insufficient_quota\"}", Cause::Credit),
            ("mock API error (503): no", Cause::Transient),
            ("unexpected status 401: no", Cause::Login),
            ("400 the `timeout` parameter is not supported", Cause::Other),
            ("the prompt has 429 images", Cause::Other),
            ("connect ECONNREFUSED 127.0.0.1:40129", Cause::Transient),
        ] {
            assert_eq!(Cause::of(message), cause, "{message}");
        }
    }

    #[test]
    fn an_error_is_told_without_its_clutter() {
        assert_eq!(unwrapped(r#"400 {"error": {"type": "invalid", "message": "too long"}}"#), "400 too long");
        assert_eq!(unwrapped("expected { here"), "expected { here");
        let pi = "Warning: No models available. Use /login to log in. See:\n  docs/models.md\n\
                  No API key found for the selected model.\n\nUse /login to log in.";
        assert_eq!(login_line(pi), Some("No API key found for the selected model."));
    }
}
