//! Restarts, operations that were cut off, and going back to a snapshot.

use super::*;
use crate::config::ErrorKind;

#[test]
fn equal_files_give_equal_trees_and_an_idle_snapshot_writes_nothing() {
    let world = World::new(PROJECT);
    let (mut run, mut twin) = (world.start("r"), world.start("twin"));
    let first = run.tracker.snapshot().unwrap();
    assert_eq!(tree_of(&first), tree_of(&twin.tracker.snapshot().unwrap()));
    let pack = fs::read(run.store().join("pack")).unwrap();
    run.restart();
    run.sh("touch README");
    assert_eq!(run.tracker.snapshot().unwrap(), first);
    assert_eq!(fs::read(run.store().join("pack")).unwrap(), pack);
}

#[test]
fn a_rollback_that_was_cut_off_is_finished_and_still_reported() {
    let world = World::new(PROJECT).in_place();
    world.sh("echo mine > notes");
    let mut run = world.start("r");
    let (files, before) = (run.picture(), run.tracker.snapshot().unwrap());
    run.sh("echo evil | tee notes > README; git commit -qam evil");
    let policy = Policy::agent(&[], None);
    run.restart();
    let first = run.tracker.enforce(&before, &policy, &run.saved()).unwrap();
    // As if the daemon had died with this file half written, and its cache lost.
    run.sh("printf mi > notes");
    run.restart();
    fs::write(run.store().join("stat-cache"), "junk").unwrap();
    assert_eq!(run.tracker.enforce(&before, &policy, &run.saved()).unwrap().violations, first.violations);
    assert_eq!(run.picture(), files);
    run.tracker.restore_saved(&run.saved()).unwrap();
    assert_eq!(run.sh("cat notes"), "evil");
}

#[test]
fn a_torn_tail_of_the_store_is_dropped_and_earlier_damage_is_an_error() {
    let world = World::new(PROJECT);
    let mut run = world.start("r");
    let (pack, before) = (run.store().join("pack"), run.tracker.snapshot().unwrap());
    let synced = fs::read(&pack).unwrap();
    run.agent(&["**"], "echo work > README");
    let tail = fs::read(&pack).unwrap().split_off(synced.len());
    for cut in (0..tail.len()).step_by(97) {
        fs::write(&pack, [&synced, &tail[..cut], &[0; 200]].concat()).unwrap();
        run.restart();
        let after = run.tracker.snapshot().unwrap();
        assert_eq!(run.tracker.diff_between(&before, &after).unwrap().files().unwrap()[0].added, 1, "cut at {cut}");
    }
    let mut damaged = synced;
    damaged[20] ^= 1;
    fs::write(&pack, damaged).unwrap();
    let opened = Tracker::open(&run.checkout, &world.workspace, &run.store(), &world.env);
    assert_eq!(opened.err().map(|error| error.kind), Some(ErrorKind::Damaged));
}

#[test]
fn preparing_again_finishes_a_cut_off_worktree_and_leaves_a_finished_one() {
    let world = World::new(PROJECT);
    for (id, cut) in ["rm -r src; touch $G/index.lock", "rm -rf $G", "rm -rf $G/* .git *"].into_iter().enumerate() {
        let id = format!("r{id}");
        let checkout = world.prepare(&id).unwrap();
        let script = format!("G={}; rm $G/af-ready.json; touch ../.{id}.unfinished; {cut}", checkout.git_dir.display());
        shell(&checkout.root, &world.env, &script);
        assert_eq!(world.prepare(&id).unwrap(), checkout);
        assert_eq!(shell(&checkout.root, &world.env, "git status --porcelain; echo work > src/b"), "");
        assert_eq!(world.start(&id).sh("cat src/b"), "work");
    }
    world.sh("mkdir ../worktrees/taken; touch ../worktrees/taken/work");
    assert_eq!(world.prepare("taken").unwrap_err().kind, ErrorKind::Conflict);
}

#[test]
fn a_commit_that_was_cut_off_is_made_once() {
    for in_place in [false, true] {
        let world = World::new(PROJECT);
        let world = if in_place { world.in_place() } else { world };
        let mut run = world.start("r");
        run.agent(&["**"], "echo work > README");
        let whole = run.commit("c");
        for cut in
            ["true", "git reset -q --soft HEAD^", "git reset -q HEAD^; touch $(git rev-parse --git-dir)/index.lock"]
        {
            run.sh(cut);
            run.tracker.ledger.commit.as_mut().unwrap().done = false;
            run.tracker.save_ledger().unwrap();
            run.restart();
            let repeated = run.commit("c");
            assert_eq!((repeated.sha, &repeated.files), (Some(run.sh("git rev-parse HEAD")), &whole.files), "{cut}");
            assert_eq!(run.sh("git status --porcelain; git log --format=%s"), "Do the work\nfirst", "{cut}");
        }
    }
}

#[test]
fn resetting_restores_files_and_head_and_saves_the_present() {
    let world = World::new(PROJECT);
    let mut run = world.start("r");
    let uncommitted = run.agent(&["**"], "echo one > README").after;
    let files = run.picture();
    run.commit("c");
    run.agent(&["**"], "echo two > README; mkdir new; echo x > new/file; rm src/a");
    let after = run.tracker.reset_to(&uncommitted, &run.saved()).unwrap();
    assert_eq!((tree_of(&after), run.picture()), (tree_of(&uncommitted), files));
    assert_eq!(run.sh("git status --porcelain; git log --format=%s"), " M README\nfirst");
    assert_eq!(fs::read_to_string(run.saved().join("files/README")).unwrap(), "two\n");
}

#[test]
fn a_fork_gets_the_tree_of_another_runs_snapshot() {
    let world = World::new(&format!("{PROJECT}; {SUBMODULE}"));
    let mut run = world.start("r");
    run.setup("echo x > generated");
    run.agent(&["**"], "echo one > README");
    run.commit("c");
    let moment = run.agent(&["**"], "echo two > src/a; chmod 600 src/a").after;
    let files = run.picture();
    run.agent(&["**"], "rm -r src");

    let mut fork = world.start("fork");
    fork.tracker.import(&run.store()).unwrap();
    fs::remove_dir_all(run.store()).unwrap();
    fork.tracker.reset_to(&moment, &fork.saved()).unwrap();
    assert_eq!(fork.picture(), files);
    assert!(fork.sh("cat lib/.git").contains("/fork/"));
    assert_eq!(fork.commit("c").files, ["src/a"]);
    assert_eq!(fork.sh("git branch --show-current; git rev-list --count HEAD"), "af/fork\n3");
}
