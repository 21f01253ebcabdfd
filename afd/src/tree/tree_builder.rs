//! Builds git trees with the git command and its filters, in an index that is not the user's.

use std::{
    collections::{BTreeMap, HashSet},
    ffi::OsStr,
    fs,
};

use git2::{Oid, Repository};
use tempfile::TempDir;

use super::{
    Tracker,
    git::{self, Git, nul_terminated},
    objects::{self, Merge, Version},
    paths::{as_path, text},
};
use crate::config::{Context, Error, Result};

const MANY_FILES: usize = 200;

/// How a tree differs from its parent.
#[derive(Default)]
pub(super) struct Edits {
    /// To be read from the work tree, through the filters.
    pub files: Vec<Vec<u8>>,
    pub versions: BTreeMap<Vec<u8>, Version>,
}

/// A private index. A reader's has private objects too.
pub(super) struct TreeBuilder {
    pub git: Git,
    pub objects: Repository,
    pub dir: TempDir,
}

impl TreeBuilder {
    pub fn tree(&self, parent: &str, edits: &Edits) -> Result<String> {
        if edits.files.is_empty() && edits.versions.is_empty() {
            return Ok(objects::tree(&self.objects, parent)?.id().to_string());
        }
        // With no stat data in the index, git reads every file that it is given, whatever its times say.
        self.git.run(&["read-tree", parent])?;
        set_versions(&self.git, &edits.versions, parent.len())?;
        // Files over this threshold go into one pack, which is much quicker than an object file for each.
        let git = if edits.files.len() > MANY_FILES {
            &self.git.with_config("core.bigFileThreshold", "1")
        } else {
            &self.git
        };
        git.feed(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], nul_terminated(&edits.files))?;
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

impl Tracker {
    pub(super) fn tree_builder(&self) -> Result<TreeBuilder> {
        let parent = if self.store.read_only { std::env::temp_dir() } else { self.store.dir.clone() };
        let dir = TempDir::with_prefix_in("builder-", &parent).cannot_at("write in", &parent)?;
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
            // libgit2 looks for new packs only where their folder was there from the start.
            let made = ["info", "pack"].iter().try_for_each(|folder| fs::create_dir_all(private.join(folder)));
            made.and_then(|()| fs::write(private.join("info/alternates"), alternates)).cannot_at("create", private)?;
            git = git.with_env("GIT_OBJECT_DIRECTORY", private);
        }
        let objects = objects::view(&self.checkout.repo.common_dir, self.store.format, private.as_deref())?;
        Ok(TreeBuilder { git, objects, dir })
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
