//! The entry points that run a process to its end, and the one that ends what a crash left.

use std::{path::Path, time::Duration};

use super::{
    Cancel, Exit, Flow, Owner, Sink, Spec, Status, Stream,
    ending::Ending,
    family,
    mark::{Folder, Mark, Role},
    os,
    sandbox::{Launch, Lease},
    watch::{Gauges, watch},
};
use crate::config::{Context, Result};

/// How long podman or docker may take to remove a container.
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(30);

/// Runs `spec` to its end. An error means that it could not be started or watched, or that the sink failed.
pub fn run(spec: &Spec, cancel: &Cancel, sink: &mut dyn Sink) -> Result<Exit> {
    run_with(spec, cancel, sink, Gauges::default())
}

pub(super) fn run_with(spec: &Spec, cancel: &Cancel, sink: &mut dyn Sink, gauges: Gauges) -> Result<Exit> {
    let Some(cancelled) = cancel.alarm().cannot("make a pipe")? else {
        return Ok(Exit { status: Status::Cancelled, elapsed: Duration::ZERO });
    };
    if let Some(container) = spec.sandbox.container() {
        let Launch { client, lease } = container.launch(spec)?;
        let exit = watch(&client, Role::Engine, &cancelled, sink, gauges);
        match exit {
            // A client that ends by itself has removed its container, unless it failed (125).
            Ok(Exit { status: Status::Code(code), .. }) if code != 125 => lease.release(),
            _ => remove_container(lease),
        }
        return exit;
    }
    let step = |owner: &Owner| Role::Step(Mark::new(family::folder(&owner.state_dir), owner));
    watch(spec, spec.owner.as_ref().map_or(Role::Helper, step), &cancelled, sink, gauges)
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Output {
    pub status: Status,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// Runs a short command, and keeps what it prints in memory.
pub fn output(spec: &Spec) -> Result<Output> {
    output_until(spec, &Cancel::new())
}

/// [`output`] for a command that a kill must be able to cut short.
pub fn output_until(spec: &Spec, cancel: &Cancel) -> Result<Output> {
    struct Kept([Vec<u8>; 2]);

    impl Sink for Kept {
        fn output(&mut self, stream: Stream, chunk: &[u8]) -> Result<Flow> {
            self.0[stream as usize].extend_from_slice(chunk);
            Ok(Flow::Continue)
        }
    }

    let mut kept = Kept(Default::default());
    let status = run(spec, cancel, &mut kept)?.status;
    let [stdout, stderr] = kept.0;
    Ok(Output { status, stdout, stderr })
}

/// Ends the processes and containers that steps of an earlier daemon of `state_dir` left, and says how many processes
/// there were. Call it with the folder's lock held, before any step starts.
pub fn stop_leftovers(state_dir: &Path) -> usize {
    let folder = Folder::of(state_dir);
    let leases = Lease::all(state_dir);
    // A client that is still fetching its image would start the container after its removal.
    let is_client = |pid| leases.iter().any(|lease| os::has_argument(pid, &lease.name_argument()));
    let stopped = Ending::of(|process| folder.marks(process.pid) || is_client(process.pid)).finish();
    leases.into_iter().for_each(remove_container);
    stopped
}

/// A lease that cannot be ended now is kept for the next start.
fn remove_container(lease: Lease) {
    match output(&Spec { timeout: Some(REMOVAL_TIMEOUT), ..lease.removal() }) {
        Ok(removal) if removal.status.success() => lease.release(),
        Ok(removal) => tracing::warn!("cannot remove {lease}: {}", String::from_utf8_lossy(&removal.stderr).trim()),
        Err(error) => tracing::warn!("cannot remove {lease}: {error}"),
    }
}
