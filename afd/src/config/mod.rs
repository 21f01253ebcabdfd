//! Settings, paths and diagnostics.

mod agent;
mod budget;
mod detect;
mod diagnostic;
pub mod draft;
mod error;
mod file;
pub mod init;
pub mod limits;
mod load;
mod notice;
mod personas;
mod schedule;
mod settings;
mod source;
pub mod suggest;
#[cfg(test)]
mod tests;
pub mod text;
pub mod values;
mod workspace;
pub mod yaml;

pub use af_proto::places::Places;
pub use agent::{Adapter, Agent, Billing};
pub use budget::{Budget, Usd};
pub use diagnostic::{Diagnostic, Severity};
pub use error::{Context, Error, ErrorKind, Result};
pub use notice::{Channel, Notice, NoticeEvent};
pub use schedule::{Missed, Overlap, Schedule};
pub use settings::{Budgets, Config, repository_top};
pub use source::ConfigSource;
pub use workspace::{Isolation, SandboxMode, Workspace};

/// The environment of a process. Variables that are not UTF-8 are not carried.
pub type Env = std::collections::BTreeMap<String, String>;
