//! The server, and what a test can ask of it.

use std::{
    convert::Infallible,
    io,
    net::{Ipv4Addr, TcpListener},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use axum::{
    Json, Router,
    body::Body,
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, StatusCode},
    response::{AppendHeaders, IntoResponse, Response},
    routing::{get, post},
};
use serde_json::Value;
use tokio::runtime::{self, Runtime};
use tokio_stream::StreamExt;

use super::{
    Action, Api, Reply, Request, Tokens, anthropic, openai,
    tools::{self, Call},
};

/// Serves on loopback until it is dropped. Start and drop it outside async code.
pub struct Model {
    url: String,
    shared: Shared,
    _runtime: Runtime,
}

#[derive(Default)]
struct Books {
    script: Vec<Reply>,
    requests: Vec<Request>,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Books>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Books> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Model {
    /// Starts on any free port.
    pub fn start(script: impl IntoIterator<Item = Reply>) -> Self {
        Self::listen(0, script).expect("a free loopback port")
    }

    pub fn listen(port: u16, script: impl IntoIterator<Item = Reply>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        listener.set_nonblocking(true)?;
        let url = format!("http://{}", listener.local_addr()?);
        let shared = Shared::default();
        shared.lock().script.extend(script);

        let api = |api| post(move |State(shared), headers, Json(body)| serve(api, shared, headers, body));
        let requests = |State(shared): State<Shared>| async move { Json(shared.lock().requests.clone()) };
        let routes = Router::new()
            .route("/v1/messages", api(Api::Messages))
            .route("/v1/responses", api(Api::Responses))
            .route("/v1/chat/completions", api(Api::ChatCompletions))
            .route("/requests", get(requests))
            .layer(DefaultBodyLimit::disable())
            .with_state(shared.clone());
        let runtime = runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        runtime.spawn(axum::serve(listener, routes).into_future());
        Ok(Self { url, shared, _runtime: runtime })
    }

    /// Such as `http://127.0.0.1:8099`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Replaces what is left of the script. The requests so far are kept.
    pub fn script(&self, script: impl IntoIterator<Item = Reply>) {
        self.shared.lock().script = script.into_iter().collect();
    }

    /// The replies that are not used up.
    pub fn unused(&self) -> Vec<Reply> {
        self.shared.lock().script.clone()
    }

    pub fn requests(&self) -> Vec<Request> {
        self.shared.lock().requests.clone()
    }

    /// The usage of all the replies that were sent whole.
    pub fn handed_out(&self) -> Tokens {
        self.shared.lock().requests.iter().filter_map(|request| request.handed_out).sum()
    }
}

/// A reply, fitted to a request.
pub struct Answer<'a> {
    pub model: &'a str,
    pub text: Option<&'a str>,
    pub call: Option<Call>,
    pub tokens: Tokens,
}

/// A streamed answer.
pub struct Events {
    pub all: Vec<Value>,
    /// How many of them it takes to deliver the text.
    pub through_text: usize,
}

pub fn new_id(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::new_v4().simple())
}

async fn serve(api: Api, shared: Shared, headers: HeaderMap, body: Value) -> Response {
    let sent = ["x-api-key", "authorization"].into_iter().filter_map(|name| headers.get(name)?.to_str().ok());
    let credentials = sent.map(|value| value.trim_start_matches("Bearer ").to_owned()).collect();
    let mut request = Request::read(api, credentials, body);
    let response = {
        let mut books = shared.lock();
        let prompt = request.prompt();
        let response = match books.script.iter().position(|reply| prompt.contains(&reply.when)) {
            Some(index) if books.script[index].always => respond(&books.script[index], &mut request),
            Some(index) => respond(&books.script.remove(index), &mut request),
            // No CLI retries a 400.
            None => Some(error(api, 400, "the script has no reply for this prompt")),
        };
        books.requests.push(request);
        response
    };
    match response {
        Some(response) => response,
        None => std::future::pending().await,
    }
}

/// `None` is silence.
fn respond(reply: &Reply, request: &mut Request) -> Option<Response> {
    let (api, streams) = (request.api, request.body["stream"] == true);
    let response = match (&reply.then, tools::call(&reply.then, &request.tools)) {
        (_, Err(missing)) => error(api, 400, &missing),
        (&Action::Fail(status), _) => error(api, status, reply.say.as_deref().unwrap_or("Scripted failure")),
        (Action::UsageLimit(seconds), _) => usage_limit(api, jiff::Timestamp::now().as_second() + seconds),
        (Action::Hang, _) if reply.say.is_none() || !streams => return None,
        (action, Ok(call)) => {
            let hangs = *action == Action::Hang;
            request.handed_out = (!hangs).then_some(reply.tokens);
            let answer = Answer { model: &request.model, text: reply.say.as_deref(), call, tokens: reply.tokens };
            match api {
                // Claude asks this way after a stream has broken.
                Api::Messages if !streams => Json(anthropic::message(&answer)).into_response(),
                Api::Messages => stream(anthropic::events(&answer), hangs),
                Api::Responses => stream(openai::response_events(&answer), hangs),
                Api::ChatCompletions => stream(openai::chat_events(&answer), hangs),
            }
        }
    };
    Some((AppendHeaders(reply.headers.clone()), response).into_response())
}

fn stream(events: Events, hangs: bool) -> Response {
    let frame = |event: &Value| match (event.as_str(), event["type"].as_str()) {
        (Some(marker), _) => format!("data: {marker}\n\n"),
        (_, Some(name)) => format!("event: {name}\ndata: {event}\n\n"),
        _ => format!("data: {event}\n\n"),
    };
    let sent = if hangs { &events.all[..events.through_text] } else { &events.all };
    let text: String = sent.iter().map(frame).collect();
    let body = if hangs {
        Body::from_stream(tokio_stream::once(Ok::<_, Infallible>(text)).chain(tokio_stream::pending()))
    } else {
        Body::from(text)
    };
    ([("content-type", "text/event-stream")], body).into_response()
}

fn error(api: Api, status: u16, message: &str) -> Response {
    let body = if api == Api::Messages { anthropic::error(status, message) } else { openai::error(status, message) };
    (StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST), Json(body)).into_response()
}

fn usage_limit(api: Api, reset: i64) -> Response {
    if api == Api::Messages {
        (AppendHeaders(anthropic::limit_headers(reset)), error(api, 429, "Rate limit exceeded")).into_response()
    } else {
        (StatusCode::TOO_MANY_REQUESTS, Json(openai::limit_error(reset))).into_response()
    }
}
