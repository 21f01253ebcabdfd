//! Runs that start from another run's branch.

use af_tests::home::Home;
use serde_json::json;

use crate::rig::*;

/// Three runs in review that change one file, each on the branch of the one before.
fn chain(home: &Home) -> [String; 3] {
    let first = start(home, "sh", "echo one >> src/app.txt", &[]);
    let second = start(home, "sh", "echo two >> src/app.txt", &["--after", &first]);
    let third = start(home, "sh", "echo three >> src/app.txt", &["--after", &second]);
    finish(home, &third);
    [first, second, third]
}

#[test]
fn a_review_names_the_unmerged_runs_that_its_merge_would_bring_along() {
    let home = home();
    let [first, second, third] = chain(&home);
    let review = home.json(&["review", &third]);
    assert_eq!((text(&review["builds_on"]), &review["overlaps"]), (&*second, &json!([])));
    has(&review["warnings"], &format!("also brings in run {first}"));
    assert_eq!(home.json(&["review", &first])["overlaps"], json!([]));

    app(&home).git(&["merge", &format!("af/{first}")]);
    let accepted = home.afctl(&["accept", &third]).ok().says(&format!("also brings in run {second}"));
    assert!(!accepted.stderr.contains(&first), "{accepted}");
}

#[test]
fn rejected_work_is_neither_accepted_nor_pushed_below_another_run() {
    let home = home();
    let [first, _, third] = chain(&home);
    let fork = home.afctl(&["fork", &third, "--from", "sh", "--json"]).ok().id();
    home.afctl(&["reject", &first, "Wrong"]).ok();
    for command in [["accept", &third], ["pr", &third], ["accept", &fork]] {
        home.afctl(&command).exits(2).says(&format!("builds on run {first}, which you rejected"));
    }
    home.afctl(&["run", "sh", "true", "--after", &first]).exits(2).says("is rejected");

    home.afctl(&["revise", &first, "Once more"]).ok();
    home.afctl(&["accept", &third]).ok();
}

#[test]
fn a_run_whose_branch_is_gone_cannot_be_followed() {
    let home = home();
    let idle = run(&home, "sh", "true", 0);
    home.afctl(&["prune", "--yes"]).ok();
    home.afctl(&["run", "sh", "true", "--after", id(&idle)]).exits(2).says("is gone");
}

#[test]
fn a_review_foresees_its_merge_into_the_branch_that_the_chain_began_on() {
    let home = home();
    let ([.., third], repo) = (chain(&home), app(&home));
    let foresees_conflict =
        || home.json(&["review", &third])["warnings"].to_string().contains("conflict in src/app.txt");
    repo.write("other.txt", "unrelated\n");
    repo.commit("Move on");
    assert!(!foresees_conflict());
    repo.write("src/app.txt", "hello\nmine\n");
    repo.commit("Change the same line");
    repo.git(&["switch", "--create", "elsewhere"]);
    assert!(foresees_conflict());
    has(&home.json(&["review", &third])["merge_command"], "switch main &&");
}

#[test]
fn a_run_that_follows_one_with_no_branch_only_waits_for_it() {
    let home = home_with("", "  other: {path: $ROOT/other, isolation: in_place}");
    home.repo("other", &[("a.txt", "a\n")]).git(&["switch", "--create", "theirs"]);
    let first = home.detach(&["sh", "true", "-w", "other"]);
    let second = start(&home, "sh", "echo two >> src/app.txt", &["--after", &first]);
    finish(&home, &second);
    let review = home.json(&["review", &second]);
    assert_eq!((&review["base_branch"], &review["builds_on"]), (&json!("main"), &json!(null)));
}
