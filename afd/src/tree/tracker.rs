//! A run's view of its tree: takes snapshots and compares them.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use prost::Message;

use super::{
    Change, Checkout, SnapshotId,
    cache::{self, Cache, Stamp},
    git::Git,
    git_state::GitReader,
    globs::Globs,
    listing::{self, Delta, Entry, FOLDER, Listing, kind_of},
    paths::{self, as_bytes, as_path, join},
    scan::Scan,
    seed::Seed,
    sight::{Exceptions, PathSet, Sight},
    snapshot::{Ledger, Rules, Snapshot, State},
    store::{Id, Store},
    threads::side_by_side,
};
use crate::config::{Env, Error, Result, Workspace};

/// The stat cache is saved once this many files would otherwise be read again after a restart.
const SAVE_CACHE_AFTER: usize = 2_000;
/// How many scratch paths [`Tracker::unwatched`] names.
const NAMED_SCRATCH: usize = 8;

pub struct Tracker {
    pub(super) checkout: Checkout,
    pub(super) git: Git,
    /// Git in the user's own checkout.
    pub(super) users_git: Git,
    pub(super) store: Store,
    pub(super) ledger: Ledger,
    pub(super) exceptions: Exceptions,
    pub(super) git_reader: GitReader,
    cache: Option<Cache>,
    /// For the next scan, if it was loaded ahead.
    seed: Option<Seed>,
    /// What the cache's classes depend on, besides the ignore rules.
    cache_settings: Vec<u8>,
    unsaved_files: usize,
}

/// What one scan of the work tree found.
pub(super) struct Survey {
    pub tree: Id,
    pub rule_files: Vec<Entry>,
    pub hollow: Vec<Entry>,
}

impl Tracker {
    /// Opens the tracker of the one who runs the steps. Its first snapshot must come before any of them.
    pub fn open(checkout: &Checkout, workspace: &Workspace, store_dir: &Path, env: &Env) -> Result<Self> {
        Self::new(checkout, workspace, store_dir, env, false)
    }

    /// Opens a tracker for reading, at any time. It writes to neither the store nor the repository.
    pub fn inspect(checkout: &Checkout, workspace: &Workspace, store_dir: &Path, env: &Env) -> Result<Self> {
        Self::new(checkout, workspace, store_dir, env, true)
    }

    fn new(checkout: &Checkout, workspace: &Workspace, store_dir: &Path, env: &Env, read_only: bool) -> Result<Self> {
        let store = Store::open(store_dir, &checkout.repo.common_dir, checkout.object_format(), read_only)?;
        let protected = Globs::new(&workspace.protected, &checkout.repo.subfolder)?;
        let hooks = checkout.settings.hooks_in_tree.iter().filter(|_| checkout.is_in_place());
        let named = PathSet::new(checkout.copied.iter().chain(hooks).map(|path| as_bytes(path)));
        Ok(Self {
            checkout: checkout.clone(),
            git: checkout.git(env),
            users_git: Git::new(&checkout.repo.top, env),
            ledger: store.ledger()?,
            store,
            exceptions: Exceptions::new(protected, named, checkout.settings.ignore_case),
            git_reader: GitReader::default(),
            cache: None,
            seed: None,
            cache_settings: workspace.protected.join("\0").into_bytes(),
            unsaved_files: 0,
        })
    }

    /// Records the tree and git's state as they are now, durably.
    pub fn snapshot(&mut self) -> Result<SnapshotId> {
        self.snapshot_after(None, &|_| true)
    }

    /// Takes a snapshot, reusing a scan that was just made under the given rules if those still hold.
    pub(super) fn snapshot_after(
        &mut self,
        scanned: Option<(Survey, &Rules)>,
        may_write: &dyn Fn(&[u8]) -> bool,
    ) -> Result<SnapshotId> {
        let is_first = self.ledger.first.is_empty();
        let mut state = if is_first { self.read_git_state_and_seed()? } else { self.read_git_state()? };
        let still_holds = |(survey, rules): &(Survey, &Rules)| {
            (&rules.excludes, &rules.tracked, &rules.files)
                == (&state.rules.excludes, &state.rules.tracked, &survey.rule_files)
        };
        let survey = match scanned.filter(still_holds) {
            Some((survey, _)) => survey,
            None => self.survey(&state.rules, false)?,
        };
        if is_first && self.find_nested_repositories() {
            state = State { rules: state.rules, ..self.read_git_state()? };
        }
        (state.rules.files, state.hollow) = (survey.rule_files, survey.hollow);
        let snapshot = Snapshot { tree: survey.tree, state };
        let id = snapshot.save(&self.store)?;
        if is_first {
            self.refuse_to_watch_own_store(&snapshot.state.rules)?;
            (self.ledger.first, self.ledger.ready_at) = (id.clone(), cache::now());
        } else if id != self.ledger.last {
            self.hold_surfaced(&self.load(&self.ledger.last)?, &snapshot, may_write)?;
        }
        self.ledger.last.clone_from(&id);
        self.save_ledger()?;
        if is_first && !self.store.read_only {
            Seed::discard(&self.checkout);
        }
        if self.unsaved_files >= SAVE_CACHE_AFTER {
            self.save_cache()?;
        }
        Ok(id)
    }

