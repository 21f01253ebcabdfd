//! The branches and the stash that a worktree shares with the person. Only a sandbox keeps a step from them, and
//! nothing shows who changed one, so a change is told, with the way back, and never undone.

use std::collections::HashSet;

use git2::Repository;

use super::{Checkout, checkout::RUN_BRANCHES, git::short, git_state::refs_of, objects, snapshot::Refs};
use crate::config::{Context, Result};

pub struct SharedRefs<'a> {
    checkout: &'a Checkout,
    refs: Refs,
    /// In seconds, as reflogs have it.
    since: i64,
}

impl Checkout {
    /// As they are now. `None` in place, where the boundary guards them.
    pub fn shared_refs(&self) -> Result<Option<SharedRefs<'_>>> {
        let since = jiff::Timestamp::now().as_second();
        (!self.is_in_place())
            .then(|| Ok(SharedRefs { checkout: self, refs: self.read_shared_refs()?, since }))
            .transpose()
    }

    fn read_shared_refs(&self) -> Result<Refs> {
        let folder = &self.repo.common_dir;
        refs_of(&objects::open(folder)?, None).cannot_at("read the refs of", folder)
    }
}

impl SharedRefs<'_> {
    /// A sentence on each change since, less those that were plainly made in another work tree.
    pub fn changes(&self) -> Result<Vec<String>> {
        let (before, now) = (&self.refs, self.checkout.read_shared_refs()?);
        let mut found = Vec::new();
        if before.branches != now.branches {
            let elsewhere = self.visited_elsewhere();
            let names =
                before.branches.keys().chain(now.branches.keys().filter(|it| !before.branches.contains_key(*it)));
            for full in names.filter(|name| !name.starts_with(RUN_BRANCHES)) {
                let name = full.trim_start_matches("refs/heads/");
                found.push(match (before.branches.get(full).map(|old| short(old)), now.branches.get(full)) {
                    (old, Some(new)) if old == Some(short(new)) || elsewhere.contains(new) => continue,
                    (Some(old), Some(_)) => {
                        format!("the branch {name} was moved; `git update-ref {full} {old}` puts it back")
                    }
                    (Some(old), None) => {
                        format!("the branch {name} was deleted; `git branch {name} {old}` brings it back")
                    }
                    (None, _) => format!("the branch {name} was made"),
                });
            }
        }
        for stash in before.stashes.iter().filter(|stash| !now.stashes.contains(stash)) {
            let commit = short(&stash.commit);
            found.push(format!("a stash entry was dropped; `git stash store {commit}` brings it back"));
        }
        Ok(found)
    }

    /// The commits that the HEAD of another work tree has been moved to since.
    fn visited_elsewhere(&self) -> HashSet<String> {
        let common = &self.checkout.repo.common_dir;
        let linked = std::fs::read_dir(common.join("worktrees")).into_iter().flatten().flatten().map(|it| it.path());
        let visited = |repository: Repository| {
            // Asking for a reflog that does not exist would create it.
            let log = repository.reference_has_log("HEAD").ok()?.then(|| repository.reflog("HEAD").ok())??;
            let recent = log.iter().take_while(|entry| entry.committer().when().seconds() >= self.since);
            Some(recent.map(|entry| entry.id_new().to_string()).collect::<Vec<_>>())
        };
        let others = linked.chain([common.clone()]).filter(|folder| *folder != self.checkout.git_dir);
        others.filter_map(|folder| visited(objects::open(&folder).ok()?)).flatten().collect()
    }
}
