//! Who may make which call.

use tonic::{Request, Status, transport::server::UdsConnectInfo};

use crate::process;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Read,
    /// It changes something, runs something or hands out a key, so it must come from a person and not from a step.
    Decision,
}

pub fn check<T>(request: &Request<T>, kind: Kind) -> Result<(), Status> {
    let version = request.metadata().get(af_proto::VERSION_KEY).and_then(|version| version.to_str().ok());
    if let Some(version) = version.filter(|version| *version != af_proto::VERSION) {
        return Err(Status::failed_precondition(format!(
            "afctl is version {version}, but the running afd is version {}\nhint: run `afctl daemon restart`",
            af_proto::VERSION
        )));
    }
    check_any_version(request, kind)
}

pub fn check_any_version<T>(request: &Request<T>, kind: Kind) -> Result<(), Status> {
    // A call that did not come over the socket has passed the board's own guard.
    let Some(socket) = request.extensions().get::<UdsConnectInfo>() else { return Ok(()) };
    let Some(peer) = socket.peer_cred.filter(|peer| peer.uid() == nix::unistd::geteuid().as_raw()) else {
        return Err(Status::permission_denied("this daemon belongs to another user"));
    };
    if kind == Kind::Decision && peer.pid().is_none_or(process::is_step_process) {
        return Err(Status::permission_denied("this is a person's decision, and a step of a run may not make it"));
    }
    Ok(())
}
