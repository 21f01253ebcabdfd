//! A tree as the store keeps it: one listing a folder, with whole modes and the ids of raw bytes.

use std::collections::{BTreeMap, HashMap};

use prost::Message;

use super::{
    paths::{join, split},
    store::{Id, Store},
};
use crate::config::Result;

const KIND: u32 = 0o170000;
pub const FOLDER: u32 = 0o040000;
pub const FILE: u32 = 0o100000;
pub const LINK: u32 = 0o120000;
/// Something that is noticed but cannot be kept: a socket, another repository's `.git`, a file of another user.
pub const OPAQUE: u32 = 0o160000;

pub fn kind_of(mode: u32) -> u32 {
    mode & KIND
}

#[derive(Clone, PartialEq, Message)]
pub struct Entry {
    /// A name in a listing; elsewhere a path from the top of the tree.
    #[prost(bytes, tag = 1)]
    pub path: Vec<u8>,
    /// Zero says that the path is absent.
    #[prost(uint32, tag = 2)]
    pub mode: u32,
    #[prost(bytes, tag = 3)]
    pub id: Id,
    /// Watched although git ignores it. It is never committed or shown in a diff.
    #[prost(bool, tag = 4)]
    pub ignored: bool,
}

impl Entry {
    pub fn absent(path: &[u8]) -> Self {
        Self { path: path.into(), ..Self::default() }
    }

    pub fn kind(&self) -> u32 {
        kind_of(self.mode)
    }

    pub fn exists(&self) -> bool {
        self.mode != 0
    }

    pub fn has_content(&self) -> bool {
        matches!(self.kind(), FILE | LINK)
    }

    /// The mode that git would record.
    pub fn git_mode(&self) -> i32 {
        match self.kind() {
            LINK => 0o120000,
            _ if self.mode & 0o100 != 0 => 0o100755,
            _ => 0o100644,
        }
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct Listing {
    #[prost(message, repeated, tag = 1)]
    pub entries: Vec<Entry>,
}

impl Listing {
    /// Reads a listing by its names. The empty id is the empty listing.
    pub fn load(store: &Store, id: &[u8]) -> Result<BTreeMap<Vec<u8>, Entry>> {
        let listing: Self = if id.is_empty() { Self::default() } else { store.get_message(id)? };
        Ok(listing.entries.into_iter().map(|entry| (entry.path.clone(), entry)).collect())
    }
}

/// One path that differs. A folder appears only when its mode changed.
pub struct Delta {
    pub before: Entry,
    pub after: Entry,
}

impl Delta {
    pub fn path(&self) -> &[u8] {
        &self.before.path
    }

    pub fn ignored(&self) -> bool {
        self.before.ignored || self.after.ignored
    }
}

/// Compares two trees, reading only the folders that differ.
pub fn compare(store: &Store, before: &[u8], after: &[u8]) -> Result<Vec<Delta>> {
    let mut deltas = Vec::new();
    compare_folder(store, b"", before, after, &mut deltas)?;
    Ok(deltas)
}

fn compare_folder(store: &Store, folder: &[u8], before: &[u8], after: &[u8], deltas: &mut Vec<Delta>) -> Result<()> {
    if before == after {
        return Ok(());
    }
    let mut pairs: BTreeMap<Vec<u8>, [Entry; 2]> = BTreeMap::new();
    for (side, id) in [before, after].into_iter().enumerate() {
        for (name, entry) in Listing::load(store, id)? {
            pairs.entry(name).or_default()[side] = entry;
        }
    }
    for (name, pair) in pairs {
        if pair[0].mode == pair[1].mode && pair[0].id == pair[1].id {
            continue;
        }
        let path = join(folder, &name);
        let both_folders = pair.iter().all(|entry| entry.kind() == FOLDER);
        let inner = pair.each_ref().map(|entry| if entry.kind() == FOLDER { entry.id.clone() } else { Id::new() });
        let [before, after] = pair.map(|entry| match entry.kind() {
            FOLDER if both_folders => Entry { path: path.clone(), id: Id::new(), ..entry },
            FOLDER => Entry::absent(&path),
            _ => Entry { path: path.clone(), ..entry },
        });
        if before.mode != after.mode || before.id != after.id {
            deltas.push(Delta { before, after });
        }
        compare_folder(store, &path, &inner[0], &inner[1], deltas)?;
    }
    Ok(())
}

/// Finds paths in one tree, reading each folder once.
pub struct Finder<'a> {
    store: &'a Store,
    tree: &'a [u8],
    folders: HashMap<Vec<u8>, BTreeMap<Vec<u8>, Entry>>,
}

impl<'a> Finder<'a> {
    pub fn new(store: &'a Store, tree: &'a [u8]) -> Self {
        Self { store, tree, folders: HashMap::new() }
    }

    pub fn find(&mut self, path: &[u8]) -> Result<Entry> {
        let (folder, name) = split(path);
        if !self.folders.contains_key(folder) {
            let id = match folder {
                [] => self.tree.into(),
                _ => Some(self.find(folder)?).filter(|entry| entry.kind() == FOLDER).unwrap_or_default().id,
            };
            self.folders.insert(folder.into(), Listing::load(self.store, &id)?);
        }
        Ok(Entry { path: path.into(), ..self.folders[folder].get(name).cloned().unwrap_or_default() })
    }
}
