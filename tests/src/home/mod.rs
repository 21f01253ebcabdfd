//! A user's whole world in a temporary folder: a HOME, an `AF_HOME`, repositories, and the real binaries.
//!
//! Nothing is inherited from the test's own environment but `PATH`.

mod ran;
mod repo;

use std::{
    collections::BTreeMap,
    env,
    ffi::OsStr,
    fs,
    os::unix::{fs::PermissionsExt, net::UnixStream},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
pub use ran::Ran;
pub use repo::Repo;
use serde_json::Value;
use tempfile::TempDir;

/// Long enough for a loaded machine. Only a failing test waits it out.
const PATIENCE: Duration = Duration::from_secs(60);

/// Shell functions for the scripts that play agents.
const AGENT_PRELUDE: &str = r#"#!/usr/bin/env bash
prompt=$(cat)
succeed() { printf '{"status": "success", "summary": "%s"%s}\n' "${1:-done}" "${2:+, $2}"; }
"#;

/// Where `afd` and `afctl` are: `AF_BIN_DIR`, or else beside this test's own build.
pub fn bin_dir() -> PathBuf {
    env::var_os("AF_BIN_DIR").map(PathBuf::from).unwrap_or_else(|| {
        let own = env::current_exe().expect("the test has a path");
        own.ancestors().find(|folder| folder.join("afd").is_file()).expect("run `cargo build --workspace` first").into()
    })
}

/// Polls until `condition` gives something.
#[track_caller]
pub fn wait_for<T>(what: &str, mut condition: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = condition() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep((began.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(100)));
    }
}

/// Writes a file, and the folders above it.
pub fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().expect("a file has a folder")).expect("the folder can be made");
    fs::write(path, content).expect("the file can be written");
}

#[track_caller]
pub fn read(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    fs::read_to_string(path).unwrap_or_else(|cause| panic!("cannot read {}: {cause}", path.display()))
}

pub struct Home {
    root: TempDir,
    /// What every command gets.
    pub env: BTreeMap<String, String>,
    /// The daemon, if the test started it itself and so may signal it.
    daemon: Mutex<Option<Child>>,
}

impl Default for Home {
    fn default() -> Self {
        Self::new()
    }
}

impl Home {
    /// With a config that only turns the board off.
    pub fn new() -> Self {
        let root = tempfile::Builder::new().prefix("af").tempdir().expect("a temporary folder");
        let place = |name: &str| root.path().join(name).display().to_string();
        let path = format!("{}:{}:{}", place("bin"), bin_dir().display(), env::var("PATH").unwrap_or_default());
        let env = [("HOME", place("home")), ("AF_HOME", place("af")), ("PATH", path), ("LANG", "C.UTF-8".into())];
        let home =
            Self { env: env.map(|(name, value)| (name.to_owned(), value)).into(), root, daemon: Mutex::default() };
        write(
            &home.path("home/.gitconfig"),
            "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
        );
        home.config("");
        home
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.path().join(name)
    }

    /// A path under `AF_HOME`.
    pub fn af(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path("af").join(name)
    }

    /// Writes the config. The board is off unless `yaml` names it, and `$ROOT` stands for the temporary folder.
    pub fn config(&self, yaml: &str) {
        let board = if yaml.contains("board:") { "" } else { "\nboard: false\n" };
        let staged = self.af(".config.new");
        write(&staged, yaml.replace("$ROOT", &self.root.path().display().to_string()) + board);
        fs::rename(staged, self.af("config.yaml")).expect("the config can be replaced");
    }

    /// Writes `workflows/FILE`.
    pub fn workflow(&self, file: &str, text: &str) -> PathBuf {
        let path = self.af("workflows").join(file);
        write(&path, text);
        path
    }

