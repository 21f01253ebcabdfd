//! Paths inside a tree are bytes joined by `/`, as in git, because a name need not be UTF-8.

use std::{ffi::OsStr, fs, io, os::unix::ffi::OsStrExt, path::Path};

use bstr::ByteSlice;

use crate::config::{Context, Result};

pub fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn as_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub fn join(dir: &[u8], name: &[u8]) -> Vec<u8> {
    if dir.is_empty() { name.to_vec() } else { [dir, name].join(&b'/') }
}

/// The folder and the name.
pub fn split(path: &[u8]) -> (&[u8], &[u8]) {
    path.rsplit_once_str("/").unwrap_or((b"", path))
}

/// The folders that hold `path`, outermost first.
pub fn ancestors(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    memchr::memchr_iter(b'/', path).map(|end| &path[..end])
}

/// The folders that hold `path`, and then `path`.
pub fn lineage(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    ancestors(path).chain([path])
}

/// The records of a git command run with `-z`.
pub fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split_str("\0").filter(|record| !record.is_empty())
}

/// The path as text. A byte that is not UTF-8 reads `\xNN`, so different names stay different.
pub fn text(path: &[u8]) -> String {
    path.utf8_chunks().map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}

/// The path as seen from `subfolder`, with `../` for what lies outside it.
pub fn shown(subfolder: &Path, path: &[u8]) -> String {
    for (levels_up, folder) in subfolder.ancestors().enumerate() {
        if let Ok(rest) = as_path(path).strip_prefix(folder) {
            let shown = "../".repeat(levels_up) + &text(as_bytes(rest));
            return if shown.is_empty() { ".".into() } else { shown };
        }
    }
    text(path)
}

pub fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
        read => read.map(Some).cannot_at("read", path),
    }
}
