//! `afctl fork`.

use af_tests::home::{Home, Repo, read};
use serde_json::Value;

use crate::rig::*;

fn write_workflow(home: &Home, last: &str) {
    let plan = format!("plan = {}", agent("plan", ""));
    let steps =
        [&*plan, &commit("first"), &agent("build", "session = plan"), &command("look", last, ""), &commit("second")];
    home.workflow("w.star", &script(ENGINEER, &steps));
}

/// Runs two agent steps in one session, each of which adds a line that names it and its model.
fn source(home: &Home) -> (Repo<'_>, String) {
    home.agent("note $AF_SESSION; echo $AF_STEP $AF_MODEL >> src/app.txt; succeed \"did $AF_STEP\"", WORKSPACE);
    write_workflow(home, "note");
    let repo = app(home);
    let id = repo.afctl(&["run", "w", "--model", "old", "--json"]).ok().id();
    (repo, id)
}

fn content(repo: &Repo, run: &str) -> String {
    repo.git(&["show", &format!("af/{run}:src/app.txt")])
}

fn reused(receipt: &Value) -> Vec<&str> {
    receipt["steps"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|step| step["reused"] == true)
        .map(|step| text(&step["id"]))
        .collect()
}

#[test]
fn a_fork_starts_from_the_tree_before_the_step_in_a_fresh_session() {
    let home = home();
    let (repo, source) = source(&home);
    let trace = read(home.in_run(&source, "trace.jsonl"));
    let receipt = home.afctl(&["fork", &source, "--from", "build", "--model", "new", "--json"]).ok().json();
    let fork = text(&receipt["id"]);

    assert_eq!((text(&receipt["state"]), reused(&receipt)), ("review", vec!["plan", "first"]));
    assert_eq!(content(&repo, fork), "hello\nplan old\nbuild new");
    assert_eq!(repo.git(&["log", "--format=%s", &format!("main..af/{fork}")]), "second\nfirst");
    // The fork's artifacts begin as a copy of the source's.
    assert_eq!(ran(&home, fork), "plan build look build look");
    let effects = effects(&home, fork);
    assert_ne!(effects[1], effects[3]);
    let prompt = read(home.in_run(fork, "attempts/build/1.prompt.md"));
    assert!(["Task of plan", "did plan", "Task of build"].iter().all(|told| prompt.contains(told)), "{prompt}");
    assert!(!prompt.contains("did build") && !prompt.contains(&source), "{prompt}");

    assert_eq!(content(&repo, &source), "hello\nplan old\nbuild old");
    assert_eq!(read(home.in_run(&source, "trace.jsonl")), trace);
    let again = home.afctl(&["fork", fork, "--from", "plan", "--json"]).ok().id();
    assert_eq!(content(&repo, &again), "hello\nplan new\nbuild new");
    home.afctl(&["verify"]).ok();
    home.afctl(&["fork", &source, "--from", "biuld"]).exits(2).says("build");
}

#[test]
fn a_fork_takes_the_edited_workflow_only_when_asked() {
    let home = home();
    let (repo, source) = source(&home);
    write_workflow(&home, "echo edited >> src/app.txt");
    let frozen = home.afctl(&["fork", &source, "--from", "look", "--json"]).ok().id();
    assert_eq!(content(&repo, &frozen), "hello\nplan old\nbuild old");
    // The edit is before the named step, so the fork goes back that far.
    let edited = home.afctl(&["fork", &source, "--from", "second", "--edited", "--json"]).ok().json();
    assert_eq!(reused(&edited), ["plan", "first", "build"]);
    assert_eq!(content(&repo, text(&edited["id"])), "hello\nplan old\nbuild old\nedited");
    home.afctl(&["verify"]).ok();
}

#[test]
fn a_fork_of_a_second_round_keeps_the_first_and_of_the_first_drops_the_second() {
    let home = home();
    let (repo, source) = source(&home);
    home.afctl(&["revise", &source, "once more"]).ok();
    home.afctl(&["wait", &source]).ok();
    let second = home.afctl(&["fork", &source, "--from", "build.2", "--model", "new", "--json"]).ok().json();
    assert_eq!(second["round"], 2);
    assert_eq!(content(&repo, text(&second["id"])), "hello\nplan old\nbuild old\nplan.2 old\nbuild.2 new");
    let first = home.afctl(&["fork", &source, "--from", "build", "--model", "new", "--json"]).ok().json();
    assert_eq!(first["round"], 1);
    assert_eq!(content(&repo, text(&first["id"])), "hello\nplan old\nbuild new");
    home.afctl(&["verify"]).ok();
}

#[test]
fn a_fork_of_a_graph_reuses_every_step_that_does_not_follow() {
    let home = home();
    let steps = [
        ("a", "echo seed", ""),
        ("b", "cat $RUN/a.md; echo $AF_RUN", ""),
        ("c", "true", ""),
        ("side", "true", "needs: [a]"),
    ];
    home.workflow("w.yaml", &graph(&steps));
    let source = home.afctl(&["run", "w", "--json"]).ok().id();
    let receipt = home.afctl(&["fork", &source, "--from", "b", "--json"]).ok().json();
    let fork = text(&receipt["id"]);
    assert_eq!(reused(&receipt), ["a", "side"]);
    assert_eq!(read(home.in_run(fork, "artifacts/b.md")), format!("seed\n{fork}\n"));
    home.afctl(&["verify"]).ok();
}
