//! Puts paths back as a snapshot has them. Whatever that would overwrite is saved first.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use prost::Message;

use super::{
    SnapshotId, Tracker, Violation,
    cache::Cache,
    git_state::Site,
    listing::{self, Delta, Entry, FILE, FOLDER, Finder, LINK, Listing, OPAQUE},
    paths::{ancestors, read_if_present, split},
    scan::Scan,
    sight::Sight,
    snapshot::{Ledger, Snapshot},
    store::Store,
    writer::{FolderModes, Writer},
};
use crate::{
    config::{Context, Error, Result},
    record::{crash_point, files},
};

const VIOLATIONS: &str = "violations.json";
const ENTRIES: &str = "entries";

/// The record of one rollback. The bytes are in the store; `files/` and `git/` have copies for people to read.
pub struct Saved {
    dir: PathBuf,
    pub violations: Vec<Violation>,
    entries: BTreeMap<Vec<u8>, Entry>,
}

impl Saved {
    pub fn open(store: &Store, dir: &Path) -> Result<Self> {
        let violations = match read_if_present(&dir.join(VIOLATIONS))? {
            Some(json) => serde_json::from_slice(&json).cannot_at("read", &dir.join(VIOLATIONS))?,
            None => Vec::new(),
        };
        let listing: Listing = store.decode(&read_if_present(&dir.join(ENTRIES))?.unwrap_or_default())?;
        let entries = listing.entries.into_iter().map(|entry| (entry.path.clone(), entry)).collect();
        Ok(Self { dir: dir.into(), violations, entries })
    }

    pub fn has_files(&self) -> bool {
        !self.entries.is_empty()
    }

    /// Records violations before they are undone, since nothing else would show them to a repeat.
    pub fn record(&mut self, found: &[Violation]) -> Result<()> {
        let known: BTreeSet<_> = self.violations.iter().map(|violation| &violation.path).collect();
        let new: Vec<_> = found.iter().filter(|violation| !known.contains(&violation.path)).cloned().collect();
        if new.is_empty() {
            return Ok(());
        }
        self.violations.extend(new);
        let json = serde_json::to_vec_pretty(&self.violations).cannot("record the violations")?;
        files::replace_durably(&self.folder("")?.join(VIOLATIONS), &json)
    }

    fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.dir.join(name);
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).cannot_at("create", &folder)?;
        Ok(folder)
    }
}

impl Tracker {
    /// Puts back what a rollback removed, and gives the paths. What that overwrites is saved in `save_dir/replaced`.
    pub fn restore_saved(&mut self, save_dir: &Path) -> Result<Vec<String>> {
        if !self.checkout.root.is_dir() {
            return Err(Error::not_found(format!("the work tree {} is gone", self.checkout.root.display()))
                .hint(format!("copies of the files are in {}", save_dir.join("files").display())));
        }
        let entries: Vec<_> = Saved::open(&self.store, save_dir)?.entries.into_values().collect();
        let unused = |attempt| Some(save_dir.join(format!("replaced/{attempt}"))).filter(|dir| !dir.exists());
        let mut replaced = Saved::open(&self.store, &(1..).find_map(unused).unwrap_or_default())?;
        self.save_current(&entries, &[], &mut replaced)?;
        self.write_entries(&self.checkout.root, &entries, &mut |_| Ok(None))?;
        Ok(entries.iter().map(|entry| self.shown(&entry.path)).collect())
    }

    /// Makes the files and HEAD as they were at a snapshot, having saved in `save_dir` the files that differ.
    pub fn reset_to(&mut self, snapshot: &str, save_dir: &Path) -> Result<SnapshotId> {
        if self.ledger.first.is_empty() {
            self.snapshot()?;
        }
        let target = self.load(snapshot)?;
        let refs = target.state.refs.first().cloned().unwrap_or_default();
        if self.checkout.is_in_place() && self.head_branch()?.unwrap_or_default() != refs.head {
            return Err(Error::conflict("the checkout is on another branch than it was at that step")
                .hint("switch back to the branch that the run worked on, then try again"));
        }
        let mut saved = Saved::open(&self.store, save_dir)?;
        let now = self.survey(&target.state.rules, true)?;
        let mut deltas = listing::compare(&self.store, &target.tree, &now.tree)?;
        // In another run's snapshot, a submodule's `.git` points into that run's worktree.
        deltas.retain(|delta| split(delta.path()).1 != b".git" || !delta.before.exists());
        self.roll_back(&target, &deltas, &mut saved)?;
        let hollow = self.survey(&target.state.rules, true)?.hollow;
        self.restore_hollow_folders(&target, &hollow, &saved, &|_| false)?;
        self.move_head(&refs.commit)?;
        self.snapshot()
    }

    /// Makes another run's snapshots usable here. A fork does this, then [`Tracker::reset_to`] one of them.
    pub fn import(&mut self, other_store: &Path) -> Result<()> {
        if self.ledger.first.is_empty() {
            self.snapshot()?;
        }
        let other = Store::open(other_store, &self.checkout.repo.common_dir, self.store.format, true)?;
        self.store.import(&other)?;
        let ledger: Ledger = other.ledger()?;
        self.hold(Listing::load(&other, &ledger.held)?.into_values().collect())?;
        self.ledger.base = ledger.base;
        self.save_ledger()
    }

