//! Named locks, for steps that share something outside their trees, such as a database.

use std::{collections::BTreeSet, time::Duration};

use parking_lot::{Condvar, Mutex};

use super::{Request, Stage, agent};
use crate::record::Event;

static HELD: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
static RELEASED: Condvar = Condvar::new();

pub struct Locks(Vec<String>);

/// Waits for all that the step needs, and takes them at once. `None` if the run was stopped first.
pub fn take(stage: &Stage, request: &Request) -> Option<Locks> {
    // A session can have only one turn at a time.
    let session = agent::session_root(stage, request).map(|root| format!("{}\0{root}", stage.recorder.id()));
    let names: Vec<String> = request.lock.iter().cloned().chain(session).collect();
    if let Some(name) = request.lock.as_ref().filter(|name| HELD.lock().contains(*name)) {
        let text = format!("step `{}` waits for the lock `{name}`, which another step holds", request.id);
        // If the record cannot be written, the step's own start will say so.
        let _ = stage.recorder.record(Event::Note { text, warning: false });
    }
    if !names.is_empty() {
        let mut held = HELD.lock();
        while names.iter().any(|name| held.contains(name)) {
            if stage.cancel.is_cancelled() {
                return None;
            }
            RELEASED.wait_for(&mut held, Duration::from_millis(200));
        }
        held.extend(names.iter().cloned());
    }
    Some(Locks(names))
}

impl Drop for Locks {
    fn drop(&mut self) {
        if !self.0.is_empty() {
            HELD.lock().retain(|name| !self.0.contains(name));
            RELEASED.notify_all();
        }
    }
}
