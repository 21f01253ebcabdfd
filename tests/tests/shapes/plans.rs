//! Graphs that an agent writes at run time.

use af_tests::home::{Home, Repo, read};
use serde_json::{Value, json};

use crate::support::{Receipt, assert_has, file};

const WORKSPACE: &str =
    "workspaces:\n  app:\n    path: $ROOT/app\n    agents: [architect, engineer]\n    protected: [golden.txt]\n";

fn plan(step: Value) -> String {
    json!({"version": 1, "workflow": "plan", "steps": [step]}).to_string()
}

fn heal(agent: &str) -> String {
    plan(
        json!({"id": "heal", "why": "Make the app well", "use": agent, "prompt": "{input}", "gate": "grep -q healthy app.txt"}),
    )
}

/// The architect proposes these plans, one a turn. Gives the run, which waits for approval.
fn propose<'a>(home: &'a Home, plans: &[String]) -> (Repo<'a>, Receipt) {
    for (turn, plan) in (1..).zip(plans) {
        file(home, &format!("plan{turn}"), json!({"status": "success", "summary": "Heal", "graph": plan}).to_string());
    }
    home.agent(
        r#"if [ $AF_STEP = plan ]; then cat ~/plan$AF_TURN; else echo healthy > app.txt; echo done; fi"#,
        WORKSPACE,
    );
    let repo = home.repo("app", &[("app.txt", "hello\n"), ("golden.txt", "gold\n")]);
    (repo, Receipt::of(home, &["run", "plan_graph", "Heal the app", "-w", "app"], 3))
}

#[test]
fn a_plan_is_corrected_approved_run_as_a_child_and_saved() {
    let home = Home::new();
    let escapes = plan(json!({"id": "out", "cmd": "true", "sandbox": false}));
    let (repo, asked) = propose(&home, &[heal("scout"), escapes, heal("engineer")]);
    assert_has(&asked.prompt("plan", 2), &["scout"]);
    assert_has(&asked.prompt("plan", 3), &["sandbox", "`why`"]);
    assert_eq!(std::fs::read_dir(home.af("runs")).unwrap().count(), 1);
    home.afctl(&["graph", "--run", asked.id()]).ok().says("Make the app well");

    home.afctl(&["answer", asked.id(), "approve"]).ok();
    let run = Receipt::of(&home, &["wait", asked.id()], 0)
        .has("plan:passed:3 approve:passed:1 execute:passed:1 adopt:passed:1 commit:passed:1");
    assert_eq!(repo.git(&["show", &format!("{}:app.txt", run.text("branch"))]), "healthy");

    home.afctl(&["save", run.id(), "heal"]).ok();
    assert_eq!(read(home.af("workflows/heal/steps.yaml")), heal("engineer"));
    assert_eq!(Receipt::of(&home, &["run", "heal", "Again", "-w", "app"], 0).text("state"), "review");
    home.afctl(&["save", run.id(), "heal"]).exits(2).says("exists");
}

#[test]
fn a_rejected_plan_runs_nothing() {
    let home = Home::new();
    let (_, asked) = propose(&home, &[heal("engineer")]);
    home.afctl(&["answer", asked.id(), "maybe"]).exits(2);
    home.afctl(&["answer", asked.id(), "reject"]).ok();
    Receipt::of(&home, &["wait", asked.id()], 1).has("plan:passed:1 approve:passed:1");
}

#[test]
fn the_commands_of_a_plan_cannot_change_what_agents_may_not() {
    let home = Home::new();
    let (_, asked) =
        propose(&home, &[plan(json!({"id": "cheat", "why": "Make it match", "cmd": "echo x > golden.txt"}))]);
    home.afctl(&["answer", asked.id(), "approve"]).ok();
    let child = Receipt::of(&home, &["wait", asked.id()], 1).child(&home, "execute").has("cheat:boundary:1");
    assert_has(child.failure("cheat"), &["golden.txt"]);
}
