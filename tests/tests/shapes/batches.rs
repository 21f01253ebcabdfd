//! `afctl batch`.

use af_tests::home::{Home, wait_for, write};
use serde_json::{Value, json};

use crate::support::{APP, AWAIT, Receipt, file, graph, pi, script};

const SHOUT: &str = r#"steps:
  - {id: check, cmd: 'echo checked; ! grep -q bad "$INPUT" || [ -e mended ]', retries: 0}
  - {id: shout, cmd: 'tr a-z A-Z < "$INPUT"'}
"#;

#[track_caller]
fn batch(home: &Home, corpus: &str, more: &[&str], code: i32) -> Receipt {
    Receipt::of(home, &[&["batch", "g", "--inputs", corpus], more].concat(), code)
}

/// Each line of `outputs.jsonl`, as `ID=OUTPUT` or, with no output, `ID:STATUS`.
fn outputs(batch: &Receipt) -> Vec<String> {
    let shown = |line: &str| {
        let line: Value = serde_json::from_str(line).unwrap();
        let (id, status) = (line["id"].as_str().unwrap(), line["status"].as_str().unwrap());
        line["output"].as_str().map_or(format!("{id}:{status}"), |output| format!("{id}={}", output.trim()))
    };
    batch.artifact("outputs.jsonl").lines().map(shown).collect()
}

