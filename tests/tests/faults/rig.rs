//! What the fault tests share: steps that leave evidence of their own, and ways to look at processes.

use std::{env, fs, future::Future};

use af_proto::{MESSAGE_BYTES, agentflows_client::AgentflowsClient};
use af_tests::home::{Home, Repo, wait_for, write};
use nix::sys::signal::Signal;
use serde_json::Value;
use tonic::transport::Channel;

pub const WORKSPACE: &str = "workspaces:\n  app:\n    path: $ROOT/app\n";

/// The size of a test in the quick form, or in the long one.
pub fn sized<T>(quick: T, long: T) -> T {
    if env::var("AF_CHAOS").is_ok_and(|form| form == "long") { long } else { quick }
}

/// A home whose steps have two commands: `note [WORDS]` logs that the step ran, and `hold` waits for [`release`].
pub fn home() -> Home {
    let home = Home::new();
    home.program("note", "#!/bin/sh\necho $AF_STEP \"$@\" >> \"$AF_ARTIFACTS/effects\"\n");
    home.program("hold", "#!/bin/sh\nuntil [ -e ~/go ] || [ ! -d ~ ]; do sleep 0.02; done\n");
    home
}

pub fn release(home: &Home) {
    write(&home.path("home/go"), "");
}

pub fn app(home: &Home) -> Repo<'_> {
    home.repo("app", &[("src/app.txt", "hello\n"), ("README", "mine\n")])
}

/// The text of a script whose `workflow` has these lines and then passes.
pub fn script(head: &str, lines: &[&str]) -> String {
    let body: String = lines.iter().map(|line| format!("    {line}\n")).collect();
    format!("\"\"\"Meet a fault.\"\"\"\n{head}\ndef workflow(run):\n{body}    return run.verdict(True, \"it ends\")\n")
}

pub const NO_WORKSPACE: &str = "WORKSPACE = False";
pub const ENGINEER: &str = "AGENTS = [\"engineer\"]";

/// The line of a script that runs `shell`, with `more` as further arguments.
pub fn command(name: &str, shell: &str, more: &str) -> String {
    format!("run.command({name:?}, {shell:?}, why = \"Leave some evidence\", check = True, {more})")
}

pub fn agent(name: &str, more: &str) -> String {
    format!("run.agent({name:?}, \"engineer\", why = \"Have some work done\", prompt = \"Task of {name}\", {more})")
}

pub fn commit(name: &str) -> String {
    format!("run.commit({name:?}, why = \"Keep the work so far\", message = {name:?})")
}

/// A `steps.yaml` of commands, each given as its id, its shell text and further keys.
pub fn graph(steps: &[(&str, &str, &str)]) -> String {
    let step =
        |(id, shell, more): &(&str, &str, &str)| format!("  - {{id: {id}, cmd: {shell:?}, retries: 0, {more}}}\n");
    format!("version: 1\nworkflow: chain\nsteps:\n{}", steps.iter().map(step).collect::<String>())
}

/// What the run's steps have noted, a line each.
pub fn effects(home: &Home, run: &str) -> Vec<String> {
    fs::read_to_string(home.in_run(run, "artifacts/effects")).unwrap_or_default().lines().map(String::from).collect()
}

/// The step of each of those lines, joined by spaces.
pub fn ran(home: &Home, run: &str) -> String {
    effects(home, run).iter().map(|line| line.split(' ').next().unwrap()).collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub fn wait_until_ran(home: &Home, run: &str, steps: &str) {
    wait_for(steps, || (ran(home, run) == steps).then_some(()));
}

pub fn crash_and_restart(home: &Home) {
    home.signal_daemon(Signal::SIGKILL);
    home.start_daemon(&[]);
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
}

pub fn step<'a>(receipt: &'a Value, id: &str) -> &'a Value {
    receipt["steps"].as_array().unwrap().iter().find(|step| step["id"] == id).unwrap_or(&Value::Null)
}

pub fn pids() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The living processes that a step of this home started, each with its command line.
pub fn step_processes(home: &Home) -> Vec<(u32, String)> {
    let read =
        |pid, name| String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{name}")).unwrap_or_default()).into_owned();
    let mark = format!("AF_ARTIFACTS={}/", home.af("runs").display());
    pids()
        .filter(|pid| read(*pid, "environ").contains(&mark))
        .map(|pid| (pid, read(pid, "cmdline").replace('\0', " ")))
        .collect()
}

/// The first word of a field of /proc/PID/status, if the process exists.
pub fn status_field(pid: u32, name: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.split_whitespace().next()?.into()))
}

/// `VmRSS` or `VmHWM`.
pub fn megabytes(pid: u32, field: &str) -> f64 {
    status_field(pid, field).unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
}

pub type Api = AgentflowsClient<Channel>;

pub async fn connect(home: &Home) -> Api {
    let api = Api::connect(format!("unix://{}", home.af("afd.sock").display())).await.unwrap();
    api.max_decoding_message_size(MESSAGE_BYTES)
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}