    pub(super) fn roll_back(&self, before: &Snapshot, deltas: &[Delta], saved: &mut Saved) -> Result<()> {
        let restorable = || deltas.iter().filter(|delta| delta.before.kind() != OPAQUE);
        let entries: Vec<_> = restorable().map(|delta| delta.before.clone()).collect();
        let folders: Vec<_> =
            restorable().map(|delta| delta.after.clone()).filter(|now| now.kind() == FOLDER).collect();
        crash_point("before-save");
        self.save_current(&entries, &folders, saved)?;
        let mut tree = Finder::new(&self.store, &before.tree);
        let mut modes = |path: &[u8]| Ok(Some(tree.find(path)?).filter(|old| old.kind() == FOLDER).map(|old| old.mode));
        self.write_entries(&self.checkout.root, &entries, &mut modes)
    }

    /// Saves all that writing `entries` would destroy: what is at their paths, inside them and in their way, whether
    /// ignored or not. `folders` are those whose modes will change.
    fn save_current(&self, entries: &[Entry], folders: &[Entry], saved: &mut Saved) -> Result<()> {
        let paths = || entries.iter().filter(|entry| entry.kind() != FOLDER).map(|entry| entry.path.as_slice());
        let mut current: BTreeMap<_, _> = paths().map(|path| (path.to_vec(), Entry::absent(path))).collect();
        let tree =
            Scan::new(&self.store, &self.checkout.root, &Sight::only(paths()), None).run(&mut Cache::default())?;
        let found = listing::compare(&self.store, b"", &tree)?.into_iter().map(|delta| delta.after);
        current.extend(found.chain(folders.iter().cloned()).map(|entry| (entry.path.clone(), entry)));
        // After a cut, the disk has a half-restored file and the record has the step's own.
        current.retain(|path, _| !saved.entries.contains_key(path));
        if current.is_empty() {
            return Ok(());
        }
        self.store.sync()?;
        self.write_copies(&saved.folder("files")?, current.values().cloned())?;
        saved.entries.extend(current);
        let listing = Listing { entries: saved.entries.values().cloned().collect() };
        files::replace_durably(&saved.dir.join(ENTRIES), &listing.encode_to_vec())
    }

    pub(super) fn keep_git_files(&self, site: &Site, deltas: &[Delta], saved: &Saved) -> Result<()> {
        if deltas.is_empty() {
            return Ok(());
        }
        let copy = |delta: &Delta| Entry { path: site.path_of(&delta.after.path), ..delta.after.clone() };
        self.write_copies(&saved.folder("git")?, deltas.iter().map(copy))
    }

    /// Copies are plain, private files: a link becomes its target's name, and `.git` becomes `dot-git`, so that
    /// nothing in a bundle leads out of it or is taken for a repository.
    fn write_copies(&self, dir: &Path, entries: impl Iterator<Item = Entry>) -> Result<()> {
        let writer = Writer::new(dir);
        for entry in entries.filter(Entry::has_content) {
            let names = entry.path.split(|&byte| byte == b'/');
            let names: Vec<&[u8]> = names.map(|name| if name == b".git" { b"dot-git" } else { name }).collect();
            writer.file(&names.join(&b'/'), 0o600, &mut |_| Ok(None), |file| self.store.copy_to(&entry.id, file))?;
        }
        Ok(())
    }

    /// Makes each path below `root` as its entry says.
    pub(super) fn write_entries(&self, root: &Path, entries: &[Entry], modes: &mut FolderModes) -> Result<()> {
        let writer = Writer::new(root);
        entries.iter().filter(|entry| !entry.exists()).try_for_each(|entry| writer.remove(&entry.path))?;
        for entry in entries {
            match entry.kind() {
                FILE => writer.file(&entry.path, entry.mode, modes, |file| {
                    crash_point("in-rollback");
                    self.store.copy_to(&entry.id, file)?;
                    file.sync_data().cannot("write a file")
                })?,
                LINK => writer.link(&entry.path, &self.store.get(&entry.id)?, modes)?,
                FOLDER => writer.folder(&entry.path, entry.mode)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Removes the empty folders that a step or its rollback left, and makes again those that it removed.
    pub(super) fn restore_hollow_folders(
        &self,
        before: &Snapshot,
        hollow_now: &[Entry],
        saved: &Saved,
        may_write: &dyn Fn(&[u8]) -> bool,
    ) -> Result<()> {
        let writer = Writer::new(&self.checkout.root);
        let mut tree = Finder::new(&self.store, &before.tree);
        let hollow_before: BTreeSet<_> = before.state.hollow.iter().map(|folder| &folder.path).collect();
        let emptied: BTreeSet<_> = saved.entries.keys().flat_map(|path| ancestors(path)).collect();
        for Entry { path, .. } in hollow_now.iter().rev() {
            let existed = hollow_before.contains(path) || tree.find(path)?.kind() == FOLDER;
            if !existed && (emptied.contains(path.as_slice()) || !may_write(path)) {
                writer.remove_if_empty(path)?;
            }
        }
        let out_of_bounds = before.state.hollow.iter().filter(|folder| !may_write(&folder.path));
        out_of_bounds.into_iter().try_for_each(|folder| writer.folder(&folder.path, folder.mode))
    }
}
