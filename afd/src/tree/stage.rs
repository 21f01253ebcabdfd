//! Works out the git tree that holds the run's own work and nothing else, in an index that is not the user's.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    ffi::OsStr,
    fs,
};

use git2::{Oid, Repository};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{
    Tracker,
    git::{self, Git, nul_terminated},
    listing::{Entry, Finder, LINK},
    objects::{self, Merge, SUBMODULE_MODE, Version},
    paths::{ancestors, as_path, split, text},
};
use crate::config::{Context, Error, Result};

/// A change that no commit of the run can carry. It stays in the work tree.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeftOut {
    pub path: String,
    pub why: String,
}

pub(super) struct Staged {
    pub parent: String,
    pub tree: String,
    pub left_out: Vec<LeftOut>,
}

/// How a tree differs from its parent.
#[derive(Default)]
pub(super) struct Edits {
    /// To be read from the work tree, through the filters.
    pub files: Vec<Vec<u8>>,
    pub versions: BTreeMap<Vec<u8>, Version>,
}

/// A private index. A reader's has private objects too.
pub(super) struct Bench {
    pub git: Git,
    pub objects: Repository,
    pub dir: TempDir,
}

impl Bench {
    pub fn tree(&self, parent: &str, edits: &Edits) -> Result<String> {
        if edits.files.is_empty() && edits.versions.is_empty() {
            return Ok(objects::tree(&self.objects, parent)?.id().to_string());
        }
        // With no stat data in the index, git reads every file that it is given, whatever its times say.
        self.git.run(&["read-tree", parent])?;
        set_versions(&self.git, &edits.versions, parent.len())?;
        self.git
            .feed(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], nul_terminated(&edits.files))?;
        self.git.line(&["write-tree", "--missing-ok"])
    }

    /// Writes a blob. With a path, the content first goes through that path's filters.
    pub fn blob(&self, content: Vec<u8>, path: Option<&[u8]>) -> Result<Oid> {
        let mut args = ["hash-object", "-w", "--stdin"].map(OsStr::new).to_vec();
        args.extend(path.into_iter().flat_map(|path| [OsStr::new("--path"), as_path(path).as_os_str()]));
        let sha = git::line(&self.git.feed(&args, content)?);
        Oid::from_str_ext(&sha, self.objects.object_format()).cannot("read git's answer")
    }

    /// `None` is a conflict.
    pub fn merge(&self, ancestor: Version, ours: Version, theirs: Version) -> Result<Option<Version>> {
        Ok(match objects::merge(&self.objects, ancestor, ours, theirs)? {
            Merge::Is(version) => Some(version),
            Merge::New(mode, content) => Some(Some((mode, self.blob(content, None)?))),
            Merge::Conflict => None,
        })
    }
}

/// Sets entries of an index without a look at the work tree.
pub(super) fn set_versions(git: &Git, versions: &BTreeMap<Vec<u8>, Version>, sha_length: usize) -> Result<()> {
    let record = |(path, version): (&Vec<u8>, &Version)| {
        let fields =
            version.map_or(format!("0 {}\t", "0".repeat(sha_length)), |(mode, oid)| format!("{mode:o} {oid}\t"));
        [fields.as_bytes(), path].concat()
    };
    if !versions.is_empty() {
        let records: Vec<_> = versions.iter().map(record).collect();
        git.feed(&["update-index", "--add", "--replace", "-z", "--index-info"], nul_terminated(&records))?;
    }
    Ok(())
}

/// Whether the file's bytes are that very blob.
fn is_version(entry: &Entry, version: Version) -> bool {
    version.map_or(!entry.has_content(), |(mode, oid)| entry.id == oid.as_bytes() && entry.git_mode() == mode)
}

impl Tracker {
    pub(super) fn bench(&self) -> Result<Bench> {
        let parent = if self.store.read_only { std::env::temp_dir() } else { self.store.dir.clone() };
        let dir = TempDir::with_prefix_in("bench-", &parent).cannot_at("write in", &parent)?;
        let mut git = self
            .git
            .with_filters(&self.checkout.settings.filters)?
            .with_env("GIT_INDEX_FILE", dir.path().join("index"));
        for key in ["core.sparseCheckout", "core.splitIndex", "core.safecrlf"] {
            git = git.with_config(key, "false");
        }
        // A commit that the trace records must survive a power cut.
        git = git
            .with_config("core.fsyncMethod", "batch")
            .with_config("core.fsync", if self.store.read_only { "none" } else { "objects" });
        let private = self.store.read_only.then(|| dir.path().join("objects"));
        if let Some(private) = &private {
            let alternates = format!("{}\n", self.checkout.repo.common_dir.join("objects").display());
            let made = fs::create_dir_all(private.join("info"));
            made.and_then(|()| fs::write(private.join("info/alternates"), alternates)).cannot_at("create", private)?;
            git = git.with_env("GIT_OBJECT_DIRECTORY", private);
        }
        let objects = objects::view(&self.checkout.repo.common_dir, self.store.format, private.as_deref())?;
        Ok(Bench { git, objects, dir })
    }

    pub(super) fn tip(&self) -> Result<String> {
        self.checkout.tip()?.ok_or_else(|| {
            let branch = self.checkout.branch.as_deref().unwrap_or("that the checkout is on");
            Error::conflict(format!("the branch {branch} is gone")).hint("create it again, or start a new run")
        })
    }

