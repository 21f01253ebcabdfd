//! Many runs, many readers, much output and a long life. Times are printed, and not asserted.

use std::{fs, process::Stdio, thread, time::Instant};

use af_proto::{ListRunsRequest, SubmitRequest, WatchRequest};
use af_tests::home::{Home, read, wait_for};

use crate::rig::*;

fn submit(workflow: &str) -> SubmitRequest {
    SubmitRequest { workflow: workflow.into(), ..Default::default() }
}

/// Follows each run to its end, and checks that what arrives is its trace, line for line.
async fn follow(home: &Home, runs: &[String]) {
    let api = connect(home).await;
    let mut followers = tokio::task::JoinSet::new();
    for run in runs {
        let (mut api, trace) = (api.clone(), home.in_run(run, "trace.jsonl"));
        let request = WatchRequest { run: run.clone(), events: true, until_rest: true, ..Default::default() };
        followers.spawn(async move {
            let (mut updates, mut seen) = (api.watch(request).await.unwrap().into_inner(), String::new());
            while let Some(update) = updates.message().await.unwrap() {
                seen.extend(update.events.into_iter().map(|event| event.json + "\n"));
            }
            assert_eq!(seen, read(trace));
        });
    }
    followers.join_all().await;
}

#[test]
fn many_chatty_runs_with_many_readers_have_no_error_and_no_gap() {
    let (count, readers) = sized((20, 4), (200, 20));
    let home = home();
    home.config(&format!("max_runs: {}", count + 5));
    // They all wait for one lock, so that they print at the same time.
    let gate = fs::File::create(home.path("home/gate")).unwrap();
    gate.lock().unwrap();
    let chatty = "note; flock -s ~/gate true; for i in {1..1000}; do echo line $i; done";
    home.workflow("chatty.star", &script(NO_WORKSPACE, &[&command("a", chatty, "")]));
    home.workflow("idle.star", &script(NO_WORKSPACE, &[&command("a", "note; sleep 600", "")]));
    let daemon = home.start_daemon(&[]);
    let victims = [(); 5].map(|()| home.detach(&["idle"]));
    let runs: Vec<String> = (0..count).map(|_| home.detach(&["chatty"])).collect();
    runs.iter().chain(&victims).for_each(|id| wait_until_ran(&home, id, "a"));

    let began = Instant::now();
    let slowest_kill = thread::scope(|scope| {
        for share in runs.chunks(count / readers) {
            scope.spawn(|| block_on(follow(&home, share)));
        }
        gate.unlock().unwrap();
        let kill = |victim: &String| {
            let asked = Instant::now();
            assert_eq!(home.afctl(&["kill", victim, "--json"]).ok().json()["state"], "killed");
            asked.elapsed()
        };
        victims.iter().map(kill).max().unwrap()
    });
    let (took, peak) = (began.elapsed(), megabytes(daemon, "VmHWM"));
    let expected: String = (1..=1000).map(|line| format!("line {line}\n")).collect();
    for id in &runs {
        assert_eq!(home.events(id, "output").iter().map(|event| text(&event["text"])).collect::<String>(), expected);
        assert_eq!(home.events(id, "run_settled")[0]["state"], "done");
    }
    let log = read(home.af("afd.log"));
    assert!(!log.contains("WARN") && !log.contains("ERROR"), "{log}");
    println!("{count} runs at once, {readers} readers: {took:.1?}, slowest kill {slowest_kill:.2?}, peak {peak:.0} MB");
}