    /// Puts an executable on the commands' `PATH`.
    pub fn program(&self, name: &str, script: &str) -> PathBuf {
        let path = self.path("bin").join(name);
        // Written by another process: while this one had it open, a sibling test's fork could make it "busy".
        write(&path.with_extension("source"), script);
        Ran::of(Command::new("cp").arg(path.with_extension("source")).arg(&path)).ok();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).expect("the mode can be set");
        path
    }

    /// Has a bash script play every agent, with `more` as the rest of the config.
    ///
    /// The script has the prompt in `$prompt`, and `succeed [SUMMARY [FIELDS]]` prints a handoff. In the sandbox it can
    /// keep notes in `$AF_ARTIFACTS`.
    pub fn agent(&self, script: &str, more: &str) {
        self.program("stand-in", &format!("{AGENT_PRELUDE}{script}\n"));
        self.config(&format!("defaults:\n  adapter: command\n  command: [$ROOT/bin/stand-in]\n{more}\n"));
    }

    /// A repository at `$ROOT/NAME`, with these files in its one commit.
    pub fn repo(&self, name: &str, files: &[(&str, &str)]) -> Repo<'_> {
        Repo::create(self, name, files)
    }

    /// Any program in the sealed environment, from the scratch HOME.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(self.path("home")).stdin(Stdio::null());
        command
    }

    pub fn afctl_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(bin_dir().join("afctl"));
        command.args(arguments);
        command
    }

    pub fn afctl(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.afctl_command(arguments))
    }

    /// The JSON that a command prints, whatever its exit status.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        Ran::of(self.afctl_command(arguments).arg("--json")).json()
    }

    /// Submits `afctl run ARGUMENTS --detach`, and gives the run's id.
    #[track_caller]
    pub fn detach(&self, arguments: &[&str]) -> String {
        Ran::of(self.afctl_command(&["run", "--detach", "--json"]).args(arguments)).ok().id()
    }

    /// Waits until the run is in `state`, and gives its receipt.
    #[track_caller]
    pub fn wait_for_state(&self, run: &str, state: &str) -> Value {
        let began = Instant::now();
        wait_for(state, || {
            let receipt = self.json(&["status", run]);
            let is_there = receipt["state"] == state;
            assert!(is_there || began.elapsed() < PATIENCE / 2, "the run never came to {state}: {receipt:#}");
            is_there.then_some(receipt)
        })
    }

    /// A path in a run's bundle.
    pub fn in_run(&self, run: &str, name: &str) -> PathBuf {
        self.af("runs").join(run).join(name)
    }

    /// The events of one type in a run's trace.
    pub fn events(&self, run: &str, kind: &str) -> Vec<Value> {
        let trace = read(self.in_run(run, "trace.jsonl"));
        trace
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|event| event["type"] == kind)
            .collect()
    }

    /// Drops a request file into the queue.
    pub fn request(&self, name: &str, request: &Value) {
        write(&self.af("queue/.new"), request.to_string());
        fs::rename(self.af("queue/.new"), self.af(format!("queue/{name}.json"))).expect("the request can be moved");
    }

    /// Starts `afd` as this test's own child, with `extra` in its environment, and waits until it listens or has died.
    pub fn start_daemon(&self, extra: &[(&str, &str)]) -> u32 {
        let mut afd = self.command(bin_dir().join("afd"));
        let mut child = afd.arg("--log-to-file").envs(extra.iter().copied()).spawn().expect("afd starts");
        let died = |child: &mut Child| child.try_wait().is_ok_and(|status| status.is_some());
        let pid = child.id();
        // A child that a killed daemon was just starting keeps the old socket open for a moment, and the lock with it.
        let has_lock = || fs::read_to_string(self.af("afd.lock")).is_ok_and(|holder| holder.trim() == pid.to_string());
        let listens = || has_lock() && UnixStream::connect(self.af("afd.sock")).is_ok();
        wait_for("the daemon", || (listens() || died(&mut child)).then_some(()));
        *self.daemon() = Some(child);
        pid
    }

    /// Signals the daemon that [`Home::start_daemon`] started, if it still lives, and waits for it to end.
    pub fn signal_daemon(&self, signal: Signal) {
        let mut child = self.daemon().take().expect("the test started a daemon");
        if child.try_wait().is_ok_and(|status| status.is_none()) {
            kill(Pid::from_raw(child.id() as i32), signal).expect("the daemon can be signalled");
        }
        child.wait().expect("the daemon ends");
    }

    /// Whether the daemon that [`Home::start_daemon`] started has ended.
    pub fn daemon_has_ended(&self) -> bool {
        self.daemon().as_mut().is_none_or(|child| child.try_wait().is_ok_and(|status| status.is_some()))
    }

    fn daemon(&self) -> std::sync::MutexGuard<'_, Option<Child>> {
        self.daemon.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        if self.daemon().is_some() {
            self.signal_daemon(Signal::SIGTERM);
        }
        let _ = self.afctl_command(&["daemon", "stop"]).output();
        if thread::panicking() {
            eprintln!("afd.log:\n{}", fs::read_to_string(self.af("afd.log")).unwrap_or_default());
        }
    }
}