    /// Each has git list the whole index.
    fn read_git_state_and_seed(&mut self) -> Result<State> {
        let (checkout, git) = (self.checkout.clone(), self.git.clone());
        let (state, seed) = side_by_side(|| self.read_git_state(), || Seed::load(&checkout, &git))?;
        self.seed = Some(seed?);
        state
    }

    /// The boundary would take the run's own record for the agent's doing, and roll it back.
    fn refuse_to_watch_own_store(&self, rules: &Rules) -> Result<()> {
        let store = self.store.dir.canonicalize().unwrap_or_default().join("pack");
        match store.strip_prefix(&self.checkout.root) {
            Ok(inside) if Sight::frozen(&self.exceptions, rules).watches(&self.store, as_bytes(inside))? => {
                Err(Error::invalid(format!(
                    "the run's record is inside the repository at {}",
                    self.checkout.root.display()
                ))
                .hint("set AF_HOME to a folder outside it, or add that folder to .gitignore"))
            }
            _ => Ok(()),
        }
    }

    /// Scans the work tree. With `frozen`, it goes by the `.gitignore` files in `rules`, not by those on disk.
    pub(super) fn survey(&mut self, rules: &Rules, frozen: bool) -> Result<Survey> {
        let in_store = |cache: &Cache| cache.store_length <= self.store.synced_length();
        let known =
            self.cache.take().or_else(|| Cache::load(&self.cache_path(), &self.cache_settings).filter(in_store));
        let seed = match self.seed.take() {
            None if known.is_none() => Some(Seed::load(&self.checkout, &self.git)?),
            seed => seed,
        };
        let sight = match frozen {
            true => Sight::frozen(&self.exceptions, rules),
            false => Sight::WorkTree { exceptions: &self.exceptions, rules, frozen: None },
        };
        let mut cache = known.unwrap_or_default();
        let scan = Scan::new(&self.store, &self.checkout.root, &sight, seed.as_ref());
        let mut survey = Survey { tree: scan.run(&mut cache)?, rule_files: Vec::new(), hollow: Vec::new() };
        self.unsaved_files += scan.refreshed();
        cache.root.each_folder(b"", &mut |path, folder| {
            if !folder.rules_file().is_empty() {
                survey.rule_files.push(Entry { id: folder.rules_file().into(), ..Entry::absent(path) });
            }
            if folder.id.is_empty() && !path.is_empty() {
                survey.hollow.push(Entry { mode: folder.mode, ..Entry::absent(path) });
            }
        });
        self.cache = Some(cache);
        Ok(survey)
    }

    /// The paths that differ between two snapshots. A file that only came to be ignored is not deleted.
    pub fn changes(&self, before: &str, after: &str) -> Result<Vec<Change>> {
        Ok(self.deltas(before, after)?.iter().map(|delta| self.change(delta)).collect())
    }

    pub(super) fn deltas(&self, before: &str, after: &str) -> Result<Vec<Delta>> {
        let (before, after) = (self.load(before)?, self.load(after)?);
        let sight = Sight::frozen(&self.exceptions, &after.state.rules);
        let mut deltas = Vec::new();
        for delta in listing::compare(&self.store, &before.tree, &after.tree)? {
            if delta.after.exists()
                || before.state.rules == after.state.rules
                || sight.watches(&self.store, delta.path())?
            {
                deltas.push(delta);
            }
        }
        Ok(deltas)
    }

