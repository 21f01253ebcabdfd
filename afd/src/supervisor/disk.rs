//! Getting through a full disk: a little space is kept in hand, so that runs can still record that they are waiting.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use bytesize::ByteSize;

use crate::{
    config::Places,
    mirror::Mirror,
    process,
    record::{self, Recorder, files},
};

const RESERVE_BYTES: usize = 2 << 20;

/// Hears from every open bundle.
pub struct Observer {
    mirror: Arc<Mirror>,
    state_dir: PathBuf,
    full: AtomicBool,
}

impl Observer {
    pub fn new(places: &Places, mirror: Arc<Mirror>) -> Self {
        let observer = Self { mirror, state_dir: places.state_dir.clone(), full: AtomicBool::new(false) };
        observer.full.store(!observer.reserve_file().exists() && !observer.reserve(), Ordering::Relaxed);
        observer
    }

    fn reserve_file(&self) -> PathBuf {
        self.state_dir.join(".reserve")
    }

    fn reserve(&self) -> bool {
        // Not zeros, which some file systems would store as nothing.
        let mut bytes = vec![0; RESERVE_BYTES];
        fastrand::fill(&mut bytes);
        files::write(&self.reserve_file(), &bytes).inspect_err(|_| drop(files::remove(&self.reserve_file()))).is_ok()
    }

    /// A write has failed for want of space, and the reserve has not been rebuilt since.
    pub fn is_full(&self) -> bool {
        self.full.load(Ordering::Relaxed)
    }

    /// Why no run may start, if there is too little space.
    pub fn shortage(&self, floor: u64) -> Option<String> {
        let free = process::free_bytes(&self.state_dir).ok()?;
        let needed = if self.is_full() { floor.max(4 * RESERVE_BYTES as u64) } else { floor };
        if free >= needed && (!self.is_full() || self.reserve()) {
            self.full.store(false, Ordering::Relaxed);
            return None;
        }
        let (free, needed) = (ByteSize(free).display().si(), ByteSize(needed).display().si());
        Some(format!(
            "waiting for disk space: {free} is free, and {needed} is needed (min_free_disk); try `afctl prune`"
        ))
    }
}

impl record::Observer for Observer {
    fn changed(&self, recorder: Arc<Recorder>, urgent: bool) {
        self.mirror.follow(recorder, urgent);
    }

    fn disk_full(&self) {
        self.full.store(true, Ordering::Relaxed);
        super::log("the disk is full", files::remove(&self.reserve_file()));
    }
}
