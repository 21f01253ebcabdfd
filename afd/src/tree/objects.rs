//! Reading git's objects in this process.

use std::{cell::RefCell, collections::HashMap, path::Path};

use git2::{MergeFileInput, ObjectFormat, Odb, Oid, Repository, RepositoryOpenFlags, Tree};

use super::paths::{as_path, split};
use crate::config::{Context, Result};

/// Past this size a file is streamed, and neither diffed nor merged.
pub const LARGE_BYTES: u64 = 8 * 1024 * 1024;
pub const SUBMODULE_MODE: i32 = 0o160000;
const TREE_MODE: i32 = 0o040000;

/// A path's mode and object in a git tree. `None` is a path that is absent.
pub type Version = Option<(i32, Oid)>;

/// Opens a git folder by its path, without a look at any `.git` file that an agent could have rewritten.
pub fn open(git_dir: &Path) -> Result<Repository> {
    let flags = RepositoryOpenFlags::NO_SEARCH | RepositoryOpenFlags::NO_DOTGIT | RepositoryOpenFlags::BARE;
    Repository::open_ext(git_dir, flags, std::iter::empty::<&Path>()).cannot_at("open the repository", git_dir)
}

pub fn database(common_dir: &Path, format: ObjectFormat) -> Result<Odb<'static>> {
    let database = Odb::new_ext(format).cannot("create an object database")?;
    let objects = common_dir.join("objects");
    database.add_disk_alternate(&objects.to_string_lossy()).cannot_at("open", &objects)?;
    Ok(database)
}

/// The repository's objects and those in `extra`, with no config or attributes to change how they read. What is
/// written stays in memory.
pub fn view(common_dir: &Path, format: ObjectFormat, extra: Option<&Path>) -> Result<Repository> {
    let database = database(common_dir, format)?;
    if let Some(extra) = extra {
        database.add_disk_alternate(&extra.to_string_lossy()).cannot_at("open", extra)?;
    }
    database.add_new_mempack_backend(1000).cannot("create an object database")?;
    Repository::from_odb(database).cannot_at("open", common_dir)
}

/// The tree that a commit's or a tree's id names.
pub fn tree<'a>(repository: &'a Repository, sha: &str) -> Result<Tree<'a>> {
    let oid = Oid::from_str_ext(sha, repository.object_format());
    oid.and_then(|oid| repository.find_object(oid, None)?.peel_to_tree()).cannot(format_args!("read commit {sha}"))
}

/// Finds paths in one git tree. It keeps each folder, as libgit2 would parse a large one anew for every path.
pub struct Versions<'a> {
    repository: &'a Repository,
    folders: RefCell<HashMap<Vec<u8>, Option<Tree<'a>>>>,
}

impl<'a> Versions<'a> {
    pub fn of(repository: &'a Repository, sha: &str) -> Result<Self> {
        Ok(Self { repository, folders: RefCell::new([(Vec::new(), Some(tree(repository, sha)?))].into()) })
    }

    pub fn get(&self, path: &[u8]) -> Result<Version> {
        Ok(self.entry(path)?.filter(|(mode, _)| *mode != TREE_MODE))
    }

    fn entry(&self, path: &[u8]) -> Result<Version> {
        let (folder, name) = split(path);
        if !self.folders.borrow().contains_key(folder) {
            let found = self.entry(folder)?.filter(|(mode, _)| *mode == TREE_MODE);
            let tree = found.map(|(_, oid)| self.repository.find_tree(oid)).transpose();
            self.folders.borrow_mut().insert(folder.into(), tree.cannot_at("look up", as_path(path))?);
        }
        let folders = self.folders.borrow();
        Ok(folders[folder]
            .as_ref()
            .and_then(|tree| tree.get_name_bytes(name))
            .map(|entry| (entry.filemode(), entry.id())))
    }
}

/// Each path that differs between two trees, with both its versions.
pub fn changed(repository: &Repository, from: &str, to: &str) -> Result<Vec<(Vec<u8>, Version, Version)>> {
    let (from, to) = (tree(repository, from)?, tree(repository, to)?);
    let mut options = git2::DiffOptions::new();
    let diff = repository.diff_tree_to_tree(Some(&from), Some(&to), Some(options.include_typechange(true)));
    let side = |file: git2::DiffFile| (!file.id().is_zero()).then(|| (i32::from(file.mode()), file.id()));
    let change = |delta: git2::DiffDelta| {
        Some((delta.new_file().path_bytes()?.to_vec(), side(delta.old_file()), side(delta.new_file())))
    };
    Ok(diff.cannot("compare two commits")?.deltas().filter_map(change).collect())
}

pub enum Merge {
    /// One of the versions that were given.
    Is(Version),
    /// A mode, and content that is in no object yet.
    New(i32, Vec<u8>),
    Conflict,
}

/// Carries the change from `ancestor` to `theirs` over to `ours`, with no merge driver.
pub fn merge(repository: &Repository, ancestor: Version, ours: Version, theirs: Version) -> Result<Merge> {
    if ancestor == ours {
        return Ok(Merge::Is(theirs));
    }
    if ancestor == theirs || ours == theirs {
        return Ok(Merge::Is(ours));
    }
    let is_file = |(mode, _): &(i32, Oid)| mode & 0o170000 == 0o100000;
    let [Some(ancestor), Some(ours), Some(theirs)] = [ancestor, ours, theirs].map(|side| side.filter(is_file)) else {
        return Ok(Merge::Conflict);
    };
    let read = |oid| repository.find_blob(oid).cannot("read a file to merge");
    let blobs = [read(ancestor.1)?, read(ours.1)?, read(theirs.1)?];
    if blobs.iter().any(|blob| blob.is_binary()) {
        return Ok(Merge::Conflict);
    }
    let [base, left, right] = blobs.each_ref().map(|blob| {
        let mut input = MergeFileInput::new();
        input.content(blob.content());
        input
    });
    let merged = git2::merge_file(&base, &left, &right, None).cannot("merge a file")?;
    let mode = if ancestor.0 == ours.0 { theirs.0 } else { ours.0 };
    Ok(if merged.is_automergeable() { Merge::New(mode, merged.content().into()) } else { Merge::Conflict })
}