    /// Says that what changed between two snapshots was `setup`'s doing, so that it never lands on the branch.
    /// Saying it again, as a resumed run does, changes nothing.
    pub fn mark_setup(&mut self, before: &str, after: &str) -> Result<()> {
        if self.ledger.after_setup == after {
            return Ok(());
        }
        self.ledger.after_setup = after.into();
        let written = self.deltas(before, after)?.into_iter().map(|delta| delta.after);
        self.hold(written.filter(|entry| entry.kind() != FOLDER).collect())?;
        self.find_nested_repositories();
        self.ledger.ready_at = cache::now();
        self.save_ledger()
    }

    /// A change to the ignore rules brings files into view that the boundary never judged. Those that the run did not
    /// write, or had no right to, are kept off the branch.
    fn hold_surfaced(&mut self, last: &Snapshot, now: &Snapshot, may_write: &dyn Fn(&[u8]) -> bool) -> Result<()> {
        if last.state.rules == now.state.rules {
            return Ok(());
        }
        let sight = Sight::frozen(&self.exceptions, &last.state.rules);
        let mut surfaced = Vec::new();
        for Delta { before, after } in listing::compare(&self.store, &last.tree, &now.tree)? {
            if before.exists() || sight.watches(&self.store, &after.path)? {
                continue;
            }
            let stat = nix::sys::stat::lstat(&self.checkout.root.join(as_path(&after.path)));
            if !may_write(&after.path) || stat.is_ok_and(|stat| Stamp::of(&stat).changed <= self.ledger.ready_at) {
                surfaced.push(after);
            }
        }
        self.hold(surfaced)
    }

    pub(super) fn held(&self) -> Result<BTreeMap<Vec<u8>, Entry>> {
        Listing::load(&self.store, &self.ledger.held)
    }

    pub(super) fn hold(&mut self, entries: Vec<Entry>) -> Result<()> {
        let mut held = self.held()?;
        held.extend(entries.into_iter().map(|entry| (entry.path.clone(), entry)));
        self.ledger.held = self.store.put(&Listing { entries: held.into_values().collect() }.encode_to_vec())?;
        Ok(())
    }

    /// A sentence on what the last scan left out, for the trace. `None` when it watched everything.
    pub fn unwatched(&self) -> Option<String> {
        let mut scratch = Vec::new();
        let mut count = 0;
        self.cache.as_ref()?.root.each_folder(b"", &mut |path, folder| {
            for child in folder.children.iter().filter(|child| child.scratch && child.name != b".git") {
                count += 1;
                if scratch.len() < NAMED_SCRATCH {
                    let slash = if kind_of(child.mode) == FOLDER { "/" } else { "" };
                    scratch.push(self.shown(&join(path, &child.name)) + slash);
                }
            }
        });
        let more = if count > scratch.len() { format!(" and {} more", count - scratch.len()) } else { String::new() };
        (count > 0).then(|| format!("ignored by git, so not watched: {}{more}", scratch.join(", ")))
    }

    /// The folders of the last scan that have a `.git` of their own.
    pub(super) fn nested_work_trees(&self) -> Vec<Vec<u8>> {
        let mut found = Vec::new();
        if let Some(cache) = &self.cache {
            cache.root.each_folder(b"", &mut |path, folder| {
                if !path.is_empty() && folder.child(b".git").is_some() {
                    found.push(path.to_vec());
                }
            });
        }
        found
    }

    pub(super) fn load(&self, id: &str) -> Result<Snapshot> {
        Snapshot::load(&self.store, id)
    }

    pub(super) fn save_ledger(&self) -> Result<()> {
        self.store.set_ledger(&self.ledger)
    }

    /// A path as users see it: relative to the workspace.
    pub(super) fn shown(&self, path: &[u8]) -> String {
        paths::shown(&self.checkout.repo.subfolder, path)
    }

    /// The commit that the run's work is measured from.
    pub fn base(&self) -> &str {
        if self.ledger.base.is_empty() { &self.checkout.base.sha } else { &self.ledger.base }
    }

    fn cache_path(&self) -> PathBuf {
        self.store.dir.join("stat-cache")
    }

    fn save_cache(&mut self) -> Result<()> {
        self.unsaved_files = 0;
        let path = self.cache_path();
        let Some(cache) = self.cache.as_mut().filter(|_| !self.store.read_only) else { return Ok(()) };
        self.store.sync()?;
        cache.store_length = self.store.synced_length();
        cache.save(&path, &self.cache_settings)
    }
}

impl Drop for Tracker {
    fn drop(&mut self) {
        if self.unsaved_files > 0
            && let Err(error) = self.save_cache()
        {
            tracing::warn!("{error}");
        }
    }
}
