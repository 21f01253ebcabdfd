//! The globs of `writes`, `protected` and `copy`, matched against paths from the repository's top folder.

use std::path::Path;

use bstr::ByteSlice;
use globset::{Glob, GlobBuilder, GlobMatcher, GlobSet, GlobSetBuilder};

use super::paths::{ancestors, as_path, lineage, split};
use crate::config::{Context, Error, Result};

/// Folders that tools fill wherever they run. Without this exception `tests/**` would take in `tests/__pycache__`,
/// and every run of a Python suite would break the boundary.
const CACHES: [&str; 5] = ["__pycache__", "node_modules", ".pytest_cache", ".mypy_cache", ".ruff_cache"];

/// A glob that matches this path, and nothing else unless the path is a folder.
pub fn escape_glob(path: &str) -> String {
    let mut glob = String::from("./");
    for letter in path.chars() {
        if "*?[]{}\\".contains(letter) {
            glob.push('\\');
        }
        glob.push(letter);
    }
    glob
}

pub struct Globs {
    set: GlobSet,
    /// For each glob, its parts up to the first `**`, and whether one follows.
    leads: Vec<(Vec<GlobMatcher>, bool)>,
    text: String,
}

impl Globs {
    /// Compiles globs that are relative to `subfolder`.
    pub fn new(globs: &[String], subfolder: &Path) -> Result<Self> {
        let mut set = GlobSetBuilder::new();
        let mut leads = Vec::new();
        for glob in globs {
            let parts = rooted_parts(glob, subfolder)?;
            set.add(compile(&parts.join("/"), glob)?);
            if let [folder @ .., last] = parts.as_slice()
                && last == "**"
            {
                set.add(compile(&folder.join("/"), glob)?);
            }
            // Braces may span a slash, and then no part compiles alone: the lead ends there.
            let fixed = parts.iter().take_while(|part| *part != "**").map_while(|part| compile(part, glob).ok());
            let lead: Vec<_> = fixed.map(|part| part.compile_matcher()).collect();
            let named = lead.len() > subfolder.components().count();
            let open_ended = named && lead.len() < parts.len();
            leads.push((lead, open_ended));
        }
        Ok(Self { set: set.build().cannot("compile the globs")?, leads, text: globs.join("\n") })
    }

    pub fn matches(&self, path: &[u8]) -> bool {
        self.set.is_match(as_path(path))
    }

    /// Whether the path, or a folder that holds it, matches.
    pub fn covers(&self, path: &[u8]) -> bool {
        !self.set.is_empty() && lineage(path).any(|part| self.matches(part))
    }

    /// Whether a glob points into this folder. A leading `**` does not, so a huge ignored tree is never searched.
    pub fn reaches(&self, folder: &[u8]) -> bool {
        let name = split(folder).1;
        if CACHES.iter().any(|cache| cache.as_bytes() == name && !self.text.contains(cache)) {
            return false;
        }
        let depth = ancestors(folder).count() + 1;
        self.covers(folder)
            || self.leads.iter().any(|(lead, open_ended)| {
                (depth <= lead.len() || *open_ended)
                    && lead.iter().zip(folder.split_str("/")).all(|(part, name)| part.is_match(as_path(name)))
            })
    }
}

/// The parts of a glob as seen from the top folder.
fn rooted_parts(glob: &str, subfolder: &Path) -> Result<Vec<String>> {
    if glob.is_empty() || glob.starts_with('!') {
        return Err(Error::invalid(format!("`{glob}` is not a glob that names files"))
            .hint("list what may change in `writes`, and the exceptions in `protected`"));
    }
    let escaped = |name: &std::ffi::OsStr| escape_glob(&name.to_string_lossy()).split_off("./".len());
    let mut parts: Vec<String> = subfolder.iter().map(escaped).collect();
    let is_wild = has_wildcard(glob);
    if is_wild && !glob.trim_end_matches('/').contains('/') && glob != "**" {
        parts.push("**".into());
    }
    for part in glob.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." {
            parts.push(part.into());
        } else if parts.pop().is_none() {
            return Err(Error::invalid(format!("the glob `{glob}` leads out of the repository"))
                .hint("globs are relative to the workspace's `path`"));
        }
    }
    if !is_wild || glob.ends_with('/') {
        parts.push("**".into());
    }
    Ok(parts)
}

fn has_wildcard(glob: &str) -> bool {
    let mut escaped = false;
    glob.chars().any(|letter| {
        let wild = !escaped && "*?[".contains(letter);
        escaped = !escaped && letter == '\\';
        wild
    })
}

fn compile(pattern: &str, as_written: &str) -> Result<Glob> {
    GlobBuilder::new(pattern).literal_separator(true).backslash_escape(true).build().map_err(|error| {
        Error::invalid(format!("`{as_written}` is not a valid glob: {}", error.kind()))
            .hint("put a backslash before a bracket or brace that is part of a name")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn globs(glob: &str, subfolder: &str) -> Globs {
        Globs::new(&[glob.into()], Path::new(subfolder)).unwrap()
    }

    #[test]
    fn globs_match_as_documented() {
        let odd = escape_glob("app/[id]/{a,b}*\\.tsx");
        for (glob, subfolder, inside, outside) in [
            ("src/**", "", "src/a/b.rs", "srcs/a.rs"),
            ("docs/", "", "docs/a/b.md", "src/docs/a.md"),
            ("docs", "", "docs/a/b.md", "src/docs"),
            ("*.md", "", "a/b/c.md", "a.md/c.rs"),
            ("./*.md", "", "c.md", "a/c.md"),
            ("README.md", "", "README.md", "vendor/README.md"),
            ("src/*.{rs,c}", "", "src/a.c", "src/a/b.rs"),
            ("{src,lib}", "", "lib/a.c", "a/lib/b.rs"),
            ("**", "apps/[web]", "apps/[web]/.hidden/a", "apps/w/a"),
            ("*.md", "app", "app/x/a.md", "a.md"),
            ("../Cargo.lock", "app", "Cargo.lock", "app/Cargo.lock"),
            (&odd, "", "app/[id]/{a,b}*\\.tsx", "app/i/a.tsx"),
        ] {
            let globs = globs(glob, subfolder);
            assert!(globs.matches(inside.as_bytes()), "{glob} should match {inside}");
            assert!(!globs.matches(outside.as_bytes()), "{glob} should not match {outside}");
        }
    }

    #[test]
    fn only_a_glob_that_names_a_folder_reaches_into_it() {
        for (glob, subfolder, folder, reached) in [
            ("config/local/*.yml", "", "config", true),
            ("config/local/*.yml", "", "config/other", false),
            ("config/**/*.key", "", "config/a/b", true),
            ("**/secrets/**", "", "a/secrets", true),
            ("*.snap", "", "target", false),
            ("*.snap", "app", "app/target", false),
            ("tests/**", "", "tests/__pycache__", false),
            ("node_modules/pinned/**", "", "node_modules", true),
        ] {
            assert_eq!(globs(glob, subfolder).reaches(folder.as_bytes()), reached, "{glob} into {folder}");
        }
    }

    #[test]
    fn a_glob_that_cannot_mean_what_it_says_is_refused() {
        for glob in ["", "!src/**", "../outside", "src/[a"] {
            assert!(Globs::new(&[glob.into()], Path::new("")).is_err(), "{glob}");
        }
    }
}
