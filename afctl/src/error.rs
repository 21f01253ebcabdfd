//! How a command ends: its exit status, and its error if it has one.

use std::{error::Error as _, fmt, path::Path};

use af_proto::Run;
use tonic::{Code, Status};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Ok = 0,
    Failed = 1,
    /// Bad usage or input, with nothing started.
    Usage = 2,
    NeedsYou = 3,
    /// Ctrl-C left a run going.
    Detached = 130,
    /// What a shell reports for any program whose reader has gone.
    ClosedPipe = 141,
}

impl Exit {
    pub fn of(run: &Run) -> Self {
        match run.state.as_str() {
            "needs_you" | "interrupted" => Self::NeedsYou,
            _ => Self::passed(run.has_passed() || !run.at_rest),
        }
    }

    pub fn passed(ok: bool) -> Self {
        if ok { Self::Ok } else { Self::Failed }
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub exit: Exit,
    pub message: String,
    pub hint: Option<String>,
}

impl Error {
    pub fn usage(message: impl Into<String>) -> Self {
        Self { exit: Exit::Usage, message: message.into(), hint: None }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self { exit: Exit::Failed, ..Self::usage(message) }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

/// Whether the connection broke, as opposed to the daemon refusing.
pub fn is_broken(status: &Status) -> bool {
    status.source().is_some() || matches!(status.code(), Code::Unavailable | Code::Unknown | Code::Cancelled)
}

impl From<Status> for Error {
    fn from(status: Status) -> Self {
        if is_broken(&status) {
            return Self::failed(format!("lost the connection to afd: {}", status.message()))
                .hint("`afctl daemon logs` may say why, and `afctl list` shows what was recorded");
        }
        let exit = match status.code() {
            Code::InvalidArgument | Code::NotFound | Code::FailedPrecondition | Code::PermissionDenied => Exit::Usage,
            _ => Exit::Failed,
        };
        match status.message().rsplit_once("\nhint: ") {
            Some((message, hint)) => Self { exit, message: message.into(), hint: Some(hint.into()) },
            None => Self { exit, message: status.message().into(), hint: None },
        }
    }
}

impl From<clap::Error> for Error {
    fn from(usage: clap::Error) -> Self {
        let report = usage.render().to_string();
        let cause = report.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        Self::usage(cause.split_whitespace().collect::<Vec<_>>().join(" ")).hint("add --help for the usage")
    }
}

/// Says what was being done when something failed.
pub trait Cannot<T>: Sized {
    fn cannot(self, action: &str) -> Result<T>;

    fn cannot_at(self, verb: &str, path: &Path) -> Result<T> {
        self.cannot(&format!("{verb} {}", path.display()))
    }
}

impl<T, E: fmt::Display> Cannot<T> for Result<T, E> {
    fn cannot(self, action: &str) -> Result<T> {
        self.map_err(|cause| Error::failed(format!("cannot {action}: {cause}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_state_has_its_exit_status() {
        let exit = |state: &str, at_rest| Exit::of(&Run { state: state.into(), at_rest, ..Run::default() }) as u8;
        assert_eq!(["done", "review", "accepted"].map(|state| exit(state, true)), [0; 3]);
        assert_eq!(["failed", "killed", "rejected", "damaged"].map(|state| exit(state, true)), [1; 4]);
        assert_eq!(["needs_you", "interrupted"].map(|state| exit(state, true)), [3; 2]);
        assert_eq!(["queued", "running", "stalled"].map(|state| exit(state, false)), [0; 3]);
    }

    #[test]
    fn a_refusal_keeps_its_hint_and_means_nothing_started() {
        let error = Error::from(Status::not_found("no run matches `x`\nhint: try `afctl list`"));
        assert_eq!(error, Error::usage("no run matches `x`").hint("try `afctl list`"));
        assert_eq!(Error::from(Status::internal("the disk failed")), Error::failed("the disk failed"));
    }
}
