//! The one spawn path, with sandbox and clean-up.
//!
//! [`run`] starts a [`Spec`], feeds its masked output to a [`Sink`], and returns once it has ended. With an [`Owner`]
//! the process is a step: none of its descendants outlives it, and [`is_step_process`] knows them. Without one it is a
//! command of the daemon's own, for which [`output`] is the short form. Everything blocks the calling thread.
//!
//! The daemon calls [`init`] and then [`stop_leftovers`] once, before it starts anything.

mod awake;
mod cancel;
mod connection;
mod ending;
mod family;
mod mark;
mod os;
mod piped;
mod pipes;
mod resources;
mod run;
mod sandbox;
mod secrets;
mod sink;
mod spawn;
mod spec;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;
mod watch;

pub use awake::KeepAwake;
pub use cancel::Cancel;
pub use connection::is_step_connection;
pub use family::{init, is_step_process};
pub use piped::{Piped, allow_cpu, confine_self, own_program, spawn_piped};
pub use resources::{Port, free_bytes, free_port};
pub use run::{Output, output, output_until, run, stop_leftovers};
pub use sandbox::{Grants, Protection, Sandbox};
pub use secrets::{Masker, Secrets};
pub use sink::{Flow, Sink, Stream};
pub use spawn::find_program;
pub use spec::{Exit, Owner, Spec, Status};
