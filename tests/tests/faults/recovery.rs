//! What the next daemon does with the runs that a SIGKILL cut off.

use std::{fs, path::Path};

use af_tests::home::{Home, read, wait_for};
use nix::sys::signal::Signal;

use crate::rig::*;

/// Starts a run whose agent does `work` in its first turn and then hangs, and kills the daemon under it.
fn agent_cut_off(work: &str, config: &str) -> (Home, String) {
    let home = home();
    let turns = format!("if [ $AF_TURN = 1 ]; then {work}; note $AF_SESSION; hold; else note $AF_SESSION; fi; succeed");
    home.agent(&turns, &format!("{WORKSPACE}{config}"));
    let steps = [&*command("before", "note", ""), &agent("build", "writes = [\"src/**\"]"), &commit("save")];
    home.workflow("w.star", &script(ENGINEER, &steps));
    app(&home);
    home.start_daemon(&[]);
    let id = home.detach(&["w", "-w", "app"]);
    wait_until_ran(&home, &id, "before build");
    home.signal_daemon(Signal::SIGKILL);
    (home, id)
}

#[test]
fn an_agent_goes_on_in_its_session_with_its_edits() {
    let (home, id) = agent_cut_off("echo half > src/new.txt", "");
    home.start_daemon(&[]);
    let receipt = home.afctl(&["wait", &id, "--json"]).ok().json();
    assert_eq!((text(&receipt["state"]), &step(&receipt, "build")["attempts"]), ("review", &2.into()));

    let effects = effects(&home, &id);
    assert_eq!((ran(&home, &id).as_str(), &effects[1]), ("before build build", &effects[2]));
    let git = |arguments: &[&str]| home.command("git").current_dir(home.path("app")).args(arguments).output().unwrap();
    assert_eq!(git(&["show", &format!("af/{id}:src/new.txt")]).stdout, b"half\n");
    assert_eq!(git(&["log", "--format=%s", &format!("main..af/{id}")]).stdout, b"save\n");
    home.afctl(&["verify"]).ok();
}

#[test]
fn what_a_cut_off_agent_wrote_outside_its_boundary_is_rolled_back() {
    let (home, id) = agent_cut_off("echo fine > src/new.txt; echo spoiled > README", "");
    home.start_daemon(&[]);
    let receipt = home.afctl(&["wait", &id, "--json"]).exits(1).json();
    assert!(text(&step(&receipt, "build")["failure"]).contains("README"), "{receipt:#}");
    let worktree = Path::new(text(&receipt["worktree"]));
    assert_eq!((read(worktree.join("README")), read(worktree.join("src/new.txt"))), ("mine\n".into(), "fine\n".into()));
    assert_eq!(ran(&home, &id), "before build");
    assert!(home.in_run(&id, "attempts/build/1.rolled-back").exists());
}

#[test]
fn in_place_a_change_that_may_be_a_persons_waits_for_them() {
    let (home, id) = agent_cut_off("echo half > src/new.txt", "    isolation: in_place\n");
    fs::write(home.path("app/README"), "edited while the daemon was down\n").unwrap();
    for _ in 0..2 {
        home.start_daemon(&[]);
        let receipt = home.afctl(&["wait", &id, "--json"]).exits(3).json();
        assert!(receipt["state"] == "interrupted" && text(&receipt["reason"]).contains("README"), "{receipt:#}");
        assert_eq!(read(home.path("app/README")), "edited while the daemon was down\n");
        home.signal_daemon(Signal::SIGKILL);
    }
    home.afctl(&["resume", &id]).exits(1).says("README");
    assert_eq!(read(home.path("app/README")), "mine\n");
    home.afctl(&["resume", &id]).ok();
    assert_eq!(read(home.path("app/src/new.txt")), "half\n");
}

#[test]
fn in_place_an_agent_that_kept_to_its_boundary_goes_on_unasked() {
    let (home, id) = agent_cut_off("echo half > src/new.txt", "    isolation: in_place\n");
    home.start_daemon(&[]);
    home.afctl(&["wait", &id]).ok();
    assert_eq!(ran(&home, &id), "before build build");
}

