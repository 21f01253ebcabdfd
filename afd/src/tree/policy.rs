//! What a step may change, and what it did change.

use serde::{Deserialize, Serialize};

use super::{
    Tracker,
    globs::Globs,
    listing::{self, Delta, FILE, Finder},
    paths::{ancestors, join},
};
use crate::config::Result;

/// The workspace's `protected` globs hold under every policy, and win over `writes`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Policy {
    /// A path must match a glob in each list, so a step's list can only narrow its agent's. No lists allow anything.
    pub writes: Vec<Vec<String>>,
    /// Whether git's own state is out of bounds.
    pub guard_git: bool,
}

impl Policy {
    pub fn agent(writes: &[String], narrowed_to: Option<&[String]>) -> Self {
        Self { writes: [Some(writes), narrowed_to].into_iter().flatten().map(Vec::from).collect(), guard_git: true }
    }

    /// A person wrote the command, so only `protected` binds it.
    pub fn command() -> Self {
        Self::default()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
    /// Only the permissions differ.
    Mode,
    /// HEAD, a branch, the stash, hooks or config. Only a violation is of this kind.
    GitState,
}

impl ChangeKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Modified => "modified",
            Self::Deleted => "deleted",
            Self::Mode => "mode",
            Self::GitState => "git_state",
        }
    }
}

/// A rename is a deletion and an addition.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// Relative to the workspace.
    pub path: String,
    pub kind: ChangeKind,
    /// Git ignores the path, so the change reaches no commit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignored: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Violation {
    /// Relative to the workspace. Git's own state is under `.git/`.
    pub path: String,
    pub kind: ChangeKind,
    pub why: String,
}

/// A policy, ready to judge paths.
pub(super) struct Bounds {
    writes: Vec<Allowance>,
}

struct Allowance {
    globs: Globs,
    /// The same without `**`.
    named: Globs,
    refusal: String,
}

impl Bounds {
    pub fn allows(&self, path: &[u8]) -> bool {
        self.writes.iter().all(|allowance| allowance.globs.matches(path))
    }
}

impl Tracker {
    pub(super) fn bounds(&self, policy: &Policy) -> Result<Bounds> {
        let subfolder = &self.checkout.repo.subfolder;
        let allowance = |globs: &Vec<String>| {
            let named: Vec<_> = globs.iter().filter(|glob| *glob != "**").cloned().collect();
            let refusal = match globs.len() {
                0 => "the step is read-only".into(),
                1..=8 => format!("outside writes: {}", globs.join(", ")),
                count => format!("outside the {count} globs of writes"),
            };
            Ok(Allowance { globs: Globs::new(globs, subfolder)?, named: Globs::new(&named, subfolder)?, refusal })
        };
        Ok(Bounds { writes: policy.writes.iter().map(allowance).collect::<Result<_>>()? })
    }

    pub(super) fn change(&self, delta: &Delta) -> Change {
        let Delta { before, after } = delta;
        let kind = match (before.exists(), after.exists()) {
            (false, _) => ChangeKind::Added,
            (_, false) => ChangeKind::Deleted,
            _ if before.id == after.id && before.kind() == after.kind() => ChangeKind::Mode,
            _ => ChangeKind::Modified,
        };
        Change { path: self.shown(delta.path()), kind, ignored: delta.ignored() }
    }

    /// Sorts the changes from the tree `before` to the tree `now` into those that may stay and those that may not.
    pub(super) fn judge(&self, bounds: &Bounds, before: &[u8], now: &[u8]) -> Result<Judged> {
        let mut judged = Judged::default();
        let deltas = listing::compare(&self.store, before, now)?;
        if deltas.is_empty() {
            return Ok(judged);
        }
        let caches = self.new_caches(&deltas, before)?;
        let (first, held) = (self.load(&self.ledger.first)?.tree, self.held()?);
        let mut first = Finder::new(&self.store, &first);
        for delta in deltas {
            let path = delta.path();
            if ancestors(path).any(|folder| caches.iter().any(|cache| cache == folder)) {
                continue;
            }
            let why = if self.exceptions.protected.covers(path) {
                "protected".to_string()
            } else if let Some(allowance) = bounds.writes.iter().find(|allowance| !allowance.globs.matches(path)) {
                allowance.refusal.clone()
            } else if delta.before.ignored
                && !delta.after.exists()
                && !bounds.writes.is_empty()
                && !bounds.writes.iter().any(|allowance| allowance.named.matches(path))
                && (first.find(path)?.exists() || held.contains_key(path))
            {
                "git ignores it and could not bring it back, so deleting it takes more than `**` in writes".into()
            } else {
                judged.kept.push(self.change(&delta));
                continue;
            };
            let Change { path, kind, .. } = self.change(&delta);
            judged.violations.push(Violation { path, kind, why });
            judged.offenders.push(delta);
        }
        Ok(judged)
    }

    /// New folders that a tool has marked as its cache and that ignore all they hold, as pytest's, ruff's and mypy's do.
    fn new_caches(&self, deltas: &[Delta], before: &[u8]) -> Result<Vec<Vec<u8>>> {
        let mut before = Finder::new(&self.store, before);
        let mut caches = Vec::new();
        for folder in deltas.iter().filter_map(|delta| delta.path().strip_suffix(b"/CACHEDIR.TAG")) {
            let path = join(folder, b".gitignore");
            let Some(rules) = deltas.iter().find(|delta| delta.path() == path && delta.after.kind() == FILE) else {
                continue;
            };
            let text = String::from_utf8_lossy(&self.store.get(&rules.after.id)?).into_owned();
            let patterns = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
            if patterns.eq(["*"]) && !before.find(folder)?.exists() && !self.exceptions.protected.reaches(folder) {
                caches.push(folder.to_vec());
            }
        }
        Ok(caches)
    }
}

#[derive(Default)]
pub(super) struct Judged {
    pub kept: Vec<Change>,
    pub violations: Vec<Violation>,
    pub offenders: Vec<Delta>,
}
