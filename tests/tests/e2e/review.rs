//! What a person sees and does once a run has passed: review, diff, a pull request, and freeing its disk.

use std::path::Path;

use af_tests::home::{Home, Ran, read, write};
use serde_json::{Value, json};

use crate::rig::*;

const BUILD: &str = r#"[ $AF_STEP = plan ] && echo "Greet @everyone" || echo built > src/app.txt
    [ $AF_STEP = plan ] && succeed Planned || succeed "Greet better" '"changed_files": ["src/app.txt"]'"#;

/// Takes only the flags that `gh pr create --help` lists in gh 2.23.
const GH: &str = r#"#!/usr/bin/env bash
[ "$*" = --version ] && exit
[ "$1 $2" = "pr create" ] || exit 1
for flag in "${@:3}"; do
  case $flag in
    --draft | --base=?* | --head=?* | --title=?*) echo "$flag" >> ~/gh.flags ;;
    --body-file=-) cat > ~/gh.body ;;
    *) echo "unknown flag: $flag" >&2; exit 1 ;;
  esac
done
echo https://example.com/pull/1
"#;

fn outcomes(pruned: &Value, runs: &[&Value]) -> Value {
    let of = |run: &&Value| {
        let items = pruned["items"].as_array().unwrap().iter().filter(|item| item["run"] == run["id"]);
        items.map(|item| format!("{} {}", text(&item["what"]), text(&item["outcome"]))).collect::<Vec<_>>().join(", ")
    };
    runs.iter().map(of).collect()
}

fn add_remote(home: &Home) {
    Ran::of(home.command("git").args(["init", "--quiet", "--bare"]).arg(home.path("remote.git"))).ok();
    app(home).git(&["remote", "add", "origin", home.path("remote.git").to_str().unwrap()]);
}

#[test]
fn the_review_shows_the_evidence_and_a_merge_command_that_works() {
    let home = home();
    let receipt = run(&home, "plan_build", BUILD, 0);
    let parts = [
        text(&receipt["branch"]),
        &text(&receipt["base"])[..12],
        "src/app.txt",
        "Planned",
        "Greet better",
        "changes_match",
    ];
    parts.into_iter().fold(home.afctl(&["review", "last"]).ok(), |ran, part| ran.says(part));
    let review = home.json(&["review", "last"]);
    assert_eq!(review["stale_steps"], json!([]));
    Ran::of(home.command("bash").args(["-c", text(&review["merge_command"])])).ok();
    assert_eq!(read(home.path("app/src/app.txt")), "built\n");
}

#[test]
fn the_review_warns_of_a_merge_that_will_conflict() {
    let home = home();
    run(&home, "plan_build", BUILD, 0);
    assert_eq!(home.json(&["review", "last"])["warnings"], json!([]));
    app(&home).write("src/app.txt", "changed meanwhile\n");
    app(&home).commit("Change the same line");
    home.afctl(&["review", "last"]).ok().says("has moved on, and the merge will conflict in src/app.txt");
}

#[test]
fn results_and_acceptance_go_stale_when_the_tree_changes() {
    let home = home();
    let receipt = run(&home, "plan_build", BUILD, 0);
    home.afctl(&["accept", "last"]).ok();
    let staleness = || {
        let review = home.json(&["review", "last"]);
        json!([review["stale_steps"], review["stale_acceptance"]])
    };
    assert_eq!(staleness(), json!([[], false]));
    write(&in_worktree(&receipt, "src/app.txt"), "edited by hand\n");
    assert_eq!(staleness(), json!([["test"], true]));
    write(&in_worktree(&receipt, "src/app.txt"), "built\n");
    assert_eq!(staleness(), json!([[], false]));
}

#[test]
fn diff_gives_a_patch_that_applies_for_the_run_or_one_step() {
    let home = home();
    script(
        &home,
        "two",
        "run.command('one', 'echo one > src/app.txt', why = 'Edit a file')
        run.command('two', 'echo two > \"café menu\"', why = 'Add another')",
    );
    run(&home, "two", "x", 0);
    assert_eq!(each(&home.json(&["diff", "last", "--step", "two"])["files"], "path"), json!(["café menu"]));
    home.afctl(&["diff", "last", "--step", "tow"]).exits(2).says("`two`");
    write(&home.path("patch"), home.afctl(&["diff", "last"]).ok().stdout);
    app(&home).git(&["apply", "../patch"]);
    assert_eq!(["app/src/app.txt", "app/café menu"].map(|path| read(home.path(path))), ["one\n", "two\n"]);
}

