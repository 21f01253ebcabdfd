//! A token that one thread sets to stop the work of others.

use std::{
    io::{self, PipeReader, PipeWriter},
    sync::Arc,
    time::Duration,
};

use parking_lot::{Condvar, Mutex};

/// Clones share one state.
#[derive(Debug, Clone, Default)]
pub struct Cancel(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    cancelled: bool,
    /// Made on first use, so that a token which guards no process holds no descriptor.
    pipe: Option<(Arc<PipeReader>, PipeWriter)>,
}

impl Cancel {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn cancel(&self) {
        *self.0.state.lock() = State { cancelled: true, pipe: None };
        self.0.changed.notify_all();
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.state.lock().cancelled
    }

    /// Waits for `length` of time awake. False if it was cancelled first.
    pub fn sleep(&self, length: Duration) -> bool {
        let mut state = self.0.state.lock();
        self.0.changed.wait_while_for(&mut state, |state| !state.cancelled, length);
        !state.cancelled
    }

    /// A pipe that hangs up on cancellation, for `poll`. `None` if that has happened already.
    pub(super) fn alarm(&self) -> io::Result<Option<Arc<PipeReader>>> {
        let mut state = self.0.state.lock();
        if !state.cancelled && state.pipe.is_none() {
            let (reader, writer) = io::pipe()?;
            state.pipe = Some((Arc::new(reader), writer));
        }
        Ok(state.pipe.as_ref().map(|(reader, _)| Arc::clone(reader)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sleep_ends_early_only_when_cancelled() {
        let cancel = Cancel::new();
        assert!(cancel.sleep(Duration::from_millis(1)));
        let clone = cancel.clone();
        let sleeper = std::thread::spawn(move || clone.sleep(Duration::MAX));
        cancel.cancel();
        assert!(!sleeper.join().unwrap());
        assert!(cancel.is_cancelled());
    }
}
