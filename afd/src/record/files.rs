//! Writing files that have one writer, so that a crash leaves either the old or the new.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
};

use crate::config::{Context, Result};

/// Creates a folder, and those above it, for the owner alone.
pub fn create_dir(path: &Path) -> Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path).cannot_at("create", path)
}

/// Creates an empty file in place of whatever is there. It never writes through a link, which a step may have planted.
pub fn create(path: &Path) -> Result<File> {
    let open = || OpenOptions::new().read(true).write(true).create_new(true).mode(0o600).open(path);
    match open() {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => remove(path)?,
        Err(error) if error.kind() == io::ErrorKind::NotFound => create_dir(path.parent().unwrap_or(path))?,
        opened => return opened.cannot_at("create", path),
    }
    open().cannot_at("create", path)
}

/// Writes a file, without waiting for the disk.
pub fn write(path: &Path, bytes: &[u8]) -> Result<File> {
    let mut file = create(path)?;
    file.write_all(bytes).cannot_at("write", path)?;
    Ok(file)
}

/// Replaces a file atomically. Whichever version survives a power cut is whole.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    replace_with(path, bytes, |file| file.sync_data())
}

/// As [`replace`], and it is the new version that survives.
pub fn replace_durably(path: &Path, bytes: &[u8]) -> Result<()> {
    replace(path, bytes)?;
    path.parent().map_or(Ok(()), sync)
}

/// Replaces a file atomically, for one that can be made again.
pub fn replace_unsynced(path: &Path, bytes: &[u8]) -> Result<()> {
    replace_with(path, bytes, |_| Ok(()))
}

fn replace_with(path: &Path, bytes: &[u8], settle: impl Fn(&File) -> io::Result<()>) -> Result<()> {
    let staged = path.with_file_name(format!(".{}.new", path.file_name().unwrap_or_default().display()));
    settle(&write(&staged, bytes)?).cannot_at("sync", &staged)?;
    super::crash_point("before-replace");
    fs::rename(&staged, path).cannot_at("replace", path)?;
    super::crash_point("after-replace");
    Ok(())
}

/// Waits until a file's bytes, or a folder's names, are on the disk.
pub fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).cannot_at("sync", path)
}

/// Removes a file, link or folder, if there is one.
pub fn remove(path: &Path) -> Result<()> {
    let removed = match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    };
    removed.cannot_at("remove", path)
}

/// Opens a plain file that a step may have replaced with a link or a pipe. `None` if there is none.
pub fn open_plain(path: &Path) -> Option<File> {
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path).ok()?;
    file.metadata().ok()?.is_file().then_some(file)
}

/// Syncs several files and folders for about the price of one.
pub fn sync_together<'a>(files: impl Iterator<Item = &'a File> + Clone) -> io::Result<()> {
    // With all their blocks on the way first, one journal commit covers them all.
    files.clone().for_each(start_writing);
    files.into_iter().try_for_each(File::sync_all)
}

/// `relative` under `root`, refused if it would lead elsewhere by `..` or through a link to a folder.
pub fn path_inside(root: &Path, relative: &Path) -> Result<std::path::PathBuf> {
    let plain = relative.components().all(|part| matches!(part, std::path::Component::Normal(_)));
    let linked = relative.ancestors().skip(1).any(|folder| folder != Path::new("") && root.join(folder).is_symlink());
    if !plain || linked {
        return Err(crate::config::Error::invalid(format!("{} is not inside {}", relative.display(), root.display())));
    }
    Ok(root.join(relative))
}

/// For a file that has grown from `before` to `after` bytes. Sending them to the disk every few megabytes leaves the
/// sync at the end little to wait for.
pub fn write_behind(file: &File, before: u64, after: u64) {
    const STRIDE: u64 = 4 << 20;
    if before / STRIDE != after / STRIDE {
        start_writing(file);
    }
}

/// Sends a file's bytes to the disk without waiting for them. Only a hint: a sync is still needed.
#[allow(unsafe_code, unused_variables)]
fn start_writing(file: &File) {
    // SAFETY: the descriptor is open for the whole call, which touches no memory of ours.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::sync_file_range(std::os::fd::AsRawFd::as_raw_fd(file), 0, 0, libc::SYNC_FILE_RANGE_WRITE);
    }
}