#[test]
fn prune_lists_first_and_then_removes_only_what_is_safe_to_lose() {
    let home = home();
    let repo = app(&home);
    let [merged, squashed, empty, unmerged] =
        ["touch a", "echo b > b", "true", "head -c 100000 /dev/urandom > c"].map(|input| run(&home, "sh", input, 0));
    let dirty = run(&home, "sh", "touch d; false", 1);
    let live = start_held(&home, "sh", "");
    repo.git(&["merge", "--quiet", text(&merged["branch"])]);
    repo.git(&["merge", "--quiet", "--squash", text(&squashed["branch"])]);
    repo.commit("Squashed");
    let all = [&merged, &squashed, &empty, &unmerged, &dirty];
    let left = || all.map(|run| Path::new(text(&run["worktree"])).exists());

    let largest = &home.json(&["du"])["runs"][0];
    assert!(largest["run"] == unmerged["id"] && largest["worktree_bytes"].as_u64().unwrap() >= 100_000, "{largest}");
    let (removable, removed, kept) = ("worktree removable", "worktree removed", "worktree kept");
    assert_eq!(outcomes(&home.json(&["prune"]), &all), json!([removable, removable, removable, kept, kept]));
    assert_eq!(left(), [true; 5]);
    assert_eq!(outcomes(&home.json(&["prune", "--yes"]), &all), json!([removed, removed, removed, kept, kept]));
    assert_eq!(left(), [false, false, false, true, true]);
    home.afctl(&["review", id(&merged)]).ok();
    home.afctl(&["accept", id(&merged)]).ok();
    home.afctl(&["review", id(&empty)]).ok();

    let old = home.json(&["prune", "--yes", "--bundles-older-than", "0s"]);
    assert_eq!(outcomes(&old, &all), json!(["bundle removed", "", "bundle removed", kept, kept]));
    home.afctl(&["status", id(&empty)]).exits(2);
    repo.git(&["fsck", "--strict"]);
    release(&home, &live);
    finish(&home, &live);
}

#[test]
fn pr_pushes_the_branch_and_opens_a_draft_with_the_evidence() {
    let home = home();
    add_remote(&home);
    home.program("gh", GH);
    let receipt = run(&home, "plan_build", &format!("# --web $(greet)\n{BUILD}"), 0);
    let (repo, branch) = (app(&home), text(&receipt["branch"]));
    home.afctl(&["accept", "last"]).ok();
    assert_eq!(repo.git(&["ls-remote", "origin"]), "");

    assert_eq!(home.afctl(&["pr", "last"]).ok().stdout, "https://example.com/pull/1\n");
    assert_eq!(
        repo.git(&["ls-remote", "origin"]),
        format!("{}\trefs/heads/{branch}", repo.git(&["rev-parse", branch]))
    );
    assert_eq!(
        read(home.path("home/gh.flags")),
        format!("--draft\n--head={branch}\n--title=# --web $(greet)\n--base=main\n")
    );
    for part in ["## Plan\n\n```text\nGreet @everyone", "check changes_match: passed", "## Cost\n\nunknown"] {
        has(&json!(read(home.path("home/gh.body"))), part);
    }
}

#[test]
fn pr_pushes_nothing_for_a_run_that_failed_or_when_gh_does_not_work() {
    let home = home();
    add_remote(&home);
    home.program("gh", "#!/bin/sh\nexit 127\n");
    run(&home, "sh", "touch a; false", 1);
    home.afctl(&["pr", "last"]).exits(2).says("failed");
    run(&home, "sh", "touch a", 0);
    home.afctl(&["pr", "last"]).exits(1).says("gh auth login");
    assert_eq!(app(&home).git(&["ls-remote", "origin"]), "");
}

#[test]
fn a_secret_is_flagged_in_review_and_not_pushed_even_once_a_later_commit_removes_it() {
    let mut home = home();
    home.env.insert("DEPLOY_TOKEN".into(), "canary-7f3a9c1e5b".into());
    add_remote(&home);
    home.program("gh", GH);
    let receipt = run(&home, "sh", "echo $DEPLOY_TOKEN > leak; touch a", 0);
    home.afctl(&["review", "last"]).ok().says("leak now holds one of your secrets");

    app(&home).git(&["-C", text(&receipt["worktree"]), "rm", "leak"]);
    app(&home).git(&["-C", text(&receipt["worktree"]), "commit", "--message", "Remove it"]);
    home.afctl(&["pr", "last"]).exits(2).says("holds one of your secrets");
    assert_eq!(app(&home).git(&["ls-remote", "origin"]), "");
}
