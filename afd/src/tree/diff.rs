//! The difference between two git trees, as a list of files and as patches.
//!
//! No attributes or config apply, so nothing that an agent wrote can hide a change or run a diff driver.

use std::collections::HashSet;

use git2::{Delta, DiffFindOptions, DiffOptions, Patch, Repository};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{
    objects::{self, LARGE_BYTES},
    paths::text,
};
use crate::config::{Context, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileStatus {
    Added,
    Modified,
    Deleted,
    Renamed,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileDiff {
    /// From the repository's top folder, as in the patch.
    pub path: String,
    /// Where a renamed file was.
    pub old_path: Option<String>,
    pub status: FileStatus,
    pub added: usize,
    pub removed: usize,
    /// Also true of a file that is too large to compare.
    pub binary: bool,
}

pub struct Diff {
    pub(super) objects: Repository,
    pub(super) from: String,
    pub(super) to: String,
    /// Holds the objects of uncommitted work.
    pub(super) _private: Option<TempDir>,
}

impl FileStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Modified => "modified",
            Self::Deleted => "deleted",
            Self::Renamed => "renamed",
        }
    }
}

impl Diff {
    pub fn files(&self) -> Result<Vec<FileDiff>> {
        Ok(self.patches(&[], false)?.into_iter().map(|(file, _)| file).collect())
    }

    /// The files in `only`, or all if it is empty, each with its unified patch if that is wanted. No other file's
    /// lines are compared. A patch is bytes, since files need not be UTF-8.
    pub fn patches(&self, only: &[String], with_patch: bool) -> Result<Vec<(FileDiff, Vec<u8>)>> {
        let diff = self.compare()?;
        let only: HashSet<&String> = only.iter().collect();
        let is_wanted = |delta: &git2::DiffDelta| only.is_empty() || only.contains(&path_of(&delta.new_file()));
        let mut files: Vec<(FileDiff, Vec<u8>)> = Vec::new();
        for (index, _) in diff.deltas().enumerate().filter(|(_, delta)| is_wanted(delta)) {
            let Some(mut patch) = Patch::from_diff(&diff, index).cannot("compare a file")? else { continue };
            let text = if with_patch { patch.to_buf().cannot("write a patch")?.to_vec() } else { Vec::new() };
            let file = describe(&patch)?;
            match files.last_mut().filter(|(last, _)| last.path == file.path) {
                // A file that became a link is a deletion and an addition in the patch, and one file here.
                Some((last, last_text)) => {
                    last.status = FileStatus::Modified;
                    last.added += file.added;
                    last.removed += file.removed;
                    last_text.extend(text);
                }
                None => files.push((file, text)),
            }
        }
        Ok(files)
    }

    fn compare(&self) -> Result<git2::Diff<'_>> {
        let (from, to) = (objects::tree(&self.objects, &self.from)?, objects::tree(&self.objects, &self.to)?);
        let mut options = DiffOptions::new();
        options.max_size(LARGE_BYTES as i64).indent_heuristic(true).id_abbrev(12);
        let mut diff =
            self.objects.diff_tree_to_tree(Some(&from), Some(&to), Some(&mut options)).cannot("compare two trees")?;
        diff.find_similar(Some(DiffFindOptions::new().renames(true).rename_limit(100))).cannot("find renames")?;
        Ok(diff)
    }
}

fn path_of(file: &git2::DiffFile) -> String {
    text(file.path_bytes().unwrap_or_default())
}

fn describe(patch: &Patch) -> Result<FileDiff> {
    let (delta, (_, added, removed)) = (patch.delta(), patch.line_stats().cannot("compare a file")?);
    let status = match delta.status() {
        Delta::Added => FileStatus::Added,
        Delta::Deleted => FileStatus::Deleted,
        Delta::Renamed => FileStatus::Renamed,
        _ => FileStatus::Modified,
    };
    let old_path = (status == FileStatus::Renamed).then(|| path_of(&delta.old_file()));
    Ok(FileDiff {
        path: path_of(&delta.new_file()),
        old_path,
        status,
        added,
        removed,
        binary: delta.flags().is_binary(),
    })
}
