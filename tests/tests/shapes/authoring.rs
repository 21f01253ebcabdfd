//! Writing, checking, drawing and comparing workflows.

use af_tests::home::{Home, read};
use serde_json::{Value, json};

use crate::support::{APP, Receipt, assert_has, file, graph, run_graph, script};

fn lines(diagnostics: &Value) -> Vec<u64> {
    diagnostics.as_array().unwrap().iter().map(|found| found["line"].as_u64().unwrap()).collect()
}

#[test]
fn a_bad_file_gets_all_its_errors_with_their_lines_and_starts_nothing() {
    let home = Home::new();
    graph(
        &home,
        "workers: 17\nsteps:\n  - id: a\n    cmd: echo\n    retrys: 1\n  - id: b\n    needs: [c]\n    prompt: x\n    \
         agent: false\n  - id: c\n    cmd: echo\n    when: {op: near, path: /x}\n",
    );
    let report = home.afctl(&["validate", "g", "--json"]).exits(2).json();
    assert_eq!(lines(&report["errors"]), [3, 7, 9, 11, 14]);
    home.afctl(&["run", "g"]).exits(2).says("steps.yaml:7").says("retries").says("steps.yaml:14");
    assert_eq!(home.json(&["list"]), json!([]));
}

#[test]
fn alias_bombs_and_deep_nesting_are_refused_with_a_line() {
    let home = Home::new();
    let bomb: String = (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9))).collect();
    let deep = format!("{}{{op: exists, path: /x}}{}", "{op: not, of: ".repeat(1000), "}".repeat(1000));
    for body in [format!("a0: &a0 x\n{bomb}"), format!("steps: [{{id: a, cmd: echo, when: {deep}}}]")] {
        graph(&home, &body);
        assert!(lines(&home.afctl(&["validate", "g", "--json"]).exits(2).json()["errors"])[0] >= 3);
    }
}

#[test]
fn advice_is_fatal_only_under_strict() {
    let home = Home::new();
    let steps = "steps:\n  - id: a\n    cmd: exit 1\n    cmd: echo 1\n    gate: 'true'\n  - id: b\n    why: See it skipped\n    \
                 cmd: echo\n    when: {op: in, path: /x, value: 1}\n";
    graph(&home, steps);
    assert_eq!(lines(&home.afctl(&["validate", "g", "--json"]).ok().json()["advice"]), [4, 6, 7, 11]);
    home.afctl(&["validate", "g", "--strict"]).exits(2);
    assert_eq!(run_graph(&home, &[], 0).has("a:passed:1 b:skipped:0").step("a")["why"], "Run: echo 1");
}

#[test]
fn a_graph_is_drawn_as_text_json_and_mermaid() {
    let home = Home::new();
    graph(
        &home,
        "steps: [{id: a, cmd: echo}, {id: end, cmd: echo}, {id: c, needs: [a], when: {op: exists, path: /x}, cmd: echo}]",
    );
    let drawn = home.json(&["graph", "g"]);
    let edge = |edge: &Value| json!([edge["source"], edge["target"], edge["implicit"], edge["conditional"]]);
    let edges: Value = drawn["edges"].as_array().unwrap().iter().map(edge).collect();
    assert_eq!(edges, json!([["a", "end", true, false], ["a", "c", false, true]]));
    home.afctl(&["graph", "g"]).ok().says("/x exists");
    home.afctl(&["graph", "g", "--format", "mermaid"]).ok().says("flowchart").says("-->");
}

#[test]
fn a_script_is_drawn_with_a_star_for_each_part_of_a_text_that_it_computes() {
    let home = Home::new();
    let body = r#"
    limit = json.decode("[1e999]")[0]
    run.agent("ask", "scout", why = "Hear {} out".format(run.input), prompt = f"Stay under {limit} {json.encode([1])}")
    return run.verdict(True, "it ran")"#;
    home.agent("succeed", "");
    home.afctl(&["graph", "attempt"]).ok().says("Act on the feedback | Turn the request");
    script(&home, "mine", "WORKSPACE = False", body);
    let node = &home.json(&["graph", "mine"])["nodes"][0];
    assert_eq!(json!([node["why"], node["detail"]]), json!(["Hear * out", "Stay under * *"]));
    assert_has(&Receipt::of(&home, &["run", "mine", "it"], 0).prompt("ask", 1), &["inf [1]"]);
}

