//! The write boundary as a user meets it, in a worktree and in place.

use std::fs;

use af_tests::home::{Home, read};
use serde_json::{Value, json};

use crate::rig::*;

const ONLY_SRC: &str = "agents:\n  engineer: {writes: ['src/**']}";
const OVERSTEP: &str = "echo mine > src/app.txt; echo tampered > tests/golden.txt; echo x > stray";

#[track_caller]
fn only_the_overstep_was_undone(receipt: &Value) {
    assert_eq!(
        ["src/app.txt", "tests/golden.txt"].map(|path| read(in_worktree(receipt, path))),
        ["mine\n", "golden\n"]
    );
    assert!(!in_worktree(receipt, "stray").exists());
}

fn in_place(more: &str) -> Home {
    home_with("isolation: in_place", more)
}

#[test]
fn a_write_out_of_bounds_fails_the_step_is_rolled_back_and_can_be_restored() {
    let home = home_with("", ONLY_SRC);
    let receipt = run(&home, "act", &format!("{OVERSTEP}; succeed"), 1);
    has(&receipt["steps"][0]["failure"], "tests/golden.txt");
    only_the_overstep_was_undone(&receipt);

    assert_eq!(home.json(&["restore", "last"])["paths"], json!(["stray", "tests/golden.txt"]));
    assert_eq!(["stray", "tests/golden.txt"].map(|path| read(in_worktree(&receipt, path))), ["x\n", "tampered\n"]);
    run(&home, "act", "succeed", 0);
    home.afctl(&["restore", "last"]).exits(2).says("nothing was rolled back");
}

#[test]
fn rollback_also_follows_a_failed_agent_a_timeout_and_a_kill() {
    let home = home_with("", ONLY_SRC);
    only_the_overstep_was_undone(&run(&home, "act", &format!("{OVERSTEP}; exit 9"), 1));

    script(&home, "timed", "run.agent('act', 'engineer', why = 'Outstay the limit', prompt = 'x', timeout = 3)");
    only_the_overstep_was_undone(&run(&home, "timed", &format!("{OVERSTEP}; sleep 600"), 1));

    let held = start_held(&home, "act", OVERSTEP);
    only_the_overstep_was_undone(&home.json(&["kill", &held]));
}

#[test]
fn protected_paths_are_guarded_around_agents_commands_and_checks() {
    let home = home_with("protected: ['tests/**', stray]", "");
    let check = "checks.command_passes(['bash', run.artifacts + '/../input.txt'])";
    script(&home, "checked", &format!("run.command('a', 'true', why = 'Be judged', checks = [{check}])"));
    for workflow in ["act", "sh", "checked"] {
        let receipt = run(&home, workflow, OVERSTEP, 1);
        has(&receipt["reason"], "protected");
        only_the_overstep_was_undone(&receipt);
    }
}

#[test]
fn a_commit_hides_nothing_and_its_in_bounds_work_is_kept() {
    let home = home_with("sandbox: off", ONLY_SRC);
    let receipt = run(&home, "act", &format!("{OVERSTEP}; git add -A; git commit -q --no-verify -m x; succeed"), 1);
    only_the_overstep_was_undone(&receipt);
    assert_eq!(on_branch(&home, &receipt), json!([]));
}

#[test]
fn a_read_only_step_may_build_but_not_touch_a_watched_ignored_file() {
    let home = home_with("copy: [.env]", "");
    app(&home).write(".env", "KEY=1\n");
    script(&home, "look", "run.agent('look', 'engineer', why = 'Change nothing', prompt = 'x', writes = [])");
    let built = run(&home, "look", "mkdir build; touch build/out; succeed", 0);
    assert_eq!(built["state"], "done");
    has(&json!(home.events(id(&built), "note")), "build");

    let cleaned = run(&home, "look", "git clean -qfX; succeed", 1);
    has(&cleaned["reason"], ".env");
    assert_eq!(read(in_worktree(&cleaned, ".env")), "KEY=1\n");
}

#[test]
fn a_step_can_be_held_to_the_files_that_an_earlier_one_changed() {
    let home = home();
    script(
        &home,
        "narrow",
        "first = run.command('first', 'echo first > src/app.txt', why = 'Improve the greeting')
        run.agent('act', 'engineer', why = 'Polish that change', prompt = 'x', writes = first.changed_files)",
    );
    only_the_overstep_was_undone(&run(&home, "narrow", &format!("{OVERSTEP}; succeed"), 1));
}

#[test]
fn a_persons_work_in_the_checkout_is_neither_blamed_nor_reverted() {
    let home = home_with("", ONLY_SRC);
    let (repo, held) = (app(&home), start_held(&home, "act", "echo agent > src/app.txt"));
    repo.git(&["switch", "--quiet", "--create", "mine"]);
    repo.write("tests/golden.txt", "committed\n");
    repo.commit("Mine");
    repo.write("tests/golden.txt", "stashed\n");
    repo.git(&["stash", "--quiet"]);
    repo.write("tests/golden.txt", "staged\n");
    repo.git(&["add", "."]);
    repo.write("tests/golden.txt", "unstaged\n");
    let state = || {
        ["status -sb", "stash list", "diff", "diff --cached", "config -l"]
            .map(|it| repo.git(&it.split(' ').collect::<Vec<_>>()))
    };
    let before = state();
    release(&home, &held);
    assert_eq!(on_branch(&home, &finish(&home, &held)), json!(["src/app.txt"]));
    assert_eq!(state(), before);
}

