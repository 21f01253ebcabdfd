//! `afctl resume`, with and without a changed workflow.

use std::{fs, path::Path};

use af_tests::home::{Home, read, wait_for};
use serde_json::json;

use crate::rig::*;

const FAILS_UNTIL_RELEASED: &str = "note; test -e ~/go";

#[test]
fn a_failed_or_killed_script_runs_only_what_is_unfinished() {
    let home = home();
    let steps = [&*command("a", "note", ""), &command("b", "note; test -e ~/b", ""), &command("c", "note; hold", "")];
    home.workflow("w.star", &script(NO_WORKSPACE, &steps));
    let id = home.afctl(&["run", "w", "--json"]).exits(1).id();
    home.afctl(&["resume", &id]).exits(1);
    fs::write(home.path("home/b"), "").unwrap();
    home.afctl(&["resume", &id, "--detach"]).ok();
    wait_until_ran(&home, &id, "a b b b c");
    home.afctl(&["resume", &id]).exits(2);
    home.afctl(&["kill", &id]).ok();
    release(&home);
    let receipt = home.afctl(&["resume", &id, "--json"]).ok().json();
    assert_eq!(ran(&home, &id), "a b b b c c");
    assert_eq!(["a", "b", "c"].map(|id| step(&receipt, id)["attempts"].clone()), [1, 3, 2]);
    home.afctl(&["resume", &id]).exits(2).says("is done");
    home.afctl(&["verify"]).ok();
}

#[test]
fn a_failed_graph_runs_the_failed_step_and_those_below_it() {
    let home = home();
    let steps =
        [("a", "note", ""), ("side", "note", ""), ("b", FAILS_UNTIL_RELEASED, "needs: [side]"), ("c", "note", "")];
    home.workflow("w.yaml", &graph(&steps));
    let id = home.afctl(&["run", "w", "--json"]).exits(1).id();
    assert_eq!(home.afctl(&["verify", "--json"]).ok().json()["runs"][0]["replayed_steps"], 3);
    release(&home);
    home.afctl(&["resume", &id]).ok();
    assert_eq!(ran(&home, &id), "a side b b c");
    assert_eq!(home.afctl(&["verify", "--json"]).ok().json()["runs"][0]["replayed_steps"], 4);
}

#[test]
fn a_failed_agent_hears_its_failure_in_the_same_session() {
    let home = home();
    let gives_up = r#"echo '{"status": "failed", "summary": "the widget is missing"}'"#;
    home.agent(&format!("note $AF_SESSION; if [[ $prompt = *widget* ]]; then succeed; else {gives_up}; fi"), WORKSPACE);
    home.workflow("w.star", &script(ENGINEER, &[&agent("build", "")]));
    let id = app(&home).afctl(&["run", "w", "--json"]).exits(1).id();
    home.afctl(&["resume", &id]).ok();
    let effects = effects(&home, &id);
    assert_eq!(effects, [effects[0].clone(), effects[0].clone()]);
}

#[test]
fn a_red_verdict_opens_another_round() {
    let home = home();
    let steps = [&*command("a", "note", ""), "if run.round < 3: return run.verdict(False, \"it is the third try\")"];
    home.workflow("w.star", &script(NO_WORKSPACE, &steps));
    let id = home.afctl(&["run", "w", "--json"]).exits(1).id();
    home.afctl(&["resume", &id]).exits(1);
    // With nothing changed there is nothing to force, and replay alone would be red again.
    assert_eq!(home.afctl(&["resume", &id, "--force-drift", "--json"]).ok().json()["round"], 3);
    assert_eq!(ran(&home, &id), "a a.2 a.3");
    home.afctl(&["verify"]).ok();
}

#[test]
fn a_new_round_leaves_a_killed_rounds_question_behind() {
    let home = home();
    let ask = "run.question(\"gate\", \"Round %d?\" % run.round, why = \"Let a person decide\")";
    home.workflow("w.star", &script(NO_WORKSPACE, &[ask]));
    let id = home.afctl(&["run", "w", "--json"]).exits(3).id();
    home.afctl(&["kill", &id]).ok();
    home.afctl(&["revise", &id, "again", "--detach"]).ok();
    let receipt = home.afctl(&["wait", &id, "--json"]).exits(3).json();
    assert_eq!((text(&receipt["question"]), text(&step(&receipt, "gate")["status"])), ("Round 2?", "failed"));
    home.afctl(&["answer", &id, "yes"]).ok();
    home.afctl(&["wait", &id]).ok();
    home.afctl(&["verify"]).ok();
}

