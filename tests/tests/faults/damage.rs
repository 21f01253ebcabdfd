//! Bundles that a power cut tore, or that something else has changed.

use std::fs;

use af_tests::home::{Home, read};
use afd::record::sha256;
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::rig::*;

/// A run that passed `a` and `b` and failed in `c`.
fn failed_run(home: &Home) -> String {
    let steps = [&*command("a", "note", ""), &command("b", "note", ""), &command("c", "note; test -e ~/go", "")];
    home.workflow("w.star", &script(NO_WORKSPACE, &steps));
    home.afctl(&["run", "w", "--json"]).exits(1).id()
}

fn files(home: &Home, run: &str) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let entries = walkdir::WalkDir::new(home.in_run(run, "")).sort_by_file_name().into_iter().flatten();
    entries.filter_map(|entry| Some((entry.path().to_owned(), fs::read(entry.path()).ok()?))).collect()
}

#[test]
fn a_damaged_bundle_is_shown_with_the_place_and_never_written() {
    type Spoil = fn(Vec<u8>) -> Option<Vec<u8>>;
    let flip: Spoil = |mut bytes| {
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        Some(bytes)
    };
    let halve: Spoil = |bytes| Some(bytes[..bytes.len() / 2].to_vec());
    let later_format: Spoil =
        |bytes| Some(String::from_utf8(bytes).unwrap().replace("\"format\": 1", "\"format\": 2").into());
    let cases = [
        ("trace.jsonl", flip, "trace.jsonl line"),
        ("trace.jsonl", halve, "trace.jsonl line"),
        ("trace.jsonl", |_| None, "trace.jsonl"),
        ("state.json", halve, "state.json"),
        ("manifest.json", |_| None, "manifest.json"),
        ("manifest.json", later_format, "format 2"),
        ("workflow/w.star", flip, "workflow/w.star"),
        ("settings.json", flip, "settings.json"),
    ];
    let home = home();
    let runs = cases.map(|_| failed_run(&home));
    release(&home);
    for (id, (name, spoil, place)) in runs.iter().zip(cases) {
        let (path, whole) = (home.in_run(id, name), fs::read(home.in_run(id, name)).unwrap());
        spoil(whole.clone()).map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes)).unwrap();
        let before = files(&home, id);
        for refused in
            [&["resume", id][..], &["resume", id, "--force-drift"], &["revise", id, "x"], &["fork", id, "--from", "b"]]
        {
            assert_ne!(home.afctl(refused).says(place).code, 0);
        }
        home.afctl(&["verify", id]).exits(1).says(place);
        let receipt = home.json(&["status", id]);
        assert!(receipt["state"] == "damaged" && text(&receipt["reason"]).contains(place), "{receipt:#}");
        assert_eq!(files(&home, id), before);

        fs::write(path, whole).unwrap();
        home.afctl(&["verify", id]).ok();
        home.afctl(&["resume", id]).ok();
    }
}

#[test]
fn a_run_damaged_while_the_daemon_was_down_stays_put_and_others_go_on() {
    let home = home();
    home.workflow("w.star", &script(NO_WORKSPACE, &[&command("a", "note; hold", "rerun = True")]));
    home.start_daemon(&[]);
    let [damaged, sound] = [(); 2].map(|()| home.detach(&["w"]));
    [&damaged, &sound].iter().for_each(|id| wait_until_ran(&home, id, "a"));
    home.signal_daemon(Signal::SIGKILL);
    let (path, whole) = (home.in_run(&damaged, "trace.jsonl"), read(home.in_run(&damaged, "trace.jsonl")));
    fs::write(&path, whole.replacen("run_created", "run_creates", 1)).unwrap();
    home.start_daemon(&[]);
    home.wait_for_state(&damaged, "damaged");
    release(&home);
    home.afctl(&["wait", &sound]).ok();
    home.afctl(&["wait", &damaged]).exits(1).says("trace.jsonl line 1");
    assert_eq!(ran(&home, &damaged), "a");

    // Put back from a backup, it goes on as after the crash.
    fs::write(path, whole).unwrap();
    home.afctl(&["verify"]).ok();
    home.wait_for_state(&damaged, "done");
}

