//! Runs that start runs.

use af_tests::home::{Home, wait_for, write};
use serde_json::{Value, json};

use crate::support::{APP, AWAIT, Receipt, assert_has, graph, pi, script};

/// Writes `parent`, which runs `g` once for each word of its input and reports on them all.
fn parent(home: &Home) {
    let body = r#"
    started = [run.child(word, "g", why = "Hand one word on", input = word, wait = False) for word in run.input.split()]
    told = " ".join(["{}={}".format(each.state, each.text.strip()) for each in run.wait(started)])
    run.command("report", ["echo", told], why = "Show what came back")
    return run.verdict(True, "every child ended")"#;
    script(home, "parent", "WORKSPACE = False", body);
}

#[test]
fn a_failed_child_is_a_result_and_a_waiting_parent_holds_no_slot() {
    let home = Home::new();
    home.config("max_runs: 1");
    parent(&home);
    graph(&home, r#"steps: [{id: a, cmd: 'grep good "$INPUT"'}]"#);
    let run = Receipt::of(&home, &["run", "parent", "good bad"], 0).has("good:passed:1 bad:passed:1 report:passed:1");
    assert_eq!(run.artifact("report.md"), "done=good failed=\n");
}

#[test]
fn kill_and_resume_reach_the_children() {
    let home = Home::new();
    parent(&home);
    let waits = format!(r#"{AWAIT}; touch "$(cat "$INPUT")"; await go; echo went"#);
    let path =
        graph(&home, &format!("steps: {}", json!([{"id": "early", "cmd": "echo"}, {"id": "waits", "cmd": waits}])));
    let id = home.detach(&["parent", "a b"]);
    wait_for("both children", || ["a", "b"].iter().all(|name| path.with_file_name(name).exists()).then_some(()));
    home.afctl(&["kill", &id]).ok();
    let killed = Receipt::of(&home, &["wait", &id], 1);
    for step in ["a", "b"] {
        home.wait_for_state(killed.child(&home, step).id(), "killed");
    }
    write(&path.with_file_name("go"), "");
    let run = Receipt::of(&home, &["resume", &id], 0);
    assert_eq!(run.artifact("report.md"), "done=went done=went\n");
    run.child(&home, "a").has("early:passed:1 waits:passed:2");
}

#[test]
fn children_spend_their_parents_budget_and_go_on_when_it_is_raised() {
    let home = Home::new();
    parent(&home);
    pi(&home, "say ok");
    graph(&home, "model: p/m\nsteps: [{id: a, prompt: a}, {id: b, prompt: b}, {id: c, prompt: c}]");
    let parked = Receipt::of(&home, &["run", "parent", "only", "--budget-usd", "0.4"], 3);
    assert_has(parked.text("reason"), &["budget"]);
    assert_eq!(parked.child(&home, "only").0["cost_usd"], 0.5);
    let run = Receipt::of(&home, &["resume", parked.id(), "--budget-usd", "2"], 0);
    assert_eq!((run.artifact("report.md"), &run.0["cost_usd"]), ("done=ok\n".into(), &json!(0.75)));
}

#[test]
fn a_childs_question_is_answered_through_its_parent() {
    let home = Home::new();
    parent(&home);
    let body = r#"
    asked = run.question("ask", "Which colour?", why = "Only a person knows")
    run.command("tell", ["echo", asked.answer], why = "Hand the answer up")
    return run.verdict(True, "there is an answer")"#;
    script(&home, "g", "WORKSPACE = False", body);
    let parked = Receipt::of(&home, &["run", "parent", "only"], 3);
    assert_has(&parked.0["question"].to_string(), &["Which colour?"]);
    home.afctl(&["answer", parked.id(), "blue"]).ok();
    assert_eq!(Receipt::of(&home, &["wait", parked.id()], 0).artifact("report.md"), "done=blue\n");
}

#[test]
fn a_workflow_that_starts_itself_is_stopped() {
    let home = Home::new();
    let body = r#"
    run.child("again", "endless", why = "Go one level down", check = True)
    return run.verdict(True, "it ended")"#;
    script(&home, "endless", "WORKSPACE = False", body);
    assert_has(Receipt::of(&home, &["run", "endless"], 1).text("reason"), &["levels deep"]);
}

#[test]
fn best_of_sends_only_the_winner_to_review() {
    let home = Home::new();
    let entrant = |name| format!("  {name}:\n    command: [$ROOT/bin/stand-in, {name}]\n    writes: ['**']\n");
    home.agent(
        r#"case $AF_STEP in
          judge) succeed "The second is plainer" '"winner": "attempt-2"';;
          revise) echo revised >> app.txt; succeed;;
          *) echo "$1" > app.txt; touch "$1"; succeed "Make it $1";;
        esac"#,
        &format!("{APP}agents:\n{}", ["healthy-a", "healthy-b", "sick"].map(entrant).concat()),
    );
    let repo = home.repo("app", &[("app.txt", "hello\n")]);
    let run =
        Receipt::of(&home, &["run", "best_of", "Heal it", "-w", "app", "--arg", "agents=healthy-a,healthy-b,sick"], 0);
    assert_eq!(run.text("state"), "review");
    assert_eq!(
        [1, 2, 3].map(|n| run.child(&home, &format!("attempt-{n}")).0["state"].clone()),
        ["done", "done", "failed"]
    );
    assert_eq!(repo.git(&["diff", "--name-only", "main", run.text("branch")]), "app.txt\nhealthy-b");
    assert_eq!(repo.git(&["log", "--format=%s", &format!("main..{}", run.text("branch"))]), "Make it healthy-b");
    assert_eq!(home.json(&["review", run.id()])["stale_steps"], json!([]));
    let prompt = run.prompt("judge", 1);
    assert!(prompt.contains("+healthy-a") && !prompt.contains("attempt-3"), "{prompt}");
    let states: Value = home.json(&["list"]).as_array().unwrap().iter().map(|run| run["state"].clone()).collect();
    assert_eq!(states, json!(["review"]));

    home.afctl(&["revise", run.id(), "Say more"]).ok();
    home.afctl(&["wait", run.id()]).ok();
    assert_eq!(repo.git(&["show", &format!("{}:app.txt", run.text("branch"))]), "healthy-b\nrevised");

    let loser = run.child(&home, "attempt-1");
    let is_pruned = || {
        home.afctl(&["prune", "--yes"]).ok();
        !home.af("worktrees").join(loser.id()).exists()
    };
    assert!(!is_pruned());
    home.afctl(&["accept", run.id()]).ok();
    assert!(is_pruned());
    assert_eq!(repo.git(&["show", &format!("{}:app.txt", loser.text("branch"))]), "healthy-a");
}
