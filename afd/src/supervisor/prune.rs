//! What runs take on disk, and freeing it at a person's word.

use std::{collections::HashSet, fs};

use af_proto as proto;
use jiff::{SignedDuration, Timestamp};

use super::{Supervisor, settle::only_capture};
use crate::{
    config::{Context, Error, Result},
    process,
    record::{Event, Lane, RunState, Status, files},
    tree::{Assessment, Tracker, disk_usage, tree_of},
};

const COPY_ONLY: &str = "it holds only a copy of the change that it reviewed";
const SPENT_CHILD: &str = "its parent has finished with it, and its branch stays";

impl Supervisor {
    pub fn disk_usage(&self) -> Result<proto::DiskUsageReply> {
        let usage = |run: RunState| proto::RunDisk {
            state: run.status.name().into(),
            bundle_bytes: disk_usage(&self.bundle(run.id()).dir),
            worktree_bytes: worktree(&run).map_or(0, disk_usage),
            run: run.origin.id,
        };
        let database =
            |ending| fs::metadata(format!("{}{ending}", self.places.database().display())).map_or(0, |file| file.len());
        Ok(proto::DiskUsageReply {
            runs: self.mirror.read(|db| db.runs_in(Lane::ALL))?.into_iter().rev().map(usage).collect(),
            database_bytes: database("") + database("-wal"),
            free_bytes: process::free_bytes(&self.places.state_dir)?,
        })
    }

    /// Lists what could go or, for the runs in `remove`, removes it. Dirty or unmerged work is never removed.
    pub fn prune(&self, request: &proto::PruneRequest) -> Result<proto::PruneReply> {
        let age =
            request.bundles_older_than_seconds.map(|seconds| SignedDuration::from_secs(seconds.min(1 << 33) as i64));
        let cutoff = age.map(|age| Timestamp::now() - age);
        let named: HashSet<&str> = request.remove.iter().map(String::as_str).collect();
        let needed = self.needed_by_unsettled();
        let mut items = Vec::new();
        for run in self.mirror.read(|db| db.runs_in(&[Lane::Review, Lane::Finished]))? {
            let act = named.contains(run.id());
            if (!act && !named.is_empty()) || run.status == Status::Damaged || needed.contains(run.id()) {
                continue;
            }
            let item = |what: &str, bytes, verdict: Result<String>| {
                let outcome = if verdict.is_err() {
                    "kept"
                } else if act {
                    "removed"
                } else {
                    "removable"
                };
                let why = verdict.unwrap_or_else(|error| error.message);
                proto::PruneItem { run: run.id().into(), what: what.into(), bytes, outcome: outcome.into(), why }
            };
            if let Some(path) = worktree(&run) {
                let (bytes, verdict) = (disk_usage(path), self.prune_worktree(&run, act));
                let kept = verdict.is_err();
                items.push(item("worktree", bytes, verdict));
                // The bundle is all that says what the worktree is.
                if kept {
                    continue;
                }
            }
            if run.status.lane() == Lane::Finished && cutoff.is_some_and(|cutoff| run.updated < cutoff) {
                let bytes = disk_usage(&self.bundle(run.id()).dir);
                let removed = if act { self.remove_bundle(&run) } else { Ok(()) };
                items.push(item(
                    "bundle",
                    bytes,
                    removed.map(|()| format!("{} since {}", run.status, run.updated.strftime("%F"))),
                ));
            }
        }
        Ok(proto::PruneReply { items })
    }

    /// The settled runs that an unsettled one may still read: its children, its source, and the run that it follows.
    fn needed_by_unsettled(&self) -> HashSet<String> {
        let table = self.table.lock();
        let origins = table.unsettled_origins();
        let origins: Vec<_> = origins.cloned().collect();
        drop(table);
        let children = |id: &str| self.mirror.read_now(|db| db.children_of(id)).unwrap_or_default();
        origins
            .into_iter()
            .flat_map(|it| children(&it.id).into_iter().chain(it.after).chain(it.fork.map(|fork| fork.run)))
            .collect()
    }

    /// Why the worktree may go. With `act`, it goes.
    fn prune_worktree(&self, run: &RunState, act: bool) -> Result<String> {
        let assess = |run: &RunState| {
            let mut tracker = self.inspect(run)?.ok_or_else(|| Error::conflict("it has no work tree"))?;
            if self.holds_only_a_copy(run, &mut tracker)? {
                return Ok((tracker, COPY_ONLY.to_owned()));
            }
            let why = match tracker.assess()? {
                Assessment::Merged => "it is merged",
                Assessment::Empty => "it has no changes",
                Assessment::Gone => "its folder is gone",
                Assessment::Dirty => return Err(Error::conflict("it has uncommitted changes")),
                Assessment::Unmerged if self.is_spent_child(run) => SPENT_CHILD,
                Assessment::Unmerged => return Err(Error::conflict("its branch is not merged")),
            };
            Ok((tracker, why.to_owned()))
        };
        if !act {
            return assess(run).map(|(_, why)| why);
        }
        let (_, why) = self.amend(run.id(), |recorder| {
            let run = recorder.state().run.clone();
            if !run.status.is_settled() {
                return Err(Error::conflict("it has been taken up again"));
            }
            let (mut tracker, why) = assess(&run)?;
            if [COPY_ONLY, SPENT_CHILD].contains(&why.as_str()) { tracker.discard() } else { tracker.remove() }?;
            recorder.record(Event::WorktreeRemoved).map(|()| why)
        })?;
        Ok(why)
    }

    /// Nobody merges the branch of a child that only its parent judges, such as an entrant of `best_of`.
    fn is_spent_child(&self, run: &RunState) -> bool {
        let parent = run.origin.parent.as_ref().filter(|parent| !parent.reviewed);
        let parent = parent.and_then(|parent| self.find(&parent.run).ok());
        parent.is_some_and(|parent| parent.pruned || matches!(parent.status, Status::Accepted | Status::Done))
    }

    /// A change that was captured for review is not the run's work, and the bundle's snapshots keep it.
    fn holds_only_a_copy(&self, run: &RunState, tracker: &mut Tracker) -> Result<bool> {
        let steps = self.mirror.read_now(|db| db.steps(run.id(), 0))?;
        let Some(copied) = only_capture(steps.iter()).and_then(|step| step.tree_after.as_deref()) else {
            return Ok(false);
        };
        Ok(tracker.commits()?.is_empty() && tracker.current_tree()?.is_some_and(|now| tree_of(&now) == tree_of(copied)))
    }

    fn remove_bundle(&self, run: &RunState) -> Result<()> {
        let id = run.id();
        self.claim(id)?;
        // Moved out of `runs/` first, so that a crash cannot leave half a bundle there.
        let (dir, doomed) = (self.bundle(id).dir, self.staged(id).dir);
        let is_settled = !self.table.lock().unsettled.contains_key(id);
        let moved = if is_settled {
            fs::rename(&dir, &doomed).cannot_at("remove", &dir)
        } else {
            Err(Error::conflict("it has been taken up again"))
        };
        self.mirror.reload(id);
        self.release(id);
        moved.and_then(|()| files::remove(&doomed)).and_then(|()| files::remove(&self.fingerprint_file(id)))
    }
}

fn worktree(run: &RunState) -> Option<&std::path::Path> {
    run.place.as_ref().filter(|_| !run.pruned)?.worktree.as_deref()
}
