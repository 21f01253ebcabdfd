//! What keeps a step from writing outside its work tree. `docs/sandbox.md` says what it allows.

mod caches;
mod container;
mod grants;
mod home;

use std::{io, path::PathBuf, sync::Arc};

use container::Container;
pub(super) use container::{Launch, Lease};
pub use grants::Grants;
use serde::{Deserialize, Serialize};

use super::os::WriteRules;
use crate::config::{Context, Isolation, Result, SandboxMode, Workspace};

/// What was really in force for a step.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protection {
    Landlock,
    Container,
    #[default]
    Off,
    /// It was asked for, and this system has no Landlock.
    Unavailable,
}

impl Protection {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Landlock => "landlock",
            Self::Container => "container",
            Self::Off => "off",
            Self::Unavailable => "unavailable",
        }
    }

    /// What `sandbox: auto` gives on this system.
    pub fn of_auto() -> Self {
        if matches!(WriteRules::new(&[]), Ok(Some(_))) { Self::Landlock } else { Self::Unavailable }
    }
}

/// The default is no sandbox. Building one looks at some forty paths and cloning it is free, so keep it for the steps
/// that share its grants.
#[derive(Debug, Clone, Default)]
pub struct Sandbox(Kind);

#[derive(Debug, Clone, Default)]
enum Kind {
    #[default]
    Off,
    Unavailable,
    Landlock(Arc<Landlock>),
    Container(Arc<Container>),
}

#[derive(Debug)]
struct Landlock {
    rules: WriteRules,
    /// They lead a step to folders that it can write.
    variables: Vec<(&'static str, PathBuf)>,
    /// The person's, while it is the steps' too.
    home: Option<PathBuf>,
}

impl Sandbox {
    /// The sandbox that `workspace` asks for. An agent with no workspace gets that of `Workspace::default()`.
    pub fn new(workspace: &Workspace, grants: &Grants) -> Result<Self> {
        Ok(Self(match workspace.sandbox {
            SandboxMode::Off => Kind::Off,
            SandboxMode::Container => Kind::Container(Container::new(workspace, grants)?.into()),
            SandboxMode::Auto if Protection::of_auto() == Protection::Unavailable => Kind::Unavailable,
            SandboxMode::Auto => {
                let (mut writable, private_tmp) = grants.on_host(&workspace.writable)?;
                let mut variables = grants.scratch_variables(&writable);
                // Pipenv finds an environment by the project's path, so in place it has the person's to use.
                variables.retain(|(name, _)| *name != "WORKON_HOME" || workspace.isolation != Isolation::InPlace);
                variables.extend(private_tmp.map(|folder| ("TMPDIR", folder)));
                let mut home = caches::variable(grants.env, "HOME");
                if let Some(real) = home.take_if(|_| grants.private_home.is_dir()) {
                    variables.extend(home::furnish(grants.private_home, &real, grants.env)?);
                    writable.push(grants.private_home.into());
                }
                let rules = WriteRules::new(&writable).cannot("set up the Landlock sandbox")?;
                rules.map_or(Kind::Unavailable, |rules| Kind::Landlock(Landlock { rules, variables, home }.into()))
            }
        }))
    }

    /// A process that cannot be given this protection is not started.
    pub fn protection(&self) -> Protection {
        match self.0 {
            Kind::Off => Protection::Off,
            Kind::Unavailable => Protection::Unavailable,
            Kind::Landlock(_) => Protection::Landlock,
            Kind::Container(_) => Protection::Container,
        }
    }

    /// The next step for a user, if the output of a failed step reads as though this sandbox refused a write.
    pub fn hint(&self, output: &str) -> Option<String> {
        const LONGEST_QUOTE: usize = 200;
        if matches!(self.0, Kind::Off | Kind::Unavailable) {
            return None;
        }
        let line = output.lines().find(|line| is_refusal(line))?.trim();
        let quote: String = line.chars().filter(|letter| !letter.is_control()).take(LONGEST_QUOTE).collect();
        Some(format!(
            "the sandbox may have refused a write ({quote}); to allow it, add the folder to the workspace's `writable` \
             list in config.yaml"
        ))
    }

    /// Whether the output of a failed step shows that a [`Grants::private_home`] would have helped it.
    pub fn lacks_private_home(&self, output: &str) -> bool {
        let Kind::Landlock(landlock) = &self.0 else { return false };
        landlock.home.as_ref().is_some_and(|home| home::was_refused_a_folder(output, home))
    }

    /// Calls `spawn` so that the child it starts is under the write rules, if there are any.
    pub(super) fn enforce<T: Send>(&self, spawn: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        match &self.0 {
            Kind::Landlock(landlock) => landlock.rules.enforce(spawn),
            Kind::Off | Kind::Unavailable => spawn(),
            Kind::Container(_) => Err(io::Error::other("only a step can run in a container")),
        }
    }

    /// The variables that replace a step's own.
    pub(super) fn variables(&self) -> &[(&'static str, PathBuf)] {
        match &self.0 {
            Kind::Landlock(landlock) => &landlock.variables,
            Kind::Off | Kind::Unavailable | Kind::Container(_) => &[],
        }
    }

    pub(super) fn container(&self) -> Option<&Container> {
        match &self.0 {
            Kind::Container(container) => Some(container),
            Kind::Off | Kind::Unavailable | Kind::Landlock(_) => None,
        }
    }
}

fn is_refusal(line: &str) -> bool {
    const REFUSALS: [&str; 5] = ["permission denied", "eacces", "read-only file system", "erofs", "readonly database"];
    let line = line.to_ascii_lowercase();
    // ssh says "Permission denied (publickey)".
    REFUSALS.iter().any(|refusal| line.contains(refusal)) && !line.contains("(publickey")
}
