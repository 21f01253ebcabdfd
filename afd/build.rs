//! Builds the board in `web/`, and writes the source that embeds it.
//!
//! npm works on a copy of `web/` in cargo's target folder, so the checkout stays clean, and the profiles share one result.

use std::{
    collections::BTreeMap,
    env,
    error::Error,
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    io::ErrorKind,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;
/// Contents by relative path.
type Files = BTreeMap<PathBuf, Vec<u8>>;

/// What decides the installed packages, from the workspace's root.
const MANIFESTS: [&str; 2] = ["web/package.json", "web/package-lock.json"];
/// What else decides the built board.
const SOURCES: [&str; 6] = [
    "proto/agentflows.proto",
    "web/buf.gen.yaml",
    "web/index.html",
    "web/src",
    "web/tsconfig.json",
    "web/vite.config.ts",
];
const HINT: &str = "hint: install Node.js 20.19 or later with npm, or set AF_BOARD_DIST to a folder with a built board \
                    (`npm ci && npm run build` in web/ makes web/dist)";

fn main() -> ExitCode {
    let Err(error) = embed() else { return ExitCode::SUCCESS };
    eprintln!("cannot build the board: {error}\n{HINT}");
    ExitCode::FAILURE
}

fn embed() -> Result<()> {
    println!("cargo::rerun-if-env-changed=AF_BOARD_DIST");
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("..");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let board = match env::var_os("AF_BOARD_DIST").filter(|dir| !dir.is_empty()) {
        Some(dir) => watch_and_read(&root.join(dir), &[""])?,
        None => build(&root, &out)?,
    };
    if !board.contains_key(Path::new("index.html")) {
        return Err("the built board has no index.html".into());
    }
    let folder = out.join("board");
    remove(&folder)?;
    write(&folder, &board)?;
    // rust-embed takes its folder only as a literal.
    fs::write(out.join("board.rs"), format!("#[derive(rust_embed::Embed)]\n#[folder = {folder:?}]\nstruct Built;\n"))?;
    Ok(())
}

fn build(root: &Path, out: &Path) -> Result<Files> {
    let manifests = watch_and_read(root, &MANIFESTS)?;
    let sources = watch_and_read(root, &SOURCES)?;

    let target = out.ancestors().take(6).find(|dir| dir.join("CACHEDIR.TAG").exists());
    let work = target.unwrap_or(out).join("board-build");
    let web = work.join("web");
    fs::create_dir_all(&work)?;
    let lock = File::create(work.join("lock"))?;
    lock.lock()?;

    unless_kept(&work.join("installed.hash"), &manifests, || {
        write(&work, &manifests)?;
        npm(&web, &["ci", "--omit=dev", "--include=optional", "--ignore-scripts", "--no-audit", "--no-fund"])
    })?;
    unless_kept(&work.join("built.hash"), &(&manifests, &sources), || {
        remove(&web.join("src"))?;
        write(&work, &sources)?;
        npm(&web, &["run", "build"])
    })?;
    let mut board = Files::new();
    read(&web.join("dist"), Path::new(""), &mut board)?;
    Ok(board)
}

/// Does the work, unless the stamp says that it last finished with the same inputs.
fn unless_kept(stamp: &Path, inputs: &impl Hash, work: impl FnOnce() -> Result<()>) -> Result<()> {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    let hash = hasher.finish().to_string();
    if fs::read_to_string(stamp).is_ok_and(|kept| kept == hash) {
        return Ok(());
    }
    fs::write(stamp, "")?;
    work()?;
    Ok(fs::write(stamp, hash)?)
}

fn npm(dir: &Path, args: &[&str]) -> Result<()> {
    // The caller's NODE_ENV could select React's development build.
    let ran = Command::new("npm").args(args).current_dir(dir).env("NODE_ENV", "production").output();
    match ran {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => {
            let printed = [output.stdout, output.stderr].concat();
            Err(format!("`npm {}` failed:\n{}", args.join(" "), String::from_utf8_lossy(&printed)).into())
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Err("npm is not on the PATH".into()),
        Err(error) => Err(format!("cannot start npm: {error}").into()),
    }
}

fn watch_and_read(base: &Path, names: &[&str]) -> Result<Files> {
    let mut files = Files::new();
    for name in names {
        println!("cargo::rerun-if-changed={}", base.join(name).display());
        read(base, Path::new(name), &mut files)?;
    }
    Ok(files)
}

fn read(base: &Path, name: &Path, files: &mut Files) -> Result<()> {
    let path = base.join(name);
    if path.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| read(base, &name.join(entry?.file_name()), files));
    }
    let content = fs::read(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    files.insert(name.to_owned(), content);
    Ok(())
}

fn write(base: &Path, files: &Files) -> Result<()> {
    for (name, content) in files {
        let path = base.join(name);
        fs::create_dir_all(path.parent().unwrap_or(base))?;
        fs::write(path, content)?;
    }
    Ok(())
}

fn remove(dir: &Path) -> Result<()> {
    if dir.exists() {
        fs::remove_dir_all(dir)?;
    }
    Ok(())
}