#[test]
fn a_run_whose_worktree_is_gone_needs_a_person() {
    let (home, id) = agent_cut_off("true", "");
    let (worktree, aside) = (home.af("worktrees").join(&id), home.path("aside"));
    fs::rename(&worktree, &aside).unwrap();
    home.start_daemon(&[]);
    assert_eq!(home.afctl(&["wait", &id, "--json"]).exits(3).json()["state"], "needs_you");
    fs::rename(aside, worktree).unwrap();
    home.afctl(&["resume", &id]).ok();
}

#[test]
fn a_command_runs_again_unasked_only_if_it_says_rerun() {
    let home = home();
    for (name, more) in [("safe", "rerun = True"), ("unsafe", "")] {
        let steps = [&*command("a", "note", ""), &command("b", "note; hold", more)];
        home.workflow(&format!("{name}.star"), &script(NO_WORKSPACE, &steps));
    }
    home.workflow("chain.yaml", &graph(&[("a", "note", ""), ("b", "note; hold", "")]));
    home.start_daemon(&[]);
    let [safe, unsafe_script, unsafe_graph] = ["safe", "unsafe", "chain"].map(|name| home.detach(&[name]));
    [&safe, &unsafe_script, &unsafe_graph].iter().for_each(|id| wait_until_ran(&home, id, "a b"));
    // Going on by itself, a run uses its frozen copy.
    home.workflow("safe.star", "not a script");
    crash_and_restart(&home);
    release(&home);

    home.afctl(&["wait", &safe]).ok();
    assert_eq!(ran(&home, &safe), "a b b");
    for id in [unsafe_script, unsafe_graph] {
        let receipt = home.afctl(&["wait", &id, "--json"]).exits(3).json();
        assert_eq!((text(&receipt["state"]), text(&step(&receipt, "b")["status"])), ("interrupted", "failed"));
        assert_eq!(ran(&home, &id), "a b");
        home.afctl(&["resume", &id]).ok();
        assert_eq!(ran(&home, &id), "a b b");
    }
}

#[test]
fn leftovers_are_stopped_and_no_other_process() {
    let (home, other) = (home(), home());
    let lingering = "setsid hold >/dev/null 2>&1 & (trap '' TERM; note; hold)";
    let [id, other_id] = [&home, &other].map(|home| {
        home.workflow("w.star", &script(NO_WORKSPACE, &[&command("a", lingering, "")]));
        home.start_daemon(&[]);
        let id = home.detach(&["w"]);
        wait_until_ran(home, &id, "a");
        id
    });
    home.signal_daemon(Signal::SIGKILL);
    assert!(step_processes(&home).len() >= 2);
    home.start_daemon(&[]);
    home.wait_for_state(&id, "interrupted");
    assert_eq!(step_processes(&home), []);
    release(&other);
    other.afctl(&["wait", &other_id]).ok();
}

#[test]
fn a_run_that_keeps_taking_the_daemon_down_is_parked() {
    let home = home();
    home.workflow("w.star", &script(NO_WORKSPACE, &[&command("a", "note; hold", "rerun = True")]));
    home.start_daemon(&[]);
    let id = home.detach(&["w"]);
    for deaths in 0..5 {
        wait_for("another attempt", || (effects(&home, &id).len() > deaths).then_some(()));
        crash_and_restart(&home);
    }
    home.afctl(&["wait", &id]).exits(3).says("the daemon died 5 times");
    assert_eq!(effects(&home, &id).len(), 5);
    release(&home);
    home.afctl(&["resume", &id]).ok();
}

#[test]
fn a_run_that_only_works_beside_the_cause_is_not_parked() {
    let home = home();
    home.workflow("w.star", &script(NO_WORKSPACE, &[&command("a", "note; hold", "rerun = True")]));
    home.start_daemon(&[]);
    let [cause, beside] = [(); 2].map(|()| home.detach(&["w"]));
    for deaths in 0..5 {
        wait_for("another attempt", || (effects(&home, &cause).len() > deaths).then_some(()));
        if deaths < 2 {
            wait_for("one beside it", || (effects(&home, &beside).len() > deaths).then_some(()));
        } else {
            home.afctl(&["status", &beside]).says("take turns");
        }
        crash_and_restart(&home);
    }
    home.afctl(&["wait", &cause]).exits(3).says("the daemon died 5 times");
    release(&home);
    home.afctl(&["wait", &beside]).ok();
    assert_eq!(effects(&home, &beside).len(), 3);
}

