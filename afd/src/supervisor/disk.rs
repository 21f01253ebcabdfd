//! Getting through a full disk: when runs have to wait, and when they may go on.

use std::{
    path::{Path, PathBuf},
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
    record::{self, Recorder, reserve},
};

/// After the disk has been full, runs wait for this much, however low the floor is.
const ROOM_TO_GO_ON: u64 = 4 * reserve::BYTES;

/// Lets a daemon open its database on a full disk.
pub fn make_room_to_start(state_dir: &Path) {
    while process::free_bytes(state_dir).is_ok_and(|free| free < reserve::BYTES / 4) && reserve::draw(state_dir) {}
}

/// Hears from every open bundle.
pub struct Observer {
    mirror: Arc<Mirror>,
    state_dir: PathBuf,
    full: AtomicBool,
}

impl Observer {
    pub fn new(places: &Places, mirror: Arc<Mirror>) -> Self {
        let observer = Self { mirror, state_dir: places.state_dir.clone(), full: AtomicBool::new(false) };
        // This makes the reserve, if there is room for it.
        observer.full.store(observer.shortage(0).is_some(), Ordering::Relaxed);
        observer
    }

    /// A write has failed for want of space, and the reserve has not been rebuilt since.
    pub fn is_full(&self) -> bool {
        self.full.load(Ordering::Relaxed)
    }

    /// Why no run may start, if there is too little space.
    pub fn shortage(&self, floor: u64) -> Option<String> {
        let free = process::free_bytes(&self.state_dir).ok()?;
        let is_drawn = self.is_full() || !reserve::is_whole(&self.state_dir);
        let needed = if is_drawn { floor.max(ROOM_TO_GO_ON) } else { floor };
        if free >= needed && (!is_drawn || reserve::refill(&self.state_dir)) {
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

    fn disk_full(&self) -> bool {
        self.full.store(true, Ordering::Relaxed);
        reserve::draw(&self.state_dir)
    }
}
