//! A disk that is really full: a small tmpfs, in a mount namespace of the test's own.

use std::{env, fs, io, process::Command, thread};

use af_tests::home::{Home, Ran, read, wait_for};
use nix::sys::signal::Signal;

use crate::rig::*;

const INSIDE: &str = "AF_TEST_HAS_MOUNTS";

/// Runs the calling test again in a namespace, where it gets a home with 32 MB under `AF_HOME`.
fn small_home() -> Option<Home> {
    if env::var_os(INSIDE).is_some() {
        let home = home();
        Ran::of(Command::new("mount").args(["-t", "tmpfs", "-o", "size=32m,mode=700", "small"]).arg(home.af(""))).ok();
        return Some(home);
    }
    let scratch = tempfile::tempdir().unwrap();
    let unshare = || {
        let mut unshare = Command::new("unshare");
        unshare.args(["--user", "--map-root-user", "--mount"]).env(INSIDE, "1").env("TMPDIR", scratch.path());
        unshare
    };
    match unshare().args(["mount", "-t", "tmpfs", "probe"]).arg(scratch.path()).output() {
        Ok(probe) if probe.status.success() => {
            let test = thread::current().name().unwrap().to_owned();
            Ran::of(unshare().arg(env::current_exe().unwrap()).args(["--exact", &test])).ok().says("1 passed");
        }
        refused => println!("skipped: this system does not let a test mount a file system: {refused:?}"),
    }
    None
}

fn fill(home: &Home) {
    let filled = io::copy(&mut io::repeat(1), &mut fs::File::create(home.af("filler")).unwrap());
    assert_eq!(filled.unwrap_err().kind(), io::ErrorKind::StorageFull);
}

fn wait_until_held(home: &Home, run: &str) {
    let receipt = home.wait_for_state(run, "queued");
    let is_clear =
        ["waiting for disk space", "the disk is full"].iter().any(|why| text(&receipt["reason"]).starts_with(why));
    assert!(is_clear, "{receipt:#}");
}

#[test]
fn a_full_disk_pauses_runs_and_they_go_on_when_there_is_room() {
    let Some(home) = small_home() else { return };
    let big = "head -c 5000000 /dev/zero";
    home.agent(&format!("note; hold; {big} > src/big && succeed"), &format!("min_free_disk: 8MB\n{WORKSPACE}"));
    home.workflow("edits.star", &script(ENGINEER, &[&agent("a", "corrections = 0"), &commit("save")]));
    let steps = [&*command("a", &format!("note; hold; {big}"), "rerun = True"), &command("b", "note", "")];
    home.workflow("prints.star", &script(NO_WORKSPACE, &steps));
    let repo = app(&home);
    home.start_daemon(&[]);
    let runs = [home.detach(&["edits", "-w", "app"]), home.detach(&["prints"])];
    runs.iter().for_each(|id| wait_until_ran(&home, id, "a"));
    fill(&home);
    release(&home);
    runs.iter().for_each(|id| wait_until_held(&home, id));

    fs::remove_file(home.af("filler")).unwrap();
    for id in &runs {
        home.afctl(&["wait", id]).ok();
    }
    assert_eq!(repo.git(&["cat-file", "-s", &format!("af/{}:src/big", runs[0])]), "5000000");
    assert_eq!(fs::metadata(home.in_run(&runs[1], "artifacts/a.md")).unwrap().len(), 5_000_000);
    home.afctl(&["verify"]).ok();
}

#[test]
fn a_daemon_starts_on_a_full_disk_and_refuses_what_it_cannot_record() {
    let Some(home) = small_home() else { return };
    home.config("min_free_disk: 8MB");
    home.workflow("w.star", &script(NO_WORKSPACE, &[&command("a", "note; hold", "rerun = True")]));
    home.start_daemon(&[]);
    let id = home.detach(&["w"]);
    wait_until_ran(&home, &id, "a");
    home.signal_daemon(Signal::SIGKILL);
    fill(&home);
    home.start_daemon(&[]);
    wait_until_held(&home, &id);

    fs::write(home.path("home/task"), vec![b'x'; 4 << 20]).unwrap();
    assert_ne!(home.afctl(&["run", "w", "--input-file", "task"]).says("No space left").code, 0);
    assert_eq!(fs::read_dir(home.af("runs")).unwrap().count(), 1);
    fs::remove_file(home.af("filler")).unwrap();
    release(&home);
    home.afctl(&["wait", &id]).ok();
    home.afctl(&["verify"]).ok();
}

#[test]
fn a_suite_that_failed_for_want_of_space_is_no_red_verdict() {
    let Some(home) = small_home() else { return };
    home.config("min_free_disk: 8MB");
    let test = "test = run.command(\"test\", \"note; hold; seq 9999 > $AF_ARTIFACTS/out 2>&-\", why = \"Judge it\", rerun = True)";
    home.workflow(
        "w.star",
        &script(NO_WORKSPACE, &[test, "if not test.ok: return run.verdict(False, \"it is green\")"]),
    );
    let id = home.detach(&["w"]);
    wait_until_ran(&home, &id, "test");
    wait_for("the checkpoint", || read(home.in_run(&id, "state.json")).contains("\"test\"").then_some(()));
    fill(&home);
    release(&home);
    wait_until_held(&home, &id);
    fs::remove_file(home.af("filler")).unwrap();
    home.afctl(&["wait", &id]).ok();
}

#[test]
fn admission_holds_below_the_floor() {
    let home = home();
    home.config("min_free_disk: 1000PB");
    home.workflow("w.star", &script(NO_WORKSPACE, &[&command("a", "note", "")]));
    let id = home.detach(&["w"]);
    wait_until_held(&home, &id);
    assert_eq!(ran(&home, &id), "");
    home.config("");
    home.afctl(&["wait", &id]).ok();
}
