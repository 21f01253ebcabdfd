//! Tests against real repositories, with shell scripts in the part of the agent.

mod boundary;
mod commit;
mod git_state;
mod property;
mod recovery;
mod review;
mod worktree;

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use tempfile::TempDir;
use walkdir::WalkDir;

use super::*;
use crate::{
    config::{Env, Isolation, Result, Workspace},
    process::{self, Spec},
};

const GIT_CONFIG: &str = "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n\
                          [protocol \"file\"]\nallow = always\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";

/// Each path's mode, and its bytes or its link's target.
type Picture = BTreeMap<PathBuf, (u32, Vec<u8>)>;

/// A home folder with a repository in `repo/`.
struct World {
    _dir: TempDir,
    home: PathBuf,
    env: Env,
    workspace: Workspace,
}

impl World {
    /// Commits what `script` makes.
    fn new(script: &str) -> Self {
        Self::with_init("", &format!("{script}\ngit add -A; git commit -qm first"))
    }

    fn with_init(options: &str, script: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let home = dir.path().canonicalize().unwrap();
        fs::write(home.join(".gitconfig"), GIT_CONFIG).unwrap();
        fs::create_dir(home.join("repo")).unwrap();
        let path = std::env::var("PATH").unwrap();
        let variables = [("HOME", home.to_str().unwrap()), ("PATH", &path), ("GIT_CONFIG_NOSYSTEM", "1")];
        let env = variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        let workspace = Workspace { path: home.join("repo"), ..Workspace::default() };
        let world = Self { _dir: dir, home, env, workspace };
        world.sh(&format!("git init -q --template= {options}; mkdir .git/hooks .git/info\n{script}"));
        world
    }

    fn in_place(mut self) -> Self {
        self.workspace.isolation = Isolation::InPlace;
        self
    }

    fn top(&self) -> PathBuf {
        self.home.join("repo")
    }

    /// Runs a script in the user's checkout.
    fn sh(&self, script: &str) -> String {
        shell(&self.top(), &self.env, script)
    }

    fn prepare(&self, id: &str) -> Result<Checkout> {
        let base = Repository::discover(&self.workspace.path).unwrap().resolve_base(self.workspace.base.as_deref())?;
        let worktree = self.home.join("worktrees").join(id);
        Checkout::prepare(&self.workspace, id, &worktree, &base, &self.env, &Supervision::default())
    }

    fn start(&self, id: &str) -> Run<'_> {
        let checkout = self.prepare(id).unwrap();
        let bundle = self.home.join("runs").join(id);
        let mut tracker = Tracker::open(&checkout, &self.workspace, &bundle.join("tree"), &self.env).unwrap();
        tracker.snapshot().unwrap();
        Run { world: self, checkout, bundle, tracker, checks: 0 }
    }
}

struct Run<'a> {
    world: &'a World,
    checkout: Checkout,
    bundle: PathBuf,
    tracker: Tracker,
    checks: usize,
}

impl Run<'_> {
    fn sh(&self, script: &str) -> String {
        shell(&self.checkout.cwd, &self.world.env, script)
    }

    fn agent(&mut self, writes: &[&str], script: &str) -> Enforced {
        self.step(&Policy::agent(&strings(writes), None), script)
    }

    fn step(&mut self, policy: &Policy, script: &str) -> Enforced {
        let before = self.tracker.snapshot().unwrap();
        self.sh(script);
        self.checks += 1;
        self.tracker.enforce(&before, policy, &self.saved()).unwrap()
    }

    fn setup(&mut self, script: &str) {
        let before = self.tracker.snapshot().unwrap();
        self.sh(script);
        let after = self.tracker.snapshot().unwrap();
        self.tracker.mark_setup(&before, &after).unwrap();
    }

    fn commit(&mut self, key: &str) -> Committed {
        self.tracker.commit(key, "Do the work", None).unwrap()
    }

    /// The save folder of the latest check.
    fn saved(&self) -> PathBuf {
        self.bundle.join(format!("saved/{}", self.checks))
    }

    fn store(&self) -> PathBuf {
        self.bundle.join("tree")
    }

    fn restart(&mut self) {
        self.tracker = self.reader();
        self.tracker = Tracker::open(&self.checkout, &self.world.workspace, &self.store(), &self.world.env).unwrap();
    }

    fn reader(&self) -> Tracker {
        Tracker::inspect(&self.checkout, &self.world.workspace, &self.store(), &self.world.env).unwrap()
    }

    fn picture(&self) -> Picture {
        picture(&self.checkout.root)
    }
}

fn shell(cwd: &Path, env: &Env, script: &str) -> String {
    let output = process::output(&Spec::new(["bash", "-ec", script], cwd, env.clone())).unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().into()
}

/// All that is below `root` but git's own, read with none of the code under test.
fn picture(root: &Path) -> Picture {
    let entries = WalkDir::new(root).min_depth(1).into_iter().filter_entry(|entry| entry.file_name() != ".git");
    let read = |entry: walkdir::DirEntry| {
        let content = match entry.file_type() {
            kind if kind.is_symlink() => fs::read_link(entry.path()).unwrap().into_os_string().into_encoded_bytes(),
            kind if kind.is_file() => fs::read(entry.path()).unwrap(),
            _ => Vec::new(),
        };
        (entry.path().strip_prefix(root).unwrap().into(), (entry.metadata().unwrap().mode(), content))
    };
    entries.map(Result::unwrap).map(read).collect()
}

fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.into()).collect()
}

fn offenders(enforced: &Enforced) -> Vec<&str> {
    enforced.violations.iter().map(|violation| violation.path.as_str()).collect()
}

fn kept(enforced: &Enforced) -> Vec<&str> {
    enforced.changes.iter().map(|change| change.path.as_str()).collect()
}

/// A small project.
const PROJECT: &str = "mkdir src docs tests; seq 20 > src/a; echo b > src/b; echo guide > docs/guide.md
    echo check > tests/check; seq 20 > README; printf 'target/\\n*.log\\n.env\\n' > .gitignore";

/// Adds the submodule `lib`.
const SUBMODULE: &str = "git init -q ../lib; (cd ../lib; echo code > code; git add .; git commit -qm lib)
    git submodule -q add ../lib lib";

/// Adds `big.bin`, kept in LFS.
const LFS: &str = "git lfs install --skip-repo >/dev/null; git lfs track '*.bin' >/dev/null; seq 1000 > big.bin";
