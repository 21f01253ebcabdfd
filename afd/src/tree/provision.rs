//! What a worktree needs besides a plain checkout: LFS, a sparse list and submodules.

use std::{
    collections::BTreeSet,
    fs,
    path::{Component, Path, PathBuf},
};

use bstr::ByteSlice;

use super::{
    Checkout,
    git::Git,
    globs::escape_glob,
    paths::{records, text},
    writer::remove_all,
};
use crate::{
    config::{Context, Env, Error, Result},
    process::find_program,
};

/// Refuses to start where LFS files would silently be pointers, and lets `lfs: false` work with no git-lfs.
pub fn check_lfs(checkout: &mut Checkout, git: &Git, env: &Env) -> Result<()> {
    let installed = find_program("git-lfs", env, &checkout.repo.top).is_ok();
    let filters = &mut checkout.settings.filters;
    if installed && filters.keys().any(|key| key.starts_with("filter.lfs.")) {
        return Ok(());
    }
    filters.retain(|key, _| !key.starts_with("filter.lfs."));
    let search = ["grep", "--quiet", "-E", "^[^#]*filter=lfs", &checkout.base.sha, "--", ":(glob)**/.gitattributes"];
    if checkout.settings.skip_lfs || git.ask(&search)?.is_none() {
        return Ok(());
    }
    let (cause, remedy) = match installed {
        true => ("git is not set up for it", "run `git lfs install`"),
        false => ("git-lfs is not on PATH", "install git-lfs"),
    };
    Err(Error::invalid(format!("the repository keeps files in Git LFS, but {cause}"))
        .hint(format!("{remedy}, or set `lfs: false` on the workspace to leave those files as pointers")))
}

/// Limits the checkout to some folders, and the files on the way to them, as git's cone mode does.
pub fn narrow(checkout: &mut Checkout, sparse: &[String]) -> Result<()> {
    if sparse.is_empty() {
        return Ok(());
    }
    let folders: BTreeSet<PathBuf> = sparse.iter().map(|folder| from_top(checkout, folder)).collect::<Result<_>>()?;
    let is_inside_one = |path: &Path| path.ancestors().skip(1).any(|above| folders.contains(above));
    let outermost = folders.iter().filter(|folder| !is_inside_one(folder));
    let lineage: BTreeSet<&Path> = outermost.flat_map(|folder| folder.ancestors()).collect();
    let mut patterns = String::new();
    for folder in lineage {
        let name = escape_glob(&folder.to_string_lossy()).split_off(".".len());
        let name = name.trim_end_matches('/');
        patterns += &if name.is_empty() { "/*\n".into() } else { format!("{name}/\n") };
        if !folders.contains(folder) {
            patterns += &format!("!{name}/*/\n");
        }
    }
    checkout.settings.sparse = true;
    let info = checkout.git_dir.join("info");
    fs::create_dir_all(&info)
        .and_then(|()| fs::write(info.join("sparse-checkout"), patterns))
        .cannot_at("write in", &info)
}

/// A path that the config gives relative to the workspace, as seen from the repository's top.
fn from_top(checkout: &Checkout, path: &str) -> Result<PathBuf> {
    let mut full = checkout.repo.subfolder.clone();
    for part in Path::new(path).components() {
        match part {
            Component::Normal(name) => full.push(name),
            Component::ParentDir if !full.pop() => {
                return Err(Error::invalid(format!("`{path}` leads out of the repository"))
                    .hint("`sparse` and `submodules` are relative to the workspace's `path`"));
            }
            _ => {}
        }
    }
    Ok(full)
}

/// Populates the `wanted` submodules; with no list, those that the user's checkout has.
pub fn populate_submodules(checkout: &Checkout, wanted: Option<&[String]>, git: &Git) -> Result<()> {
    let wanted = wanted.map(|paths| paths.iter().map(|path| from_top(checkout, path)).collect::<Result<Vec<_>>>());
    populate(checkout, Path::new(""), wanted.transpose()?.as_deref(), git)
}

fn populate(checkout: &Checkout, below: &Path, wanted: Option<&[PathBuf]>, git: &Git) -> Result<()> {
    let folder = checkout.root.join(below);
    let git = if checkout.settings.skip_lfs { git.with_env("GIT_LFS_SKIP_SMUDGE", "1") } else { git.clone() };
    let here = git.in_folder(&folder);
    let declared = declared_submodules(&folder, &here)?;
    if let Some(unknown) = wanted.into_iter().flatten().find(|path| declared.iter().all(|(_, known)| known != *path)) {
        return Err(Error::invalid(format!("{} is not a submodule of the repository", unknown.display()))
            .hint("list under `submodules` the paths that .gitmodules has"));
    }
    for (name, path) in declared {
        let users_copy = checkout.repo.top.join(below).join(&path);
        let user_has_it = users_copy.join(".git").exists();
        if !wanted.map_or(user_has_it, |wanted| wanted.contains(&path)) || !folder.join(&path).is_dir() {
            continue;
        }
        // With both settings given, git has no reason to write them to the shared config.
        let active = here.with_config(&format!("submodule.{name}.active"), "true");
        let literal = format!(":(literal){}", path.display());
        let update = |git: Git| git.run(&["submodule", "--quiet", "update", "--checkout", "--", &literal]);
        let url_key = format!("submodule.{name}.url");
        // The user's copy needs no network, and has commits that were never pushed.
        let local =
            active.with_config(&url_key, &users_copy.to_string_lossy()).with_config("protocol.file.allow", "always");
        if !user_has_it || update(local).is_err() {
            if user_has_it {
                remove_all(&folder.join(&path))?;
                let clone = here.line(&["rev-parse", "--git-path", &format!("modules/{name}")])?;
                remove_all(&folder.join(clone))?;
            }
            // With no remote, a relative address starts from the user's checkout, not from the worktree.
            let has_remote = !here.run(&["remote"])?.is_empty();
            let origin = checkout.repo.top.join(below).to_string_lossy().into_owned();
            update(if has_remote { active } else { active.with_config("remote.origin.url", &origin) }).map_err(
                |error| {
                    error.hint(format!(
                        "run `git submodule update --init {}` in the checkout",
                        below.join(&path).display()
                    ))
                },
            )?;
        }
        populate(checkout, &below.join(path), None, &git)?;
    }
    Ok(())
}

/// The name and path of each submodule in a folder's `.gitmodules`.
fn declared_submodules(folder: &Path, git: &Git) -> Result<Vec<(String, PathBuf)>> {
    if !folder.join(".gitmodules").is_file() {
        return Ok(Vec::new());
    }
    let submodule = |record: &[u8]| {
        let (key, path) = record.split_once_str("\n")?;
        let name = text(key.strip_prefix(b"submodule.")?.strip_suffix(b".path")?);
        // Git refuses these too: they would lead out of the worktree.
        let stays_inside = |path: &str| Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
        let path = text(path);
        (stays_inside(&name) && stays_inside(&path) && !name.is_empty() && !path.is_empty())
            .then(|| (name, path.into()))
    };
    Ok(records(&git.run(&["config", "-z", "--file", ".gitmodules", "--list"])?).filter_map(submodule).collect())
}
