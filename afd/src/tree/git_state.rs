//! Reads git's own state: the files that steer it, its refs, and what its index lists.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;
use git2::{ErrorCode, Repository};

use super::{
    Tracker,
    cache::{Cache, Stamp},
    checkout::RUN_BRANCHES,
    objects,
    paths::{as_bytes, as_path, join, read_if_present, text},
    scan::Scan,
    sight::Sight,
    snapshot::{Area, Nested, Refs, Rules, Stash, State},
    store::Id,
};
use crate::config::{Context, Result};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// The `.git` file that ties a worktree to its repository.
    Link,
    /// What belongs to one work tree.
    Own,
    /// Config and hooks.
    Common,
}

/// What git leaves behind while it works, or when a merge or rebase stops. Putting these back is nobody's fault.
pub const WORKING_FILES: [&str; 10] = [
    "index",
    "index.lock",
    "HEAD.lock",
    "MERGE_HEAD",
    "MERGE_MSG",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
];

impl Role {
    fn names(self) -> Vec<&'static str> {
        match self {
            Self::Link => vec![".git"],
            Self::Own => {
                [["HEAD", "commondir", "config.worktree", "info/sparse-checkout"].as_slice(), &WORKING_FILES].concat()
            }
            Self::Common => vec!["config", "hooks", "info/exclude", "info/attributes"],
        }
    }
}

/// A place where git keeps some of its state.
pub struct Site {
    pub role: Role,
    /// The work tree that it belongs to, below the top folder.
    pub work_tree: Vec<u8>,
    pub dir: PathBuf,
}

impl Site {
    pub fn name(&self) -> String {
        format!("{:?}:{}", self.role, text(&self.work_tree))
    }

    /// Where a user would look for one of its files.
    pub fn path_of(&self, file: &[u8]) -> Vec<u8> {
        if self.role == Role::Link { file.into() } else { join(&join(&self.work_tree, b".git"), file) }
    }
}

/// What keeps reading git's state cheap from one snapshot to the next.
#[derive(Default)]
pub struct GitReader {
    caches: HashMap<String, Cache>,
    repositories: HashMap<PathBuf, Repository>,
    /// The stamps of the index files, and the id of what they list.
    tracked: Option<(Vec<Area>, Id)>,
}

impl Tracker {
    /// Everything in a snapshot's state but what a scan of the work tree finds.
    pub(super) fn read_git_state(&mut self) -> Result<State> {
        let areas: Vec<_> = self.sites().iter().map(|site| self.read_area(site)).collect::<Result<_>>()?;
        let mut excludes = Vec::new();
        let info = self.checkout.repo.common_dir.join("info/exclude");
        for file in self.checkout.settings.global_excludes.iter().chain([&info]) {
            excludes.extend(read_if_present(file)?.unwrap_or_default());
            excludes.push(b'\n');
        }
        let rules = Rules { excludes: self.store.put(&excludes)?, tracked: self.read_tracked(&areas)?, files: vec![] };
        let refs = self.repositories().iter().map(|repository| self.read_refs(repository)).collect::<Result<_>>()?;
        Ok(State { rules, hollow: Vec::new(), areas, refs })
    }

    /// The run's repository, and then those nested in it that still exist.
    pub(super) fn repositories(&self) -> Vec<Nested> {
        let own = Nested { path: Vec::new(), git_dir: as_bytes(&self.checkout.git_dir).into() };
        let is_there = |nested: &&Nested| as_path(&nested.git_dir).symlink_metadata().is_ok_and(|dir| dir.is_dir());
        [own].into_iter().chain(self.ledger.nested.iter().filter(is_there).cloned()).collect()
    }

    pub(super) fn sites(&self) -> Vec<Site> {
        let site = |role, work_tree: &[u8], dir: &Path| Site { role, work_tree: work_tree.into(), dir: dir.into() };
        let mut sites = Vec::new();
        if self.checkout.git_dir != self.checkout.root.join(".git") {
            sites.push(site(Role::Link, b"", &self.checkout.root));
        }
        for Nested { path, git_dir } in self.repositories() {
            let common = if path.is_empty() { &self.checkout.repo.common_dir } else { as_path(&git_dir) };
            sites.extend([site(Role::Common, &path, common), site(Role::Own, &path, as_path(&git_dir))]);
        }
        sites
    }