    /// The run's work on top of its branch. `only` limits it to some paths, as [`Change`](super::Change) spells them.
    pub(super) fn stage(&mut self, bench: &Bench, only: Option<&[String]>) -> Result<Staged> {
        // With no record of how the tree began, every file in it may be work.
        let first_id = Some(self.ledger.first.clone()).filter(|id| !id.is_empty());
        let now_id = self.snapshot()?;
        let (now, parent, held) = (self.load(&now_id)?, self.tip()?, self.held()?);
        let first =
            first_id.as_deref().map(|id| self.load(id)).transpose()?.map(|first| first.tree).unwrap_or_default();
        let deltas = match &first_id {
            Some(id) => self.deltas(id, &now_id)?,
            None => super::listing::compare(&self.store, b"", &now.tree)?,
        };
        let mut paths: BTreeSet<_> = deltas.iter().map(|delta| delta.path().to_vec()).collect();
        // An earlier commit may have a change that has been undone since.
        paths.extend(
            objects::changed(&bench.objects, &self.checkout.base.sha, &parent)?.into_iter().map(|change| change.0),
        );
        let only: Option<HashSet<&String>> = only.map(|only| only.iter().collect());
        paths.retain(|path| {
            !self.checkout.is_copied(path) && only.as_ref().is_none_or(|only| only.contains(&self.shown(path)))
        });

        let (tip, base) =
            (objects::tree(&bench.objects, &parent)?, objects::tree(&bench.objects, &self.checkout.base.sha)?);
        let (mut files, mut first) = (Finder::new(&self.store, &now.tree), Finder::new(&self.store, &first));
        let (mut edits, mut left_out) = (Edits::default(), Vec::new());
        let mut leave_out = |path: &[u8], why: &str| left_out.push(LeftOut { path: self.shown(path), why: why.into() });
        let is_submodule = |path: &[u8]| matches!(objects::version(&tip, path), Ok(Some((SUBMODULE_MODE, _))));
        let is_repository =
            |path: &[u8]| self.ledger.nested.iter().any(|nested| nested.path == path) || is_submodule(path);
        for path in paths {
            let (file, committed, original) =
                (files.find(&path)?, objects::version(&tip, &path)?, objects::version(&base, &path)?);
            let at_first = first.find(&path)?;
            let start = held.get(&path).or(self.checkout.is_in_place().then_some(&at_first));
            let untouched = start.is_some_and(|start| (start.mode, &start.id) == (file.mode, &file.id));
            let outside_sparse = !file.exists() && !at_first.exists() && original.is_some();
            if file.ignored || outside_sparse || is_submodule(&path) || split(&path).1 == b".git" {
                continue;
            }
            if ancestors(&path).any(is_repository) {
                if !untouched {
                    leave_out(&path, "it is inside a submodule, so it has to be committed there");
                }
                continue;
            }
            if is_version(&file, committed) {
                continue;
            }
            let version = match start.filter(|start| !is_version(start, original) && !is_version(start, committed)) {
                Some(_) if untouched => original,
                Some(start) if file.has_content() => match self.own_part(bench, start, &file, original, committed)? {
                    Some(version) => version,
                    None => {
                        leave_out(&path, self.overlap());
                        continue;
                    }
                },
                _ if file.has_content() => {
                    edits.files.push(path);
                    continue;
                }
                _ => None,
            };
            if version != committed {
                edits.versions.insert(path, version);
            }
        }
        for refs in now.state.refs.iter().filter(|refs| !refs.path.is_empty() && !self.checkout.is_in_place()) {
            let commit = Oid::from_str_ext(&refs.commit, self.store.format).ok().map(|oid| (SUBMODULE_MODE, oid));
            if commit.is_some() && is_submodule(&refs.path) && objects::version(&tip, &refs.path)? != commit {
                edits.versions.insert(refs.path.clone(), commit);
            }
        }
        self.refuse_changed_filters(deltas.iter().map(|delta| delta.path()))?;
        Ok(Staged { tree: bench.tree(&parent, &edits)?, parent, left_out })
    }

    /// For a file that `setup` or the user had changed before the run did: the `original` with only the run's change.
    fn own_part(
        &self,
        bench: &Bench,
        start: &Entry,
        now: &Entry,
        original: Version,
        committed: Version,
    ) -> Result<Option<Version>> {
        if original.is_none() && committed.is_none() {
            return Ok(None);
        }
        let cleaned = |entry: &Entry| -> Result<Version> {
            let path = (entry.kind() != LINK).then_some(entry.path.as_slice());
            let blob = entry.has_content().then(|| bench.blob(self.store.get(&entry.id)?, path));
            Ok(blob.transpose()?.map(|oid| (entry.git_mode(), oid)))
        };
        let start = cleaned(start)?;
        bench.merge(start, if start == committed { committed } else { original }, cleaned(now)?)
    }

    fn overlap(&self) -> &'static str {
        match self.checkout.is_in_place() {
            true => "the run's change to it cannot be told apart from uncommitted work that was there before",
            false => "the run's change to it cannot be told apart from what setup wrote, or what was ignored before",
        }
    }

    /// A filter may be a script in the tree, which a step could have rewritten.
    pub(super) fn refuse_changed_filters<'a>(&self, changed: impl Iterator<Item = &'a [u8]>) -> Result<()> {
        let words = self.checkout.settings.filters.values().filter_map(|command| shlex::split(command)).flatten();
        let scripts: HashSet<String> = words.map(|word| word.trim_start_matches("./").into()).collect();
        match changed.map(text).find(|path| scripts.contains(path) && path.contains(['/', '.'])) {
            None => Ok(()),
            Some(script) => Err(Error::conflict(format!("the run changed {script}, which git would run as a filter"))
                .hint("read the change and commit it yourself; add the file to `protected` to keep agents off it")),
        }
    }
}
