//! The order of the daemon's system calls, which is what a power cut would test.

use std::{collections::HashMap, os::unix::net::UnixStream};

use af_tests::home::{bin_dir, read, wait_for};

use crate::rig::*;

#[test]
fn a_steps_start_and_all_before_it_are_synced_before_its_process_exists() {
    let home = home();
    let names = ["one", "two", "three", "four"];
    let shell = names.map(|name| format!("true marker-{name}"));
    home.workflow("s.star", &script(NO_WORKSPACE, &[&command("one", &shell[0], ""), &command("two", &shell[1], "")]));
    home.workflow("g.yaml", &graph(&[("three", &shell[2], ""), ("four", &shell[3], "")]));
    let mut strace = home.command("strace");
    strace.args(["-f", "-y", "-s", "200", "-e", "trace=pwrite64,fdatasync,fsync,execve", "-o"]).arg(home.path("calls"));
    let mut strace = strace.arg(bin_dir().join("afd")).arg("--log-to-file").spawn().expect("strace is installed");
    wait_for("the daemon", || UnixStream::connect(home.af("afd.sock")).ok());
    home.afctl(&["run", "s"]).ok();
    home.afctl(&["run", "g"]).ok();
    home.afctl(&["daemon", "stop"]).ok();
    strace.wait().unwrap();

    // A sync covers the writes that came before it began, once it has returned.
    let calls = read(home.path("calls"));
    let (mut written, mut synced, mut syncing, mut spawned) = (Vec::new(), 0, HashMap::new(), Vec::new());
    for line in calls.lines() {
        let (thread, call) = line.split_once(' ').unwrap();
        let on_trace = call.contains("trace.jsonl>");
        if on_trace && call.contains("pwrite64(") {
            written.push(call);
        } else if on_trace && call.contains("sync(") {
            syncing.insert(thread, written.len());
        } else if let Some(name) =
            names.iter().find(|name| call.contains("execve(") && call.contains(&format!("marker-{name}")))
        {
            let start = format!(r#"\"step\":\"{name}\",\"type\":\"attempt_started\""#);
            assert!(
                written[..synced].iter().any(|write| write.contains(&start)),
                "{name} was spawned too early:\n{calls}"
            );
            spawned.push(*name);
        }
        if call.ends_with("= 0") {
            synced = synced.max(syncing.remove(thread).unwrap_or(0));
        }
    }
    spawned.dedup();
    assert_eq!(spawned, names);
}
