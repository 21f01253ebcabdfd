//! Working out the paths that a step may write.

use std::{
    fs::{DirBuilder, File},
    os::unix::fs::{DirBuilderExt, FileTypeExt},
    path::{Path, PathBuf},
};

use nix::unistd::geteuid;

use super::caches::{self, Cache};
use crate::config::{Context, Env, Error, Result};

const SHARED: [&str; 2] = ["/tmp", "/var/tmp"];
/// For when `/dev` cannot be granted whole, because `/dev/shm` holds a forbidden folder.
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts"];

/// The places that matter to one step. All paths are absolute.
#[derive(Clone, Copy)]
pub struct Grants<'a> {
    /// The top of the work tree, or the empty folder of an agent with no workspace.
    pub work_tree: &'a Path,
    pub artifacts: &'a Path,
    /// The folders of an agent's sessions and of its CLI's state.
    pub agent_state: &'a [PathBuf],
    /// What a container must also see, read-only: the repository's git folder, and files named in the argv.
    pub readable: &'a [PathBuf],
    /// What must stay unwritable: the main checkout, its git folder, and our config and state folders.
    pub forbidden: &'a [PathBuf],
    /// A folder of the run's own. It is made, and becomes TMPDIR, only if the usual one cannot be granted.
    pub private_tmp: &'a Path,
    /// Another. If it exists, it becomes HOME under Landlock.
    pub private_home: &'a Path,
    /// The step's environment, which says where the caches are.
    pub env: &'a Env,
}

impl Grants<'_> {
    /// The paths that were asked for by name, as they were given. Each exists.
    pub(super) fn named(&self, writable: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let forbidden = self.forbidden();
        let mut granted = Vec::new();
        let own = [self.work_tree, self.artifacts];
        for path in own.into_iter().chain(self.agent_state.iter().chain(writable).map(PathBuf::as_path)) {
            let real = resolve(path);
            if let Some(held) = forbidden.iter().find(|folder| folder.starts_with(&real)) {
                let (path, held) = (path.display(), held.display());
                return Err(Error::invalid(format!(
                    "steps cannot be allowed to write {path}: that would include {held}"
                ))
                .hint("name a narrower folder in `writable`, move one of the two, or set `sandbox: off`"));
            }
            if !path.exists() && (path == self.artifacts || path != self.work_tree && path.extension().is_none()) {
                make_folder(path)?;
            }
            granted.extend(path.exists().then(|| path.to_owned()));
        }
        Ok(granted)
    }

    /// All that a step outside a container may write, and its TMPDIR if that has to change.
    pub(super) fn on_host(&self, writable: &[PathBuf]) -> Result<(Vec<PathBuf>, Option<PathBuf>)> {
        let mut granted = self.named(writable)?;
        let forbidden = self.forbidden();
        let home = caches::variable(self.env, "HOME").map(|home| resolve(&home));
        // Landlock has no rule that denies, so a folder is granted with all that it holds or not at all.
        let is_safe = |path: &Path| {
            let real = resolve(path);
            !forbidden.iter().chain(&home).any(|folder| folder.starts_with(&real))
                && !forbidden.iter().any(|folder| real.starts_with(folder))
        };
        // Anyone else is kept from the disks by their modes.
        let devices = if geteuid().is_root() { all_but_disks(Path::new("/dev")) } else { vec!["/dev".into()] };
        granted.extend(SHARED.iter().chain(&DEVICES).map(PathBuf::from).chain(devices).filter(|path| is_safe(path)));
        for Cache { path, is_file, is_wanted } in caches::all(self.env) {
            let exists = path.exists();
            if (exists || is_wanted()) && is_safe(&path) && (exists || make_cache(&path, is_file)) {
                granted.push(path);
            }
        }
        let tmp = caches::variable(self.env, "TMPDIR").unwrap_or_else(|| "/tmp".into());
        if tmp.is_dir() && is_safe(&tmp) {
            granted.push(tmp);
            return Ok((granted, None));
        }
        make_folder(self.private_tmp)?;
        granted.push(self.private_tmp.into());
        Ok((granted, Some(self.private_tmp.into())))
    }

    /// The variables that move tools' scratch out of HOME. A value of the person's stays if it is among the `granted`.
    pub(super) fn scratch_variables(&self, granted: &[PathBuf]) -> Vec<(&'static str, PathBuf)> {
        let is_granted = |path: &PathBuf| granted.iter().any(|folder| path.starts_with(folder));
        let folder = caches::own_folder(self.env).filter(|folder| is_granted(folder) && make_cache(folder, false));
        let is_needed =
            |name: &str| self.env.get(name).is_none_or(|own| Path::new(own).is_absolute() && !is_granted(&own.into()));
        folder.iter().flat_map(|folder| caches::moved_into(folder)).filter(|(name, _)| is_needed(name)).collect()
    }

    /// In place, the work tree is the main checkout and holds its git folder.
    fn forbidden(&self) -> Vec<PathBuf> {
        let work_tree = resolve(self.work_tree);
        let git = work_tree.join(".git");
        self.forbidden.iter().map(|path| resolve(path)).filter(|path| *path != work_tree && *path != git).collect()
    }
}

/// The folders and character devices in `folder`. A link may lead to a disk.
fn all_but_disks(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir() || kind.is_char_device()))
        .map(|it| it.path())
        .collect()
}

/// Follows the symlinks in as much of `path` as exists.
fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match path.parent().zip(path.file_name()) {
        Some((parent, name)) => resolve(parent).join(name),
        None => path.into(),
    })
}

fn make_folder(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).cannot_at("create", path)
}

/// A rule needs something to hold on to, and the step could not make it in a folder that it may not write.
/// Where we cannot make it either, the tool would do no better without the sandbox.
fn make_cache(path: &Path, is_file: bool) -> bool {
    if is_file { File::create_new(path).is_ok() || path.exists() } else { make_folder(path).is_ok() }
}

#[cfg(test)]
mod tests {
    use nix::sys::stat::{Mode, SFlag, mknod};

    use super::*;

    #[test]
    fn root_is_not_granted_a_disk_or_a_link_to_one() {
        let dev = tempfile::tempdir().unwrap();
        make_folder(&dev.path().join("shm")).unwrap();
        // Only root can make one. This number is no device's.
        let _ = mknod(&dev.path().join("disk"), SFlag::S_IFBLK, Mode::empty(), 0);
        std::os::unix::fs::symlink("disk", dev.path().join("root")).unwrap();
        assert_eq!(all_but_disks(dev.path()), [dev.path().join("shm")]);
    }
}
