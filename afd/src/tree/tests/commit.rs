//! Commits, and changes brought in from other commits.

use super::*;

#[test]
fn a_commit_has_the_runs_work_and_needs_no_identity() {
    let world = World::new(&format!("{PROJECT}; echo '*.txt text=auto' > .gitattributes"));
    fs::remove_file(world.home.join(".gitconfig")).unwrap();
    let mut run = world.start("r");
    run.agent(&["**"], r"rm -r docs; ln -s src docs; chmod +x src/b; printf 'a\r\n' > ':(odd).txt'; echo x > run.log");
    assert_eq!(run.commit("one").files, [":(odd).txt", "docs", "docs/guide.md", "src/b"]);
    assert_eq!(run.sh("git status --porcelain; git log -1 --format='%an %s'"), "agentflows Do the work");
    assert_eq!(run.sh("git show 'HEAD::(odd).txt' | wc -c").trim(), "2");
    assert_eq!(run.commit("two").sha, None);
    run.agent(&["**"], "chmod -x src/b; rm ./:*");
    assert_eq!(run.commit("three").files, [":(odd).txt", "src/b"]);
}

#[test]
fn a_commit_of_many_files_still_goes_through_the_filters() {
    let world = World::new("echo '*.txt text=auto' > .gitattributes");
    let mut run = world.start("r");
    run.agent(&["**"], r"for i in {1..150}; do echo file $i > $i; printf 'a\r\n' > $i.txt; done");
    assert_eq!(run.reader().diff().unwrap().files().unwrap().len(), 300);
    assert_eq!(run.commit("c").files.len(), 300);
    assert_eq!(run.sh("git fsck --no-dangling; git show HEAD:7.txt HEAD:7"), "a\nfile 7");
}

#[test]
fn nothing_that_setup_changed_lands_on_the_branch() {
    let world = World::new(PROJECT);
    let mut run = world.start("r");
    run.setup("echo setup | tee -a README src/a src/b > generated; rm tests/check; echo secret > setup.log");
    run.restart();
    assert_eq!(run.reader().assess().unwrap(), Assessment::Empty);
    run.agent(
        &["**"],
        "(echo agent; cat README) > new; mv new README; echo agent | tee -a src/a generated; echo > .gitignore",
    );
    let committed = run.commit("c");
    assert_eq!(committed.files, [".gitignore", "README"]);
    assert_eq!(committed.left_out.iter().map(|file| &file.path).collect::<Vec<_>>(), ["generated", "src/a"]);
    assert_eq!(run.sh("git show HEAD:README"), run.sh("echo agent; seq 20"));
    assert_eq!(run.commit("again").sha, None);
}

#[test]
fn unignoring_does_not_smuggle_a_file_onto_the_branch() {
    let world = World::new(PROJECT);
    let mut run = world.start("r");
    run.agent(
        &[".gitignore", "src/**"],
        "mkdir target; git status; echo x | tee target/evil > src/own.log; echo > .gitignore",
    );
    assert_eq!(run.commit("c").files, [".gitignore", "src/own.log"]);
}

#[test]
fn in_place_the_users_work_stays_uncommitted_and_staged_as_it_was() {
    let world = World::new(PROJECT).in_place();
    world.sh("echo staged | tee -a README >> src/b; git add -u; echo unstaged >> docs/guide.md; echo mine > notes");
    let mut run = world.start("r");
    let enforced = run.agent(&["**"], "(echo agent; cat README) > new; mv new README; echo x > src/new; rm src/a");
    world.sh("echo meanwhile >> tests/check");
    let committed = run.tracker.commit("c", "Work", Some(&strings(&kept(&enforced)))).unwrap();
    assert_eq!(committed.files, ["README", "src/a", "src/new"]);
    assert_eq!(world.sh("git show HEAD:README"), world.sh("echo agent; seq 20"));
    assert_eq!(world.sh("git status --porcelain"), "M  README\n M docs/guide.md\nM  src/b\n M tests/check\n?? notes");
}

#[test]
fn the_checkouts_uncommitted_change_is_captured_and_left_alone() {
    let world = World::new(PROJECT);
    world.sh("echo staged > src/a; git add -u; rm src/b; echo new > new; echo SECRET=1 > .env; git init -q nested");
    let state = || (picture(&world.top()), world.sh("cksum .git/index"));
    let before = state();
    let mut run = world.start("r");
    for _repeat in 0..2 {
        assert_eq!(run.tracker.capture(None).unwrap().files.len(), 3);
        assert_eq!(run.sh("git diff --name-status"), "A\tnew\nM\tsrc/a\nD\tsrc/b");
    }
    assert_eq!(state(), before);
}

#[test]
fn a_range_is_captured_from_where_it_parted() {
    let world = World::new(PROJECT);
    world.sh("git switch -qc feature; echo 1 > one; git add .; git commit -qm 1; echo 2 > src/b; git commit -qam 2
              git switch -q main; echo later > README; git commit -qam later");
    for (id, range, expected) in [("a", "main..feature", "one\nsrc/b"), ("b", "feature", "src/b")] {
        let mut run = world.start(id);
        run.tracker.capture(Some(range)).unwrap();
        assert_eq!(run.sh("git diff --name-only HEAD"), expected);
        let files = run.reader().diff().unwrap().files().unwrap();
        assert_eq!(files.into_iter().map(|file| file.path).collect::<Vec<_>>().join("\n"), expected);
    }
    assert!(
        world.start("c").tracker.capture(Some("--output=x..main")).unwrap_err().message.contains("names no commit")
    );
}

#[test]
fn a_child_starts_from_the_tree_as_it_is_and_is_adopted_as_plain_changes() {
    let world = World::new(PROJECT);
    let mut parent = world.start("parent");
    parent.agent(&["**"], "echo plan > plan");
    let base = Base { sha: parent.tracker.commit_aside(None).unwrap(), branch: None };
    let worktree = world.home.join("worktrees/child");
    Checkout::prepare(&world.workspace, "child", &worktree, &base, &world.env, &Supervision::default()).unwrap();
    let mut child = world.start("child");
    child.agent(&["**"], "cat plan >> README; rm -r docs; echo child > src/b");
    child.commit("c");

    parent.agent(&["**"], "(echo parent; cat README) > new; mv new README; echo parent > src/b");
    let before = parent.picture();
    assert!(parent.tracker.adopt(&child.checkout).unwrap_err().message.ends_with("src/b"));
    assert_eq!(parent.picture(), before);
    parent.sh("git checkout -q src/b");
    for _repeat in 0..2 {
        assert_eq!(parent.tracker.adopt(&child.checkout).unwrap().len(), 3);
        assert_eq!(parent.sh("git status --porcelain"), " M README\n D docs/guide.md\n M src/b\n?? plan");
        assert_eq!(parent.sh("cat README"), parent.sh("echo parent; seq 20; echo plan"));
    }
}
