//! Replacing a file in a folder that others write too.

use std::{
    fs,
    io::{self, Read},
    path::Path,
};

use super::{Context, Result};

/// Replaces the file in one step, so that no reader sees half of it. Its mode is kept. A link in its place is replaced,
/// not followed.
pub fn replace(path: &Path, mut content: impl Read) -> Result<()> {
    let mut replace = || {
        let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
        io::copy(&mut content, &mut draft)?;
        if let Some(old) = fs::symlink_metadata(path).ok().filter(|old| old.is_file()) {
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.as_file().sync_all()?;
        draft.persist(path).map(drop).map_err(io::Error::from)
    };
    replace().cannot_at("write", path)
}
