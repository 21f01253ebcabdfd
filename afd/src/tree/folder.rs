//! An open folder. Going from one to the next by name never follows a symlink.

use std::{
    fs::File,
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::Path,
    sync::LazyLock,
};

use nix::{
    dir::Dir,
    errno::Errno,
    fcntl::{self, AtFlags, OFlag},
    sys::stat::{self, FchmodatFlags, FileStat, Mode},
    unistd::{self, UnlinkatFlags},
};

use super::listing::{FOLDER, kind_of};

pub const READ: u32 = 0o500;
pub const WRITE: u32 = 0o700;

static USER: LazyLock<u32> = LazyLock::new(|| unistd::geteuid().as_raw());

// `mode_t` is narrower on macOS.
#[allow(clippy::useless_conversion)]
pub fn mode_of(stat: &FileStat) -> u32 {
    stat.st_mode.into()
}

pub fn permissions(mode: u32) -> Mode {
    Mode::from_bits_truncate(mode as libc::mode_t)
}

pub struct Folder {
    fd: OwnedFd,
    /// The mode to put back, where the owner's own permissions were lacking: `chmod 000` must hide nothing.
    lent: Option<u32>,
}

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        let flags = OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        Ok(Self { fd: fcntl::open(path, flags, Mode::empty())?, lent: None })
    }

    /// `None` when nothing has that name.
    pub fn stat(&self, name: &[u8]) -> io::Result<Option<FileStat>> {
        match stat::fstatat(self, name, AtFlags::AT_SYMLINK_NOFOLLOW) {
            Err(Errno::ENOENT) => Ok(None),
            stat => Ok(Some(stat?)),
        }
    }

    /// Opens a folder in this one, with the permissions `needed`.
    pub fn enter(&self, name: &[u8], stat: &FileStat, needed: u32) -> io::Result<Self> {
        self.open_lending(name, stat, needed, OFlag::O_DIRECTORY)
    }

    pub fn read(&self, name: &[u8], stat: &FileStat) -> io::Result<File> {
        // It may have become a pipe since it was looked at.
        Ok(self.open_lending(name, stat, 0o400, OFlag::O_NONBLOCK)?.fd.try_clone()?.into())
    }

    fn open_lending(&self, name: &[u8], stat: &FileStat, needed: u32, flags: OFlag) -> io::Result<Self> {
        let mode = mode_of(stat);
        let lent = (mode & needed != needed && stat.st_uid == *USER).then_some(mode);
        if lent.is_some() {
            self.set_mode(name, mode | needed)?;
        }
        let fd = fcntl::openat(self, name, flags | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC, Mode::empty())?;
        Ok(Self { fd, lent })
    }

    /// For a name that was just seen not to be a symlink.
    pub fn set_mode(&self, name: &[u8], mode: u32) -> io::Result<()> {
        Ok(stat::fchmodat(self, name, permissions(mode), FchmodatFlags::FollowSymlink)?)
    }

    /// The names in it, sorted.
    pub fn names(&self) -> io::Result<Vec<Vec<u8>>> {
        let mut names = Vec::new();
        for entry in Dir::from_fd(self.fd.try_clone()?)?.iter() {
            names.push(entry?.file_name().to_bytes().to_vec());
        }
        names.retain(|name| name != b"." && name != b"..");
        names.sort_unstable();
        Ok(names)
    }

    /// Removes whatever has this name, with all that is inside it.
    pub fn remove(&self, name: &[u8]) -> io::Result<()> {
        let Some(stat) = self.stat(name)? else { return Ok(()) };
        if kind_of(mode_of(&stat)) != FOLDER {
            return Ok(unistd::unlinkat(self, name, UnlinkatFlags::NoRemoveDir)?);
        }
        let inner = self.enter(name, &stat, WRITE)?;
        inner.names()?.iter().try_for_each(|name| inner.remove(name))?;
        Ok(unistd::unlinkat(self, name, UnlinkatFlags::RemoveDir)?)
    }
}

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if let Some(mode) = self.lent {
            // Should this fail, the next scan sees a change of mode.
            stat::fchmod(&self.fd, permissions(mode)).ok();
        }
    }
}
