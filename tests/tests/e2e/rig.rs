//! A repository and two workflows whose one step does what the run's input says, and ways to read the outcome.

use std::{fs, path::PathBuf, process::Child};

use af_tests::home::{Home, Ran, Repo, read, wait_for, write};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};

/// In a step's script: says that it has got this far, and waits for [`release`].
pub const HOLD: &str = r#"touch "$AF_ARTIFACTS/held"; until [ -e "$AF_ARTIFACTS/go" ]; do sleep 0.05; done"#;

/// A home with the repository `app`. `sh` runs its input as a command, and `act` has the engineer do so.
///
/// `workspace` is further keys for `app`, in flow style, and `more` is the rest of the config.
pub fn home_with(workspace: &str, more: &str) -> Home {
    let home = Home::new();
    configure(&home, workspace, more);
    script(
        &home,
        "sh",
        r#"run.command("sh", ["bash"], stdin = run.input, why = "Do as told", check = True, rerun = True)"#,
    );
    script(&home, "act", r#"run.agent("act", "engineer", why = "Do as told", prompt = run.input, corrections = 0)"#);
    let files = [("src/app.txt", "hello\n"), ("tests/golden.txt", "golden\n"), (".gitignore", ".env\nbuild/\n")];
    home.repo("app", &files);
    home
}

pub fn home() -> Home {
    home_with("", "")
}

pub fn configure(home: &Home, workspace: &str, more: &str) {
    let config = format!("workspaces:\n  app: {{path: $ROOT/app, test: 'true', {workspace}}}\n{more}");
    home.agent(r#"source "$AF_ARTIFACTS/../input.txt""#, &config);
}

pub fn app(home: &Home) -> Repo<'_> {
    Repo::at(home, home.path("app"))
}

/// Writes a script whose `workflow` is these lines and a green verdict. Its first line is the file's second.
pub fn script(home: &Home, name: &str, body: &str) -> PathBuf {
    let lines: String = body.lines().map(|line| format!("    {}\n", line.trim_start())).collect();
    let text = format!("def workflow(run):\n{lines}    return run.verdict(True, \"it was done\")\n");
    home.workflow(&format!("{name}.star"), &text)
}

/// Runs a workflow in `app` to its end, and gives its receipt.
#[track_caller]
pub fn run(home: &Home, workflow: &str, input: &str, exit: i32) -> Value {
    app(home).afctl(&["run", workflow, input, "--json"]).exits(exit).json()
}

#[track_caller]
pub fn start(home: &Home, workflow: &str, input: &str, more: &[&str]) -> String {
    home.detach(&[&[workflow, input, "-w", "app"], more].concat())
}

/// Starts a run whose step does `first`, and returns once that step is held.
#[track_caller]
pub fn start_held(home: &Home, workflow: &str, first: &str) -> String {
    let run = start(home, workflow, &format!("{first}\n{HOLD}\n[ $AF_STEP = sh ] || succeed"), &[]);
    wait_until_held(home, &run);
    run
}

#[track_caller]
pub fn wait_until_held(home: &Home, run: &str) {
    wait_for("the step to be held", || home.in_run(run, "artifacts/held").exists().then_some(()));
}

pub fn release(home: &Home, run: &str) {
    write(&home.in_run(run, "artifacts/go"), "");
}

#[track_caller]
pub fn finish(home: &Home, run: &str) -> Value {
    home.afctl(&["wait", run, "--json"]).ok().json()
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

#[track_caller]
pub fn id(receipt: &Value) -> &str {
    text(&receipt["id"])
}

#[track_caller]
pub fn in_worktree(receipt: &Value, path: &str) -> PathBuf {
    PathBuf::from(text(&receipt["worktree"])).join(path)
}

/// What a command step printed.
#[track_caller]
pub fn output(home: &Home, run: &str, step: &str) -> String {
    read(home.in_run(run, &format!("artifacts/{step}.md")))
}

/// One field of each item of an array.
#[track_caller]
pub fn each(items: &Value, field: &str) -> Value {
    items.as_array().unwrap_or_else(|| panic!("{items} is no array")).iter().map(|item| item[field].clone()).collect()
}

/// Asserts that a string, or else a value's JSON, holds `part`.
#[track_caller]
pub fn has(value: &Value, part: &str) {
    let whole = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    assert!(whole.contains(part), "{part:?} is not in {whole}");
}

#[track_caller]
pub fn is_queued(home: &Home, run: &str, reason: &str) {
    let receipt = home.json(&["status", run]);
    assert_eq!(receipt["state"], "queued", "{receipt:#}");
    has(&receipt["reason"], reason);
}

/// The runs, oldest first.
pub fn runs(home: &Home) -> Vec<Value> {
    home.afctl(&["list", "--all", "--json"]).ok().json().as_array().unwrap().iter().rev().cloned().collect()
}

#[track_caller]
pub fn wait_for_runs(home: &Home, count: usize) -> Vec<Value> {
    wait_for("the runs", || Some(runs(home)).filter(|runs| runs.len() >= count))
}

/// The files that a run's branch has changed since `main`.
pub fn on_branch(home: &Home, receipt: &Value) -> Value {
    json!(app(home).git(&["diff", "--name-only", "main", text(&receipt["branch"])]).lines().collect::<Vec<_>>())
}

/// Waits until the file has this many whole lines.
#[track_caller]
pub fn wait_for_lines(path: PathBuf, count: usize) -> Vec<String> {
    wait_for(&path.display().to_string(), || {
        let text = fs::read_to_string(&path).ok().filter(|text| text.matches('\n').count() >= count)?;
        Some(text.lines().map(str::to_owned).collect())
    })
}

pub fn signal(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
}

pub fn is_alive(pid: &str) -> bool {
    kill(Pid::from_raw(pid.trim().parse().unwrap()), None).is_ok()
}

/// Runs `afctl` in `app` from a shell that has these further variables.
pub fn from_shell(home: &Home, env: &[(&str, &str)], arguments: &[&str]) -> Ran {
    Ran::of(home.afctl_command(arguments).current_dir(home.path("app")).envs(env.iter().copied()))
}
