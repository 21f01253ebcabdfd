//! Files in places that an agent can write, where any name may have become a link or a pipe.

use std::{
    fs::{File, OpenOptions},
    io::{self, Read},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use super::Turn;
use crate::config::{Error, Result, draft, limits};

/// Opens a regular file, and never waits.
pub fn open(path: &Path) -> Option<File> {
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
    file.metadata().ok()?.is_file().then_some(file)
}

/// The text of one of a CLI's settings files, or nothing if it cannot be read.
pub fn settings(path: &Path) -> String {
    open(path).and_then(|file| io::read_to_string(file.take(limits::CONFIG_BYTES as u64)).ok()).unwrap_or_default()
}

/// Where the turn's session keeps its file called `name`.
pub fn path(turn: &Turn, name: &str) -> PathBuf {
    turn.folder.join(format!("{}.{name}", turn.session.key))
}

/// Writes that file by rename, so that a link in its place is replaced and not followed. Returns it as an argument.
pub fn write(turn: &Turn, name: &str, content: impl Read) -> Result<String> {
    let path = path(turn, name);
    draft::replace(&path, content)?;
    argument(&path)
}

pub fn argument(path: &Path) -> Result<String> {
    let not_text = || Error::invalid(format!("the path {} is not UTF-8", path.display())).hint("rename the folder");
    path.to_str().map(str::to_owned).ok_or_else(not_text)
}
