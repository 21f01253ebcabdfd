//! What a merge of a run's branch would meet, worked out in memory.

use std::collections::BTreeSet;

use git2::Oid;

use super::{Tracker, paths::text};
use crate::config::{Context, Result};

impl Tracker {
    /// The paths at which the run's branch conflicts with the branch that it started from, as that is now.
    /// The repository's merge drivers are not asked.
    pub fn conflicts(&self) -> Result<BTreeSet<String>> {
        let checkout = &self.checkout;
        let target = checkout.base.branch.as_deref().and_then(|branch| checkout.repo.resolve_base(Some(branch)).ok());
        let moved = target.filter(|target| target.sha != checkout.base.sha && !checkout.is_in_place());
        let (Some(target), Some(tip)) = (moved, checkout.tip()?) else { return Ok(BTreeSet::new()) };
        let objects = self.objects()?;
        let merge = || -> Result<BTreeSet<String>, git2::Error> {
            let commit = |sha| objects.find_commit(Oid::from_str_ext(sha, self.store.format)?);
            let merged = objects.merge_commits(&commit(&target.sha)?, &commit(&tip)?, None)?;
            let conflicts = merged.conflicts()?.collect::<Result<Vec<_>, _>>()?;
            let entries = conflicts.into_iter().filter_map(|sides| sides.their.or(sides.our));
            Ok(entries.map(|entry| text(&entry.path)).collect())
        };
        merge().cannot("try the merge")
    }
}
