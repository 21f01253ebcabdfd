//! Parallel steps, child runs, teams and approved plans.

use super::*;

#[test]
#[ignore = "needs the real CLIs"]
fn review_panel_merges_three_reviews() {
    let rig = Rig::new(Cli::Claude);
    let approve = || handoff(json!({"verdict": "approve", "findings": []}));
    let finding = json!({"severity": "major", "problem": "It evaluates input"});
    let object = handoff(json!({"verdict": "request_changes", "findings": [finding]}));
    rig.model.script([object.when("injection"), approve().when("logic errors"), approve().when("costs to keep")]);
    let repo = rig.app();
    repo.write("app.txt", "eval input\n");
    let ran = repo.afctl(&["run", "review_panel", "--json"]).exits(1);
    assert!(read(rig.home.in_run(&ran.id(), "artifacts/merge.md")).contains("It evaluates input"));
    rig.assert_books_balance(&ran.json());
}

#[test]
#[ignore = "needs the real CLIs"]
fn best_of_brings_only_the_winner_to_review() {
    let rig = Rig::new(Cli::Claude);
    // One at a time, so that the script's order is the order of the requests.
    rig.configure("", "max_runs: 1");
    let sign = || Reply::shell("echo healthy $AF_RUN > app.txt");
    rig.model.script([sign(), done(), sign(), done(), handoff(json!({"winner": "attempt-2"})).when("Choose the one")]);
    let repo = rig.app();
    let ran = repo.afctl(&["run", "best_of", "heal it", "--json"]).ok();
    let receipt = ran.json();
    let winner = receipt["steps"].as_array().unwrap().iter().find(|step| step["id"] == "attempt-2").unwrap();
    let kept = repo.git(&["show", &format!("af/{}:app.txt", ran.id())]);
    assert_eq!(kept, format!("healthy {}", winner["child"].as_str().unwrap()));
    assert_eq!(each(&repo.json(&["list", "--state", "review"]), "id"), json!([ran.id()]));
    rig.assert_books_balance(&receipt);
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_teams_members_keep_their_sessions_and_hear_each_remark_once() {
    let rig = Rig::new(Cli::Codex);
    let remarks =
        ["Use a queue.\nSTANCE: open", "A table will do.\nSTANCE: agree", "So it will.\nSTANCE: agree", "A table."];
    rig.model.script(remarks.map(Reply::text));
    let ran = rig.app().afctl(&["team", "architect,engineer", "Queue or table?", "--json"]).ok();
    let last = rig.last_request();
    assert!(last.has(Role::Assistant, "Use a queue."));
    assert_eq!(last.messages.iter().filter(|message| message.text.contains("A table will do.")).count(), 1);
    rig.assert_books_balance(&ran.json());
}

#[test]
#[ignore = "needs the real CLIs"]
fn plan_graph_has_a_bad_plan_corrected_and_runs_the_approved_one() {
    const PLAN: &str = "version: 1\nworkflow: heal\nsteps:\n  - id: change\n    why: Make the app well\n    \
                        use: engineer\n    agent: true\n    prompt: Nurse it\n    gate: grep healthy ./app.txt\n";
    let rig = Rig::new(Cli::Claude);
    rig.model.script([
        handoff(json!({"graph": PLAN.replace("engineer", "wizard")})),
        handoff(json!({"graph": PLAN})).when("wizard"),
        heal().when("Nurse it"),
        Reply::text("It is well."),
    ]);
    let repo = rig.app();
    let id = repo.afctl(&["run", "plan_graph", "heal it", "--json"]).exits(3).id();
    assert_eq!(rig.model.requests().len(), 2);
    repo.afctl(&["answer", &id, "approve"]).ok();
    let receipt = repo.afctl(&["wait", &id, "--json"]).ok().json();
    assert_eq!(repo.git(&["show", &format!("af/{id}:app.txt")]), "healthy");
    rig.assert_books_balance(&receipt);
}
