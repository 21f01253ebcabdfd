//! Every workflow in `examples/`, really run.

use std::{fs, path::Path};

use af_tests::home::Home;

use crate::support::{Receipt, assert_has, file};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples");

fn example(name: &str) -> String {
    format!("{FOLDER}/{name}")
}

fn with_suite(test: &str) -> String {
    format!("workspaces:\n  app:\n    path: $ROOT/app\n    test: '{test}'\n")
}

#[test]
fn each_is_strictly_valid_passes_its_cases_and_is_run_here() {
    let names = fs::read_dir(Path::new(FOLDER)).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| !name.ends_with(".test.yaml") && name != "README.md").collect();
    names.sort();
    assert_eq!(names, ["flaky.star", "release_notes", "test_first.star", "triage"]);
    let home = Home::new();
    for name in names {
        home.afctl(&["validate", &example(&name), "--strict"]).ok();
        home.afctl(&["test", &example(&name)]).ok();
    }
}

#[test]
fn flaky_explains_a_suite_that_only_sometimes_fails() {
    let home = Home::new();
    home.agent("succeed", &with_suite("mkdir $AF_ARTIFACTS/once"));
    home.repo("app", &[("app.txt", "")]);
    let run = Receipt::of(&home, &["run", &example("flaky.star"), "-w", "app", "--arg", "times=2"], 1);
    assert_has(&run.has("test:passed:1 test.2:passed:1 explain:passed:1").prompt("explain", 1), &["1 times out of 2"]);
}

#[test]
fn test_first_commits_a_test_with_its_fix() {
    let home = Home::new();
    let works = "[ $AF_STEP = expose ] && echo 'grep -q fixed src/app' > tests/run || echo fixed > src/app; succeed";
    home.agent(works, &with_suite("sh tests/run"));
    let repo = home.repo("app", &[("src/app", "broken\n"), ("tests/run", "true\n")]);
    let run = Receipt::of(&home, &["run", &example("test_first.star"), "It is broken", "-w", "app"], 0);
    assert_eq!(repo.git(&["diff", "--name-only", "main", run.text("branch")]), "src/app\ntests/run");
}

#[test]
fn release_notes_covers_the_commits_since_the_last_tag() {
    let home = Home::new();
    home.agent("echo '## Added'", "");
    let repo = home.repo("app", &[("app.txt", "")]);
    repo.git(&["tag", "v1"]);
    repo.commit("Add a dark theme");
    let run = Receipt(repo.afctl(&["run", &example("release_notes"), "-w", ".", "--json"]).ok().json());
    assert_eq!(["commits.md", "notes.md"].map(|name| run.artifact(name)), ["- Add a dark theme\n", "## Added\n"]);
}

#[test]
fn triage_replies_only_to_the_vague_reports_of_a_batch() {
    let home = Home::new();
    home.agent(
        r#"case $AF_STEP:$prompt in
          reply:*) echo "Which version?";;
          *"line 3"*) echo '{"kind": "bug", "complete": true}';;
          *) echo '{"kind": "bug", "complete": false}';;
        esac"#,
        "",
    );
    file(&home, "reports.txt", "It crashes on line 3\nIt is broken\n");
    let run = Receipt::of(&home, &["batch", &example("triage"), "--inputs", "reports.txt"], 0);
    run.child(&home, "item-1").has("classify:passed:1 reply:skipped:0");
    run.child(&home, "item-2").has("classify:passed:1 reply:passed:1");
}
