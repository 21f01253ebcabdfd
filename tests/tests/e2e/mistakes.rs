//! What a new user gets wrong, and what an ordinary project does that nobody planned for.

use af_tests::home::{Home, write};

use crate::rig::{app, home, run, script};

fn home_tested_by(test: &str) -> Home {
    let home = Home::new();
    home.agent("succeed", &format!("workspaces:\n  app:\n    path: $ROOT/app\n    test: {test}\n"));
    home.repo("app", &[("app.txt", "hello\n")]);
    home
}

#[test]
fn running_python_leaves_nothing_in_the_tree() {
    let home = home();
    let repo = app(&home);
    repo.write("greeting.py", "");
    repo.commit("Add a module");
    assert_eq!(run(&home, "act", "python3 -c 'import greeting' && succeed", 0)["state"], "done");
}

#[test]
fn a_stray_new_file_fails_a_reader_with_a_way_out() {
    let home = home();
    home.agent("touch coverage.xml; succeed", "workspaces:\n  app: {path: $ROOT/app, test: 'true'}\n");
    app(&home).afctl(&["run", "plan_build", "x"]).exits(1).says("coverage.xml").says("commit a .gitignore");
}

#[test]
fn a_red_run_shows_what_the_tests_printed() {
    let home = home_tested_by("seq 5000; expr 1 / 0");
    app(&home).afctl(&["run", "attempt", "x"]).exits(1).says("test.3 ended with").says("5000").says("division by zero");
    home.afctl(&["status", "last"]).exits(1).says("division by zero");
    home.afctl(&["inspect", "last", "test"]).ok().says("Standard error").says("division by zero");
}

#[test]
fn a_test_program_that_is_missing_is_named_and_costs_no_fix() {
    let home = home_tested_by("pytst -q");
    home.afctl(&["doctor"]).ok().says("`pytst` is not on PATH");
    let receipt = run(&home, "attempt", "x", 1);
    assert_eq!(receipt["steps"].as_array().unwrap().len(), 2, "{receipt:#}");
    home.afctl(&["status", "last"]).exits(1).says("pytst: command not found");
}

#[test]
fn doctor_sees_a_missing_login_and_refused_requests() {
    let home = Home::new();
    home.program("claude", "#!/bin/sh\n[ $1 = --version ] && echo 99.0.0\n");
    write(&home.af("queue/refused/night.json"), "{}");
    home.afctl(&["doctor"]).ok().says("no login to Claude").says("claude auth login").says("refused requests");
}

#[test]
fn a_setting_that_would_be_passed_over_is_refused() {
    let home = home_tested_by("'true'");
    let repo = app(&home);
    repo.afctl(&["run", "attempt", "x", "--arg", "agnt=scout"]).exits(2).says("did you mean `agent`?");
    repo.afctl(&["run", "attempt", "x", "--arg", "agent=scuot"]).exits(2).says("did you mean `scout`?");
    repo.afctl(&["run", "plan_build", "x", "--arg", "agent=scout"]).exits(2).says("takes no argument `agent`");

    home.config("agents:\n  enginer: {writes: [src]}\n");
    home.afctl(&["validate"]).exits(2).says("did you mean `engineer`?");
    home.config("agents:\n  engineer2: {writes: [src]}\n");
    home.afctl(&["validate"]).ok();
    write(&home.af("config.yml"), "budgets: {day: {usd: 1}}\n");
    repo.afctl(&["run", "attempt", "x"]).exits(2).says("config.yml is not read");
}

#[test]
fn a_command_with_a_part_left_out_says_which() {
    let home = home();
    let repo = app(&home);
    repo.afctl(&["run", "add a thing"]).exits(2).says("name a workflow before the request");
    repo.afctl(&["run", "plan_build", "add", "a", "thing"]).exits(2).says("in quotes");
    repo.afctl(&["ask", "what is this?"]).exits(2).says("afctl ask architect");
    home.workflow("tidy.py", "");
    repo.afctl(&["run", "tidy"]).exits(2).says("ends in .star");
    repo.afctl(&["run", "sh", "true", "--at", "2h", "--detach"]).ok().says("It waits until");
}

#[test]
fn an_argument_that_a_workflow_never_reads_is_refused() {
    let home = home();
    let repo = app(&home);
    script(&home, "count", "print(run.args.get('limit'))");
    script(&home, "any", "print(run.args)");
    home.workflow("g.yaml", "version: 1\nworkflow: g\nsteps: [{id: a, cmd: 'true'}]\n");
    repo.afctl(&["run", "count", "--arg", "limt=5"]).exits(2).says("did you mean `limit`?");
    repo.afctl(&["run", "g", "--arg", "limit=5"]).exits(2).says("takes no argument `limit`");
    repo.afctl(&["run", "count", "--arg", "limit=5"]).ok();
    repo.afctl(&["run", "any", "--arg", "limt=5"]).ok();
}

#[test]
fn an_empty_request_is_refused_and_a_file_name_is_pointed_out() {
    let home = home();
    let repo = app(&home);
    write(&repo.dir.join("build/empty.md"), "\u{feff}\r\n");
    repo.afctl(&["run", "plan_build", "--input-file", "build/empty.md"]).exits(2).says("the one given is empty");
    repo.afctl(&["run", "plan_build", "src/app.txt", "--at", "2h", "--detach"]).ok().says("use --input-file");
}

#[test]
fn a_filter_finds_what_was_meant_or_says_why_not() {
    let home = home();
    let repo = app(&home);
    repo.afctl(&["run", "sh", "true"]).ok().says("(no file changed)");
    assert_eq!(repo.json(&["list", "-w", "."]).as_array().unwrap().len(), 1);
    for command in [&["tail", "last", "--step", "hs"][..], &["inspect", "last", "hs"]] {
        repo.afctl(command).exits(2).says("has no step `hs`").says("`sh`");
    }
}

#[test]
fn a_lock_file_that_worktrees_will_lack_is_not_relied_on() {
    let home = Home::new();
    let package = r#"{"scripts": {"test": "tape"}, "devDependencies": {"tape": "5"}}"#;
    let repo = home.repo("app", &[("package.json", package), (".gitignore", "package-lock.json\n")]);
    repo.write("package-lock.json", "{}");
    repo.afctl(&["init"]).ok().says("npm install --no-package-lock");
    home.repo("locked", &[("package.json", package), ("package-lock.json", "{}")]).afctl(&["init"]).ok().says("npm ci");
}

#[test]
fn the_command_that_create_suggests_runs() {
    let home = home();
    home.agent("echo 'Sources: src/app.txt'", "");
    app(&home).afctl(&["create", "where", "--template", "agent"]).ok().says("afctl run where \"REQUEST\" -w .");
    app(&home).afctl(&["run", "where", "REQUEST", "-w", "."]).ok();
}

#[test]
fn a_child_is_refused_what_it_would_drop_unless_that_was_only_passed_on() {
    let home = home();
    let repo = app(&home);
    script(&home, "count", "print(run.args.get('limit'), run.input)");
    let with =
        |more| script(&home, "parent", &format!("run.child('c', 'count', why = 'Hand it on', check = True, {more})"));
    with("input = 'x', args = {'limt': '5'}");
    repo.afctl(&["run", "parent"]).exits(1).says("takes no argument `limt`").says("did you mean `limit`?");
    with("input = ' '");
    repo.afctl(&["run", "parent"]).exits(1).says("the one given is empty").says("INPUT = False");
    with("input = 'x', args = run.args");
    repo.afctl(&["run", "parent", "--arg", "limit=5", "--arg", "own=1"]).ok();
}
