//! Whether a step is at the other end of a TCP connection.

use std::net::SocketAddr;

use super::{family, is_step_process, os};

/// Whether a step of this daemon made the connection from `peer` that we accepted on `local`. While steps run, one whose
/// other end is already closed cannot be cleared, so it counts. It blocks for some milliseconds. False on macOS.
pub fn is_step_connection(peer: SocketAddr, local: SocketAddr) -> bool {
    family::has_steps()
        && os::socket_between(peer, local).is_some_and(|socket| {
            let is_steps_own =
                |process: &os::Process| os::holds_socket(process.pid, socket) && is_step_process(process.pid);
            socket == 0 || os::processes().iter().any(is_steps_own)
        })
}