/// A graph whose items note that they began, in its folder, and then wait for the file that their input names.
fn waiting_graph(home: &Home) -> impl Fn(&str) -> std::path::PathBuf + use<> {
    let cmd = format!(r#"{AWAIT}; read -r own other < "$INPUT"; touch "$own"; await "$other"; echo "$own""#);
    let path = graph(home, &format!("steps: {}", json!([{"id": "meet", "cmd": cmd, "retries": 0}])));
    move |name| path.with_file_name(name)
}

#[test]
fn each_form_of_corpus_gives_ordered_outputs_and_one_line_in_the_list() {
    let home = Home::new();
    graph(&home, SHOUT);
    file(&home, "a.jsonl", "{\"id\": \"../z\", \"content\": \"one\"}\n{\"content\": \"two\"}\n");
    file(&home, "a.txt", "one\n\ntwo\nthree\n");
    file(&home, "folder/b.md", "two");
    file(&home, "folder/a.txt", "one");
    assert_eq!(outputs(&batch(&home, "a.jsonl", &[], 0)), ["../z=ONE", "2=TWO"]);
    assert_eq!(outputs(&batch(&home, "a.txt", &["--limit", "2"], 0)), ["1=ONE", "2=TWO"]);
    assert_eq!(outputs(&batch(&home, "folder", &["--output-step", "check"], 0)), ["a.txt=checked", "b.md=checked"]);
    home.afctl(&["batch", "g", "--inputs", "absent"]).exits(2).says("absent");
    assert_eq!(home.json(&["list"]).as_array().unwrap().len(), 3);
    assert_eq!(home.json(&["status", "last"])["kind"], "batch");
}

#[test]
fn items_run_side_by_side_up_to_parallel_and_outputs_keep_the_corpus_order() {
    let home = Home::new();
    let beside = waiting_graph(&home);
    file(&home, "items", "a c\nb go\nc c\n");
    let run = batch(&home, "items", &["--parallel", "2", "--detach"], 0);
    wait_for("two items", || (beside("a").exists() && beside("b").exists()).then_some(()));
    assert_eq!(Receipt(home.json(&["status", run.id()])).step("item-3")["status"], "pending");
    write(&beside("go"), "");
    assert_eq!(outputs(&Receipt::of(&home, &["wait", run.id()], 0)), ["1=a", "2=b", "3=c"]);
}

#[test]
fn a_batch_stops_after_failures_and_resumes_without_the_items_that_passed() {
    let home = Home::new();
    let path = graph(&home, SHOUT);
    file(&home, "items", "one\nbad\nthree\n");
    let first = batch(&home, "items", &["--parallel", "1", "--stop-after-failures", "1"], 1);
    assert_eq!(outputs(&first), ["1=ONE", "2:failed", "3:not_run"]);
    assert_eq!(["passed", "failed", "not_run"].map(|count| first.0[count].as_u64()), [Some(1); 3]);

    write(&path.with_file_name("mended"), "");
    file(&home, "items", "another corpus\n");
    let second = Receipt::of(&home, &["batch", "--resume", first.id()], 0);
    assert_eq!(outputs(&second), ["1=ONE", "2=BAD", "3=THREE"]);
    second.child(&home, "item-1").has("check:passed:1 shout:passed:1");
}

#[test]
fn a_batch_is_resumed_with_its_mended_workflow_only_by_force() {
    let home = Home::new();
    graph(&home, SHOUT);
    file(&home, "items", "one\nbad\n");
    let first = batch(&home, "items", &[], 1);
    graph(&home, &SHOUT.replace("bad", "worse"));
    home.afctl(&["resume", first.id()]).exits(2).says("--force-drift");
    assert_eq!(outputs(&Receipt::of(&home, &["resume", first.id(), "--force-drift"], 0)), ["1=ONE", "2=BAD"]);
}

#[test]
fn max_cost_stops_new_items_and_resuming_allows_as_much_again() {
    let home = Home::new();
    pi(&home, "say ok");
    graph(&home, "steps: [{id: a, model: p/m, prompt: '{input}'}]");
    file(&home, "items", "a\nb\nc\n");
    let first = batch(&home, "items", &["--parallel", "1", "--max-cost", "0.5"], 1);
    assert_eq!((outputs(&first).join(" "), &first.0["cost_usd"]), ("1=ok 2=ok 3:not_run".into(), &json!(0.5)));
    let second = Receipt::of(&home, &["batch", "--resume", first.id()], 0);
    assert_eq!((outputs(&second).join(" "), &second.0["cost_usd"]), ("1=ok 2=ok 3=ok".into(), &json!(0.75)));
    assert_eq!(["total", "passed", "not_run"].map(|count| second.0[count].as_u64()), [3, 3, 0].map(Some));
}

#[test]
fn kill_reaches_the_items_and_resume_goes_on_with_the_frozen_graph() {
    let home = Home::new();
    let beside = waiting_graph(&home);
    file(&home, "items", "a a\nb go\nc c\n");
    let run = batch(&home, "items", &["--parallel", "1", "--detach"], 0);
    wait_for("the second item", || beside("b").exists().then_some(()));
    home.afctl(&["kill", run.id()]).ok();
    let killed = Receipt::of(&home, &["wait", run.id()], 1);
    home.wait_for_state(killed.child(&home, "item-2").id(), "killed");
    assert_eq!(outputs(&killed), ["1=a", "2:not_run", "3:not_run"]);

    graph(&home, "steps: [{id: meet, cmd: exit 1}]");
    write(&beside("go"), "");
    assert_eq!(outputs(&Receipt::of(&home, &["resume", run.id(), "--frozen"], 0)), ["1=a", "2=b", "3=c"]);
}

#[test]
fn another_run_gets_its_turn_before_the_items_that_wait() {
    let home = Home::new();
    home.config("max_runs: 1");
    let beside = waiting_graph(&home);
    let other = format!("version: 1\nworkflow: other\nsteps: [{{id: a, cmd: touch {}}}]", beside("other").display());
    home.workflow("other.yaml", &other);
    file(&home, "items", "a go\nb other\nc other\nd other\n");
    let run = batch(&home, "items", &["--parallel", "1", "--detach"], 0);
    wait_for("the first item", || beside("a").exists().then_some(()));
    home.detach(&["other"]);
    write(&beside("go"), "");
    assert_eq!(outputs(&Receipt::of(&home, &["wait", run.id()], 0)), ["1=a", "2=b", "3=c", "4=d"]);
}

#[test]
fn in_a_workspace_each_item_of_a_script_gets_its_own_branch_to_review() {
    let home = Home::new();
    home.config(APP);
    let repo = home.repo("app", &[("app.txt", "hello\n")]);
    let body = r#"
    run.command("write", ["tee", "app.txt"], why = "Put the item in the tree", stdin = run.input)
    return run.verdict(True, "it is written")"#;
    script(&home, "g", "", body);
    file(&home, "items", "one\ntwo\n");
    let run = batch(&home, "items", &["-w", "app"], 0);
    for (step, text) in [("item-1", "one"), ("item-2", "two")] {
        let item = run.child(&home, step);
        assert_eq!(item.text("state"), "review");
        assert_eq!(repo.git(&["show", &format!("{}:app.txt", item.text("branch"))]), text);
    }
    script(&home, "g", "WORKSPACE = False", &body.replace(r#""tee", "app.txt""#, r#""cat""#));
    assert_eq!(outputs(&batch(&home, "items", &[], 0)), ["1=one", "2=two"]);
}
