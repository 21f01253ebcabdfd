//! The queue, admission and the life of each run.
//!
//! A request becomes a bundle (`intake`), waits its turn (`admission`), and gets a thread for one *stint*: until it
//! settles or parks (`stint`, `dispatch`). A person's decisions append to the bundle of a run that has no thread.
//! Whoever writes a bundle holds its claim in the `table`, and hands it back with the run's new state.

mod admission;
mod authoring;
mod chain;
mod children;
mod crew;
mod decisions;
mod disk;
mod dispatch;
mod doctor;
mod environments;
mod fork;
mod holds;
mod host;
mod init;
mod intake;
mod lifecycle;
mod notices;
mod outbox;
mod prepare;
mod prune;
mod pull_request;
mod queue;
mod reading;
mod recovery;
mod refusals;
mod request;
mod restore;
mod resume;
mod review;
mod schedules;
mod settle;
mod stint;
mod table;
mod verify;
pub mod view;
mod workplace;

use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::{Condvar, Mutex};
pub use reading::Cursor;

use crate::{
    config::{ConfigSource, Env, Error, Places, Result},
    mirror::Mirror,
    record::{Bundle, RunState},
};

pub struct Supervisor {
    pub places: Places,
    pub config: ConfigSource,
    pub mirror: Arc<Mirror>,
    /// The daemon's own environment.
    env: Env,
    started: Timestamp,
    table: Mutex<table::Table>,
    /// Signalled with every change to the table.
    changed: Condvar,
    observer: Arc<disk::Observer>,
    /// Held while a request with a key is looked up and admitted.
    keyed: Mutex<()>,
    shares: crate::step::Shares,
}

impl Supervisor {
    fn bundle(&self, id: &str) -> Bundle {
        Bundle::new(&self.places.runs(), id)
    }

    /// The run that a person means by `name`: an id, a unique part of one, or `last`.
    pub fn find(&self, name: &str) -> Result<RunState> {
        let name = name.trim().to_lowercase();
        let (ids, run) = self.mirror.read(|db| {
            let ids = if name.is_empty() { Vec::new() } else { db.ids_matching(&name)? };
            let run = if let [id] = &ids[..] { db.run(id)? } else { None };
            Ok((ids, run))
        })?;
        run.ok_or_else(|| match ids.len() {
            0 if name == "last" => Error::not_found("there are no runs yet").hint("start one with `afctl run`"),
            0 => Error::not_found(format!("no run matches `{name}`")).hint("`afctl list` shows the runs"),
            _ => Error::invalid(format!("several runs match `{name}`: {}", ids.join(", "))).hint("give more of the id"),
        })
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    use crate::config::Context;
    std::thread::Builder::new().name(name.into()).spawn(work).map(drop).cannot("start a thread")
}

/// For work that nobody waits on, so that nobody can be handed its error.
fn log(what: &str, result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!("{what}: {error}");
    }
}
