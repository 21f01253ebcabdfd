//! Decides who gets in, and what a browser may do with the page.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::SystemTime,
};

use axum::{
    extract::{ConnectInfo, Query, Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use serde::Deserialize;

use super::{
    caller::Caller,
    keys::{Keys, LINK_LIFE, SESSION_LIFE},
};

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

pub(super) struct Guard {
    pub address: SocketAddr,
    pub keys: Keys,
}

#[derive(Deserialize)]
struct Link {
    token: String,
}

pub(super) async fn check(
    State(guard): State<Arc<Guard>>,
    ConnectInfo(caller): ConnectInfo<Caller>,
    request: Request,
    next: Next,
) -> Response {
    // A step may come by a secret: the browser's files hold the cookie, and it is sent to every port of this host.
    let answer = if caller.is_step().await {
        refuse(StatusCode::FORBIDDEN, "The board takes no requests from the processes of a step.")
    } else {
        guard.intercept(&request)
    };
    let mut response = match answer {
        Some(response) => response,
        None => next.run(request).await,
    };
    let headers = response.headers_mut();
    for (name, value) in HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

impl Guard {
    /// The guard's own answer: a refusal, or a link's redirect. `None` lets the request through.
    fn intercept(&self, request: &Request) -> Option<Response> {
        let headers = request.headers();
        let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
        let Some(host) = host.filter(|host| self.answers_to(host)) else {
            return refuse(StatusCode::FORBIDDEN, "The board does not answer to this host name.");
        };
        if headers.get_all(header::ORIGIN).iter().any(|origin| *origin != format!("http://{host}")) {
            return refuse(StatusCode::FORBIDDEN, "The board takes no requests from other sites.");
        }

        let now = SystemTime::now();
        let signed_in = self.sessions_in(headers).any(|session| self.keys.admits(session, now));
        let Ok(Query(Link { token })) = Query::try_from_uri(request.uri()) else {
            return if signed_in { None } else { refuse(StatusCode::UNAUTHORIZED, "This browser has no board token.") };
        };
        // The redirect takes the token out of the address bar. The browser keeps the fragment.
        match self.keys.redeem(&token, now) {
            Some(session) => Some(([(header::SET_COOKIE, self.cookie(&session))], Redirect::to("/")).into_response()),
            None if signed_in => Some(Redirect::to("/").into_response()),
            None => {
                let minutes = LINK_LIFE.as_secs() / 60;
                refuse(StatusCode::UNAUTHORIZED, &format!("A board link works once, within {minutes} minutes."))
            }
        }
    }

    /// DNS rebinding needs a name, so the only name is `localhost`. Any port will do, since a tunnel changes it.
    fn answers_to(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let bound = self.address.ip();
        match authority.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(ip) => ip.is_loopback() || ip == bound || bound.is_unspecified(),
            Err(_) => authority.host().eq_ignore_ascii_case("localhost"),
        }
    }

    /// Cookies ignore ports, so two boards on one machine need two names.
    fn cookie_name(&self) -> String {
        format!("af_board_{}", self.address.port())
    }

    fn cookie(&self, session: &str) -> String {
        let seconds = SESSION_LIFE.as_secs();
        format!("{}={session}; HttpOnly; SameSite=Strict; Path=/; Max-Age={seconds}", self.cookie_name())
    }

    fn sessions_in<'a>(&self, headers: &'a HeaderMap) -> impl Iterator<Item = &'a str> {
        let ours = format!("{}=", self.cookie_name());
        // Split as bytes: another local server's cookie need not be ASCII.
        let cookies =
            headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
        cookies.filter_map(move |cookie| str::from_utf8(cookie).ok()?.trim().strip_prefix(&ours))
    }
}

fn refuse(status: StatusCode, why: &str) -> Option<Response> {
    Some((status, format!("{why}\n\nRun `afctl board` to open the board.\n")).into_response())
}
