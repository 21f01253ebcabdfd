//! A home folder of the run's own, for a tool that has to make a folder in HOME.
//!
//! Landlock cannot allow new names in a folder without opening all that is in it. So the steps get another folder as
//! HOME, with a link to each entry of the person's; the rules follow a link to where it leads. Only a run that has
//! needed it gets one, as whatever else a step writes to a new name there is no longer refused, and goes astray.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use crate::config::{Context, Env, Result};

/// These keep their real paths. Shared caches record them, Cargo would read its config twice, and the path of the
/// daemon's socket must stay short.
const PINNED: [(&str, &str); 3] =
    [("XDG_CACHE_HOME", ".cache"), ("CARGO_HOME", ".cargo"), ("XDG_STATE_HOME", ".local/state")];

/// Whether `output` says that a new hidden folder could not be made directly in `home`.
pub fn was_refused_a_folder(output: &str, home: &Path) -> bool {
    let hidden = format!("{}/.", home.display().to_string().trim_end_matches('/'));
    let is_new = |line: &str| {
        let Some((_, rest)) = line.split_once(&hidden) else { return false };
        let name: String = rest.chars().take_while(|&it| it.is_alphanumeric() || "._-".contains(it)).collect();
        home.join(format!(".{name}")).symlink_metadata().is_err()
    };
    output.lines().any(|line| line.contains("mkdir") && super::is_refusal(line) && is_new(line))
}

/// Links into `own` what it lacks of `real`, and gives the variables that make it a step's home.
pub fn furnish(own: &Path, real: &Path, env: &Env) -> Result<Vec<(&'static str, PathBuf)>> {
    for entry in fs::read_dir(real).cannot_at("read", real)?.flatten() {
        let link = own.join(entry.file_name());
        let made = match (entry.file_name() == ".gitconfig").then(|| with_real_conditions(real)).flatten() {
            Some(config) => fs::File::create_new(&link).and_then(|mut file| file.write_all(config.as_bytes())),
            None => symlink(entry.path(), &link),
        };
        if !made.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::AlreadyExists) {
            made.cannot_at("create", &link)?;
        }
    }
    let unset = PINNED.iter().filter(|(name, _)| env.get(*name).is_none_or(String::is_empty));
    let pinned = unset.map(|(name, usual)| (*name, real.join(usual))).filter(|(_, path)| path.exists());
    Ok(pinned.chain([("HOME", own.into())]).collect())
}

/// The person's git config, if it has a condition such as `includeIf "gitdir:~/work/"`, whose `~` must stay theirs.
fn with_real_conditions(real: &Path) -> Option<String> {
    let (text, real) = (fs::read_to_string(real.join(".gitconfig")).ok()?, real.canonicalize().ok()?);
    let expand = |text: &str, test| text.replace(&format!("\"{test}:~/"), &format!("\"{test}:{}/", real.display()));
    Some(expand(&expand(&text, "gitdir"), "gitdir/i")).filter(|changed| *changed != text)
}