    pub(super) fn read_area(&mut self, site: &Site) -> Result<Area> {
        let sight = Sight::only(site.role.names().into_iter().map(str::as_bytes));
        let cache = self.git_reader.caches.entry(site.name()).or_default();
        let tree = Scan::new(&self.store, &site.dir, &sight, None).run(cache)?;
        let index = (site.role == Role::Own).then(|| nix::sys::stat::lstat(&site.dir.join("index")).ok()).flatten();
        Ok(Area { name: site.name(), tree, index_time: index.map_or(0, |stat| Stamp::of(&stat).modified) })
    }

    /// The id of the index's paths, blobs and flags. Git is asked only when one of its files has changed.
    pub(super) fn read_tracked(&mut self, areas: &[Area]) -> Result<Id> {
        if self.git_reader.tracked.is_none() && !self.ledger.last.is_empty() {
            let last = self.load(&self.ledger.last)?.state;
            self.git_reader.tracked = Some((last.areas, last.rules.tracked));
        }
        if let Some((_, id)) = self.git_reader.tracked.as_ref().filter(|(known, _)| known == areas) {
            return Ok(id.clone());
        }
        let listing =
            self.git.with_config("submodule.active", ".").run(&["ls-files", "-zvs", "--recurse-submodules"])?;
        let id = self.store.put(&listing)?;
        self.git_reader.tracked = Some((areas.into(), id.clone()));
        Ok(id)
    }

    pub(super) fn read_refs(&mut self, Nested { path, git_dir }: &Nested) -> Result<Refs> {
        let git_dir = as_path(git_dir);
        let repository = match self.git_reader.repositories.remove(git_dir) {
            Some(repository) => repository,
            None => objects::open(git_dir)?,
        };
        let own_branch = self.checkout.branch_ref().filter(|_| path.is_empty());
        let refs = refs_of(&repository, own_branch).cannot_at("read the refs of", git_dir)?;
        self.git_reader.repositories.insert(git_dir.into(), repository);
        Ok(Refs { path: path.clone(), ..refs })
    }

    /// Notes the repositories that the last scan came across. Only for a tree that no agent has touched yet, as a
    /// `.git` file can point anywhere. Says whether there were new ones.
    pub(super) fn find_nested_repositories(&mut self) -> bool {
        let known = self.ledger.nested.len();
        for path in self.nested_work_trees() {
            let Ok(repository) = Repository::open(self.checkout.root.join(as_path(&path))) else { continue };
            // Another worktree kept inside this one has a life of its own.
            if !repository.is_worktree() && self.ledger.nested.iter().all(|nested| nested.path != path) {
                let git_dir: PathBuf = repository.path().components().collect();
                self.ledger.nested.push(Nested { path, git_dir: as_bytes(&git_dir).into() });
            }
        }
        self.ledger.nested.len() > known
    }
}

/// A worktree run answers for `own_branch` alone. Otherwise every branch counts, but those of other runs.
pub(super) fn refs_of(repository: &Repository, own_branch: Option<String>) -> Result<Refs, git2::Error> {
    let target = |name: &str| match repository.refname_to_id(name) {
        Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
        found => found.map(|oid| Some(oid.to_string())),
    };
    let mut refs = Refs { commit: target("HEAD")?.unwrap_or_default(), ..Refs::default() };
    refs.head = repository.find_reference("HEAD")?.symbolic_target_bytes().map(text).unwrap_or_default();
    let names = match own_branch {
        Some(name) => vec![name],
        None => {
            let mut branches = repository.references_glob("refs/heads/*")?;
            let names = branches.names().flatten().filter(|name| !name.starts_with(RUN_BRANCHES) || *name == refs.head);
            names.map(String::from).collect()
        }
    };
    for name in names {
        refs.branches.extend(target(&name)?.map(|commit| (name, commit)));
    }
    // Asking for a reflog that does not exist would create it.
    if repository.reference_has_log("refs/stash")? {
        let stash = |entry: git2::ReflogEntry| Stash {
            commit: entry.id_new().to_string(),
            message: entry.message_bytes().unwrap_or_default().to_str_lossy().into(),
        };
        refs.stashes = repository.reflog("refs/stash")?.iter().map(stash).collect();
    }
    Ok(refs)
}