/// Writes a script in which `b` appends `word` to a file and commits, and `c` fails until released.
fn appending(home: &Home, word: &str) {
    let (a, b) = ("note; echo a >> src/app.txt", format!("note; echo {word} >> src/app.txt; touch src/{word}"));
    let steps =
        [&*command("a", a, ""), &command("b", &b, ""), &commit("save"), &command("c", FAILS_UNTIL_RELEASED, "")];
    home.workflow("w.star", &script("", &steps));
}

#[test]
fn a_changed_script_is_refused_and_frozen_keeps_the_old_one() {
    let home = home();
    appending(&home, "old");
    let repo = app(&home);
    let id = repo.afctl(&["run", "w", "--json"]).exits(1).id();
    appending(&home, "new");
    release(&home);
    let trace = read(home.in_run(&id, "trace.jsonl"));
    home.afctl(&["resume", &id]).exits(2).says("-    run.command(\"b\"").says("echo new").says("--force-drift");
    assert_eq!(read(home.in_run(&id, "trace.jsonl")), trace);

    fs::remove_file(home.af("workflows/w.star")).unwrap();
    home.afctl(&["resume", &id]).exits(2).says("--frozen");
    home.afctl(&["resume", &id, "--frozen"]).ok();
    assert_eq!(ran(&home, &id), "a b c c");
    assert_eq!(repo.git(&["show", &format!("af/{id}:src/app.txt")]), "hello\na\nold");
}

#[test]
fn forced_drift_undoes_and_reruns_only_what_changed() {
    let home = home();
    appending(&home, "old");
    let repo = app(&home);
    let failed = repo.afctl(&["run", "w", "--json"]).exits(1).json();
    let (id, worktree) = (text(&failed["id"]), Path::new(text(&failed["worktree"])));
    fs::write(worktree.join("by-hand.txt"), "a person's work\n").unwrap();
    appending(&home, "new");
    release(&home);
    let receipt = home.afctl(&["resume", id, "--force-drift", "--json"]).ok().json();

    assert_eq!(ran(&home, id), "a b c b c");
    assert_eq!(["a", "b"].map(|id| step(&receipt, id)["attempts"].clone()), [1, 2]);
    assert_eq!(repo.git(&["show", &format!("af/{id}:src/app.txt")]), "hello\na\nnew");
    assert_eq!(repo.git(&["diff", "--name-only", "main", &format!("af/{id}")]), "src/app.txt\nsrc/new");
    assert_eq!(repo.git(&["log", "--format=%s", &format!("main..af/{id}")]), "save");
    assert!(read(home.in_run(id, "workflow/w.star")).contains("echo old"));
    home.afctl(&["verify"]).ok();
    let mut saved = walkdir::WalkDir::new(home.in_run(id, "attempts/_drift")).into_iter().flatten();
    assert!(saved.any(|file| fs::read(file.path()).is_ok_and(|bytes| bytes == b"a person's work\n")));
}

#[test]
fn forced_drift_in_a_graph_leaves_other_branches_alone() {
    let home = home();
    let write = |b: &str| {
        let steps = [("a", "note", ""), ("b", b, ""), ("c", "note", ""), ("d", FAILS_UNTIL_RELEASED, "needs: [a]")];
        home.workflow("w.yaml", &graph(&steps));
    };
    write("note");
    let id = home.afctl(&["run", "w", "--json"]).exits(1).id();
    write("note again");
    release(&home);
    home.afctl(&["resume", &id]).exits(2).says("note again");
    home.afctl(&["resume", &id, "--force-drift"]).ok();
    let ran = ran(&home, &id);
    assert_eq!(['a', 'b', 'c', 'd'].map(|step| ran.matches(step).count()), [1, 2, 2, 2]);
    home.afctl(&["verify"]).ok();
}

