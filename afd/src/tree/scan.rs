//! Brings a stat cache up to date with the disk: one `stat` a file, and a listing only of folders that changed.

use std::{
    io::{self, Read},
    mem,
    os::unix::ffi::OsStringExt,
    path::Path,
    sync::{
        LazyLock, OnceLock,
        atomic::{AtomicIsize, AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use nix::sys::stat::{FileStat, fstat};
use prost::Message;

use super::{
    cache::{self, Cache, Node, Stamp},
    folder::{Folder, READ, mode_of},
    listing::{FILE, FOLDER, LINK, Listing, OPAQUE, kind_of},
    objects::LARGE_BYTES,
    paths::{as_path, join},
    seed::Seed,
    sight::{Class, Scope, Sight},
    store::{Id, Store},
    threads::side_by_side,
};
use crate::config::{Context, Error, Result};

/// Fewer paths than this are not worth a thread.
const THREAD_WEIGHT: u32 = 600;
/// The guess for a folder that has not been seen yet.
const NEW_FOLDER_WEIGHT: u32 = 100;
/// Each level holds a descriptor and some stack.
const MAX_DEPTH: usize = 128;

static THREADS: LazyLock<isize> = LazyLock::new(|| thread::available_parallelism().map_or(1, |n| n.get().min(8)) as _);

pub struct Scan<'a> {
    store: &'a Store,
    root: &'a Path,
    sight: &'a Sight<'a>,
    seed: Option<&'a Seed>,
    started: i64,
    idle_threads: AtomicIsize,
    refreshed: AtomicUsize,
}

/// The folder whose children are being visited.
#[derive(Clone, Copy)]
struct Place<'a> {
    folder: &'a Folder,
    path: &'a [u8],
    scope: &'a Scope<'a>,
    depth: usize,
    ignored: bool,
    /// The rules differ from those by which everything below was classed.
    new_rules: bool,
    /// The names were read anew.
    relisted: bool,
    /// This folder and those above it are as git checked them out.
    pristine: bool,
}

impl<'a> Scan<'a> {
    pub fn new(store: &'a Store, root: &'a Path, sight: &'a Sight<'a>, seed: Option<&'a Seed>) -> Self {
        let idle_threads = AtomicIsize::new(*THREADS - 1);
        Self { store, root, sight, seed, started: cache::now(), idle_threads, refreshed: AtomicUsize::new(0) }
    }

    /// Gives the id of the tree, all of which is then in the store or the repository.
    pub fn run(&self, cache: &mut Cache) -> Result<Id> {
        // A scan that fails leaves no half-updated cache behind.
        let Cache { mut root, key, .. } = mem::take(cache);
        let folder = Folder::open(self.root).cannot_at("read", self.root)?;
        let stat = fstat(&folder).cannot_at("read", self.root)?;
        let top = Place {
            folder: &folder,
            path: b"",
            scope: &self.sight.outermost(),
            depth: 0,
            ignored: false,
            new_rules: key != self.sight.key(),
            relisted: false,
            pristine: true,
        };
        self.update_folder(top, &mut root, Stamp::of(&stat))?;
        let tree = if root.id.is_empty() { self.store.put(b"")? } else { root.id.clone() };
        *cache = Cache { root, key: self.sight.key(), ..Cache::default() };
        Ok(tree)
    }

    /// How many files had to be identified anew.
    pub fn refreshed(&self) -> usize {
        self.refreshed.load(Relaxed)
    }

    fn update_folder(&self, mut place: Place, node: &mut Node, stamp: Stamp) -> Result<()> {
        place.relisted = node.stamp != Some(stamp);
        if place.relisted {
            self.relist(place, node).or_else(|error| self.failed(place.path, error))?;
            node.stamp = stamp.settled_by(self.started).then_some(stamp);
        }
        let mut changed = place.relisted;
        // The rules come first, and count even where they ignore their own file.
        if let Some(index) = node.child(b".gitignore")
            && let Some(stat) = self.stat(place, b".gitignore")?.filter(|stat| kind_of(mode_of(stat)) != FOLDER)
        {
            changed |= self.update_leaf(place, &mut node.children[index], &stat)?;
        }
        let rules = self.sight.rules_in(place.path, node.rules_file()).to_vec();
        let scope = Scope { folder: place.path, rules: &rules, outer: Some(place.scope), matcher: OnceLock::new() };
        let place = Place { scope: &scope, new_rules: place.new_rules || rules != node.rules, ..place };
        changed |= self.update_children(place, &mut node.children)?;
        if changed {
            let listing = Listing { entries: node.children.iter().filter_map(Node::entry).collect() };
            node.id = if listing.entries.is_empty() { Id::new() } else { self.store.put(&listing.encode_to_vec())? };
            node.weight = weight(&node.children);
        }
        node.rules = rules;
        Ok(())
    }

    fn relist(&self, place: Place, node: &mut Node) -> io::Result<()> {
        let mut known = mem::take(&mut node.children).into_iter().peekable();
        let names = place.folder.names()?;
        let guess = if place.depth < 2 { NEW_FOLDER_WEIGHT } else { 0 };
        node.children.reserve_exact(names.len());
        for name in names {
            while known.next_if(|child| child.name < name).is_some() {}
            let child = known.next_if(|child| child.name == name);
            node.children.push(child.unwrap_or_else(|| Node { name, weight: guess, ..Node::default() }));
        }
        Ok(())
    }

    /// Hands half of what is left to another thread whenever one is idle. Says whether any child changed.
    fn update_children(&self, place: Place, mut children: &mut [Node]) -> Result<bool> {
        let mut changed = false;
        let mut left = weight(children);
        loop {
            if left > THREAD_WEIGHT && children.len() > 1 && self.claim_thread() {
                let mut taken = 0;
                let halfway = |child: &Node| {
                    taken += 1 + child.weight;
                    taken >= left / 2
                };
                let middle = children.iter().position(halfway).map_or(1, |last| last + 1).min(children.len() - 1);
                let (ours, theirs) = children.split_at_mut(middle);
                return Ok(changed | self.update_in_parallel(place, ours, theirs)?);
            }
            let Some((child, rest)) = children.split_first_mut() else { return Ok(changed) };
            left -= 1 + child.weight;
            changed |= self.update_child(place, child)?;
            children = rest;
        }
    }

    fn claim_thread(&self) -> bool {
        self.idle_threads.fetch_update(Relaxed, Relaxed, |idle| (idle > 0).then_some(idle - 1)).is_ok()
    }

    fn update_in_parallel(&self, place: Place, ours: &mut [Node], theirs: &mut [Node]) -> Result<bool> {
        let work = |children: &mut [Node]| {
            let changed = self.update_children(place, children);
            self.idle_threads.fetch_add(1, Relaxed);
            changed
        };
        let (ours, theirs) = side_by_side(|| work(ours), || work(theirs))?;
        self.idle_threads.fetch_sub(1, Relaxed);
        Ok(ours? | theirs?)
    }

    fn update_child(&self, place: Place, node: &mut Node) -> Result<bool> {
        let reclass = place.new_rules || place.relisted;
        if node.scratch && !reclass {
            return Ok(false);
        }
        let Some(stat) = self.stat(place, &node.name)? else { return Ok(node.forget()) };
        let mode = mode_of(&stat);
        let is_dir = kind_of(mode) == FOLDER;
        if reclass {
            let class =
                self.sight.class(self.store, place.scope, &join(place.path, &node.name), is_dir, place.ignored)?;
            (node.scratch, node.ignored) = (class == Class::Scratch, class == Class::Exception);
        }
        if node.scratch {
            if is_dir || node.name != b".gitignore" {
                *node = Node { name: mem::take(&mut node.name), mode, scratch: true, ..Node::default() };
            }
            return Ok(true);
        }
        let updated = match is_dir && !self.sight.is_opaque(&node.name) {
            true => self.enter(place, node, &stat),
            false => self.update_leaf(place, node, &stat),
        };
        match updated {
            // An editor's or a build's file may come and go while a reader looks.
            Err(_) if self.stat(place, &node.name)?.is_none() => Ok(node.forget()),
            updated => Ok(updated? || reclass),
        }
    }

    fn enter(&self, outer: Place, node: &mut Node, stat: &FileStat) -> Result<bool> {
        let path = join(outer.path, &node.name);
        if outer.depth >= MAX_DEPTH {
            let top = self.root.join(as_path(&path).iter().take(3).collect::<std::path::PathBuf>());
            return Err(Error::invalid(format!("folders nest over {MAX_DEPTH} deep under {}", top.display()))
                .hint("remove them, or add them to .gitignore"));
        }
        let folder = match outer.folder.enter(&node.name, stat, READ) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                return self.update_leaf(outer, node, stat);
            }
            opened => opened.or_else(|error| self.failed(&path, error))?,
        };
        if kind_of(node.mode) != FOLDER {
            node.stamp = None;
        }
        let before = (mem::replace(&mut node.mode, mode_of(stat)), node.id.clone());
        let stamp = Stamp::of(stat);
        let pristine = outer.pristine && self.seed.is_some_and(|seed| seed.is_pristine_folder(stamp));
        let place =
            Place { folder: &folder, path: &path, depth: outer.depth + 1, ignored: node.ignored, pristine, ..outer };
        self.update_folder(place, node, stamp)?;
        Ok(before.0 != node.mode || before.1 != node.id)
    }

    fn update_leaf(&self, place: Place, node: &mut Node, stat: &FileStat) -> Result<bool> {
        let (stamp, mode) = (Stamp::of(stat), mode_of(stat));
        if node.stamp == Some(stamp) && node.mode == mode && kind_of(mode) != FOLDER {
            return Ok(false);
        }
        let path = join(place.path, &node.name);
        let (mode, id) = match kind_of(mode) {
            FILE => match self.identify_file(place, node, &path, stat)? {
                Some(id) => (mode, id),
                None => (OPAQUE, self.store.hash(&Stamp { inode: 0, changed: 0, ..stamp }.encode_to_vec())?),
            },
            LINK => {
                let target = nix::fcntl::readlinkat(place.folder, node.name.as_slice());
                (LINK, self.store.put(&target.or_else(|error| self.failed(&path, error.into()))?.into_vec())?)
            }
            kind => (OPAQUE, self.store.hash(&kind.to_le_bytes())?),
        };
        let changed = (node.mode, &node.id) != (mode, &id);
        let stamp = stamp.settled_by(self.started).then_some(stamp);
        *node = Node { mode, id, stamp, children: Vec::new(), weight: 0, ..mem::take(node) };
        Ok(changed)
    }

    /// Gives the id of a file's bytes, and stores them unless they are kept already. `None` is another user's secret.
    fn identify_file(&self, place: Place, node: &Node, path: &[u8], stat: &FileStat) -> Result<Option<Id>> {
        self.refreshed.fetch_add(1, Relaxed);
        let committed = self.seed.and_then(|seed| seed.blob(path));
        if place.pristine && committed.is_some() && self.seed.is_some_and(|seed| seed.is_pristine(Stamp::of(stat))) {
            return Ok(committed);
        }
        let mut file = match place.folder.read(&node.name, stat) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Ok(None),
            opened => opened.or_else(|error| self.failed(path, error))?,
        };
        let is_kept = |id: &Id| *id == node.id || Some(id) == committed.as_ref() || self.store.holds(id);
        if stat.st_size as u64 > LARGE_BYTES {
            let kept = self.store.hash_file(&self.root.join(as_path(path))).ok().filter(is_kept);
            return kept.map_or_else(|| self.store.put_large(&mut file), Ok).map(Some);
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).or_else(|error| self.failed(path, error))?;
        let id = self.store.hash(&bytes)?;
        if !is_kept(&id) {
            self.store.put_as(&id, &bytes)?;
        }
        Ok(Some(id))
    }

    fn stat(&self, place: Place, name: &[u8]) -> Result<Option<FileStat>> {
        place.folder.stat(name).or_else(|error| self.failed(&join(place.path, name), error))
    }

    fn failed<T>(&self, path: &[u8], error: io::Error) -> Result<T> {
        Err(error).cannot_at("read", &self.root.join(as_path(path)))
    }
}

fn weight(nodes: &[Node]) -> u32 {
    nodes.iter().map(|node| 1 + node.weight).sum()
}
