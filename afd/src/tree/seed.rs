//! What lets a run's first snapshot lean on the repository instead of reading and copying every file.

use std::{collections::HashMap, fs, path::PathBuf};

use bstr::ByteSlice;

use super::{Checkout, cache::Stamp, git::Git, paths::records, store::Id};
use crate::config::{Context, Result};

/// Files that git writes out byte for byte: no filter, no `$Id$`, no other encoding, no CRLF.
const UNCONVERTED: [&str; 3] =
    [":(attr:!filter !ident !working-tree-encoding)", ":(exclude,attr:eol=crlf)", ":(exclude,attr:crlf)"];

pub struct Seed {
    /// Blobs of the base commit, by path. A file that has the same bytes need not be stored.
    blobs: HashMap<Vec<u8>, git2::Oid>,
    /// When git had finished writing exactly those blobs, if it was asked to.
    checked_out: Option<i64>,
}

impl Seed {
    fn note(checkout: &Checkout) -> PathBuf {
        checkout.git_dir.join("af-checked-out")
    }

    /// Notes that git has just written out the base commit. The note's own time is the proof's cut-off.
    pub fn record(checkout: &Checkout) -> Result<()> {
        if checkout.settings.converts_line_ends {
            return Ok(());
        }
        fs::write(Self::note(checkout), "").cannot_at("write", &Self::note(checkout))
    }

    pub fn load(checkout: &Checkout, git: &Git) -> Result<Self> {
        let changed = |path: PathBuf| nix::sys::stat::stat(&path).ok().map(|stat| Stamp::of(&stat).changed);
        // A later index need not list what was written.
        let checked_out =
            changed(Self::note(checkout)).filter(|&at| changed(checkout.git_dir.join("index")) <= Some(at));
        let (listing, sha_field) = match checked_out {
            Some(_) => (git.run(&[&["ls-files", "-z", "--stage", "--"], UNCONVERTED.as_slice()].concat())?, 1),
            None => (git.run(&["ls-tree", "-z", "-r", &checkout.base.sha])?, 2),
        };
        let blob = |record: &[u8]| {
            let (fields, path) = record.split_once_str("\t").filter(|_| record.starts_with(b"100"))?;
            let sha = fields.split_str(" ").nth(sha_field)?.to_str().ok()?;
            Some((path.to_vec(), git2::Oid::from_str_ext(sha, checkout.object_format()).ok()?))
        };
        let mut blobs = HashMap::with_capacity(memchr::memchr_iter(0, &listing).count());
        blobs.extend(records(&listing).filter_map(blob));
        if checkout.settings.ignore_case {
            // Of two paths that differ only in case, one was written over the other.
            let mut spellings: HashMap<Vec<u8>, usize> = HashMap::new();
            blobs.keys().for_each(|path| *spellings.entry(path.to_lowercase()).or_default() += 1);
            blobs.retain(|path, _| spellings[&path.to_lowercase()] == 1);
        }
        Ok(Self { blobs, checked_out })
    }

    /// Drops the note once it has served, before any step could write to it.
    pub fn discard(checkout: &Checkout) {
        fs::remove_file(Self::note(checkout)).ok();
    }

    pub fn blob(&self, path: &[u8]) -> Option<Id> {
        self.blobs.get(path).map(|oid| oid.as_bytes().into())
    }

    /// Whether a file is untouched since the checkout.
    pub fn is_pristine(&self, file: Stamp) -> bool {
        self.checked_out.is_some_and(|moment| file.settled_by(moment))
    }

    /// Moving a folder leaves the stamps of the files in it alone, so the folder must be as old as they are.
    pub fn is_pristine_folder(&self, folder: Stamp) -> bool {
        self.checked_out.is_some_and(|moment| folder.changed <= moment)
    }
}