#[test]
fn in_place_takes_one_run_at_a_time() {
    let home = in_place("");
    let first = start_held(&home, "sh", "");
    let second = start(&home, "sh", "true", &[]);
    is_queued(&home, &second, &format!("run {first}, which is working in the same checkout"));
    release(&home, &first);
    assert_eq!(finish(&home, &second)["worktree"], Value::Null);
}

#[test]
fn in_place_a_commit_holds_only_the_runs_own_work() {
    let home = in_place("");
    let repo = app(&home);
    repo.write("staged", "mine\n");
    repo.git(&["add", "staged"]);
    repo.write("tests/golden.txt", "mine\n");
    script(
        &home,
        "work",
        "run.agent('act', 'engineer', why = 'Improve the greeting', prompt = 'x')
        run.question('go', 'Go on?', why = 'Let a person work meanwhile')
        run.command('test', 'true', why = 'Let the suite judge the change')
        run.commit('commit', why = 'Leave one unit to review', message = 'Work')",
    );
    run(&home, "work", "echo agent > src/app.txt; succeed", 3);
    repo.write("meanwhile", "mine\n");
    home.afctl(&["answer", "last", "yes"]).ok();
    finish(&home, "last");
    assert_eq!(repo.git(&["show", "--format=%s", "--name-only"]), "Work\n\nsrc/app.txt");
    assert_eq!(repo.git(&["status", "--porcelain"]), "A  staged\n M tests/golden.txt\n?? meanwhile");
    for command in ["diff", "review"] {
        assert_eq!(each(&home.json(&[command, "last"])["files"], "path"), json!(["src/app.txt"]));
    }
}

#[test]
fn in_place_rollback_brings_back_uncommitted_work_hooks_and_config() {
    let home = in_place(ONLY_SRC);
    let repo = app(&home);
    repo.write("tests/golden.txt", "uncommitted\r\n");
    let config = read(repo.dir.join(".git/config"));
    let act = "git checkout -q tests; git config core.hooksPath x; echo 'exit 0' > .git/hooks/pre-commit; succeed";
    has(&run(&home, "act", act, 1)["reason"], "pre-commit");
    assert_eq!([".git/config", "tests/golden.txt"].map(|path| read(repo.dir.join(path))), [&config, "uncommitted\r\n"]);
    assert!(!fs::exists(repo.dir.join(".git/hooks/pre-commit")).unwrap());
}

#[test]
fn what_the_test_command_makes_stays_off_the_branch() {
    let home = home();
    let test = "date +%N > .coverage; echo locked | tee -a src/app.txt src/new > Cargo.lock";
    home.agent("echo work >> src/new; succeed", &format!("workspaces:\n  app: {{path: $ROOT/app, test: '{test}'}}"));
    let steps = "run.agent('act', 'engineer', why = 'Turn the request into code', prompt = 'Work')
        run.command('test', run.workspace.test, why = 'Judge the work')\n";
    script(&home, "twice", &steps.repeat(2));
    let receipt = run(&home, "twice", "x", 0);
    assert_eq!(on_branch(&home, &receipt), json!(["src/app.txt", "src/new"]));
    assert!(in_worktree(&receipt, ".coverage").exists());
    assert_eq!(receipt["warnings"], json!(["test: the tests made .coverage and 1 more, which no commit will have"]));

    let branch = text(&receipt["branch"]);
    app(&home).git(&["merge", "--quiet", branch]);
    home.afctl(&["accept", id(&receipt)]).ok();
    home.afctl(&["prune", "--yes"]).ok();
    assert!(!in_worktree(&receipt, "").exists());
}

#[test]
fn what_the_tests_make_in_a_check_is_no_work_and_makes_nothing_stale() {
    let home = home();
    let config = "workspaces:\n  app: {path: $ROOT/app, test: 'date +%N > .coverage'}";
    home.agent("echo work > src/new; succeed", config);
    let steps = "run.agent('act', 'engineer', why = 'Turn the request into code', prompt = 'Work',
            checks = [checks.command_passes(run.workspace.test)])
        run.command('lint', 'true', why = 'Judge the style')
        run.command('test', run.workspace.test, why = 'Judge the work')";
    script(&home, "checked", steps);
    let receipt = run(&home, "checked", "x", 0);
    assert_eq!(on_branch(&home, &receipt), json!(["src/new"]));
    assert_eq!(home.json(&["review", "last"])["stale_steps"], json!([]));
    fs::write(in_worktree(&receipt, "src/new"), "edited by hand\n").unwrap();
    assert_eq!(home.json(&["review", "last"])["stale_steps"], json!(["lint", "test"]));
}

#[test]
fn a_snapshot_that_the_tests_made_is_committed_and_so_is_what_an_agent_then_changes() {
    let home = home();
    let test = "mkdir __snapshots__; touch __snapshots__/a.ambr tests/b.snap tests/c.snap.new expected.txt report.xml";
    let config = format!("workspaces:\n  app: {{path: $ROOT/app, test: '{test}'}}");
    home.agent("echo right > expected.txt; succeed", &config);
    let steps = "run.command('test', run.workspace.test, why = 'Judge the work')
        run.agent('fix', 'engineer', why = 'Repair what the suite found', prompt = 'Work')";
    script(&home, "mend", steps);
    let receipt = run(&home, "mend", "x", 0);
    assert_eq!(on_branch(&home, &receipt), json!(["__snapshots__/a.ambr", "expected.txt", "tests/b.snap"]));
}
