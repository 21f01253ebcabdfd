//! How a run's worktree is made, and what stays out of its branch.

use std::{collections::BTreeSet, thread};

use af_tests::home::{Ran, Repo, read};
use serde_json::json;

use crate::rig::*;

#[test]
fn twenty_simultaneous_runs_get_distinct_ports_and_take_turns_at_a_named_lock() {
    let home = home_with("writable: [~/db]", "max_runs: 20");
    script(
        &home,
        "serve",
        "run.command('sh', ['bash'], stdin = run.input, why = 'Hold a port', check = True)
        run.command('db', 'mkdir ~/db/mine && sleep 0.05 && rmdir ~/db/mine', why = 'Use what all share', lock = 'db', check = True)",
    );
    let input = format!("echo $AF_PORT; {HOLD}");
    let started = thread::scope(|scope| {
        [(); 20].map(|()| scope.spawn(|| start(&home, "serve", &input, &[]))).map(|client| client.join().unwrap())
    });
    started.iter().for_each(|run| wait_until_held(&home, run));
    started.iter().for_each(|run| release(&home, run));
    let ports: BTreeSet<u16> =
        started.iter().map(|run| output(&home, id(&finish(&home, run)), "sh").trim().parse().unwrap()).collect();
    assert_eq!(ports.len(), 20);
    let branches = app(&home).git(&["branch", "--list", "af/*", "--format=%(refname:lstrip=3)%(upstream)"]);
    assert_eq!(branches.lines().collect::<BTreeSet<_>>(), started.iter().map(String::as_str).collect());
}

#[test]
fn a_run_starts_from_its_recorded_base_and_says_what_it_left_out() {
    let home = home();
    let repo = app(&home);
    let first = repo.git(&["rev-parse", "HEAD"]);
    repo.git(&["switch", "--quiet", "--detach"]);
    repo.write("src/app.txt", "second\n");
    repo.commit("Second");
    repo.write("src/app.txt", "uncommitted\n");

    let from_head = run(&home, "sh", "cat src/app.txt", 0);
    assert_eq!(
        (text(&from_head["base"]), &*output(&home, id(&from_head), "sh")),
        (&*repo.git(&["rev-parse", "HEAD"]), "second\n")
    );
    has(&from_head["warnings"], "uncommitted changes");
    let from_main = finish(&home, &start(&home, "sh", "cat src/app.txt", &["--base", "main"]));
    assert_eq!((text(&from_main["base"]), &*output(&home, id(&from_main), "sh")), (&*first, "hello\n"));
    repo.afctl(&["run", "sh", "true", "--base", "nowhere"]).exits(2).says("nowhere");
}

#[test]
fn a_workspace_can_be_a_subfolder_of_a_sparse_checkout() {
    let home = home();
    configure(&home, "", "  part: {path: $ROOT/app/src, sparse: [.]}");
    let inside = Repo::at(&home, home.path("app/src"));
    let receipt = inside.afctl(&["run", "act", "echo more >> app.txt; succeed", "--json"]).ok().json();
    assert_eq!((&receipt["workspace"], on_branch(&home, &receipt)), (&json!("part"), json!(["src/app.txt"])));
    assert!(!in_worktree(&receipt, "tests").exists());
    assert_eq!(
        inside.afctl(&["run", "act", "touch ../outside; succeed", "--json"]).exits(1).json()["steps"][0]["failure_kind"],
        "boundary"
    );
}

#[test]
fn copies_and_setup_come_before_the_agent_and_stay_off_the_branch() {
    let home = home_with("copy: [.env], setup: 'cp .env generated; echo set-up >> tests/golden.txt'", "");
    let repo = app(&home);
    repo.write(".worktreeinclude", "build/key\n");
    repo.commit("Include a key");
    repo.write(".env", "from-env\n");
    repo.write("build/key", "from-key\n");
    let receipt = run(&home, "act", "cat generated build/key > src/seen; succeed", 0);
    assert_eq!(read(in_worktree(&receipt, "src/seen")), "from-env\nfrom-key\n");
    assert_eq!(on_branch(&home, &receipt), json!(["src/seen"]));
    assert_eq!(each(&home.json(&["diff", "last"])["files"], "path"), json!(["src/seen"]));
}

#[test]
fn a_failing_setup_stops_the_run_before_any_agent() {
    let home = home_with("setup: 'echo no registry >&2; exit 3'", "");
    let receipt = run(&home, "act", "succeed", 1);
    has(&receipt["reason"], "no registry");
    assert_eq!(each(&receipt["steps"], "kind"), json!(["command"]));
}

#[test]
fn an_agents_push_reaches_no_remote() {
    let home = home_with("sandbox: off", "");
    let (repo, remote) = (app(&home), home.path("remote.git"));
    Ran::of(home.command("git").args(["init", "--quiet", "--bare"]).arg(&remote)).ok();
    repo.git(&["remote", "add", "origin", remote.to_str().unwrap()]);
    repo.git(&["push", "--quiet", "--set-upstream", "origin", "main"]);
    repo.git(&["config", "push.autoSetupRemote", "true"]);
    let before = repo.git(&["ls-remote", "origin"]);
    run(&home, "act", "git push || git push origin HEAD || succeed", 0);
    assert_eq!(repo.git(&["ls-remote", "origin"]), before);
}

#[test]
fn a_run_that_waits_for_a_lock_says_so_and_can_be_killed() {
    let home = home();
    script(&home, "locked", "run.command('sh', ['bash'], stdin = run.input, why = 'Use what all share', lock = 'db')");
    start_held(&home, "locked", "");
    let waiting = start(&home, "locked", "true", &[]);
    let says_so = || json!(home.events(&waiting, "note")).to_string().contains("waits for the lock `db`");
    af_tests::home::wait_for("the note", || says_so().then_some(()));
    let killed = home.json(&["kill", &waiting]);
    assert_eq!(json!([killed["state"], killed["steps"]]), json!(["killed", []]));
}
