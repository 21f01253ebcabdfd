//! Reading a run's work, and pruning it.

use super::*;

fn summary(diff: &Diff) -> Vec<String> {
    let line = |file: FileDiff| {
        let from = file.old_path.map(|old| format!(" from {old}")).unwrap_or_default();
        let size = if file.binary { "binary".into() } else { format!("+{} -{}", file.added, file.removed) };
        format!("{:?} {}{from} {size}", file.status, file.path)
    };
    diff.files().unwrap().into_iter().map(line).collect()
}

#[test]
fn the_diff_is_the_same_uncommitted_committed_and_pruned() {
    let world = World::new(PROJECT);
    let mut run = world.start("r");
    let before = run.tracker.snapshot().unwrap();
    let script = r"echo '* -diff' > .gitattributes; mv src/a src/moved; rm docs/guide.md; printf '\0' > image
                   ln -sf ../README tests/check; echo 21 >> README; echo SECRET=1 > .env";
    let after = run.agent(&["**"], script).after;
    let expected = [
        "Added .gitattributes +1 -0",
        "Modified README +1 -0",
        "Deleted docs/guide.md +0 -1",
        "Added image binary",
        "Renamed src/moved from src/a +0 -0",
        "Modified tests/check +1 -1",
    ];
    let untouched =
        || (picture(&world.top().join(".git/objects")), picture(&run.bundle), picture(&run.checkout.git_dir));
    let state = untouched();
    assert_eq!(summary(&run.reader().diff().unwrap()), expected);
    assert_eq!(summary(&run.reader().diff_between(&before, &after).unwrap()), expected);
    let patch =
        String::from_utf8(run.reader().diff().unwrap().patches(&strings(&["README"]), true).unwrap().remove(0).1)
            .unwrap();
    assert!(patch.starts_with("diff --git a/README b/README\n") && patch.ends_with(" 20\n+21\n"), "{patch}");
    assert!(untouched() == state, "a reader wrote something");

    assert!(!run.reader().has_changes().unwrap());
    let sha = run.commit("c").sha.unwrap();
    assert!(run.reader().has_changes().unwrap());
    assert_eq!(run.reader().commits().unwrap(), [CommitSummary { sha, subject: "Do the work".into() }]);
    assert_eq!(summary(&run.reader().diff().unwrap()), expected);
    world.sh(&run.checkout.merge_command().unwrap());
    run.reader().remove().unwrap();
    assert_eq!(summary(&run.reader().diff().unwrap()), expected);
    world.sh("git branch -qd af/r");
    assert_eq!(summary(&run.reader().diff().unwrap()), expected);
    assert_eq!((run.reader().current_tree().unwrap(), run.reader().assess().unwrap()), (None, Assessment::Gone));
}

#[test]
fn evidence_goes_stale_with_an_edit_but_not_with_a_commit_or_a_build() {
    let world = World::new(PROJECT);
    let mut run = world.start("r");
    let judged = run.agent(&["**"], "echo work > src/new; echo A=1 > .env").after;
    run.commit("c");
    run.sh("mkdir target; touch target/out src/a");
    assert_eq!(run.reader().current_tree().unwrap().unwrap(), tree_of(&judged));
    run.sh("echo more > src/new");
    assert_ne!(run.reader().current_tree().unwrap().unwrap(), tree_of(&judged));
}

#[test]
fn the_merge_command_lands_on_the_base_branch() {
    let world = World::new(PROJECT);
    let mut run = world.start("r");
    run.agent(&["**"], "echo work > src/b");
    run.commit("c");
    world.sh("git switch -qc elsewhere");
    world.sh(&run.checkout.merge_command().unwrap());
    assert_eq!(world.sh("git show main:src/b elsewhere:src/b"), "work\nb");
}

#[test]
fn conflicts_are_those_that_git_then_meets() {
    let world = World::new("seq 20 > both; seq 20 > apart; echo 1 > gone; seq 100 > moved");
    let mut run = world.start("r");
    run.agent(&["**"], "sed -i 1s/.*/ours/ both apart gone moved");
    run.commit("c");
    assert!(run.reader().conflicts().unwrap().is_empty());
    world.sh("sed -i 1s/.*/theirs/ both; echo 21 >> apart; git rm -q gone; git mv moved there; git commit -qam Move");
    let objects = world.sh("git count-objects");
    let foreseen = Vec::from_iter(run.reader().conflicts().unwrap());
    assert_eq!(world.sh("git count-objects"), objects);
    assert_eq!(foreseen, ["both", "gone"]);
    assert_eq!(world.sh("git merge af/r >/dev/null || git diff --name-only --diff-filter=U"), foreseen.join("\n"));
    world.sh("git add -A; git commit -qm Merge");
    assert!(run.reader().conflicts().unwrap().is_empty());
}

#[test]
fn only_merged_or_empty_worktrees_are_removed() {
    let world = World::new(PROJECT);
    world.sh("mkdir ../outside; seq 100000 > ../outside/precious; git init -q --bare ../remote; git remote add origin ../remote");
    let mut live = world.start("live");
    live.agent(&["**"], "echo live > src/b");

    let mut run = world.start("r");
    let refused = |run: &Run, expected| {
        assert_eq!(run.reader().assess().unwrap(), expected);
        assert!(run.reader().remove().is_err() && run.checkout.root.join("README").exists());
    };
    run.agent(&["**"], "echo 21 >> README; mkdir target; ln -s ~/outside target/link; ln -s ~/outside link");
    refused(&run, Assessment::Dirty);
    run.commit("c");
    world.sh("git branch af/copy af/r; git push -q origin af/r");
    refused(&run, Assessment::Unmerged);
    world.sh("(echo 0; cat README) > new; mv new README; git commit -qam before
              git merge -q --squash af/r; git commit -qm squashed; echo rewritten > README; git commit -qam after");
    run.sh("echo by-hand > notes");
    refused(&run, Assessment::Dirty);
    run.sh("rm notes");
    assert_eq!(run.reader().assess().unwrap(), Assessment::Merged);
    assert!(disk_usage(&run.checkout.root) < disk_usage(&world.home.join("outside")));
    run.reader().remove().unwrap();

    world.start("empty").reader().remove().unwrap();
    assert_eq!(
        world.sh("git fsck --no-dangling; ls ../worktrees ../outside/*; git branch --list af/empty"),
        "../outside/precious\n\n../worktrees:\nlive"
    );
    assert_eq!(live.commit("c").files, ["src/b"]);
}
