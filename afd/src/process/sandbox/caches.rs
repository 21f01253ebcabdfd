//! Where toolchains keep their caches. Their programs and settings lie beside these, and are not granted.

use std::path::{Path, PathBuf};

use crate::{config::Env, process::find_program};

/// A tool, the variable that moves its folder, that folder's place under HOME, and the caches in it.
/// An empty name is the folder itself, and one that starts with a dot is a file.
const TOOLS: &[(&str, &str, &str, &[&str])] = &[
    ("sh", "XDG_CACHE_HOME", ".cache", &[""]),
    ("cargo", "CARGO_HOME", ".cargo", &["registry", "git", ".package-cache", ".package-cache-mutate"]),
    ("npm", "npm_config_cache", ".npm", &[""]),
    ("pnpm", "XDG_DATA_HOME", ".local/share", &["pnpm/store"]),
    ("yarn", "YARN_GLOBAL_FOLDER", ".yarn/berry", &["cache", "index", "metadata"]),
    ("bun", "BUN_INSTALL", ".bun", &["install/cache"]),
    ("go", "GOPATH", "go", &["pkg"]),
    ("mvn", "MAVEN_USER_HOME", ".m2", &["repository", "wrapper"]),
    ("gradle", "GRADLE_USER_HOME", ".gradle", &["caches", "wrapper", "daemon", "native", "notifications", ".tmp/"]),
    ("dotnet", "NUGET_PACKAGES", ".nuget/packages", &[""]),
];

/// Variables that name a cache outright.
const VARIABLES: &[&str] = &[
    "CARGO_TARGET_DIR",
    "SCCACHE_DIR",
    "CCACHE_DIR",
    "NPM_CONFIG_CACHE",
    "YARN_CACHE_FOLDER",
    "PIP_CACHE_DIR",
    "UV_CACHE_DIR",
    "POETRY_CACHE_DIR",
    "GOCACHE",
    "GOMODCACHE",
];

/// Tools whose scratch cannot be granted where it is: it has a new name in HOME each time, or lies among the person's
/// own files. The variable that moves each, and its name in our folder of the general cache.
const MOVED: &[(&str, &str)] = &[
    // nyc and tap.
    ("SPAWN_WRAP_SHIM_ROOT", ""),
    ("BABEL_CACHE_PATH", "babel.json"),
    ("HATCH_DATA_DIR", "hatch"),
    ("PDM_LOG_DIR", "pdm"),
    // Pipenv.
    ("WORKON_HOME", "virtualenvs"),
];

pub struct Cache<'a> {
    pub path: PathBuf,
    pub is_file: bool,
    /// Whether to make it if it is missing: only for a tool that is installed, so as not to litter the home folder.
    pub is_wanted: Box<dyn Fn() -> bool + 'a>,
}

pub fn all(env: &Env) -> Vec<Cache<'_>> {
    let named = VARIABLES.iter().filter_map(|name| variable(env, name));
    let mut caches: Vec<_> = named.map(|path| Cache { path, is_file: false, is_wanted: Box::new(|| true) }).collect();
    for &(tool, moved_by, usual, names) in TOOLS {
        let Some(folder) = variable(env, moved_by).or_else(|| Some(variable(env, "HOME")?.join(usual))) else {
            continue;
        };
        caches.extend(names.iter().map(|name| Cache {
            path: folder.join(name),
            is_file: name.starts_with('.') && !name.ends_with('/'),
            is_wanted: Box::new(move || find_program(tool, env, Path::new("/")).is_ok()),
        }));
    }
    caches
}

/// Our folder of the general cache.
pub fn own_folder(env: &Env) -> Option<PathBuf> {
    Some(variable(env, "XDG_CACHE_HOME").or_else(|| Some(variable(env, "HOME")?.join(".cache")))?.join("agentflows"))
}

/// The variables that lead those tools into `folder`.
pub fn moved_into(folder: &Path) -> impl Iterator<Item = (&'static str, PathBuf)> {
    MOVED.iter().map(|(variable, name)| (*variable, folder.join(name)))
}

/// The value of a variable, if it is an absolute path. Of a list such as GOPATH, the first.
pub fn variable(env: &Env, name: &str) -> Option<PathBuf> {
    std::env::split_paths(env.get(name)?).next().filter(|path| path.is_absolute())
}
