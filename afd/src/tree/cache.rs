//! The stat cache: what the last scan found, so that the next reads only what changed.

use std::{
    fs,
    path::Path,
    time::{SystemTime, UNIX_EPOCH},
};

use nix::sys::stat::FileStat;
use prost::Message;

use super::{
    listing::{Entry, FILE, FOLDER, kind_of},
    paths::join,
    store::Id,
};
use crate::{config::Result, record::files};

pub const SECOND: i64 = 1_000_000_000;
/// The kernel stamps files from a clock that ticks every few milliseconds.
const FINE_TICK: i64 = SECOND / 50;
/// Some file systems keep whole seconds, or even pairs of them.
const COARSE_TICK: i64 = 2 * SECOND + FINE_TICK;

/// Nanoseconds since 1970.
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
}

/// What changes whenever a file does. No program can set `changed` back.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Stamp {
    #[prost(uint64, tag = 1)]
    pub inode: u64,
    #[prost(int64, tag = 2)]
    pub size: i64,
    #[prost(sfixed64, tag = 3)]
    pub modified: i64,
    #[prost(sfixed64, tag = 4)]
    pub changed: i64,
}

impl Stamp {
    pub fn of(stat: &FileStat) -> Self {
        let time = |seconds: i64, nanoseconds: i64| seconds.wrapping_mul(SECOND).wrapping_add(nanoseconds);
        Self {
            inode: stat.st_ino,
            size: stat.st_size,
            modified: time(stat.st_mtime, stat.st_mtime_nsec),
            changed: time(stat.st_ctime, stat.st_ctime_nsec),
        }
    }

    /// Whether any write after `moment` is sure to give another stamp.
    pub fn settled_by(&self, moment: i64) -> bool {
        self.changed + if self.changed % SECOND == 0 { COARSE_TICK } else { FINE_TICK } < moment
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct Node {
    #[prost(bytes, tag = 1)]
    pub name: Vec<u8>,
    #[prost(uint32, tag = 2)]
    pub mode: u32,
    /// Empty for a folder with nothing watched in it.
    #[prost(bytes, tag = 3)]
    pub id: Id,
    #[prost(bool, tag = 4)]
    pub ignored: bool,
    #[prost(bool, tag = 5)]
    pub scratch: bool,
    /// `None` when the file was too new for its stamp to be trusted.
    #[prost(message, optional, tag = 6)]
    pub stamp: Option<Stamp>,
    /// Sorted by name.
    #[prost(message, repeated, tag = 7)]
    pub children: Vec<Node>,
    /// The id of the `.gitignore` by which the children were classed.
    #[prost(bytes, tag = 8)]
    pub rules: Id,
    /// How many paths are below, for sharing them among threads.
    #[prost(uint32, tag = 9)]
    pub weight: u32,
}

impl Node {
    pub fn child(&self, name: &[u8]) -> Option<usize> {
        self.children.binary_search_by(|child| child.name.as_slice().cmp(name)).ok()
    }

    /// The id of the folder's `.gitignore`, or nothing. Like git, this does not follow a link.
    pub fn rules_file(&self) -> &[u8] {
        let file = self.child(b".gitignore").map(|index| &self.children[index]);
        file.filter(|file| kind_of(file.mode) == FILE).map_or(b"", |file| &file.id)
    }

    /// The node as its folder's listing has it, if it does.
    pub fn entry(&self) -> Option<Entry> {
        let entry = || Entry { path: self.name.clone(), mode: self.mode, id: self.id.clone(), ignored: self.ignored };
        (!self.scratch && !self.id.is_empty()).then(entry)
    }

    /// For a name that is gone from its folder. Says that the folder changed.
    pub fn forget(&mut self) -> bool {
        *self = Self { name: std::mem::take(&mut self.name), ..Self::default() };
        true
    }

    /// Calls `visit` with each watched folder and its path, outermost first.
    pub fn each_folder(&self, path: &[u8], visit: &mut impl FnMut(&[u8], &Node)) {
        visit(path, self);
        for child in self.children.iter().filter(|child| kind_of(child.mode) == FOLDER && !child.scratch) {
            child.each_folder(&join(path, &child.name), visit);
        }
    }
}

/// A stale cache is still right, only slower, so it is saved seldom and never synced.
#[derive(Clone, PartialEq, Message)]
pub struct Cache {
    #[prost(message, required, tag = 1)]
    pub root: Node,
    /// The rules from outside the tree by which it was classed.
    #[prost(bytes, tag = 2)]
    pub key: Vec<u8>,
    /// A saved cache vouches for what is in this much of the store.
    #[prost(uint64, tag = 3)]
    pub store_length: u64,
}

impl Cache {
    /// `settings` is whatever else decides what is watched: a cache made under other settings is not used.
    pub fn load(path: &Path, settings: &[u8]) -> Option<Self> {
        let bytes = fs::read(path).ok()?;
        let (body, stated) = bytes.split_last_chunk()?;
        (checksum(body, settings) == *stated).then(|| Self::decode(body).ok())?
    }

    pub fn save(&self, path: &Path, settings: &[u8]) -> Result<()> {
        let mut bytes = self.encode_to_vec();
        bytes.extend(checksum(&bytes, settings));
        files::replace_unsynced(path, &bytes)
    }
}

fn checksum(body: &[u8], settings: &[u8]) -> [u8; 4] {
    (crc32fast::hash(body) ^ crc32fast::hash(settings)).to_le_bytes()
}
