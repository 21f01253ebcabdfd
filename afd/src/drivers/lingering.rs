//! Keeps something that was dear to make for a few seconds after its last use. An idle daemon holds nothing.

use std::{
    thread,
    time::{Duration, Instant},
};

use parking_lot::{Mutex, MutexGuard};

const LIFE: Duration = Duration::from_secs(3);

pub struct Lingering<T>(Mutex<Slot<T>>);

struct Slot<T> {
    /// With the time at which it is to go.
    kept: Option<(T, Instant)>,
    /// A thread is waiting for that time.
    is_watched: bool,
}

impl<T: Send> Lingering<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(Slot { kept: None, is_watched: false }))
    }

    pub fn take(&self) -> Option<T> {
        self.0.lock().kept.take().map(|(value, _)| value)
    }

    pub fn get(&self) -> Option<T>
    where
        T: Clone,
    {
        self.0.lock().kept.as_ref().map(|(value, _)| value.clone())
    }

    /// In place of what was kept before.
    pub fn keep(&'static self, value: T) {
        let mut slot = self.0.lock();
        slot.is_watched =
            slot.is_watched || thread::Builder::new().name("lingering".into()).spawn(|| self.expire()).is_ok();
        let replaced = slot.is_watched.then(|| slot.kept.replace((value, Instant::now() + LIFE)));
        // Dropping it may take a while, so the lock goes first.
        drop((slot, replaced));
    }

    fn expire(&self) {
        let mut slot = self.0.lock();
        while let Some(left) = slot.kept.as_ref().and_then(|(_, until)| until.checked_duration_since(Instant::now())) {
            MutexGuard::unlocked(&mut slot, || thread::sleep(left));
        }
        slot.is_watched = false;
        let expired = slot.kept.take();
        drop((slot, expired));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc::{self, Sender, TryRecvError};

    use super::Lingering;

    #[test]
    fn the_latest_value_is_kept_and_then_let_go() {
        static KEPT: Lingering<Sender<()>> = Lingering::new();
        let ((first, first_end), (second, second_end)) = (mpsc::channel(), mpsc::channel());
        KEPT.keep(first);
        KEPT.keep(second);
        assert_eq!(first_end.try_recv(), Err(TryRecvError::Disconnected));
        assert!(second_end.recv().is_err());
        assert!(KEPT.take().is_none());
    }
}
