//! Keeping the machine awake while runs are active.

use std::{thread, time::Duration};

use super::{Cancel, Spec, os, spawn_piped};
use crate::config::{Env, Result};

/// Work that ends sooner than this starts no inhibitor.
const DELAY: Duration = Duration::from_secs(1);

/// Holds a sleep inhibitor while it lives, if the system has one. Neither making nor dropping it waits for anything.
#[derive(Debug)]
pub struct KeepAwake(Cancel);

impl KeepAwake {
    /// `env` is the daemon's own.
    pub fn hold(env: Env) -> Self {
        let released = Cancel::new();
        let guard = Self(released.clone());
        let _ = thread::Builder::new().name("keep-awake".into()).spawn(move || {
            if let Err(error) = inhibit(env, &released) {
                tracing::debug!("the machine is not kept awake: {}", error.message);
            }
        });
        guard
    }
}

impl Drop for KeepAwake {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

fn inhibit(env: Env, released: &Cancel) -> Result<()> {
    if released.sleep(DELAY) {
        // `cat` ends with its input, so the inhibitor goes when the daemon does, however that happens.
        let (inhibitor, stdin, _stdout) = spawn_piped(&Spec::new(os::INHIBITOR.iter().chain(&["cat"]), "/", env))?;
        let guard = released.clone();
        let _ = thread::Builder::new().spawn(move || {
            guard.sleep(Duration::MAX);
            drop(stdin);
        });
        // One that is refused ends at once, and is reaped here.
        inhibitor.wait()?;
    }
    Ok(())
}