#[test]
fn no_order_of_kill_crash_and_resume_passes_a_question() {
    let home = home();
    let ask = "run.question(\"gate\", \"Go on?\", why = \"Let a person decide\")";
    home.workflow("w.star", &script(NO_WORKSPACE, &[ask, &command("after", "note", "")]));
    home.start_daemon(&[]);
    let id = home.afctl(&["run", "w", "--json"]).exits(3).id();
    crash_and_restart(&home);
    home.afctl(&["resume", &id]).exits(2).says("afctl answer");
    home.afctl(&["kill", &id]).ok();
    crash_and_restart(&home);
    home.afctl(&["answer", &id, "yes"]).exits(2);
    home.afctl(&["resume", &id, "--force-drift"]).exits(3);
    home.afctl(&["fork", &id, "--from", "gate"]).exits(3);
    home.afctl(&["fork", &id, "--from", "after"]).exits(2);
    assert_eq!(ran(&home, &id), "");

    home.afctl(&["answer", &id, "yes"]).ok();
    home.afctl(&["wait", &id]).ok();
    assert_eq!(ran(&home, &id), "after");
}

#[test]
fn a_kill_that_reached_only_the_parent_still_ends_the_child() {
    let home = home();
    let chatty = command("a", "note; until [ -e ~/go ]; do echo alive; sleep 0.01; done", "rerun = True");
    home.workflow("inner.star", &script(NO_WORKSPACE, &[&chatty]));
    home.workflow("outer.star", &script(NO_WORKSPACE, &["run.child(\"c\", \"inner\", why = \"Hand the work on\")"]));
    home.start_daemon(&[("AF_CRASH_AT", "after-settle:1")]);
    let id = home.detach(&["outer"]);
    let child = wait_for("the child", || home.events(&id, "child_started").pop())["child"].as_str().unwrap().to_owned();
    wait_until_ran(&home, &child, "a");
    home.afctl(&["kill", &id]);
    crash_and_restart(&home);
    assert_eq!([&id, &child].map(|run| home.json(&["status", run])["state"].clone()), ["killed", "killed"]);
}

#[test]
fn a_parent_that_only_waits_is_not_blamed_for_the_daemons_deaths() {
    let home = home();
    home.workflow("inner.star", &script(NO_WORKSPACE, &[&command("a", "note; hold", "rerun = True")]));
    home.workflow("w.star", &script(NO_WORKSPACE, &["run.child(\"child\", \"inner\", why = \"Hand the work on\")"]));
    home.start_daemon(&[]);
    let id = home.detach(&["w"]);
    let child = wait_for("the child", || Some(text(&home.events(&id, "child_started").first()?["child"]).to_owned()));
    for deaths in 0..5 {
        wait_for("another attempt", || (effects(&home, &child).len() > deaths).then_some(()));
        wait_for("the parent's stint", || (home.events(&id, "run_started").len() > deaths).then_some(()));
        crash_and_restart(&home);
    }
    let receipt = home.afctl(&["wait", &id, "--json"]).exits(3).json();
    assert_eq!(receipt["waits_for"], "children", "{receipt:#}");
}

#[test]
fn a_runs_time_leaves_out_the_time_that_the_daemon_was_dead() {
    let home = home();
    home.workflow("held.star", &script(NO_WORKSPACE, &[&command("a", "note; hold", "rerun = True")]));
    home.start_daemon(&[]);
    let id = home.detach(&["held"]);
    wait_until_ran(&home, &id, "a");
    crash_and_restart(&home);
    release(&home);
    let seconds = home.json(&["wait", &id])["seconds"].as_f64().unwrap();
    let at = |kind, nth: usize| home.events(&id, kind)[nth]["at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let before = at("attempt_started", 0).duration_since(at("run_started", 0));
    let after = at("run_settled", 0).duration_since(at("run_started", 1));
    assert!((seconds - (before + after).as_secs_f64()).abs() < 0.002, "{seconds} {before} {after}");
}
