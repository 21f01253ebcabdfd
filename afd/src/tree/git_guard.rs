//! Finds what a step did to git's own state, and puts it back.

use std::{
    fs::File,
    time::{Duration, UNIX_EPOCH},
};

use bstr::ByteSlice;

use super::{
    ChangeKind, Tracker, Violation,
    checkout::RUN_BRANCHES,
    git::{Git, short},
    git_state::{Role, Site, WORKING_FILES},
    listing::{self, Delta, Entry},
    objects,
    paths::{ancestors, as_path, join, lineage, text},
    rollback::Saved,
    snapshot::{Nested, Refs, Stash, State},
    writer::Writer,
};
use crate::config::{Context, Result};

/// One thing that is wrong with the refs, and the git command that mends it.
struct Repair {
    name: String,
    why: String,
    command: Vec<String>,
}

impl Tracker {
    /// Gives the violations. With `saved`, each is recorded there and then undone.
    pub(super) fn guard_git(&mut self, before: &State, mut saved: Option<&mut Saved>) -> Result<Vec<Violation>> {
        let mut violations = Vec::new();
        for site in self.sites() {
            if self.is_shared(&site) {
                continue;
            }
            let mut deltas = self.site_deltas(&site, before)?;
            deltas.retain(|delta| delta.path() != b"index");
            // A HEAD that git can still read is judged with the refs, which can say where it went.
            let head = deltas.iter().position(|delta| delta.path() == b"HEAD");
            if let Some(index) = head.filter(|_| self.head_is_readable(&site)) {
                deltas.remove(index);
            }

            let (working, steering): (Vec<_>, Vec<_>) =
                deltas.into_iter().partition(|delta| is_working_file(delta.path()));
            let found: Vec<_> = steering
                .iter()
                .map(|delta| git_violation(&site.path_of(delta.path()), "git's own files are outside every boundary"))
                .collect();
            if let Some(saved) = saved.as_deref_mut() {
                saved.record(&found)?;
                self.keep_git_files(&site, &steering, saved)?;
                let entries: Vec<Entry> = steering.into_iter().chain(working).map(|delta| delta.before).collect();
                self.write_entries(&site.dir, &entries, &mut |_| Ok(None))?;
                // Git takes even an empty `rebase-merge` for a rebase under way.
                for entry in entries.iter().filter(|entry| is_working_file(&entry.path)) {
                    ancestors(&entry.path)
                        .rev()
                        .try_for_each(|folder| Writer::new(&site.dir).remove_if_empty(folder))?;
                }
            }
            violations.extend(found);
        }
        for repository in self.repositories() {
            let Some(before) = before.refs.iter().find(|refs| refs.path == repository.path) else { continue };
            let now = self.read_refs(&repository)?;
            let git = if repository.path.is_empty() {
                self.git.clone()
            } else {
                self.git.in_nested(as_path(&repository.git_dir))
            };
            let repairs = self.repairs(&git, &repository, before, &now)?;
            let folder = join(&repository.path, b".git");
            let found: Vec<_> =
                repairs.iter().map(|fix| git_violation(&join(&folder, fix.name.as_bytes()), &fix.why)).collect();
            if let Some(saved) = saved.as_deref_mut() {
                saved.record(&found)?;
                for Repair { name, command, .. } in repairs {
                    self.remove_own_lock(&repository, &name);
                    git.run(&command)?;
                }
            }
            violations.extend(found);
        }
        if saved.is_some() {
            self.restore_indexes(before)?;
        }
        Ok(violations)
    }

    /// A worktree run shares hooks and config with people and other runs, so it can only report a change to them.
    pub(super) fn shared_deltas(&mut self, before: &State) -> Result<Vec<String>> {
        let Some(site) = self.sites().into_iter().find(|site| self.is_shared(site)) else { return Ok(Vec::new()) };
        Ok(self.site_deltas(&site, before)?.iter().map(|delta| text(&site.path_of(delta.path()))).collect())
    }

    fn is_shared(&self, site: &Site) -> bool {
        site.role == Role::Common && site.work_tree.is_empty() && !self.checkout.is_in_place()
    }

    fn site_deltas(&mut self, site: &Site, before: &State) -> Result<Vec<Delta>> {
        let Some(area) = before.areas.iter().find(|area| area.name == site.name()) else { return Ok(Vec::new()) };
        let now = self.read_area(site)?;
        listing::compare(&self.store, &area.tree, &now.tree)
    }

    fn head_is_readable(&self, site: &Site) -> bool {
        objects::open(&site.dir).is_ok_and(|repository| repository.find_reference("HEAD").is_ok())
    }

    /// Puts back what was staged, and flags such as `assume-unchanged`. An index that was only refreshed is left.
    fn restore_indexes(&mut self, before: &State) -> Result<()> {
        let sites = self.sites();
        let areas: Vec<_> = sites.iter().map(|site| self.read_area(site)).collect::<Result<_>>()?;
        let unchanged = self.read_tracked(&areas).is_ok_and(|tracked| tracked == before.rules.tracked);
        for site in sites.iter().filter(|site| site.role == Role::Own && !unchanged) {
            let Some(area) = before.areas.iter().find(|area| area.name == site.name()) else { continue };
            let index = listing::Finder::new(&self.store, &area.tree).find(b"index")?;
            self.write_entries(&site.dir, std::slice::from_ref(&index), &mut |_| Ok(None))?;
            if index.exists() {
                let (path, time) = (site.dir.join("index"), UNIX_EPOCH + Duration::from_nanos(area.index_time as u64));
                File::open(&path).and_then(|file| file.set_modified(time)).cannot_at("restore", &path)?;
            }
        }
        Ok(())
    }

