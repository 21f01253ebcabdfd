//! OpenAI's Responses and Chat Completions APIs.

use serde_json::{Value, json};

use super::server::{Answer, Events, new_id};

pub fn response_events(answer: &Answer) -> Events {
    let mut response = json!({"id": new_id("resp"), "object": "response", "model": answer.model, "status": "in_progress", "output": []});
    let mut all = vec![json!({"type": "response.created", "response": response})];
    let item_event = |stage: &str, index: usize, item: &Value| json!({"type": format!("response.output_item.{stage}"), "output_index": index, "item": item});
    let mut output = Vec::new();
    if let Some(text) = answer.text {
        let id = new_id("msg");
        let part = |text: &str| json!({"type": "output_text", "text": text, "annotations": []});
        let item = |parts: Value| json!({"type": "message", "id": id, "role": "assistant", "content": parts});
        let in_part = |kind: &str, field: &str, value: Value| json!({"type": kind, "item_id": id, "output_index": 0, "content_index": 0, field: value});
        output.push(item(json!([part(text)])));
        all.extend([
            item_event("added", 0, &item(json!([]))),
            in_part("response.content_part.added", "part", part("")),
            in_part("response.output_text.delta", "delta", json!(text)),
            item_event("done", 0, &output[0]),
        ]);
    }
    if let Some(call) = &answer.call {
        let (kind, field, input) = match call.input.as_str() {
            Some(free_text) => ("custom_tool_call", "input", free_text.to_owned()),
            None => ("function_call", "arguments", call.input.to_string()),
        };
        let mut item =
            json!({"type": kind, "id": new_id("fc"), "call_id": new_id("call"), "name": call.name, field: ""});
        all.push(item_event("added", output.len(), &item));
        item[field] = json!(input);
        all.push(item_event("done", output.len(), &item));
        output.push(item);
    }
    response["status"] = json!("completed");
    response["output"] = json!(output);
    response["usage"] = usage(answer, "input", "output");
    all.push(json!({"type": "response.completed", "response": response}));
    Events { all, through_text: 4 }
}

pub fn chat_events(answer: &Answer) -> Events {
    let id = new_id("chatcmpl");
    let chunk = |choices: Value| json!({"id": id, "object": "chat.completion.chunk", "model": answer.model, "choices": choices});
    let delta =
        |delta: Value, finish: Option<&str>| chunk(json!([{"index": 0, "delta": delta, "finish_reason": finish}]));
    let mut all = vec![delta(json!({"role": "assistant", "content": answer.text.unwrap_or_default()}), None)];
    if let Some(call) = &answer.call {
        let function = json!({"name": call.name, "arguments": call.input.to_string()});
        let call = json!({"index": 0, "id": new_id("call"), "type": "function", "function": function});
        all.push(delta(json!({"tool_calls": [call]}), None));
    }
    all.push(delta(json!({}), Some(if answer.call.is_some() { "tool_calls" } else { "stop" })));
    let mut last = chunk(json!([]));
    last["usage"] = usage(answer, "prompt", "completion");
    all.extend([last, json!("[DONE]")]);
    Events { all, through_text: 1 }
}

/// The two APIs have different words for input and output. Both count cached tokens as input.
fn usage(answer: &Answer, input: &str, output: &str) -> Value {
    let read = answer.tokens.input + answer.tokens.cached;
    json!({
        format!("{input}_tokens"): read,
        format!("{input}_tokens_details"): {"cached_tokens": answer.tokens.cached},
        format!("{output}_tokens"): answer.tokens.output,
        "total_tokens": read + answer.tokens.output,
    })
}

pub fn error(status: u16, message: &str) -> Value {
    let code = match status {
        401 => "invalid_api_key",
        429 => "rate_limit_exceeded",
        503 | 529 => "server_is_overloaded",
        500.. => "server_error",
        _ => "invalid_request",
    };
    json!({"error": {"type": code, "code": code, "message": message}})
}

pub fn limit_error(reset: i64) -> Value {
    let message = "The usage limit has been reached";
    json!({"error": {"type": "usage_limit_reached", "message": message, "plan_type": "plus", "resets_at": reset}})
}
