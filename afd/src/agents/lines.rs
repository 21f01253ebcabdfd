//! JSON Lines from bytes that arrive in any pieces.

use serde_json::Value;

use crate::config::limits;

/// Why a line gave no event.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum BadLine {
    TooLong,
    Malformed,
}

/// An object with a string `type`.
pub type Line = Result<Value, BadLine>;

#[derive(Default)]
pub struct Lines {
    partial: Vec<u8>,
    /// The rest of an over-long line is being dropped.
    skipping: bool,
}

impl Lines {
    /// Splits on LF alone: the other line separators may appear inside strings.
    pub fn feed(&mut self, bytes: &[u8], mut take: impl FnMut(Line)) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if !self.skipping && self.partial.len() + piece.len() > limits::STREAM_LINE_BYTES {
                self.skipping = true;
                self.partial = Vec::new();
                take(Err(BadLine::TooLong));
            }
            if !self.skipping {
                self.partial.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") {
                self.skipping = false;
                let line = std::mem::take(&mut self.partial);
                if !line.trim_ascii().is_empty() {
                    take(parse(&line));
                }
            }
        }
    }
}

fn parse(line: &[u8]) -> Line {
    let text = String::from_utf8_lossy(line);
    let value = serde_json::from_str(&text).or_else(|_| serde_json::from_str(&without_lone_surrogates(&text)));
    value.ok().filter(|value: &Value| value["type"].is_string()).ok_or(BadLine::Malformed)
}

/// JavaScript prints half of a surrogate pair when it cuts a string inside an emoji, and serde_json refuses that.
fn without_lone_surrogates(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(at) = rest.find('\\') {
        mended.push_str(&rest[..at]);
        rest = &rest[at..];
        let (length, replacement) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (12, None),
            (Some(0xD800..=0xDFFF), _) => (6, Some("\u{fffd}")),
            _ if rest.starts_with("\\\\") => (2, None),
            _ => (1, None),
        };
        mended.push_str(replacement.unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    mended + rest
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Vec<Line> {
        let (mut lines, mut found) = (Lines::default(), Vec::new());
        pieces.into_iter().for_each(|piece| lines.feed(piece, |line| found.push(line)));
        found
    }

    #[test]
    fn lines_survive_any_split() {
        let stream = "{\"type\":\"é\u{2028}\"}\r\n\n[1]\nprose\n{\"type\":\"b\"}\n".as_bytes();
        let bad = Err(BadLine::Malformed);
        assert_eq!(
            read(stream.chunks(1)),
            [Ok(json!({"type": "é\u{2028}"})), bad.clone(), bad, Ok(json!({"type": "b"}))]
        );
    }

    #[test]
    fn half_an_emoji_does_not_cost_the_line() {
        let line = concat!(r#"{"type":"\ud83d \ud83d\ude00 \\ud83d \ude00"}"#, "\n");
        assert_eq!(read([line.as_bytes()]), [Ok(json!({"type": "\u{fffd} 😀 \\ud83d \u{fffd}"}))]);
    }

    #[test]
    fn an_over_long_line_is_dropped_and_the_next_is_read() {
        let long = vec![b'x'; limits::STREAM_LINE_BYTES + 1];
        assert_eq!(read([&long[..], b"x\n{\"type\":\"a\"}\n"]), [Err(BadLine::TooLong), Ok(json!({"type": "a"}))]);
    }
}
