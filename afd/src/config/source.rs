//! Rereads the config when one of its files has changed.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;

use super::{Config, Places, Result, load};

/// A file this fresh could change again without its times moving, where the file system's clock is coarse.
const CLOCK_TICK: Duration = Duration::from_millis(50);

#[derive(Debug, PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    modified: SystemTime,
    changed: (i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let file = fs::metadata(path).ok()?;
        let changed = (file.ctime(), file.ctime_nsec());
        Some(Self { inode: file.ino(), size: file.len(), modified: file.modified().ok()?, changed })
    }
}

/// The files that a config was made from, present or not, as they were just before.
#[derive(Debug, Default)]
pub(super) struct Watched {
    files: Vec<(PathBuf, Option<Stamp>)>,
    too_fresh: bool,
}

impl Watched {
    pub fn add(&mut self, path: PathBuf) -> &Path {
        let stamp = Stamp::of(&path);
        self.too_fresh |=
            stamp.as_ref().is_some_and(|stamp| stamp.modified.elapsed().is_ok_and(|age| age < CLOCK_TICK));
        let at = self.files.len();
        self.files.push((path, stamp));
        &self.files[at].0
    }

    fn is_current(&self) -> bool {
        !self.too_fresh && self.files.iter().all(|(path, stamp)| Stamp::of(path) == *stamp)
    }
}

#[derive(Debug)]
struct Loaded {
    watched: Watched,
    config: Result<Arc<Config>>,
    last_good: Arc<Config>,
}

#[derive(Debug)]
pub struct ConfigSource {
    places: Places,
    loaded: Mutex<Loaded>,
}

impl ConfigSource {
    pub fn new(places: Places) -> Self {
        let defaults = Arc::new(Config::defaults(&places));
        let loaded = Mutex::new(Self::load(&places, defaults));
        Self { places, loaded }
    }

    /// The config as the files have it now, or all that is wrong with them. It costs a `stat` for each file.
    pub fn current(&self) -> Result<Arc<Config>> {
        self.refreshed().config.clone()
    }

    /// The current config, or while that is broken the last one that loaded, or else the defaults. For what must go
    /// on through a bad edit, such as limits and notices. Never start a run from it.
    pub fn last_good(&self) -> Arc<Config> {
        self.refreshed().last_good.clone()
    }

    fn refreshed(&self) -> parking_lot::MutexGuard<'_, Loaded> {
        let mut loaded = self.loaded.lock();
        if !loaded.watched.is_current() {
            *loaded = Self::load(&self.places, loaded.last_good.clone());
        }
        loaded
    }

    fn load(places: &Places, previous: Arc<Config>) -> Loaded {
        let mut watched = Watched::default();
        let config = load::load(places, &mut watched).map(Arc::new);
        Loaded { watched, last_good: config.clone().unwrap_or(previous), config }
    }
}
