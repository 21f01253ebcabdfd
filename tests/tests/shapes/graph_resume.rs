//! Stopping a graph, and going on with it.

use af_tests::home::{Home, wait_for, write};

use crate::support::{AWAIT, Receipt, graph, run_graph};

#[test]
fn resume_runs_what_failed_and_what_was_skipped_below_it_with_all_its_attempts() {
    let home = Home::new();
    graph(
        &home,
        r#"steps:
  - {id: doc, cmd: "echo '{}'"}
  - {id: unwanted, when: {op: exists, path: /x}, cmd: echo}
  - {id: fourth, needs: [doc], cmd: 'echo >> "$RUN/n"; [ $(wc -l < "$RUN/n") = 4 ]'}
  - {id: below, cmd: 'cat "$RUN/doc.md"'}
"#,
    );
    let run = run_graph(&home, &[], 1).has("doc:passed:1 unwanted:skipped:0 fourth:command_exit:2 below:skipped:0");
    let run = Receipt::of(&home, &["resume", run.id()], 0);
    let run = run.has("doc:passed:1 unwanted:skipped:0 fourth:passed:4 below:passed:1");
    assert_eq!(run.artifact("below.md"), "{}\n");
    home.afctl(&["resume", run.id()]).exits(2);
}

#[test]
fn an_edited_graph_is_resumed_only_by_force_and_then_its_edited_steps_run_again() {
    let home = Home::new();
    let write_graph = |word: &str| {
        let steps = r#"steps:
  - {id: same, cmd: echo}
  - {id: edited, cmd: echo WORD}
  - {id: copy, cmd: 'cat "$RUN/edited.md"'}
  - {id: wants, cmd: 'grep new "$RUN/copy.md"', retries: 0}
"#;
        graph(&home, &steps.replace("WORD", word))
    };
    write_graph("old");
    let run = run_graph(&home, &[], 1);
    write_graph("new");
    home.afctl(&["resume", run.id()]).exits(2).says("echo new").says("--force-drift");
    Receipt::of(&home, &["resume", run.id(), "--force-drift"], 0)
        .has("same:passed:1 edited:passed:2 copy:passed:2 wants:passed:2");
}

#[test]
fn a_step_that_an_edit_skips_leaves_no_artifact() {
    let home = Home::new();
    let write_graph = |json: &str| {
        let steps = r#"steps:
  - {id: doc, cmd: "echo 'JSON'"}
  - {id: branch, when: {op: equals, path: /, value: 1}, cmd: echo taken}
  - {id: last, needs: [doc], cmd: 'grep 2 "$RUN/doc.md"', retries: 0}
"#;
        graph(&home, &steps.replace("JSON", json))
    };
    write_graph("1");
    let run = run_graph(&home, &[], 1);
    write_graph("2");
    let run = Receipt::of(&home, &["resume", run.id(), "--force-drift"], 0);
    assert_eq!(run.step("branch")["status"], "skipped");
    assert!(!run.path("artifacts/branch.md").exists());
}

#[test]
fn a_changed_input_is_never_resumed() {
    let home = Home::new();
    graph(&home, "steps: [{id: a, cmd: 'grep other \"$INPUT\"'}]");
    let run = run_graph(&home, &["first"], 1);
    write(&run.path("artifacts/input.txt"), "other");
    Receipt::of(&home, &["resume", run.id(), "--force-drift"], 1).has("a:command_exit:4");
}

#[test]
fn a_killed_command_is_not_retried_until_the_run_is_resumed() {
    let home = Home::new();
    let waits = format!(r#"{AWAIT}; echo >> "$RUN/started"; await "$RUN/go""#);
    graph(&home, &format!("steps:\n  - id: a\n    retries: 5\n    cmd: |\n      {waits}\n  - {{id: b, cmd: echo}}"));
    let id = home.detach(&["g"]);
    wait_for("the step", || home.in_run(&id, "artifacts/started").exists().then_some(()));
    home.afctl(&["kill", &id]).ok();
    let run = Receipt::of(&home, &["wait", &id], 1);
    assert_eq!((run.text("state"), &*run.artifact("started")), ("killed", "\n"));
    write(&run.path("artifacts/go"), "");
    Receipt::of(&home, &["resume", &id], 0).has("a:passed:2 b:passed:1");
}
