//! Text out of a stream, cut to a size that fits the trace.

use serde_json::Value;

use super::Event;
use crate::config::limits;

const LINE_BYTES: usize = 200;
const REASON_BYTES: usize = 1000;
const TOOL_TEXT_BYTES: usize = 4096;

/// The fields of a tool's input that say most about the call, best first.
const TELLING_FIELDS: &[&str] = &["command", "pattern", "file_path", "path", "url", "query", "description", "prompt"];

pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A message's content, which is either a string or a list of blocks.
pub fn content(value: &Value) -> String {
    let blocks = list(value).iter().filter(|block| block["type"] == "text");
    value.as_str().map_or_else(|| blocks.map(|block| string(&block["text"])).collect::<Vec<_>>().join("\n"), Into::into)
}

/// Cuts between words, because half of a secret would no longer be recognised and masked.
fn clip_words(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let head = &text[..text.floor_char_boundary(bytes)];
    let ends_word = |c: char| c.is_whitespace() || "\"',".contains(c) || !c.is_ascii();
    format!("{}…", head.trim_end_matches(|c| !ends_word(c)))
}

fn flatten(text: &str, bytes: usize) -> String {
    let clipped = clip_words(text.trim(), bytes);
    let words = clipped.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

/// A name, an id or a summary: one short line with no control characters.
pub fn line(text: &str) -> String {
    flatten(text, LINE_BYTES)
}

/// An error message, on one line.
pub fn reason(text: &str) -> String {
    flatten(text, REASON_BYTES)
}

pub fn said(text: &str) -> Option<Event> {
    (!text.trim().is_empty()).then(|| Event::Text(clip_words(text, limits::RESULT_TEXT_BYTES)))
}

pub fn tool_call(id: &Value, name: &str, input: &Value) -> Event {
    let json = input.to_string();
    let telling = TELLING_FIELDS.iter().find_map(|field| input[field].as_str());
    let summary = line(telling.unwrap_or(&json));
    Event::ToolCall { id: line(string(id)), name: line(name), summary, input: clip_words(&json, TOOL_TEXT_BYTES) }
}

pub fn tool_result(id: &Value, ok: bool, text: &str) -> Event {
    Event::ToolResult { id: line(string(id)), ok, text: clip_words(text, TOOL_TEXT_BYTES) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_never_leaves_part_of_a_word() {
        assert_eq!(clip_words("export KEY=sk-0123456789", 20), "export …");
        assert_eq!(clip_words("日本語のテキスト", 10), "日本語…");
    }

    #[test]
    fn a_line_has_no_control_characters() {
        assert_eq!(line(" cargo\n\ttest \u{1b}[2J\r"), "cargo test [2J");
    }
}