    fn repairs(&self, git: &Git, repository: &Nested, before: &Refs, now: &Refs) -> Result<Vec<Repair>> {
        let mut repairs = Vec::new();
        let mut repair = |name: &str, why: String, command: &[&str]| {
            repairs.push(Repair { name: name.into(), why, command: command.iter().map(|&word| word.into()).collect() });
        };
        let own_branch = self.checkout.branch.as_ref().filter(|_| repository.path.is_empty());
        if before.head != now.head || (before.head.is_empty() && before.commit != now.commit) {
            let place = now.head.strip_prefix("refs/heads/").unwrap_or(short(&now.commit));
            let why = format!("HEAD was moved to {place}");
            match before.head.as_str() {
                "" => repair("HEAD", why, &["update-ref", "--no-deref", "HEAD", &before.commit]),
                branch => repair("HEAD", why, &["symbolic-ref", "HEAD", branch]),
            }
        }
        let mut branches = now.branches.clone();
        if own_branch.is_some() && before.head != now.head && was_made_by_checkout(repository, &now.head) {
            branches.insert(now.head.clone(), now.commit.clone());
        }
        if branches != before.branches {
            let elsewhere = if own_branch.is_some() { Vec::new() } else { checked_out(git)? };
            let is_ours = |name: &&String| [&before.head, &now.head].contains(name) || !elsewhere.contains(name);
            for name in before.branches.keys().filter(is_ours) {
                let old = &before.branches[name];
                let why = match branches.get(name) {
                    Some(new) if new == old => continue,
                    Some(new) => format!("the branch was moved from {} to {}", short(old), short(new)),
                    None => "the branch was deleted".into(),
                };
                repair(name, why, &["update-ref", "--no-deref", name, old]);
            }
            // The branch of another run is listed only while HEAD is on it, so it is not new.
            let is_new = |name: &&String| !before.branches.contains_key(*name) && !name.starts_with(RUN_BRANCHES);
            for name in branches.keys().filter(is_ours).filter(is_new) {
                let why = format!("a branch was made at {}", short(&branches[name]));
                repair(name, why, &["update-ref", "--no-deref", "-d", name]);
            }
        }
        // The stash is shared, but each entry names the branch that it was made on.
        let is_ours = |stash: &Stash| own_branch.is_none_or(|branch| stash.message.contains(&format!("n {branch}:")));
        for (index, stash) in now.stashes.iter().enumerate().rev() {
            if is_ours(stash) && !before.stashes.contains(stash) {
                let why = format!("work was stashed; `git stash apply {}` brings it back", short(&stash.commit));
                repair("refs/stash", why, &["stash", "drop", "--quiet", &format!("stash@{{{index}}}")]);
            }
        }
        for stash in before.stashes.iter().rev().filter(|stash| own_branch.is_none() && !now.stashes.contains(stash)) {
            let why = format!("the stash entry {} was dropped", short(&stash.commit));
            repair("refs/stash", why, &["stash", "store", "--message", &stash.message, &stash.commit]);
        }
        Ok(repairs)
    }

    /// A step that was killed may have left the run's branch locked. Nobody else moves that branch.
    fn remove_own_lock(&self, repository: &Nested, name: &str) {
        if repository.path.is_empty() && self.checkout.branch_ref().as_deref() == Some(name) {
            self.checkout.clear_locks();
        }
    }
}

fn is_working_file(path: &[u8]) -> bool {
    lineage(path).any(|part| WORKING_FILES.iter().any(|name| name.as_bytes() == part))
}

fn git_violation(path: &[u8], why: &str) -> Violation {
    Violation { path: text(path), kind: ChangeKind::GitState, why: why.into() }
}

/// The branches that some work tree of the repository is on.
fn checked_out(git: &Git) -> Result<Vec<String>> {
    let listing = git.run(&["worktree", "list", "--porcelain"])?;
    Ok(listing.lines().filter_map(|line| line.strip_prefix(b"branch ")).map(text).collect())
}

/// Whether a branch was born as this worktree moved onto it, which no person elsewhere can have done.
fn was_made_by_checkout(repository: &Nested, branch: &str) -> bool {
    let check = || {
        let repository = objects::open(as_path(&repository.git_dir)).ok()?;
        let log = |name| repository.reference_has_log(name).ok()?.then(|| repository.reflog(name).ok())?;
        let (branch_log, head_log) = (log(branch)?, log("HEAD")?);
        let birth = branch_log.iter().next_back()?;
        let arrival = format!(" to {}", branch.strip_prefix("refs/heads/")?);
        let is_arrival = |entry: git2::ReflogEntry| {
            entry.message_bytes().is_some_and(|message| message.ends_with(arrival.as_bytes()))
                && (entry.id_old(), entry.id_new()) == (birth.id_new(), birth.id_new())
                && entry.committer().when().seconds().abs_diff(birth.committer().when().seconds()) <= 1
        };
        Some(birth.message_bytes()? == b"branch: Created from HEAD" && head_log.iter().any(is_arrival))
    };
    check().unwrap_or(false)
}
