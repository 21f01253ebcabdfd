//! Which paths a scan watches, and which are scratch.

use std::{
    collections::HashMap,
    ops::Range,
    sync::{Arc, OnceLock},
};

use bstr::ByteSlice;
use ignore::{
    Match,
    gitignore::{Gitignore, GitignoreBuilder},
};
use parking_lot::Mutex;

use super::{
    globs::Globs,
    paths::{ancestors, as_path, lineage, split},
    snapshot::Rules,
    store::{Id, Store},
};
use crate::config::{Context, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Watched,
    /// Ignored by git, and watched all the same.
    Exception,
    Scratch,
}

/// The `.gitignore` files in force, innermost first.
pub struct Scope<'a> {
    pub folder: &'a [u8],
    pub rules: &'a [u8],
    pub outer: Option<&'a Scope<'a>>,
    pub matcher: OnceLock<Arc<Gitignore>>,
}

/// Paths in one buffer, sorted, so that a folder's contents are neighbours.
#[derive(Default)]
pub struct PathSet {
    bytes: Vec<u8>,
    paths: Vec<Range<usize>>,
}

impl PathSet {
    pub fn new<'a>(paths: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut sorted: Vec<_> = paths.into_iter().collect();
        sorted.sort();
        let mut set = Self::default();
        for path in sorted {
            set.paths.push(set.bytes.len()..set.bytes.len() + path.len());
            set.bytes.extend(path);
        }
        set
    }

    fn at_or_after(&self, path: &[u8]) -> Option<&[u8]> {
        let index = self.paths.partition_point(|range| &self.bytes[range.clone()] < path);
        self.paths.get(index).map(|range| &self.bytes[range.clone()])
    }

    fn contains(&self, path: &[u8]) -> bool {
        self.at_or_after(path) == Some(path)
    }

    fn has_inside(&self, folder: &[u8]) -> bool {
        let prefix = [folder, b"/"].concat();
        self.at_or_after(&prefix).is_some_and(|path| path.starts_with(&prefix))
    }

    /// Whether the path is one of these, inside one, or on the way to one.
    fn touches(&self, path: &[u8]) -> bool {
        lineage(path).any(|part| self.contains(part)) || self.has_inside(path)
    }
}

/// What a workspace watches whatever git ignores, and compiled rules that outlive a scan.
pub struct Exceptions {
    pub protected: Globs,
    named: PathSet,
    ignore_case: bool,
    matchers: Mutex<HashMap<Id, Arc<Gitignore>>>,
    tracked: Mutex<(Id, Arc<PathSet>)>,
}

impl Exceptions {
    pub fn new(protected: Globs, named: PathSet, ignore_case: bool) -> Self {
        Self { protected, named, ignore_case, matchers: Mutex::default(), tracked: Mutex::default() }
    }

    fn matcher(&self, store: &Store, id: &[u8]) -> Result<Arc<Gitignore>> {
        let mut matchers = self.matchers.lock();
        if !matchers.contains_key(id) {
            matchers.insert(id.into(), Arc::new(compile_rules(&store.get(id)?, self.ignore_case)?));
        }
        Ok(matchers[id].clone())
    }

    fn tracked(&self, store: &Store, id: &[u8]) -> Result<Arc<PathSet>> {
        let mut tracked = self.tracked.lock();
        if tracked.0 != id {
            let listing = store.get(id)?;
            let paths = listing.split_str("\0").filter_map(|record| Some(record.split_once_str("\t")?.1));
            *tracked = (id.into(), Arc::new(PathSet::new(paths)));
        }
        Ok(tracked.1.clone())
    }
}

pub fn compile_rules(text: &[u8], ignore_case: bool) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new(".");
    builder.case_insensitive(ignore_case).cannot("read ignore rules")?;
    for line in text.to_str_lossy().trim_start_matches('\u{feff}').lines() {
        // To git a brace is a letter like any other, and a line that is no pattern matches nothing.
        let line = line.replace("\\{", "{").replace("\\}", "}").replace('{', "\\{").replace('}', "\\}");
        builder.add_line(None, &line).ok();
    }
    builder.build().cannot("read ignore rules")
}

pub enum Sight<'a> {
    /// These paths, with all that is inside them, and nothing else.
    Only(PathSet),
    /// A work tree, less what is ignored.
    WorkTree {
        exceptions: &'a Exceptions,
        rules: &'a Rules,
        /// The `.gitignore` files to go by. `None` goes by those that the scan finds.
        frozen: Option<HashMap<&'a [u8], &'a [u8]>>,
    },
}