#[test]
fn after_forced_drift_a_crash_among_parallel_steps_repeats_no_finished_one() {
    let home = home();
    let slow = format!("slow = {}", command("slow", "note; hold", "rerun = True, wait = False"));
    let rest = [&*slow, &command("c", "note", ""), "run.wait(slow)"];
    home.workflow("w.star", &script(NO_WORKSPACE, &[&command("a", "false", "")]));
    home.start_daemon(&[]);
    let id = home.afctl(&["run", "w", "--json"]).exits(1).id();
    home.workflow("w.star", &script(NO_WORKSPACE, &rest));
    home.afctl(&["resume", &id, "--force-drift", "--detach"]).ok();
    wait_for("c", || (step(&home.json(&["status", &id]), "c")["status"] == "passed").then_some(()));
    crash_and_restart(&home);
    release(&home);
    home.afctl(&["wait", &id]).ok();
    assert_eq!(ran(&home, &id).matches('c').count(), 1);
}

#[test]
fn changed_input_is_never_accepted() {
    let home = home();
    home.workflow("w.star", &script(NO_WORKSPACE, &[&command("a", "note $(cat); false", "stdin = run.input")]));
    fs::write(home.path("home/task"), "first").unwrap();
    let id = home.afctl(&["run", "w", "--input-file", "task", "--json"]).exits(1).id();
    fs::write(home.path("home/task"), "second").unwrap();
    home.afctl(&["resume", &id, "--force-drift"]).exits(1);
    fs::write(home.in_run(&id, "input.txt"), "third").unwrap();
    for how in ["--force-drift", "--frozen"] {
        assert_ne!(home.afctl(&["resume", &id, how]).says("input.txt").code, 0);
    }
    assert_eq!(effects(&home, &id), ["a first", "a first"]);
}

/// A home whose agents cost 25 cents a turn.
fn priced_home() -> Home {
    let home = home();
    let reply = json!({"status": "success", "summary": "done"}).to_string();
    let usage = json!({"a-model": {"inputTokens": 10, "outputTokens": 5, "costUSD": 0.25}});
    let result =
        json!({"type": "result", "subtype": "success", "is_error": false, "result": reply, "modelUsage": usage});
    home.program("claude", &format!("#!/bin/sh\ncat >/dev/null\ncat <<'END'\n{result}\nEND\n"));
    home.config(&format!("defaults:\n  command: [$ROOT/bin/claude]\n{WORKSPACE}"));
    home
}

#[test]
fn the_cost_of_undone_attempts_stays_and_a_fork_does_not_pay_again() {
    let home = priced_home();
    let write = |more| {
        home.workflow("w.star", &script(ENGINEER, &[&agent("build", more), &command("b", FAILS_UNTIL_RELEASED, "")]))
    };
    write("");
    let failed = app(&home).afctl(&["run", "w", "--json"]).exits(1).json();
    assert_eq!(failed["cost_usd"], 0.25, "{failed:#}");
    write("corrections = 1");
    release(&home);
    let id = text(&failed["id"]);
    assert_eq!(home.afctl(&["resume", id, "--force-drift", "--json"]).ok().json()["cost_usd"], 0.5);
    assert!(home.afctl(&["fork", id, "--from", "b", "--json"]).ok().json()["cost_usd"].is_null());
    assert!(home.in_run(id, "attempts/build/1.stream.jsonl").exists());
}

#[test]
fn a_parent_shows_what_its_waiting_child_has_cost_and_counts_it_once() {
    let home = priced_home();
    let ask = "run.question(\"gate\", \"Go on?\", why = \"Let a person decide\")";
    home.workflow("inner.star", &script(ENGINEER, &[&agent("a", ""), ask, &agent("b", "")]));
    home.workflow("w.star", &script(ENGINEER, &["run.child(\"c\", \"inner\", why = \"Hand the work on\")"]));
    let waiting = app(&home).afctl(&["run", "w", "--json"]).exits(3).json();
    assert_eq!(waiting["cost_usd"], 0.25);
    home.afctl(&["answer", text(&waiting["id"]), "yes"]).ok();
    assert_eq!(home.afctl(&["wait", text(&waiting["id"]), "--json"]).ok().json()["cost_usd"], 0.5);
}