#[test]
fn a_stuck_reader_holds_up_no_run() {
    let home = home();
    let flood = format!("[{} for _ in range(16)]", command("a", "hold; seq 50000", ""));
    home.workflow("w.star", &script(NO_WORKSPACE, &[&flood]));
    let id = home.detach(&["w"]);
    // Its pipe is read only at the end, and the run prints many times what that and the connection hold.
    let stuck = home.afctl_command(&["tail", &id, "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    release(&home);
    home.afctl(&["wait", &id]).ok();
    assert!(stuck.wait_with_output().unwrap().stdout == fs::read(home.in_run(&id, "trace.jsonl")).unwrap());
}

#[test]
fn a_step_that_prints_a_great_deal_leaves_the_daemon_small() {
    let bytes: u64 = sized(200_000_000, 1_000_000_000);
    let home = home();
    home.workflow(
        "w.star",
        &script(NO_WORKSPACE, &[&command("a", &format!("yes a line of output | head -c {bytes}"), "")]),
    );
    let daemon = home.start_daemon(&[]);
    home.workflow("small.star", &script(NO_WORKSPACE, &[&command("a", "echo", "")]));
    home.afctl(&["run", "small"]).ok();
    let before = megabytes(daemon, "VmHWM");
    let id = home.detach(&["w"]);
    home.afctl(&["tail", &id]).ok();
    assert_eq!(fs::metadata(home.in_run(&id, "artifacts/a.md")).unwrap().len(), bytes);
    let peak = megabytes(daemon, "VmHWM");
    println!("{} MB of output: peak {peak:.0} MB", bytes / 1_000_000);
    // The code of a debug build alone takes most of 60 MB.
    assert!(peak < before + 15.0 && sized(true, peak < 60.0), "it was {before:.0} MB before");
}

/// Runs scripts and graphs, eight at a time.
async fn churn(home: &Home, count: usize) {
    let api = connect(home).await;
    let mut lanes = tokio::task::JoinSet::new();
    for lane in 0..8 {
        let mut api = api.clone();
        lanes.spawn(async move {
            for _ in 0..count / 8 {
                let run = api.submit(submit(["s", "g"][lane % 2])).await.unwrap().into_inner().id;
                let request = WatchRequest { run, only_last: true, ..Default::default() };
                let last = api.watch(request).await.unwrap().into_inner().message().await.unwrap().unwrap();
                assert_eq!(last.run.unwrap().state, "done");
            }
            api.list_runs(ListRunsRequest::default()).await.unwrap();
        });
    }
    lanes.join_all().await;
}

#[test]
fn a_soak_leaks_no_memory_descriptor_or_zombie() {
    let (warm_up, count) = sized((40, 160), (2_000, 8_000));
    let home = home();
    // The daemon inherits the orphan, and has to reap it.
    let shell = "echo out; sleep 600 >/dev/null 2>&1 &";
    home.workflow("s.star", &script(NO_WORKSPACE, &[&command("a", shell, "")]));
    home.workflow("g.yaml", &graph(&[("a", shell, "")]));
    let daemon = home.start_daemon(&[]);
    let descriptors = || fs::read_dir(format!("/proc/{daemon}/fd")).unwrap().count();
    let is_zombie = |pid: &u32| {
        status_field(*pid, "PPid") == Some(daemon.to_string()) && status_field(*pid, "State").as_deref() == Some("Z")
    };

    let began = Instant::now();
    block_on(churn(&home, warm_up));
    let (memory, open) = (megabytes(daemon, "VmRSS"), descriptors());
    block_on(churn(&home, count));
    // SQLite keeps the descriptor of a closed reader for the next one, so their number follows the busiest moment.
    wait_for("the descriptors to be closed", || (descriptors() <= open + 8).then_some(()));
    wait_for("the zombies to be reaped", || (!pids().any(|pid| is_zombie(&pid))).then_some(()));
    assert_eq!(step_processes(&home), []);
    let after = megabytes(daemon, "VmRSS");
    let (total, took, now_open) = (warm_up + count, began.elapsed(), descriptors());
    println!(
        "{total} runs in {took:.0?}; from run {warm_up} on: {memory:.1} to {after:.1} MB, {open} to {now_open} descriptors"
    );
    // That much is the caches of SQLite, which fill as the database grows.
    assert!(after < memory + 8.0);
}
