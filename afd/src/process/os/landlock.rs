//! Linux: write rules that a child inherits from the thread that starts it.

use std::{io, panic, path::PathBuf, thread};

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope,
    path_beneath_rules,
};

#[derive(Debug)]
pub struct WriteRules(RulesetCreated);

impl WriteRules {
    /// `None` where the kernel has no Landlock, or only its first version, which refuses every move between folders.
    pub fn new(writable: &[PathBuf]) -> io::Result<Option<Self>> {
        let required = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        let Ok(ruleset) = required.handle_access(AccessFs::from_write(ABI::V2)) else { return Ok(None) };
        // Later versions count device ioctls and connections to sockets as writes, which ordinary tools need.
        let writes = AccessFs::from_write(ABI::V3);
        let rules = (ruleset.set_compatibility(CompatLevel::BestEffort).handle_access(writes)).and_then(|ruleset| {
            ruleset.scope(Scope::Signal)?.create()?.add_rules(path_beneath_rules(writable, writes))
        });
        Ok(Some(Self(rules.map_err(io::Error::other)?)))
    }

    /// Runs `spawn` on a thread that is restricted and then thrown away, which spares a `fork` of the daemon.
    pub fn enforce<T: Send>(&self, spawn: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        let rules = self.0.try_clone()?;
        thread::scope(|scope| {
            let restricted = thread::Builder::new().spawn_scoped(scope, || {
                rules.restrict_self().map_err(io::Error::other)?;
                spawn()
            })?;
            restricted.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
        })
    }
}
