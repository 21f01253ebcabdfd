//! The one place that runs git.
//!
//! The daemon is in no sandbox, so its git must run nothing that an agent could have written: no hook, no file-system
//! monitor, no filter but those that were configured when the run began, and no repository named by a `.git` file.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use bstr::ByteSlice;

use super::paths::records;
use crate::{
    config::{Env, Error, ErrorKind, Result},
    process::{self, Cancel, Output, Owner, Spec},
};

const SAFE_CONFIG: [(&str, &str); 5] = [
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("submodule.recurse", "false"),
];

/// Config that names a program which git or git-lfs runs on a file's content.
const FILTER_KEYS: [&str; 3] = ["filter.", "lfs.extension.", "lfs.customtransfer."];

/// What a run started from inside a hook or an alias inherits, and would point git at the wrong repository.
pub const LOCAL_VARIABLES: [&str; 16] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_GRAFT_FILE",
    "GIT_ICASE_PATHSPECS",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

pub type Config = BTreeMap<String, String>;

/// How a long git command is stopped: by a kill, or by the next daemon after a crash.
#[derive(Clone, Default)]
pub struct Supervision {
    pub owner: Option<Owner>,
    pub cancel: Cancel,
}

#[derive(Clone)]
pub struct Git {
    cwd: PathBuf,
    env: Env,
    supervision: Supervision,
}

impl Git {
    /// Git in a checkout of the user's.
    pub fn new(cwd: &Path, env: &Env) -> Self {
        let mut env = env.clone();
        env.retain(|name, _| !LOCAL_VARIABLES.contains(&name.as_str()));
        let fixed = [("GIT_TERMINAL_PROMPT", "0"), ("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_REPLACE_OBJECTS", "1")];
        env.extend(fixed.into_iter().chain([("LANGUAGE", "en")]).map(|(name, value)| (name.into(), value.into())));
        SAFE_CONFIG.iter().for_each(|(key, value)| add_config(&mut env, key, value));
        Self { cwd: cwd.into(), env, supervision: Supervision::default() }
    }

    pub fn supervised(self, supervision: &Supervision) -> Self {
        Self { supervision: supervision.clone(), ..self }
    }

    pub fn in_folder(&self, cwd: &Path) -> Self {
        Self { cwd: cwd.into(), ..self.clone() }
    }

    pub fn with_env(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut git = self.clone();
        git.env.insert(name.into(), value.as_ref().to_string_lossy().into());
        git
    }

    pub fn with_config(&self, key: &str, value: &str) -> Self {
        let mut git = self.clone();
        add_config(&mut git.env, key, value);
        git
    }

    /// The same git, for a repository nested in the work tree.
    pub fn in_nested(&self, git_dir: &Path) -> Self {
        self.with_env("GIT_DIR", git_dir).with_env("GIT_COMMON_DIR", git_dir)
    }

    /// The same git with these filters, and with any that have been configured since turned off.
    pub fn with_filters(&self, filters: &Config) -> Result<Self> {
        let mut git = self.clone();
        for key in filters_in(&self.config()?).keys().filter(|key| !filters.contains_key(*key)) {
            add_config(&mut git.env, key, "");
        }
        filters.iter().for_each(|(key, value)| add_config(&mut git.env, key, value));
        Ok(git)
    }

    /// Every setting with its value, in the order read: of several with one key, the last counts.
    pub fn config(&self) -> Result<Vec<(String, String)>> {
        let setting = |record: &[u8]| {
            let (key, value) = record.split_once_str("\n").unwrap_or((record, b"true"));
            (key.to_str_lossy().into(), value.to_str_lossy().into())
        };
        Ok(records(&self.run(&["config", "-z", "--list"])?).map(setting).collect())
    }

    pub fn run(&self, args: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
        self.feed(args, Vec::new())
    }

    /// What the command prints, without the line's end.
    pub fn line(&self, args: &[impl AsRef<OsStr>]) -> Result<String> {
        self.run(args).map(|output| line(&output))
    }

    /// `None` where git answers no.
    pub fn ask(&self, args: &[impl AsRef<OsStr>]) -> Result<Option<String>> {
        let output = self.output(args, Vec::new())?;
        Ok(output.status.success().then(|| line(&output.stdout)))
    }

    pub fn feed(&self, args: &[impl AsRef<OsStr>], stdin: Vec<u8>) -> Result<Vec<u8>> {
        let Output { status, stdout, stderr } = self.output(args, stdin)?;
        if status.success() {
            return Ok(stdout);
        }
        let command = args.first().map(|word| word.as_ref().to_string_lossy()).unwrap_or_default();
        let said = stderr.to_str_lossy();
        let is_full = said.contains("No space left on device") || said.contains("Disk quota exceeded");
        let message = format!("git {command} {status} in {}: {}", self.cwd.display(), said.trim());
        Err(Error::new(if is_full { ErrorKind::DiskFull } else { ErrorKind::System }, message))
    }

    fn output(&self, args: &[impl AsRef<OsStr>], stdin: Vec<u8>) -> Result<Output> {
        let argv = [OsString::from("git")].into_iter().chain(args.iter().map(OsString::from));
        let Supervision { owner, cancel } = &self.supervision;
        process::output_until(
            &Spec { stdin, owner: owner.clone(), ..Spec::new(argv, &self.cwd, self.env.clone()) },
            cancel,
        )
    }
}

/// Adds a setting as `git -c` does, for git and all that it starts. `GIT_CONFIG_KEY_0` would not do: some agent CLIs
/// drop variables with KEY in their names.
pub fn add_config(env: &mut Env, key: &str, value: &str) {
    let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    let settings = env.entry("GIT_CONFIG_PARAMETERS".into()).or_default();
    let space = if settings.is_empty() { "" } else { " " };
    settings.push_str(&format!("{space}{}={}", quoted(key), quoted(value)));
}

pub fn filters_in(config: &[(String, String)]) -> Config {
    config.iter().filter(|(key, _)| FILTER_KEYS.iter().any(|prefix| key.starts_with(prefix))).cloned().collect()
}

pub fn line(output: &[u8]) -> String {
    output.to_str_lossy().trim_end().into()
}

pub fn short(sha: &str) -> &str {
    sha.get(..12).unwrap_or(sha)
}

/// Input for a git command run with `-z`.
pub fn nul_terminated<'a>(records: impl IntoIterator<Item = &'a Vec<u8>>) -> Vec<u8> {
    records.into_iter().flat_map(|record| record.iter().copied().chain([0])).collect()
}
