//! Tests with real processes, and what they share.

mod container;
mod descendants;
mod helpers;
mod running;
mod sandboxed;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use tempfile::TempDir;

use super::*;
use crate::config::{Env, Result, Workspace};

/// Set in a copy of the test program that plays a daemon or an evaluator, to the folder that it works in.
const PART: &str = "PROCESS_TEST_PART";

fn bare_env() -> Env {
    Env::from([("PATH".into(), "/usr/bin:/bin".into())])
}

/// A step that runs `script` in `dir`, which is also its state folder. The timeout only keeps a broken test from hanging.
fn step(dir: &Path, script: &str) -> Spec {
    let owner = Owner { state_dir: dir.into(), run: "run".into(), step: "step".into() };
    let timeout = Some(Duration::from_secs(120));
    Spec { owner: Some(owner), timeout, ..Spec::new(["bash", "-c", script], dir, bare_env()) }
}

fn scratch() -> TempDir {
    tempfile::tempdir().unwrap()
}

#[track_caller]
fn stdout_of(spec: &Spec) -> String {
    let output = output(spec).unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert_eq!(output.status, Status::Code(0), "{stdout}{stderr}");
    stdout.into_owned()
}

/// Runs `spec` until `check` has returned, or failed.
fn while_running(spec: &Spec, check: impl FnOnce()) -> Status {
    struct CancelOnDrop<'a>(&'a Cancel);

    impl Drop for CancelOnDrop<'_> {
        fn drop(&mut self) {
            self.0.cancel();
        }
    }

    let cancel = Cancel::new();
    thread::scope(|scope| {
        let running = scope.spawn(|| output_until(spec, &cancel).unwrap().status);
        let guard = CancelOnDrop(&cancel);
        check();
        drop(guard);
        running.join().unwrap()
    })
}

/// A user's folders, side by side in a temporary folder.
struct Machine {
    root: PathBuf,
    env: Env,
}

impl Machine {
    fn at(root: &Path) -> Self {
        for folder in ["home", "checkout/.git", "config", "state/worktrees/run", "state/runs/other"] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        let mut env = bare_env();
        env.insert("HOME".into(), root.join("home").to_str().unwrap().into());
        // So that scripts can name the other folders.
        env.insert("ROOT".into(), root.to_str().unwrap().into());
        Self { root: root.into(), env }
    }

    fn work_tree(&self) -> PathBuf {
        self.root.join("state/worktrees/run")
    }

    fn sandbox(&self, workspace: &Workspace, work_tree: &Path) -> Result<Sandbox> {
        let grants = Grants {
            work_tree,
            artifacts: &self.root.join("state/runs/run/artifacts"),
            agent_state: &["home/.agent", "home/.agent.json"].map(|path| self.root.join(path)),
            readable: &[self.root.join("checkout/.git")],
            forbidden: &["checkout", "checkout/.git", "config", "state"].map(|path| self.root.join(path)),
            private_tmp: &self.root.join("state/tmp/run"),
            private_home: &self.root.join("state/runs/run/home"),
            env: &self.env,
        };
        Sandbox::new(workspace, &grants)
    }

    fn step(&self, workspace: &Workspace, script: &str) -> Spec {
        let sandbox = self.sandbox(workspace, &self.work_tree()).unwrap();
        Spec { sandbox, cwd: self.work_tree(), env: self.env.clone(), ..step(&self.root.join("state"), script) }
    }
}

/// A sink made of a function of each chunk.
struct OnOutput<F>(F);

impl<F: FnMut(&[u8]) -> Result<Flow>> Sink for OnOutput<F> {
    fn output(&mut self, _: Stream, chunk: &[u8]) -> Result<Flow> {
        self.0(chunk)
    }
}

#[track_caller]
fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never held");
        thread::sleep(Duration::from_millis(5));
    }
}

/// Waits for a script to write a pid to the file `name`.
#[track_caller]
fn pid_in(dir: &Path, name: &str) -> i32 {
    let read = || fs::read_to_string(dir.join(name)).ok()?.strip_suffix('\n')?.parse().ok();
    wait_until(|| read().is_some());
    read().unwrap()
}

fn is_alive(pid: i32) -> bool {
    os::process(pid).is_some_and(|process| !process.dead)
}

/// The folder that this process was given, if it is a copy that plays a part.
fn part() -> Option<PathBuf> {
    env::var_os(PART).map(PathBuf::from)
}

/// The argv that runs the present test again, alone.
fn this_test() -> Vec<String> {
    let program = env::current_exe().unwrap().to_str().unwrap().to_owned();
    let name = thread::current().name().unwrap().to_owned();
    vec![program, name, "--exact".into(), "--include-ignored".into(), "--nocapture".into()]
}

fn copy_of_this_test(dir: &Path) -> Command {
    let argv = this_test();
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]).env_clear().env(PART, dir);
    command
}

/// Runs `test` in a process of its own that has called [`init`], which changes the whole process.
fn as_daemon(test: impl FnOnce(&Path)) {
    if let Some(dir) = part() {
        init(&dir).unwrap();
        return test(&dir);
    }
    let dir = scratch();
    let output = copy_of_this_test(dir.path()).output().unwrap();
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(report.contains("1 passed"), "{report}");
}
