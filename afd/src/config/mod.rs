//! Settings, paths and diagnostics.

mod agent;
mod budget;
mod diagnostic;
mod error;
pub mod limits;
mod workspace;

pub use af_proto::places::Places;
pub use agent::{Adapter, Agent, Billing};
pub use budget::{Budget, Usd};
pub use diagnostic::{Diagnostic, Severity};
pub use error::{Context, Error, ErrorKind, Result};
pub use workspace::{Isolation, SandboxMode, Workspace};

/// The environment of a process. Variables that are not UTF-8 are not carried.
pub type Env = std::collections::BTreeMap<String, String>;
