//! The mistakes and advice found in one file.

use crate::config::{Diagnostic, Error, Result, Severity, suggest};

/// The most diagnostics shown for one file. Past it, nobody reads on.
const SHOWN: usize = 200;

/// A range of bytes in the file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

#[derive(Debug)]
pub struct Note {
    severity: Severity,
    span: Span,
    message: String,
    hint: Option<String>,
}

impl Note {
    pub fn hint(&mut self, hint: impl Into<String>) {
        self.hint = Some(hint.into());
    }
}

/// Excerpts are rendered only on request, so that advice costs a run next to nothing.
#[derive(Debug)]
pub struct Report<'a> {
    file: &'a str,
    source: &'a str,
    notes: Vec<Note>,
    errors: usize,
}

impl<'a> Report<'a> {
    pub fn new(file: &'a str, source: &'a str) -> Self {
        Self { file, source, notes: Vec::new(), errors: 0 }
    }

    pub fn add(&mut self, severity: Severity, span: Span, message: impl Into<String>) -> &mut Note {
        self.errors += usize::from(severity == Severity::Error);
        let at = self.notes.len();
        self.notes.push(Note { severity, span, message: message.into(), hint: None });
        &mut self.notes[at]
    }

    pub fn error(&mut self, span: Span, message: impl Into<String>) -> &mut Note {
        self.add(Severity::Error, span, message)
    }

    pub fn advice(&mut self, span: Span, message: impl Into<String>) -> &mut Note {
        self.add(Severity::Advice, span, message)
    }

    /// Reports that `typed` names no `what`, and offers one of the `known` names.
    pub fn unknown<'k>(
        &mut self,
        span: Span,
        what: &str,
        typed: &str,
        known: impl IntoIterator<Item = &'k str> + Clone,
    ) {
        // A search of all names for each of thousands of mistakes would be quadratic.
        let hint = (self.errors < SHOWN).then(|| suggest::hint(typed, known));
        self.error(span, format!("unknown {what} `{}`", typed.escape_debug())).hint = hint;
    }

    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// Errors, then advice, each in the order of the file.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        self.render(self.notes.iter().collect())
    }

    /// Gives `value` if there was no error, and else all the errors.
    pub fn finish<T>(&self, value: Option<T>) -> Result<T> {
        value.filter(|_| !self.has_errors()).ok_or_else(|| {
            let errors = self.render(self.notes.iter().filter(|note| note.severity == Severity::Error).collect());
            let count = if errors.len() > SHOWN { self.errors } else { errors.len() };
            let plural = if count == 1 { "" } else { "s" };
            Error::invalid(format!("{} has {count} error{plural}", self.file)).with_diagnostics(errors)
        })
    }

    fn render(&self, mut notes: Vec<&Note>) -> Vec<Diagnostic> {
        notes.sort_by_key(|note| (note.severity != Severity::Error, note.span));
        notes.dedup_by_key(|note| (note.span, &note.message));
        let diagnostic = |note: &Note, message: &str, hint| {
            Diagnostic::new(note.severity, self.file, self.source, note.span.start..note.span.end, message, hint)
        };
        let shown = notes.iter().take(SHOWN).map(|note| diagnostic(note, &note.message, note.hint.clone()));
        let rest = notes.get(SHOWN).map(|note| {
            diagnostic(note, &note.message, Some(format!("{} more are not shown", notes.len() - SHOWN - 1)))
        });
        shown.chain(rest).collect()
    }
}
