//! Writes into a tree without ever following a symlink.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

use nix::{
    fcntl::{OFlag, openat},
    sys::stat::{Mode, fchmod, mkdirat},
    unistd::{UnlinkatFlags, symlinkat, unlinkat},
};

use super::{
    folder::{Folder, WRITE, mode_of, permissions},
    listing::{FOLDER, kind_of},
    paths::{ancestors, as_path, split},
};
use crate::config::{Context, Error, Result};

/// Gives the mode for a folder that has to be made. `None` leaves it to the umask.
pub type FolderModes<'a> = dyn FnMut(&[u8]) -> Result<Option<u32>> + 'a;

pub struct Writer {
    root: PathBuf,
}

impl Writer {
    pub fn new(root: &Path) -> Self {
        Self { root: root.into() }
    }

    /// Writes a new file in place of whatever has the path, so that a hard link to the old one is left alone.
    pub fn file(
        &self,
        path: &[u8],
        mode: u32,
        modes: &mut FolderModes,
        fill: impl FnOnce(&mut File) -> Result<()>,
    ) -> Result<()> {
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        let create = |folder: &Folder, name: &[u8]| {
            folder.remove(name)?;
            Ok(File::from(openat(folder, name, flags, permissions(0o600))?))
        };
        let Some(mut file) = self.at(path, Some(modes), create)? else { return Ok(()) };
        fill(&mut file).map_err(|error| self.failed(path, error))?;
        fchmod(&file, permissions(mode)).cannot_at("write", &self.root.join(as_path(path)))
    }

    pub fn link(&self, path: &[u8], target: &[u8], modes: &mut FolderModes) -> Result<()> {
        let create = |folder: &Folder, name: &[u8]| {
            folder.remove(name)?;
            Ok(symlinkat(target, folder, name)?)
        };
        self.at(path, Some(modes), create).map(drop)
    }

    /// Sets a folder's mode, making it if nothing has its name and the folder above it is there.
    pub fn folder(&self, path: &[u8], mode: u32) -> Result<()> {
        let set = |folder: &Folder, name: &[u8]| {
            match folder.stat(name)? {
                None => mkdirat(folder, name, permissions(WRITE))?,
                Some(stat) if kind_of(mode_of(&stat)) != FOLDER => return Ok(()),
                Some(_) => {}
            }
            folder.set_mode(name, mode)
        };
        self.at(path, None, set).map(drop)
    }

    pub fn remove(&self, path: &[u8]) -> Result<()> {
        self.at(path, None, |folder, name| folder.remove(name)).map(drop)
    }

    pub fn remove_if_empty(&self, path: &[u8]) -> Result<()> {
        self.at(path, None, |folder, name| Ok(unlinkat(folder, name, UnlinkatFlags::RemoveDir).ok())).map(drop)
    }

    /// Acts on a name in its folder. With `modes`, missing folders are made, in place of anything else that has their
    /// names; without, a missing folder means that there is nothing to do.
    fn at<T>(
        &self,
        path: &[u8],
        mut modes: Option<&mut FolderModes>,
        act: impl FnOnce(&Folder, &[u8]) -> io::Result<T>,
    ) -> Result<Option<T>> {
        let full = self.root.join(as_path(path));
        let mut folder = Folder::open(&self.root).cannot_at("open", &self.root)?;
        for ancestor in ancestors(path) {
            let name = split(ancestor).1;
            let mut stat = folder.stat(name).cannot_at("write", &full)?;
            if stat.is_none_or(|stat| kind_of(mode_of(&stat)) != FOLDER) {
                let Some(modes) = &mut modes else { return Ok(None) };
                make_folder(&folder, name, modes(ancestor)?).cannot_at("write", &full)?;
                stat = folder.stat(name).cannot_at("write", &full)?;
            }
            let stat = stat.ok_or(io::ErrorKind::NotFound.into());
            folder = stat.and_then(|stat| folder.enter(name, &stat, WRITE)).cannot_at("write", &full)?;
        }
        act(&folder, split(path).1).map(Some).cannot_at("write", &full)
    }

    fn failed(&self, path: &[u8], error: Error) -> Error {
        Error { message: format!("{}: {}", self.root.join(as_path(path)).display(), error.message), ..error }
    }
}

fn make_folder(parent: &Folder, name: &[u8], mode: Option<u32>) -> io::Result<()> {
    parent.remove(name)?;
    mkdirat(parent, name, Mode::S_IRWXU | Mode::S_IRWXG | Mode::S_IRWXO)?;
    mode.map_or(Ok(()), |mode| parent.set_mode(name, mode))
}

/// Removes a file or a folder with all that is in it, read-only folders too. A symlink is removed, not followed.
pub fn remove_all(path: &Path) -> Result<()> {
    let (Some(parent), Some(name)) = (path.parent().and_then(|parent| parent.canonicalize().ok()), path.file_name())
    else {
        return Ok(());
    };
    Writer::new(&parent).remove(name.as_encoded_bytes())
}
