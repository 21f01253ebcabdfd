//! The error that crosses module lines: what went wrong, why, and what to do next.

use std::{fmt, io, path::Path};

use super::Diagnostic;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a caller can do about an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The user's input is wrong, and nothing was started.
    Invalid,
    /// The run, workflow or file that was named does not exist.
    NotFound,
    /// The request is well formed, but does not fit the present state.
    Conflict,
    /// A record on disk breaks its invariants.
    Damaged,
    /// The disk or the quota is full. Work waits instead of failing.
    DiskFull,
    /// The system, a library or another program failed.
    System,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Error {
    pub kind: ErrorKind,
    /// What failed and why, as a lower-case phrase.
    pub message: String,
    /// The next step.
    pub hint: Option<String>,
    /// The places in a user's files that caused it.
    pub diagnostics: Vec<Diagnostic>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), hint: None, diagnostics: Vec::new() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    pub fn damaged(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Damaged, message)
    }

    pub fn system(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::System, message)
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Says what the error is about, as "`what`: message".
    pub fn about(mut self, what: &str) -> Self {
        self.message = format!("{what}: {}", self.message);
        self
    }

    pub fn with_diagnostics(mut self, diagnostics: Vec<Diagnostic>) -> Self {
        self.diagnostics = diagnostics;
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}", self.message)?;
        for diagnostic in &self.diagnostics {
            write!(out, "\n{diagnostic}")?;
        }
        match &self.hint {
            Some(hint) => write!(out, "\nhint: {hint}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Error {}

/// Turns a library's error into ours by saying what was being done.
pub trait Context<T>: Sized {
    /// Gives "cannot `action`: cause".
    fn cannot(self, action: impl fmt::Display) -> Result<T>;

    /// Gives "cannot `verb` `path`: cause".
    fn cannot_at(self, verb: &str, path: &Path) -> Result<T> {
        self.cannot(format_args!("{verb} {}", path.display()))
    }
}

impl<T, E: std::error::Error + 'static> Context<T> for std::result::Result<T, E> {
    fn cannot(self, action: impl fmt::Display) -> Result<T> {
        self.map_err(|cause| {
            let message = format!("cannot {action}: {cause}");
            let cause: &dyn std::error::Error = &cause;
            if let Some(ours) = cause.downcast_ref::<Error>() {
                return Error { message: format!("cannot {action}: {}", ours.message), ..ours.clone() };
            }
            match cause.downcast_ref::<io::Error>().map(io::Error::kind) {
                Some(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => {
                    Error::new(ErrorKind::DiskFull, message).hint("free some space; `afctl du` shows what runs take")
                }
                _ => Error::system(message),
            }
        })
    }
}
