//! Graphs with `-w`.

use af_tests::home::Home;
use serde_json::json;

use crate::support::{APP, AWAIT, Receipt, assert_has, graph, run_graph};

#[test]
fn writers_on_separate_branches_keep_all_their_writes_and_stop_at_review() {
    let home = Home::new();
    home.agent(r#"echo "$AF_STEP" > "$AF_STEP.txt"; echo done"#, APP);
    let repo = home.repo("app", &[("app.txt", "hello\n")]);
    graph(
        &home,
        r#"use: engineer
steps:
  - {id: a, needs: [], prompt: x, writes: [a.txt], gate: test -s a.txt}
  - {id: b, needs: [], prompt: x, writes: [b.txt]}
  - {id: c, needs: [], cmd: echo c > c.txt, writes: [c.txt]}
  - {id: d, needs: [], cmd: echo d > d.txt}
  - {id: look, needs: [], cmd: cat app.txt, writes: []}
"#,
    );
    let run = run_graph(&home, &["-w", "app"], 0).has("a:passed:1 b:passed:1 c:passed:1 d:passed:1 look:passed:1");
    assert_eq!(run.text("state"), "review");
    assert_eq!(repo.git(&["diff", "--name-only", "main", run.text("branch")]), "a.txt\nb.txt\nc.txt\nd.txt");
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
}

#[test]
fn of_two_readers_only_the_one_that_wrote_is_blamed() {
    let home = Home::new();
    home.config(APP);
    home.repo("app", &[("app.txt", "hello\n")]);
    let steps = json!([
        {"id": "writer", "cmd": "echo kept > kept.txt"},
        {"id": "honest", "needs": ["writer"], "writes": [], "retries": 0,
         "cmd": format!(r#"{AWAIT}; touch "$RUN/here"; await "$RUN/wrote""#)},
        {"id": "strays", "needs": ["writer"], "writes": [],
         "cmd": format!(r#"{AWAIT}; await "$RUN/here"; echo x > stray.txt; touch "$RUN/wrote""#)},
        {"id": "after", "needs": ["honest"], "cmd": "ls"},
    ]);
    graph(&home, &format!("steps: {steps}"));
    let run = run_graph(&home, &["-w", "app"], 1);
    assert_eq!(run.step("honest")["status"], "passed", "{:#}", run.0);
    assert_has(run.failure("strays"), &["stray.txt"]);
    assert_eq!(run.artifact("after.md"), "app.txt\nkept.txt\n");
}

#[test]
fn a_graph_in_a_repository_runs_in_place_unless_it_is_given_the_workspace() {
    let home = Home::new();
    let steps = "version: 1\nworkflow: here\nsteps: [{id: a, cmd: 'cat beside.txt > made.txt'}]";
    let repo = home.repo("app", &[("flow/steps.yaml", steps), ("flow/beside.txt", "near\n")]);
    let run = Receipt(repo.afctl(&["run", "flow", "-w", ".", "--json"]).ok().json());
    assert_eq!(repo.git(&["show", &format!("{}:flow/made.txt", run.text("branch"))]), "near");
    assert_eq!(repo.git(&["status", "--porcelain"]), "");

    let run = repo.afctl(&["run", "flow/steps.yaml", "--json"]).ok().json();
    assert_eq!((&run["state"], &run["branch"]), (&json!("done"), &json!(null)));
    assert_eq!(repo.git(&["status", "--porcelain"]), "?? flow/made.txt");
}

#[test]
fn writes_cannot_widen_what_an_agent_may_change() {
    let home = Home::new();
    home.agent("echo x > app.txt; echo done", APP);
    home.repo("app", &[("app.txt", "hello\n")]);
    graph(&home, "steps: [{id: a, use: scout, prompt: x, writes: ['**']}, {id: b, needs: [], cmd: cat app.txt}]");
    let run = run_graph(&home, &["-w", "app"], 1).has("a:boundary:1 b:passed:1");
    assert_eq!(run.artifact("b.md"), "hello\n");
}

#[test]
fn without_a_workspace_writes_are_refused_and_a_missing_file_is_explained() {
    let home = Home::new();
    let repo = home.repo("app", &[("app.txt", "hello\n")]);
    graph(&home, "steps: [{id: a, cmd: cat app.txt, writes: []}]");
    repo.afctl(&["run", "g"]).exits(2).says("only a workspace can enforce").says("-w");
    assert_eq!(home.json(&["list"]), json!([]));
    graph(&home, "steps: [{id: a, cmd: cat app.txt}]");
    repo.afctl(&["run", "g"]).exits(1).says("`-w .` runs it on the repository");
    repo.afctl(&["run", "g", "-w", "."]).ok();
}
