//! The agentflows daemon. `docs/architecture.md` is the tour.
//!
//! A module imports only from the rows below its own:
//!
//! 1. [`api`]
//! 2. [`supervisor`]
//! 3. [`drivers`]
//! 4. [`step`]
//! 5. [`agents`], [`tree`], [`mirror`]
//! 6. [`process`], [`record`]
//! 7. [`config`]

pub mod agents;
pub mod api;
pub mod config;
pub mod drivers;
pub mod mirror;
pub mod process;
pub mod record;
pub mod step;
pub mod supervisor;
pub mod tree;
