//! Copies files that git does not carry, such as `.env`, from the user's checkout into a new worktree.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;
use walkdir::WalkDir;

use super::{
    Checkout,
    git::Git,
    globs::Globs,
    paths::{as_bytes, as_path, read_if_present, records},
    sight::compile_rules,
    writer::Writer,
};
use crate::config::{Context, Result};

/// Copies the untracked files that `globs` name and the ignored ones that `.worktreeinclude` names. Gives their
/// paths, with a folder that is copied whole standing for all that is in it.
pub fn copy_in(checkout: &Checkout, globs: &[String], users_git: &Git) -> Result<Vec<PathBuf>> {
    let top = &checkout.repo.top;
    let include = read_if_present(&top.join(".worktreeinclude"))?;
    if globs.is_empty() && include.is_none() {
        return Ok(Vec::new());
    }
    let untracked = ["ls-files", "-z", "--others", "--directory"];
    let ignored = users_git.run(&[untracked.as_slice(), &["--ignored", "--exclude-standard"]].concat())?;
    let mut found = BTreeSet::new();
    if !globs.is_empty() {
        let globs = Globs::new(globs, &checkout.repo.subfolder)?;
        let listed = [users_git.run(&untracked)?, ignored.clone()].concat();
        find(top, &listed, &globs, &|path, _| globs.covers(path), &mut found)?;
    }
    if let Some(include) = include {
        let rules = compile_rules(&include, checkout.settings.ignore_case)?;
        let is_glob = |line: &String| Globs::new(std::slice::from_ref(line), Path::new("")).is_ok();
        let lines: Vec<_> =
            include.lines().map(|line| line.to_str_lossy().replace('\u{feff}', "")).filter(is_glob).collect();
        let wanted = |path: &[u8], is_dir| rules.matched_path_or_any_parents(as_path(path), is_dir).is_ignore();
        find(top, &ignored, &Globs::new(&lines, Path::new(""))?, &wanted, &mut found)?;
    }
    let mut copied = Vec::new();
    for path in found.iter().filter(|path| !path.ancestors().skip(1).any(|above| found.contains(above))) {
        copy(checkout, path, &mut copied)?;
    }
    Ok(copied)
}

/// Searches the paths that git `listed`, entering only the folders that `globs` point into.
fn find(
    top: &Path,
    listed: &[u8],
    globs: &Globs,
    wanted: &dyn Fn(&[u8], bool) -> bool,
    found: &mut BTreeSet<PathBuf>,
) -> Result<()> {
    for start in records(listed) {
        let start = top.join(as_path(start.strip_suffix(b"/").unwrap_or(start)));
        let mut walk = WalkDir::new(&start).follow_root_links(false).into_iter();
        while let Some(entry) = walk.next() {
            let entry = entry.cannot_at("search", &start)?;
            let path = entry.path().strip_prefix(top).cannot_at("search", &start)?;
            let is_dir = entry.file_type().is_dir();
            let is_wanted = wanted(as_bytes(path), is_dir);
            if is_wanted {
                found.insert(path.into());
            }
            if is_dir && (is_wanted || !globs.reaches(as_bytes(path))) {
                walk.skip_current_dir();
            }
        }
    }
    Ok(())
}

/// Copies one file or folder. What the base commit has there is left as it is.
fn copy(checkout: &Checkout, path: &Path, copied: &mut Vec<PathBuf>) -> Result<()> {
    let (top, writer) = (&checkout.repo.top, Writer::new(&checkout.root));
    let is_free = |path: &Path| checkout.root.join(path).symlink_metadata().is_err();
    let whole = is_free(path);
    // A link that is asked for by name gives its content: through a copy of the link, a step would write the original.
    for entry in WalkDir::new(top.join(path)).follow_root_links(top.join(path).exists()) {
        let entry = entry.cannot_at("copy", path)?;
        let (source, is_link) = (entry.path(), entry.file_type().is_symlink());
        let inner = source.strip_prefix(top).cannot_at("copy", path)?;
        let inner = &inner.components().collect::<PathBuf>();
        if !is_free(inner) {
            continue;
        }
        if is_link && (entry.depth() > 0 || !source.exists()) {
            writer.link(as_bytes(inner), as_bytes(&fs::read_link(source).cannot_at("read", source)?), &mut |_| {
                Ok(None)
            })?;
        } else if source.is_file() {
            let mut file = File::open(source).cannot_at("read", source)?;
            let mode = file.metadata().cannot_at("read", source)?.permissions().mode();
            let fill = |copy: &mut File| io::copy(&mut file, copy).map(drop).cannot_at("copy", source);
            writer.file(as_bytes(inner), mode, &mut |_| Ok(None), fill)?;
        } else {
            continue;
        }
        if !whole {
            copied.push(inner.clone());
        }
    }
    copied.extend(whole.then(|| path.into()));
    Ok(())
}