/// Each cut gets a copy of one bundle under an id of its own, so that one daemon recovers them all.
#[test]
fn a_trace_cut_at_every_byte_of_its_tail_recovers() {
    let home = home();
    home.workflow("w.yaml", &graph(&[("a", "note", "rerun: true"), ("b", "note", "rerun: true")]));
    home.afctl(&["pause"]).ok();
    let id = home.detach(&["w"]);
    let queued = files(&home, &id);
    home.afctl(&["unpause"]).ok();
    home.afctl(&["wait", &id]).ok();
    home.afctl(&["daemon", "stop"]).ok();

    let (whole, committed) = (read(home.in_run(&id, "trace.jsonl")), home.events(&id, "run_created").len());
    let tail = whole.split_inclusive('\n').take(committed).map(str::len).sum::<usize>()..=whole.len();
    let mut copies = Vec::new();
    for cut in tail.step_by(sized(37, 1)) {
        let copy = format!("20000101-000000-{cut:06x}");
        for (path, bytes) in &queued {
            let path = path.to_str().unwrap().replace(&id, &copy);
            af_tests::home::write(path.as_ref(), String::from_utf8_lossy(bytes).replace(&id, &copy));
        }
        fs::create_dir(home.in_run(&copy, "artifacts")).unwrap();
        let renamed: String = whole.lines().map(|line| renamed(line, &id, &copy)).collect();
        fs::write(home.in_run(&copy, "trace.jsonl"), &renamed[..cut]).unwrap();
        let kept = &renamed[..renamed[..cut].rfind('\n').unwrap() + 1];
        copies.push((copy, kept.to_owned()));
    }
    fs::remove_file(home.af("trace.db")).unwrap();
    for (copy, kept) in &copies {
        home.afctl(&["wait", copy]).ok();
        assert!(read(home.in_run(copy, "trace.jsonl")).starts_with(kept));
        assert_eq!(ran(&home, copy), ["a b", "b", ""][kept.matches("\"step_finished\"").count()], "{kept}");
    }
    home.afctl(&["verify"]).ok();
    println!("{} cuts of a trace recovered", copies.len());
}

fn renamed(line: &str, from: &str, to: &str) -> String {
    afd::record::trace::encode(&serde_json::from_str(&line.replace(from, to)).unwrap()).unwrap()
}

/// Changes a frozen workflow together with its hash, so that only replay can tell.
fn swap_workflow(home: &Home, run: &str, from: &str, to: &str) {
    let mut manifest: Value = serde_json::from_str(&read(home.in_run(run, "manifest.json"))).unwrap();
    let name = format!("workflow/{}", text(&manifest["entry"]));
    let changed = read(home.in_run(run, &name)).replacen(from, to, 1);
    manifest["sha256"][&name] = sha256(changed.as_bytes()).into();
    fs::write(home.in_run(run, &name), changed).unwrap();
    fs::write(home.in_run(run, "manifest.json"), manifest.to_string()).unwrap();
}

#[test]
fn verify_catches_a_workflow_that_asks_for_other_steps() {
    let home = home();
    home.workflow("w.star", &script(NO_WORKSPACE, &[&command("a", "note", ""), &command("b", "true", "")]));
    home.workflow("g.yaml", &graph(&[("a", "note", ""), ("b", "true", "")]));
    let more = format!("    {}\n    return", command("c", "true", ""));
    for (workflow, from, to, problem) in [
        ("w", "note", "note other", "`a` with other arguments"),
        ("w", "\"b\"", "\"z\"", "never asks for the recorded step `b`"),
        ("w", "    return", &more, "`c`, which the run passed without"),
        ("w", "verdict(True", "verdict(False", "red verdict"),
        ("g", "note", "note other", "`a` with other arguments"),
    ] {
        let id = home.afctl(&["run", workflow, "--json"]).ok().id();
        home.afctl(&["verify", &id]).ok().says("2 steps replayed");
        swap_workflow(&home, &id, from, to);
        home.afctl(&["verify", &id]).exits(1).says(problem);
    }
}

#[test]
fn a_run_that_replays_to_other_steps_needs_a_person() {
    let home = home();
    let id = failed_run(&home);
    swap_workflow(&home, &id, "note", "note other");
    home.afctl(&["resume", &id, "--frozen"]).exits(3).says("other arguments");
    assert_eq!(ran(&home, &id), "a b c");
}
