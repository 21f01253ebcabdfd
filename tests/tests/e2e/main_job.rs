//! From a request to a reviewed branch.

use af_tests::home::{Home, Repo, read};
use serde_json::{Value, json};

const WORKSPACE: &str = "workspaces:\n  app:\n    path: $ROOT/app\n    test: grep -q healthy app.txt\n";

fn app(home: &Home) -> Repo<'_> {
    home.repo("app", &[("app.txt", "hello\n")])
}

fn statuses(receipt: &Value) -> Value {
    receipt["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| json!([step["id"], step["status"], step["attempts"]]))
        .collect()
}

#[test]
fn plan_build_recovers_in_one_session_and_stops_at_review() {
    let home = Home::new();
    home.agent(
        r#"echo "$AF_STEP $AF_TURN $AF_SESSION" >> "$AF_ARTIFACTS/turns"
        case $AF_STEP.$AF_TURN in
          build.1) echo sick > app.txt; echo "All done!" ;;
          fix.*) echo healthy > app.txt; succeed ;;
          *) succeed "Add a health check" ;;
        esac"#,
        WORKSPACE,
    );
    let repo = app(&home);
    repo.write("mine.txt", "uncommitted\n");
    let before = (repo.git(&["status", "--porcelain"]), repo.git(&["rev-parse", "main"]));

    let ran = repo.afctl(&["run", "plan_build", "add a /health endpoint", "--json"]).ok();
    let (id, receipt) = (ran.id(), ran.json());
    assert_eq!((&receipt["state"], &receipt["cost_usd"]), (&json!("review"), &Value::Null));
    let steps = [("plan", 1), ("build", 2), ("test", 1), ("fix", 1), ("test.2", 1), ("commit", 1)];
    assert_eq!(
        statuses(&receipt),
        steps.iter().map(|(id, attempts)| json!([id, "passed", attempts])).collect::<Value>()
    );

    let turns = read(home.in_run(&id, "artifacts/turns"));
    let session = turns.lines().nth(1).unwrap().rsplit(' ').next().unwrap();
    assert!(turns.ends_with(&format!("build 1 {session}\nbuild 2 {session}\nfix 3 {session}\n")), "{turns}");
    assert!(read(home.in_run(&id, "attempts/build/2.prompt.md")).contains("no handoff"));

    assert_eq!(repo.git(&["show", &format!("af/{id}:app.txt")]), "healthy");
    repo.afctl(&["review", "last"]).ok().says("app.txt").says("git").says(&format!("af/{id}"));
    repo.afctl(&["accept", "last"]).ok();
    assert_eq!(home.json(&["status", &id])["state"], "accepted");
    assert_eq!((repo.git(&["status", "--porcelain"]), repo.git(&["rev-parse", "main"])), before);
    home.afctl(&["verify"]).ok();
}

#[test]
fn a_suite_that_stays_red_fails_the_run_with_every_step_passed() {
    let home = Home::new();
    home.agent("succeed 'All tests pass'", WORKSPACE);
    let receipt = app(&home).afctl(&["run", "plan_build", "x", "--json"]).exits(1).json();
    assert_eq!((&receipt["state"], &receipt["ok"]), (&json!("failed"), &json!(false)));
    assert!(receipt["steps"].as_array().unwrap().iter().all(|step| step["status"] == "passed"), "{receipt:#}");
    home.afctl(&["accept", "last"]).exits(2).says("cannot be accepted");
}

#[test]
fn an_agent_that_exits_0_with_no_handoff_fails_its_step() {
    let home = Home::new();
    home.agent("echo 'Everything went well.'", WORKSPACE);
    let receipt = app(&home).afctl(&["run", "plan_build", "x", "--json"]).exits(1).json();
    assert_eq!(statuses(&receipt), json!([["plan", "failed", 3]]));
    assert!(receipt["steps"][0]["failure"].as_str().unwrap().contains("no handoff"));
}

#[test]
fn a_workspace_with_no_test_command_is_refused_before_any_agent_runs() {
    let home = Home::new();
    home.agent("succeed", "");
    app(&home).afctl(&["run", "plan_build", "x"]).exits(2).says("no `test` command");
    assert_eq!(home.json(&["list"]), json!([]));
}
