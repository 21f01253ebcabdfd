//! A little disk space kept in hand, so that on a full disk runs can still record that they are waiting.

use std::{
    fs::{self, OpenOptions},
    io::Write,
    path::{Path, PathBuf},
};

pub const BYTES: u64 = 2 << 20;
/// It is given up a piece at a time, because a step that is still writing takes whatever is freed.
const PIECE: u64 = BYTES / 16;

fn file(state_dir: &Path) -> PathBuf {
    state_dir.join(".reserve")
}

fn held(state_dir: &Path) -> u64 {
    fs::metadata(file(state_dir)).map_or(0, |reserve| reserve.len())
}

pub fn is_whole(state_dir: &Path) -> bool {
    held(state_dir) >= BYTES
}

/// Frees a piece. False if none is left.
pub fn draw(state_dir: &Path) -> bool {
    let (held, reserve) = (held(state_dir), OpenOptions::new().write(true).open(file(state_dir)));
    held > 0 && reserve.and_then(|reserve| reserve.set_len(held.saturating_sub(PIECE))).is_ok()
}

/// Takes back what was drawn. False if it does not fit.
pub fn refill(state_dir: &Path) -> bool {
    // Not zeros, which some file systems would store as nothing.
    let mut bytes = vec![0; BYTES.saturating_sub(held(state_dir)) as usize];
    fastrand::fill(&mut bytes);
    let reserve = OpenOptions::new().append(true).create(true).open(file(state_dir));
    reserve.and_then(|mut reserve| reserve.write_all(&bytes)).is_ok()
}
