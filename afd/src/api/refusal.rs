//! Our errors as gRPC statuses.

use tonic::{Code, Status};

use crate::{
    config::{Error, ErrorKind},
    record::clip,
};

/// A status travels in a header, percent-encoded, and clients refuse large headers.
const MESSAGE_BYTES: usize = 4500;

impl From<Error> for Status {
    fn from(mut error: Error) -> Self {
        let code = match error.kind {
            ErrorKind::Invalid => Code::InvalidArgument,
            ErrorKind::NotFound => Code::NotFound,
            ErrorKind::Conflict | ErrorKind::Damaged => Code::FailedPrecondition,
            ErrorKind::DiskFull => Code::ResourceExhausted,
            ErrorKind::System => Code::Internal,
        };
        error.message = clip(&error.message, MESSAGE_BYTES);
        let mut room = MESSAGE_BYTES.saturating_sub(error.message.len());
        let fit = |diagnostic: &&crate::config::Diagnostic| {
            room.checked_sub(diagnostic.rendered.len()).map(|left| room = left).is_some()
        };
        let (shown, all) = (error.diagnostics.iter().take_while(fit).count(), error.diagnostics.len());
        if shown < all {
            error.diagnostics.truncate(shown);
            error.hint = Some(format!("`afctl validate` shows all {all} problems"));
        }
        Self::new(code, error.to_string())
    }
}
