//! `afctl team`.

use af_tests::home::{Home, wait_for, write};

use crate::support::{APP, AWAIT, Receipt, assert_has, pi};

#[test]
fn each_member_keeps_a_session_and_hears_only_what_is_new() {
    let home = Home::new();
    home.agent(
        r#"echo "said in $AF_STEP, my turn $AF_TURN"; [ $AF_STEP = turn ] && echo "STANCE: open" || echo "STANCE: agree""#,
        "",
    );
    let run = Receipt::of(&home, &["team", "architect,scout", "Which store?"], 0)
        .has("turn:passed:1 turn.2:passed:1 turn.3:passed:1 summary:passed:1");
    assert_has(&run.prompt("turn.2", 1), &["Which store?", "said in turn,"]);
    let third = run.prompt("turn.3", 1);
    assert!(
        third.contains("said in turn.2") && !third.contains("said in turn,") && !third.contains("Which store?"),
        "{third}"
    );
    assert_has(&run.artifact("summary.md"), &["my turn 3"]);
    assert_has(run.text("reason"), &["agrees"]);
    home.afctl(&["team", "architect,scout", "Which store?", "--turns", "1"]).ok().says("said in summary");
    let keyed = || home.afctl(&["team", "architect,scout", "Which?", "--key", "store", "--json"]).ok().id();
    assert_eq!(keyed(), keyed());
    home.afctl(&["team", "architect,nobody", "Which store?"]).exits(2).says("nobody");
}

#[test]
fn even_an_engineer_is_read_only() {
    let home = Home::new();
    home.agent("echo changed > app.txt; echo done", APP);
    let repo = home.repo("app", &[("app.txt", "hello\n")]);
    Receipt::of(&home, &["team", "engineer,scout", "Why?", "-w", "app"], 1).has("turn:boundary:1");
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
}

#[test]
fn an_interjection_reaches_every_member_and_undoes_agreement() {
    let home = Home::new();
    let waits = r#"[ $AF_STEP = turn.2 ] && { touch "$AF_ARTIFACTS/here"; await "$AF_ARTIFACTS/go"; }"#;
    home.agent(&format!("{AWAIT}\n{waits}\necho 'STANCE: agree'"), "");
    let run = Receipt::of(&home, &["team", "architect,scout", "Which store?", "--detach"], 0);
    wait_for("the second turn", || home.in_run(run.id(), "artifacts/here").exists().then_some(()));
    home.afctl(&["say", run.id(), "It must work offline"]).ok();
    write(&home.in_run(run.id(), "artifacts/go"), "");
    let run = Receipt::of(&home, &["wait", run.id()], 0);
    let heard = ["turn.3", "turn.4", "summary"].map(|step| run.prompt(step, 1).contains("It must work offline"));
    assert_eq!(heard, [true, true, false]);
}

#[test]
fn a_spent_budget_ends_the_talk_with_a_summary_that_it_still_covers() {
    let home = Home::new();
    home.config("defaults: {adapter: pi}");
    pi(&home, r#"echo '{"type":"session","id":"s"}'; say "STANCE: open""#);
    let run = Receipt::of(&home, &["team", "architect,scout", "Which store?", "--budget-usd", "1"], 0)
        .has("turn:passed:1 turn.2:passed:1 turn.3:passed:1 summary:passed:1");
    assert_eq!(run.0["cost_usd"], 1.0);
    assert_has(&run.prompt("summary", 1), &["budget", "disagreement"]);
}
