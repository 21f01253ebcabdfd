//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::server::{Answer, Events, new_id};

pub fn message(answer: &Answer) -> Value {
    let text = answer.text.map(|text| json!({"type": "text", "text": text}));
    let call = answer.call.as_ref();
    let tool =
        call.map(|call| json!({"type": "tool_use", "id": new_id("toolu"), "name": call.name, "input": call.input}));
    json!({
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": answer.model,
        "content": text.into_iter().chain(tool).collect::<Vec<_>>(),
        "stop_reason": if call.is_some() { "tool_use" } else { "end_turn" },
        "stop_sequence": null,
        "usage": {
            "input_tokens": answer.tokens.input,
            "output_tokens": answer.tokens.output,
            "cache_read_input_tokens": answer.tokens.cached,
            "cache_creation_input_tokens": 0,
        },
    })
}

pub fn events(answer: &Answer) -> Events {
    let mut message = message(answer);
    let blocks = std::mem::replace(&mut message["content"], json!([]));
    let ending = json!({
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"].take(), "stop_sequence": null},
        "usage": message["usage"],
    });
    // As with the real API, the output count is not known at the start.
    message["usage"]["output_tokens"] = json!(1);
    let mut all = vec![json!({"type": "message_start", "message": message})];
    for (index, mut block) in blocks.as_array().into_iter().flatten().cloned().enumerate() {
        let delta = if block["type"] == "text" {
            json!({"type": "text_delta", "text": std::mem::replace(&mut block["text"], json!(""))})
        } else {
            let input = std::mem::replace(&mut block["input"], json!({}));
            json!({"type": "input_json_delta", "partial_json": input.to_string()})
        };
        all.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        all.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        all.push(json!({"type": "content_block_stop", "index": index}));
    }
    all.extend([ending, json!({"type": "message_stop"})]);
    Events { all, through_text: 3 }
}

pub fn error(status: u16, message: &str) -> Value {
    let kind = match status {
        401 => "authentication_error",
        429 => "rate_limit_error",
        503 | 529 => "overloaded_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    json!({"type": "error", "error": {"type": kind, "message": message}})
}

/// What tells a subscription's limit from any other 429.
pub fn limit_headers(reset: i64) -> impl Iterator<Item = (String, String)> {
    let reset = reset.to_string();
    [("status", "rejected".to_owned()), ("reset", reset), ("representative-claim", "five_hour".to_owned())]
        .into_iter()
        .map(|(name, value)| (format!("anthropic-ratelimit-unified-{name}"), value))
}
