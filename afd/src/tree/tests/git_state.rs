//! Git's own state is outside every agent's boundary.

use super::*;

const GIT_STATE: &str = "git symbolic-ref HEAD; git for-each-ref; git stash list; git ls-files -vs; git status
    cat \"$(git rev-parse --git-common-dir)/config\"; ls \"$(git rev-parse --git-common-dir)/hooks\"";

#[test]
fn git_commands_hide_nothing_and_are_undone() {
    for in_place in [false, true] {
        let world = World::new(PROJECT);
        let world = if in_place { world.in_place() } else { world };
        world.sh("git switch -qc other; echo other > src/b; git commit -qam other; git switch -q main
                  echo old > src/b; git stash -q; echo staged >> src/a; git add src/a; echo unstaged >> src/a");
        let mut run = world.start("r");
        let (files, state) = (run.picture(), run.sh(GIT_STATE));
        for script in [
            "git add -A",
            "git commit -qam evil --no-verify",
            "git commit -qa --amend -m evil",
            "git stash -q; echo evil > README",
            "git switch -qc escape; git commit -qam evil",
            "git checkout -q other",
            "git checkout -q --detach",
            "git reset -q --hard other; echo evil > README",
            "git update-index --assume-unchanged README",
            "git commit -qam evil; echo mine > src/b; git commit -qam mine; git merge other || true",
            "git commit -qam evil; echo mine > src/b; git commit -qam mine; git rebase other || true",
            "touch $(git rev-parse --git-dir)/index.lock",
            "echo junk | tee $(git rev-parse --git-path HEAD --git-path index)",
        ] {
            let enforced = run.agent(&[], &format!("echo evil > README; {script}"));
            assert!(offenders(&enforced).contains(&"README"), "{script}");
            assert_eq!(run.picture(), files, "{script}");
            assert_eq!(run.sh(GIT_STATE), state, "{script}");
        }
    }
}

#[test]
fn committed_work_that_is_in_bounds_is_kept_as_plain_changes() {
    let world = World::new(PROJECT);
    let mut run = world.start("r");
    let staged = run.agent(&["src/**"], "echo x > src/staged; git add -A; git status");
    assert_eq!(offenders(&staged), [""; 0]);
    let enforced = run.agent(&["src/**"], "echo good > src/a; echo evil > README; git commit -qam all");
    assert_eq!((kept(&enforced), offenders(&enforced)), (vec!["src/a"], vec!["README", ".git/refs/heads/af/r"]));
    assert_eq!(run.sh("git status --porcelain; git log --format=%s"), " M src/a\n?? src/staged\nfirst");
}

#[test]
fn in_place_hooks_config_branches_and_stash_are_guarded() {
    let world = World::new(PROJECT).in_place();
    world.sh("git branch old; echo x > README; git stash -q; git worktree add -q ../elsewhere
              mkdir target; git config core.hooksPath target");
    let mut run = world.start("r");
    let state = run.sh(GIT_STATE);
    let enforced = run.agent(
        &["src/**"],
        "git branch -qD old; git branch new; git stash clear; echo evil | tee .git/hooks/pre-commit > target/pre-push
         echo '[broken' >> .git/config",
    );
    let expected = ["config", "hooks/pre-commit", "refs/heads/old", "refs/heads/new", "refs/stash"];
    assert_eq!(offenders(&enforced)[1..], expected.map(|name| format!(".git/{name}")));
    assert_eq!(offenders(&enforced)[0], "target/pre-push");
    assert_eq!(run.sh(GIT_STATE), state);

    let elsewhere = run.agent(&[], "cd ../elsewhere; git commit -q --allow-empty -m theirs; git branch af/another");
    assert_eq!(offenders(&elsewhere), [""; 0]);
}

#[test]
fn a_person_in_the_main_checkout_is_neither_blamed_nor_reverted() {
    let world = World::new(PROJECT);
    let mut run = world.start("r");
    let before = run.tracker.snapshot().unwrap();
    let mut other = world.start("other");
    other.agent(&["**"], "echo theirs > README");
    other.commit("c");
    world.sh("echo a > README; git commit -qam mine; git switch -qc feature; echo b > README; git stash -q
              echo c > src/a; git config alias.st status; echo hook > .git/hooks/pre-push; git gc -q");
    let (files, state) = (picture(&world.top()), world.sh(GIT_STATE));
    let enforced = run.tracker.enforce(&before, &Policy::agent(&[], None), &run.saved()).unwrap();
    assert_eq!(offenders(&enforced), [""; 0]);
    assert_eq!((picture(&world.top()), world.sh(GIT_STATE)), (files, state));
    assert_eq!(run.reader().shared_changes(), [".git/config", ".git/hooks/pre-push"]);
}

#[test]
fn the_daemons_git_runs_nothing_that_an_agent_wrote() {
    let world = World::new(PROJECT);
    let mut run = world.start("r");
    let enforced = run.agent(
        &["**"],
        r#"printf '#!/bin/sh\ntouch ~/ran\ncat\n' > ~/evil; chmod +x ~/evil
           for hook in pre-commit post-commit reference-transaction post-index-change; do cp ~/evil ~/repo/.git/hooks/$hook; done
           for key in core.fsmonitor filter.x.clean diff.x.textconv diff.external gpg.program; do git config $key ~/evil; done
           git config commit.gpgSign true; git config filter.x.required true
           echo '* filter=x diff=x' > .gitattributes; echo work > src/a
           git init -q ~/fake; echo "gitdir: $HOME/fake/.git" > .git"#,
    );
    assert_eq!(offenders(&enforced), [".git"]);
    assert_eq!(run.reader().diff().unwrap().files().unwrap().len(), 2);
    assert_eq!(run.commit("c").files, [".gitattributes", "src/a"]);
    assert_eq!(run.reader().assess().unwrap(), Assessment::Unmerged);
    assert!(!world.home.join("ran").exists());
}

#[test]
fn a_filter_script_that_the_run_changed_is_not_run() {
    let world = World::new(
        "echo cat > clean.sh; git config filter.x.clean 'sh ./clean.sh'; echo '*.x filter=x' > .gitattributes",
    );
    let mut run = world.start("r");
    run.agent(&["**"], "echo 'touch ~/ran; cat' > clean.sh; echo x > a.x");
    assert!(run.tracker.commit("c", "Work", None).unwrap_err().message.contains("clean.sh"));
    assert!(!world.home.join("ran").exists());
}

#[test]
fn other_object_and_ref_formats_work() {
    // Git has had reftable since 2.45.
    let known = World::with_init("", "").sh("git init -h || true");
    for options in ["--object-format=sha256", "--ref-format=reftable"]
        .into_iter()
        .take(1 + usize::from(known.contains("ref-format")))
    {
        let world = World::with_init(options, &format!("{PROJECT}; git add -A; git commit -qm first"));
        let mut run = world.start("r");
        let enforced =
            run.agent(&["src/**"], "echo x | tee README > src/a; git commit -qam x; git checkout -q --detach");
        assert_eq!(offenders(&enforced), ["README", ".git/HEAD", ".git/refs/heads/af/r"], "{options}");
        assert_eq!(run.reader().diff().unwrap().files().unwrap().len(), 1, "{options}");
        assert_eq!(run.commit("c").files, ["src/a"], "{options}");
        assert_eq!(run.sh("git status --porcelain"), "", "{options}");
    }
}

#[test]
fn a_change_to_the_persons_branches_or_stash_is_told_unless_it_was_made_elsewhere() {
    let world = World::new(PROJECT);
    world.sh("git branch old; git branch moved; echo x > README; git stash -q");
    let (run, mut other) = (world.start("r"), world.start("other"));
    let before = run.checkout.shared_refs().unwrap().unwrap();
    other.agent(&["**"], "echo theirs > README");
    other.commit("c");
    world.sh("echo a > README; git commit -qam mine; git switch -qc feature; echo b > README; git stash -q");
    assert_eq!(before.changes().unwrap(), [""; 0]);

    let state = world.sh("git branch -v --list old moved; git rev-parse stash@{1}");
    run.sh("git commit -q --allow-empty -m own; git branch -f moved; git branch new; git branch -qD old
            git stash drop -q stash@{1}");
    let changes = before.changes().unwrap();
    let told: Vec<_> = changes.iter().filter_map(|change| change.split(';').next()).collect();
    assert_eq!(
        told,
        [
            "the branch moved was moved",
            "the branch old was deleted",
            "the branch new was made",
            "a stash entry was dropped"
        ]
    );
    changes.iter().filter_map(|change| change.split('`').nth(1)).for_each(|way_back| drop(world.sh(way_back)));
    assert_eq!(world.sh("git branch -v --list old moved; git rev-parse stash@{0}"), state);
}