impl<'a> Sight<'a> {
    pub fn only(paths: impl IntoIterator<Item = &'a [u8]>) -> Self {
        Self::Only(PathSet::new(paths))
    }

    /// Goes by the rules of an earlier snapshot, whatever has been done to them since.
    pub fn frozen(exceptions: &'a Exceptions, rules: &'a Rules) -> Self {
        let files = rules.files.iter().map(|file| (file.path.as_slice(), file.id.as_slice()));
        Self::WorkTree { exceptions, rules, frozen: Some(files.collect()) }
    }

    /// Stands for the rules that come from outside the tree. When it changes, every path is classed anew.
    pub fn key(&self) -> Vec<u8> {
        match self {
            Self::Only(_) => Vec::new(),
            Self::WorkTree { rules, .. } => [rules.excludes.as_slice(), &rules.tracked].concat(),
        }
    }

    /// The id of the rules for a folder whose `.gitignore` now has the id `found`.
    pub fn rules_in<'b>(&'b self, folder: &[u8], found: &'b [u8]) -> &'b [u8] {
        match self {
            Self::Only(_) => b"",
            Self::WorkTree { frozen: Some(files), .. } => files.get(folder).copied().unwrap_or_default(),
            Self::WorkTree { frozen: None, .. } => found,
        }
    }

    /// The scope of a work tree's top folder, before its own `.gitignore`.
    pub fn outermost(&self) -> Scope<'_> {
        let rules = match self {
            Self::Only(_) => b"".as_slice(),
            Self::WorkTree { rules, .. } => &rules.excludes,
        };
        Scope { folder: b"", rules, outer: None, matcher: OnceLock::new() }
    }

    /// Whether this is another repository's own folder, which is noticed but not entered.
    pub fn is_opaque(&self, name: &[u8]) -> bool {
        name == b".git" && matches!(self, Self::WorkTree { .. })
    }

    pub fn class(&self, store: &Store, scope: &Scope, path: &[u8], is_dir: bool, in_ignored: bool) -> Result<Class> {
        let (exceptions, rules) = match self {
            Self::Only(paths) => return Ok(if paths.touches(path) { Class::Watched } else { Class::Scratch }),
            Self::WorkTree { exceptions, rules, .. } => (exceptions, rules),
        };
        let name = split(path).1;
        if name == b".git" {
            return Ok(if path == name || in_ignored { Class::Scratch } else { Class::Exception });
        }
        if !in_ignored && !is_ignored(exceptions, store, scope, path, is_dir)? {
            return Ok(Class::Watched);
        }
        let tracked = exceptions.tracked(store, &rules.tracked)?;
        if !is_dir && tracked.contains(path) {
            return Ok(Class::Watched);
        }
        let wanted = exceptions.named.touches(path)
            || match is_dir {
                true => tracked.has_inside(path) || exceptions.protected.reaches(path),
                false => name.starts_with(b".env") || exceptions.protected.covers(path),
            };
        Ok(if wanted { Class::Exception } else { Class::Scratch })
    }

    /// Whether a scan with these frozen rules would see a file at `path`.
    pub fn watches(&self, store: &Store, path: &[u8]) -> Result<bool> {
        self.watches_below(store, &self.outermost(), b"", path, false)
    }

    fn watches_below(&self, store: &Store, outer: &Scope, folder: &[u8], path: &[u8], ignored: bool) -> Result<bool> {
        let scope = Scope { folder, rules: self.rules_in(folder, b""), outer: Some(outer), matcher: OnceLock::new() };
        let next = ancestors(path).find(|ancestor| ancestor.len() > folder.len());
        match (self.class(store, &scope, next.unwrap_or(path), next.is_some(), ignored)?, next) {
            (Class::Scratch, _) => Ok(false),
            (_, None) => Ok(true),
            (class, Some(next)) => self.watches_below(store, &scope, next, path, class == Class::Exception),
        }
    }
}

fn is_ignored(exceptions: &Exceptions, store: &Store, scope: &Scope, path: &[u8], is_dir: bool) -> Result<bool> {
    for scope in std::iter::successors(Some(scope), |scope| scope.outer).filter(|scope| !scope.rules.is_empty()) {
        let matcher = match scope.matcher.get() {
            Some(matcher) => matcher,
            None => {
                let matcher = exceptions.matcher(store, scope.rules)?;
                scope.matcher.get_or_init(|| matcher)
            }
        };
        let below = if scope.folder.is_empty() { path } else { &path[scope.folder.len() + 1..] };
        match matcher.matched(as_path(below), is_dir) {
            Match::None => {}
            found => return Ok(found.is_ignore()),
        }
    }
    Ok(false)
}
