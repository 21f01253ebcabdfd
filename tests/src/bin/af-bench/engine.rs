//! What a step costs, against `make` doing the same work and keeping the same output.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use af_proto::{SubmitRequest, WatchRequest, agentflows_client::AgentflowsClient};
use af_tests::home::{Home, wait_for, write};
use jiff::Timestamp;
use serde_json::json;

use crate::{
    report::Report,
    timing::{Trial, cpu_time, flush_disk, median, medians, megabytes, time, until_event},
};

const ECHO: &str = "echo x";

pub struct Shape {
    pub steps: usize,
    /// 1 makes a chain.
    pub workers: usize,
    pub command: &'static str,
}

impl Shape {
    pub fn chain(steps: usize) -> Self {
        Self { steps, workers: 1, command: ECHO }
    }

    pub fn script(&self) -> String {
        let Self { steps, workers, command } = self;
        let arguments = format!(r#""s", "{command}", why = "Measure the engine", check = True"#);
        let body = match workers {
            1 => format!("for _ in range({steps}):\n        run.command({arguments})"),
            _ => format!(
                "run.wait([run.command({arguments}, wait = False) for _ in range({steps})], workers = {workers})"
            ),
        };
        format!(
            "WORKSPACE = False\n\ndef workflow(run):\n    {body}\n    return run.verdict(True, \"every step ran\")\n"
        )
    }

    pub fn graph(&self) -> String {
        let Self { steps, workers, command } = self;
        let needs = if *workers == 1 { "" } else { "    needs: []\n" };
        let steps: String =
            (0..*steps).map(|step| format!("  - id: s{step}\n    cmd: \"{command}\"\n{needs}")).collect();
        format!("version: 1\nworkflow: bench\nworkers: {workers}\nsteps:\n{steps}")
    }

    fn makefile(&self) -> String {
        let rule = |step: usize| {
            let needs = if self.workers == 1 && step > 0 { format!("s{}.md", step - 1) } else { String::new() };
            format!("s{step}.md: {needs}\n\t@{} > $@\n", self.command)
        };
        let all: String = (0..self.steps).map(|step| format!(" s{step}.md")).collect();
        format!("SHELL := bash\nall:{all}\n{}", (0..self.steps).map(rule).collect::<String>())
    }
}

pub fn measure(report: &mut Report, with_peers: bool) {
    let python = with_peers.then(install_peers);
    let loud = Shape { command: "yes 0123456789012345678 | head -c 100000000", ..Shape::chain(1) };
    // For minutes after many files are deleted, ext4 without a journal is slow to make new ones. So all are kept to the end.
    let mut used = Vec::new();
    for (work, shape, rounds, target) in [
        ("One step", Shape::chain(1), 41, 5.0),
        ("Chain of 200", Shape::chain(200), 11, 1.3),
        ("Chain of 2,000", Shape::chain(2000), 5, 1.25),
        ("Fan-out of 200 on 4 workers", Shape { workers: 4, ..Shape::chain(200) }, 11, 1.6),
        ("One step printing 100 MB", loud, 7, 1.8),
    ] {
        let home = Home::new();
        compare(report, &home, Job { work, shape, rounds, target }, python.as_deref());
        home.afctl(&["daemon", "stop"]).ok();
        used.push(home);
    }
    if !with_peers {
        other_ways_in(report);
        idle(report);
    }
}

struct Job {
    work: &'static str,
    shape: Shape,
    rounds: usize,
    target: f64,
}

/// `python` has the peers, if they are wanted.
fn compare(report: &mut Report, home: &Home, Job { work, shape, rounds, target }: Job, python: Option<&Path>) {
    home.workflow("script.star", &shape.script());
    home.workflow("graph.yaml", &shape.graph());
    write(&home.path("Makefile"), shape.makefile());
    let daemon = home.start_daemon(&[]);

    let shape = &shape;
    let make = |syncs: bool| -> Trial {
        Box::new(move || {
            let jobs = format!("-j{}", shape.workers);
            let took = in_new_folder(home, home.command("make").args(["-r", &jobs, "-f"]).arg(home.path("Makefile")));
            let ended = Instant::now();
            flush_disk();
            if syncs { took + ended.elapsed() } else { took }
        })
    };
    let ours = |kind| -> Trial { Box::new(move || in_new_folder(home, &mut home.afctl_command(&["run", kind]))) };
    let mut trials = vec![make(false), ours("script"), ours("graph")];
    let mut names = vec!["script", "graph"];
    for (peer, python) in ["dbos", "langgraph"].into_iter().zip(python.into_iter().cycle()) {
        names.push(peer);
        trials.push(Box::new(move || {
            let arguments = [shape.steps.to_string(), shape.workers.to_string(), shape.command.into()];
            in_new_folder(home, home.command(python).arg(peers_dir().join(format!("on_{peer}.py"))).args(arguments))
        }));
    }
    let is_loud = shape.command != ECHO;
    trials.extend(is_loud.then(|| make(true)));
    let times = medians(if python.is_some() { 3 } else { rounds }, &mut trials);
    for (index, name) in names.iter().enumerate() {
        report.ratio(&format!("{work}, {name}"), times[index + 1], ("make", times[0]), (index < 2).then_some(target));
    }
    if is_loud {
        // Here the disk sets the pace, and `make` does not wait for it.
        report.ratio(&format!("{work}, script"), times[1], ("make, then sync", times[names.len() + 1]), None);
        report.amount(&format!("{work}, peak memory"), megabytes(daemon, "VmHWM"), "MB", 40.0);
    }
}

fn in_new_folder(home: &Home, command: &mut Command) -> Duration {
    let folder = tempfile::tempdir_in(home.path("")).expect("a folder").keep();
    flush_disk();
    time(command.current_dir(folder))
}

fn other_ways_in(report: &mut Report) {
    let home = Home::new();
    home.workflow("one.star", &Shape::chain(1).script());
    home.start_daemon(&[]);
    let by_file = |number: usize| {
        let (known, written) = (run_ids(&home), Timestamp::now());
        home.request(&number.to_string(), &json!({"workflow": "one"}));
        // Looking for the run at once would take a core from it.
        thread::sleep(Duration::from_millis(50));
        let run = wait_for("the run", || run_ids(&home).into_iter().find(|id| !known.contains(id)));
        home.afctl(&["wait", &run]).ok();
        // The step's own output shows that it was running by then.
        until_event(written, &home.events(&run, "output")[0])
    };
    let took = median((0..21).map(by_file).collect());
    report.amount("Request file written to step running", took.as_secs_f64() * 1000.0, "ms", 10.0);

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
    let socket = format!("unix://{}", home.af("afd.sock").display());
    let mut client = runtime.block_on(AgentflowsClient::connect(socket)).expect("the daemon answers");
    let by_grpc = || {
        let began = Instant::now();
        let run = runtime.block_on(async {
            let run =
                client.submit(SubmitRequest { workflow: "one".into(), ..Default::default() }).await?.into_inner().id;
            client
                .watch(WatchRequest { run, only_last: true, ..Default::default() })
                .await?
                .into_inner()
                .message()
                .await
        });
        assert!(run.expect("the calls succeed").and_then(|update| update.run).is_some_and(|run| run.has_passed()));
        began.elapsed()
    };
    let times = medians(41, &mut [Box::new(by_grpc), crate::timing::afctl(&home, &["run", "one"])]);
    report.ratio("One step, over gRPC", times[0], ("afctl", times[1]), None);
}

fn run_ids(home: &Home) -> Vec<String> {
    fs::read_dir(home.af("runs"))
        .expect("runs/")
        .flatten()
        .map(|run| run.file_name().to_string_lossy().into())
        .collect()
}

/// A daemon with its board up, once it has done some work and that has settled.
fn idle(report: &mut Report) {
    let home = Home::new();
    home.config("board: 127.0.0.1:0");
    home.workflow("some.star", &Shape::chain(20).script());
    let daemon = home.start_daemon(&[]);
    home.afctl(&["run", "some"]).ok();
    let children = format!("/proc/{daemon}/task");
    wait_for("the spare evaluator to exit", || {
        let has_child = |thread: fs::DirEntry| {
            fs::read_to_string(thread.path().join("children")).is_ok_and(|list| !list.is_empty())
        };
        (!fs::read_dir(&children).ok()?.flatten().any(has_child)).then_some(())
    });
    thread::sleep(Duration::from_secs(10));
    let before = cpu_time(daemon);
    thread::sleep(Duration::from_secs(60));
    report.amount("Idle daemon, memory", megabytes(daemon, "VmRSS"), "MB", 20.0);
    report.amount(
        "Idle daemon, CPU in a minute",
        cpu_time(daemon).saturating_sub(before).as_secs_f64() * 1000.0,
        "ms",
        1.0,
    );
}

fn peers_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("peers")
}

/// Gives the Python that has them.
fn install_peers() -> PathBuf {
    let folder = peers_dir().join("../../.cache/peers");
    time(Command::new("python3").args(["-m", "venv"]).arg(&folder));
    time(
        Command::new(folder.join("bin/pip"))
            .args(["install", "--quiet", "-r"])
            .arg(peers_dir().join("requirements.txt")),
    );
    folder.join("bin/python")
}
