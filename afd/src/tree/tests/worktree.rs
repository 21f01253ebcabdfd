//! Making worktrees.

use super::*;

#[test]
fn a_run_leaves_a_dirty_checkout_and_the_shared_config_as_they_were() {
    let mut world = World::new(PROJECT);
    world.sh("git init -q --bare ../remote; git remote add origin ../remote; git push -qu origin main
              echo staged > src/a; git add src/a; echo unstaged > src/b; echo untracked > notes");
    world.workspace.base = Some("origin/main".into());
    let state = || (picture(&world.top()), world.sh("cksum .git/index .git/config .git/HEAD; git rev-parse main"));
    let before = state();
    let mut run = world.start("r");
    assert!(run.checkout.uncommitted_left_out);
    assert_eq!(run.checkout.base.branch.as_deref(), Some("origin/main"));
    run.agent(&["**"], "echo work > src/b");
    run.commit("c");
    assert_eq!(run.sh("git status -sb"), "## af/r");
    assert_eq!(state(), before);
}

#[test]
fn the_base_is_what_was_asked_for() {
    let mut world = World::with_init("-b master", "");
    assert!(world.prepare("none").unwrap_err().message.contains("has no commit yet"));
    let first = world.sh(
        "git commit -q --allow-empty -m 1; git tag -am v1 v1; git rev-parse HEAD; git commit -q --allow-empty -m 2",
    );
    assert_eq!(world.prepare("a").unwrap().base.branch.as_deref(), Some("master"));
    world.sh("git checkout -q --detach HEAD^");
    assert_eq!(world.prepare("b").unwrap().base, Base { sha: first.clone(), branch: None });
    world.workspace.base = Some("v1".into());
    assert_eq!(world.prepare("c").unwrap().base, Base { sha: first, branch: None });
    world.workspace.base = Some("--typo".into());
    assert!(world.prepare("d").unwrap_err().message.contains("`--typo` names no commit"));
    assert_eq!(Repository::discover(&world.home), None);
}

#[test]
fn twenty_simultaneous_starts_all_succeed() {
    let world = World::new(PROJECT);
    std::thread::scope(|threads| {
        for id in 0..20 {
            let world = &world;
            threads.spawn(move || assert_eq!(world.start(&format!("r{id}")).sh("cat src/b"), "b"));
        }
    });
    assert_eq!(world.sh("git fsck; git branch --list 'af/*' | wc -l").trim(), "20");
}

#[test]
fn a_failed_start_leaves_no_branch_or_folder() {
    let mut world = World::new(PROJECT);
    world.workspace.submodules = Some(strings(&["nope"]));
    assert!(world.prepare("r").unwrap_err().message.contains("nope is not a submodule"));
    assert_eq!(world.sh("git branch --list 'af/*'; ls -A ../worktrees; git worktree list | tail -n +2"), "");
}

#[test]
fn a_steps_push_reaches_no_remote() {
    let world = World::new(PROJECT);
    world.sh("git init -q --bare ../a; git init -q --bare ../b; git init -q --bare ../own; git remote add origin ../a
              git remote set-url origin ~/a; git remote add split ~/a; git remote set-url --push split ~/b; git push -q origin main");
    let run = world.start("r");
    let env = run.checkout.step_env(&world.env).unwrap();
    let script = "git commit -q --allow-empty -m x; git fetch -q origin; git push -q ~/own HEAD:main
        for to in '' 'origin HEAD:main' 'split HEAD:main' '-u origin HEAD'; do git push $to 2>/dev/null && exit 1; done
        git -C ~/a log --all --format=%s; git -C ~/b for-each-ref";
    assert_eq!(shell(&run.checkout.cwd, &env, script), "first");
}

#[test]
fn ignored_files_are_copied_and_never_committed_or_shown() {
    let mut world = World::new(&format!("{PROJECT}; printf 'conf/\\n*.key\\n' >> .gitignore"));
    world.sh(
        r"echo CANARY > ../secret; ln -s ../secret .env; mkdir conf target certs; touch conf/{a,b}.yml target/x.key
               echo CANARY > certs/my.key; chmod 600 certs/my.key; echo CANARY > untracked.json
               printf '*.key\r\nconf/a.yml\r\nREADME\r\n' > .worktreeinclude",
    );
    world.workspace.copy = strings(&[".env", "*.json", "missing"]);
    let mut run = world.start("r");
    assert_eq!(run.checkout.copied, [".env", "certs/my.key", "conf/a.yml", "untracked.json"].map(PathBuf::from));
    assert_eq!(run.picture()[Path::new("certs/my.key")], (0o100600, b"CANARY\n".into()));
    assert_eq!(run.picture()[Path::new(".env")].1, b"CANARY\n");

    let before = run.tracker.snapshot().unwrap();
    let after = run.agent(&["**"], "echo > .gitignore; echo more | tee -a .env untracked.json").after;
    for diff in [run.reader().diff(), run.reader().diff_between(&before, &after)] {
        assert_eq!(
            diff.unwrap().files().unwrap().into_iter().map(|file| file.path).collect::<Vec<_>>(),
            [".gitignore"]
        );
    }
    assert_eq!(run.commit("c").files, [".gitignore"]);
}

#[test]
fn a_sparse_worktree_does_not_take_absent_files_for_deleted() {
    let mut world = World::new(&format!("{PROJECT}; mkdir -p apps/{{web,api}}; touch apps/{{web/a,api/a,notes}}"));
    let config = world.sh("cat .git/config");
    world.workspace.sparse = strings(&["src", "apps/web/"]);
    let mut run = world.start("r");
    assert_eq!(run.sh("git status --porcelain; echo * apps/*"), "README apps src apps/notes apps/web");
    assert_eq!(
        offenders(&run.agent(&["src/**"], "echo x > src/a; mkdir docs; echo x > docs/guide.md")),
        ["docs/guide.md"]
    );
    assert_eq!(run.commit("c").files, ["src/a"]);
    assert_eq!(run.sh("git status --porcelain"), "");
    assert_eq!(world.sh("cat .git/config"), config);
}

#[test]
fn lfs_can_be_skipped_and_its_absence_is_named() {
    let mut world = World::new(LFS);
    let mut full = world.start("full");
    full.agent(&["**"], "seq 2000 > big.bin");
    full.commit("c");
    assert!(full.sh("git show HEAD:big.bin").starts_with("version https://git-lfs"));
    drop(full);

    world.sh("mkdir ../bin; ln -s $(command -v git bash cat touch) ../bin");
    world.env.insert("PATH".into(), world.home.join("bin").display().to_string());
    assert!(world.prepare("refused").unwrap_err().message.contains("git-lfs is not on PATH"));
    world.workspace.skip_lfs = true;
    let mut run = world.start("pointers");
    assert!(run.sh("cat big.bin").starts_with("version https://git-lfs"));
    assert_eq!(offenders(&run.agent(&[], "touch big.bin")), [""; 0]);
    assert_eq!(run.commit("c").sha, None);
}

#[test]
fn only_the_chosen_submodules_are_populated() {
    let mut world = World::new(SUBMODULE);
    world.workspace.submodules = Some(Vec::new());
    assert_eq!(world.start("none").sh("ls lib"), "");
    let config = world.sh("git submodule -q deinit lib; cat .git/config");
    world.workspace.submodules = None;
    assert_eq!(world.start("as-the-checkout").sh("ls lib"), "");
    world.workspace.submodules = Some(strings(&["lib/"]));
    assert_eq!(world.start("named").sh("ls lib"), "code");
    assert_eq!(world.sh("cat .git/config"), config);
}

#[test]
fn the_first_snapshot_copies_nothing_that_the_repository_has() {
    let world = World::new("for i in $(seq 20); do head -c 100000 /dev/urandom > file$i; done");
    let objects = world.sh("git count-objects");
    let mut run = world.start("r");
    assert!(disk_usage(&run.store()) < 100_000);
    run.agent(&["**"], "echo new > new");
    assert_eq!(world.sh("git count-objects"), objects);
}

#[test]
fn files_changed_before_the_first_snapshot_are_not_taken_for_their_blobs() {
    let world = World::new("mkdir a b; echo a > a/file; echo b > b/file; echo top > top");
    let checkout = world.prepare("r").unwrap();
    // A later note makes every file old enough to be trusted.
    let note = checkout.git_dir.join("af-checked-out");
    let changed = |path: &Path| cache::Stamp::of(&nix::sys::stat::lstat(path).unwrap());
    while !changed(&checkout.root.join("top")).settled_by(changed(&note).changed) {
        fs::write(&note, fs::read(&note).unwrap()).unwrap();
    }
    while !changed(&note).settled_by(cache::now()) {
        std::thread::yield_now();
    }
    shell(&checkout.root, &world.env, "mv a c; mv b a; mv c b; echo pot > top");
    let mut run = world.start("r");
    let before = run.picture();
    run.agent(&[], "rm -r a b top");
    assert_eq!(run.picture(), before);
}