#[test]
fn what_create_writes_is_strictly_valid_and_never_overwritten() {
    let home = Home::new();
    home.repo("app", &[("app.txt", "healthy\n")]);
    home.config(APP);
    for template in ["shell", "agent", "script"] {
        home.afctl(&["create", template, "--template", template]).ok();
        home.afctl(&["validate", template, "--strict"]).ok();
        home.afctl(&["create", template, "--template", template]).exits(2).says("exists");
    }
    home.afctl(&["create", "shell", "--template", "script"]).exits(2).says("exists");
    home.afctl(&["create", "mine", "--dir", "a folder"]).ok();
    Receipt::of(&home, &["run", "a folder", "some words"], 0);
}

#[test]
fn configure_keeps_comments_and_saves_no_invalid_edit() {
    let home = Home::new();
    let path = graph(
        &home,
        "steps:\n  # The only step\n  - id: a\n    prompt: old # stays\n    model: p/m\n    tools: read\n",
    );
    let before = read(&path);
    home.afctl(&["configure", "g", "a", "--thinking", "hard"]).exits(2).says("not saved");
    home.afctl(&["configure", "g", "b", "--model", "x"]).exits(2);
    assert_eq!(read(&path), before);

    home.afctl(&["configure", "g", "a", "--gate", "grep -q ': #' \"$OUT\"\ntrue", "--tools", "", "--prompt", "no"])
        .ok();
    assert_has(&read(&path), &["# The only step", "# stays"]);
    let node = &home.json(&["graph", "g"])["nodes"][0];
    assert_eq!(
        json!([node["kind"], node["gate"], node["detail"]]),
        json!(["completion", "grep -q ': #' \"$OUT\"\ntrue", "no"])
    );
}

#[test]
fn schemas_name_the_keys_of_both_files() {
    let home = Home::new();
    for (name, key) in [("steps", "workers"), ("config", "max_runs")] {
        assert!(home.afctl(&["schema", name]).ok().json()["properties"][key].is_object());
    }
}

#[test]
fn runs_are_inspected_and_compared_step_by_step() {
    let home = Home::new();
    file(&home, "any name.yml", "version: 1\nworkflow: w\nsteps: [{id: find, cmd: 'grep yes \"$INPUT\"'}]");
    let [good, bad] =
        [("yes", 0), ("no", 1)].map(|(input, code)| Receipt::of(&home, &["run", "any name.yml", input], code));
    let step = &home.json(&["compare", good.id(), bad.id()])["steps"][0];
    let sides = ["a", "b"].map(|side| json!([step[side]["status"], step[side]["attempts"]]));
    assert_eq!(sides, [json!(["passed", 1]), json!(["failed", 2])]);
    home.afctl(&["compare", good.id(), bad.id()]).ok().says("find").says("tokens");
    home.afctl(&["inspect", good.id()]).ok().says("find");
    assert_has(&home.afctl(&["inspect", bad.id(), "--json"]).stdout, &["command_exit", "find.md"]);
}

#[test]
fn a_case_written_from_a_run_passes_until_the_workflow_changes() {
    let home = Home::new();
    home.agent("succeed 'it: is # fine'", "");
    let body = r#"
    look = run.agent("look", "scout", why = "Find the cause", prompt = "Study " + run.input)
    probe = run.command("probe", "echo x >> $AF_ARTIFACTS/ran; exit 3", why = "See what happens")
    if probe.ok:
        run.command("rare", ["true"], why = "Do what is seldom needed")
    return run.verdict(probe.exit_code == 3, look.handoff["summary"])"#;
    script(&home, "mine", "WORKSPACE = False", body);
    let run = Receipt::of(&home, &["run", "mine", "the cache"], 0);
    home.afctl(&["test", "--from", run.id()]).ok().says("mine.test.yaml");
    home.afctl(&["test", "mine"]).ok().says("no case reaches: rare");
    assert_eq!((run.artifact("ran"), home.json(&["list"]).as_array().unwrap().len()), ("x\n".into(), 1));

    script(&home, "mine", "WORKSPACE = False", &body.replace("if probe.ok", "if not probe.ok"));
    home.afctl(&["test", "mine"]).exits(1).says("rare");
}

#[test]
fn a_graphs_failed_run_becomes_a_case_and_the_built_in_workflows_pass_theirs() {
    let home = Home::new();
    graph(
        &home,
        "steps: [{id: a, cmd: echo 1}, {id: b, when: {op: equals, path: /, value: 1}, cmd: exit 1}, {id: c, cmd: echo}]",
    );
    let run = run_graph(&home, &[], 1);
    home.afctl(&["test", "--from", run.id()]).ok().says("steps.test.yaml");
    home.afctl(&["test", "g"]).ok().says("no case reaches: c");
    home.afctl(&["test", "best_of"]).ok();
    home.afctl(&["test"]).ok();
    home.afctl(&["validate"]).ok();
}
