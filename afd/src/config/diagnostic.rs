//! A problem at a place in one of the user's files.

use std::{fmt, ops::Range};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::{Deserialize, Serialize};

/// How far an excerpt reaches to each side of its place.
const EXCERPT_BYTES: usize = 400;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Error,
    /// Fatal only under `--strict`.
    Advice,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub file: String,
    /// From 1.
    pub line: u32,
    /// From 1, in characters.
    pub column: u32,
    pub message: String,
    pub hint: Option<String>,
    /// The whole report as a person reads it, with the source excerpt.
    pub rendered: String,
}

impl Diagnostic {
    /// Reports the bytes `span` of `source`, up to the end of their first line.
    pub fn new(
        severity: Severity,
        file: &str,
        source: &str,
        span: Range<usize>,
        message: impl Into<String>,
        hint: Option<String>,
    ) -> Self {
        let message = message.into();
        let start = source.floor_char_boundary(span.start);
        let line_start = source[..start].rfind('\n').map_or(0, |at| at + 1);
        let line_end = source[start..].find(['\r', '\n']).map_or(source.len(), |at| start + at);
        let end = source.floor_char_boundary(span.end).clamp(start, line_end);
        let line = memchr::memchr_iter(b'\n', &source.as_bytes()[..line_start]).count() + 1;

        let level = match severity {
            Severity::Error => Level::ERROR,
            Severity::Advice => Level::WARNING.with_name("advice"),
        };
        // A generated file may be one huge line, and rendering all of it for each error would take seconds.
        let from = source.floor_char_boundary(start.saturating_sub(EXCERPT_BYTES)).max(line_start);
        let to = source.floor_char_boundary(start + EXCERPT_BYTES).min(line_end);
        let excerpt = Snippet::source(&source[from..to])
            .path(file)
            .line_start(line)
            .annotation(AnnotationKind::Primary.span(start - from..end.min(to) - from));
        // No excerpt can show this one, and a parser may stumble over it only on the next line.
        let mut nearby =
            source[source.floor_char_boundary(start.saturating_sub(EXCERPT_BYTES))..to].lines().rev().take(2);
        let hint = match nearby.any(|line| line.contains('\u{a0}')) {
            true => hint.or(Some("this line or the one above has a no-break space; type a plain one".to_owned())),
            false => hint,
        };
        let report = level.primary_title(&message).element(excerpt);
        let rendered = Renderer::plain().render(&[report.elements(hint.iter().map(|hint| Level::HELP.message(hint)))]);

        let column_after = |origin: usize| source[origin..start].chars().count() + 1;
        let column = column_after(line_start);
        let rendered =
            rendered.replacen(&format!(":{line}:{}\n", column_after(from)), &format!(":{line}:{column}\n"), 1);
        Self { severity, file: file.to_owned(), line: line as u32, column: column as u32, message, hint, rendered }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.rendered)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_far_into_a_line_keeps_its_column() {
        let source = format!("first\n{}wrong{}", "é".repeat(5000), "x".repeat(5000));
        let at = source.find("wrong").unwrap();
        let found = Diagnostic::new(Severity::Error, "f", &source, at..at + 5, "it is wrong", None);
        assert_eq!((found.line, found.column), (2, 5001));
        assert!(found.rendered.contains("f:2:5001\n") && found.rendered.contains("éwrongx"), "{found}");
    }
}
