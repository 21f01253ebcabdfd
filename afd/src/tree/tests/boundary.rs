//! What the boundary sees in the files, and how it puts them back.

use super::*;

#[test]
fn every_kind_of_change_is_seen_and_undone_exactly() {
    let world = World::new(&format!("{PROJECT}; ln -s a src/link")).in_place();
    world.sh(r"echo dirty >> README; printf 'mine\r\n' > notes; chmod 600 notes; mkdir empty");
    let mut run = world.start("r");
    let before = run.picture();
    for (script, expected) in [
        ("mkdir -p new/deep; echo x > new/deep/file", vec!["new/deep/file"]),
        ("echo more >> README; echo more >> notes", vec!["README", "notes"]),
        ("rm -r docs empty", vec!["docs/guide.md"]),
        ("mv src/b src/c", vec!["src/b", "src/c"]),
        ("chmod 600 src/a; chmod 700 docs", vec!["docs", "src/a"]),
        ("chmod 000 src/a src", vec!["src", "src/a"]),
        ("ln -sf b src/link", vec!["src/link"]),
        ("rm README; mkdir README; echo x > README/in; echo y > README/ignored.log", vec!["README", "README/in"]),
        ("rm -r docs; echo x > docs", vec!["docs", "docs/guide.md"]),
        ("cp -p src/b ../b; echo c > src/b; touch -r ../b src/b", vec!["src/b"]),
        ("ln src/b ../hard; echo more >> ../hard", vec!["src/b"]),
        ("echo x > empty/file", vec!["empty/file"]),
        ("mkfifo pipe; git init -q docs", vec!["docs/.git", "pipe"]),
        (r#"echo x > $'-odd\n"name" *'"#, vec!["-odd\n\"name\" *"]),
        #[cfg(target_os = "linux")]
        (r"echo x > $'caf\xe9'", vec![r"caf\xe9"]),
    ] {
        assert_eq!(offenders(&run.agent(&[], script)), expected, "{script}");
        assert_eq!(run.picture(), before, "{script}");
    }
}

#[test]
fn only_offenders_are_rolled_back_and_restore_brings_them_back() {
    let world = World::new(PROJECT);
    let mut run = world.start("r");
    let before = run.tracker.snapshot().unwrap();
    run.sh("echo new > src/new; rm src/b; echo evil > README; chmod 700 README; rm docs/guide.md; ln -s /etc out");
    let as_left = run.picture();
    let enforced = run.tracker.enforce(&before, &Policy::agent(&strings(&["src/**"]), None), &run.saved()).unwrap();

    assert_eq!(offenders(&enforced), ["README", "docs/guide.md", "out"]);
    assert_eq!(enforced.violations[0].why, "outside writes: src/**");
    assert_eq!(enforced.changes, run.tracker.changes(&before, &enforced.after).unwrap());
    assert_eq!(run.sh("git status --porcelain"), " D src/b\n?? src/new");
    assert_eq!(fs::read_to_string(run.saved().join("files/README")).unwrap(), "evil\n");

    run.sh("echo later > README");
    assert_eq!(run.tracker.restore_saved(&run.saved()).unwrap(), ["README", "docs/guide.md", "out"]);
    assert_eq!(run.picture(), as_left);
    assert_eq!(fs::read_to_string(run.saved().join("replaced/1/files/README")).unwrap(), "later\n");
}

#[test]
fn rollback_never_follows_a_symlink_out_of_the_tree() {
    let mut world = World::new(PROJECT);
    world.workspace.protected = strings(&["docs/guide.md"]);
    world.sh("mkdir ../outside; echo precious > ../outside/guide.md");
    let outside = picture(&world.home.join("outside"));
    let mut run = world.start("r");
    let before = run.picture();
    run.agent(&["**"], "rm -r docs; ln -s ~/outside docs");
    run.agent(&[], "rm README; ln -s ~/outside/guide.md README; ln -s ~/outside new");
    assert_eq!(run.picture(), before);
    assert_eq!(picture(&world.home.join("outside")), outside);
}

#[test]
fn the_ignore_rules_of_the_snapshot_apply() {
    let world = World::new(PROJECT).in_place();
    world.sh("mkdir target; echo mine > target/cache; echo mine > debug.log");
    let mut run = world.start("r");
    let before = run.picture();
    for (script, expected) in [
        ("echo evil >> .gitignore; echo x > evil", vec![".gitignore", "evil"]),
        ("echo evil >> .git/info/exclude; echo x > evil", vec!["evil", ".git/info/exclude"]),
        ("mkdir hide; echo '*' > hide/.gitignore; echo x > hide/evil", vec!["hide/.gitignore", "hide/evil"]),
        ("rm .gitignore", vec![".gitignore"]),
    ] {
        assert_eq!(offenders(&run.agent(&[], script)), expected, "{script}");
        assert_eq!(run.picture(), before, "{script}");
    }
}

#[test]
fn a_change_to_the_rules_holds_from_the_next_step() {
    let world = World::new(PROJECT);
    let mut run = world.start("r");
    let before = run.agent(&["**"], "echo x > out").after;
    let after = run.agent(&["**"], "printf 'out\\nsrc/\\n' >> .gitignore").after;
    let changes = run.tracker.changes(&before, &after).unwrap();
    assert_eq!(changes, [Change { path: ".gitignore".into(), kind: ChangeKind::Modified, ignored: false }]);
    assert_eq!(offenders(&run.agent(&[], "echo y > out; echo y > src/a")), ["src/a"]);
}

#[test]
fn a_read_only_agent_may_build_and_scratch_is_never_entered() {
    let mut world = World::new(&format!("{PROJECT}; echo __pycache__ >> .gitignore"));
    world.workspace.protected = strings(&["tests/**", "*.snap"]);
    let mut run = world.start("r");
    let enforced = run.agent(
        &[],
        "mkdir -p target/$(printf 'd/%.0s' {1..200}) logs tests/__pycache__ .pytest_cache/v; ln -s .. target/cycle
         touch target/a.snap logs/run.log tests/__pycache__/check.pyc .pytest_cache/{CACHEDIR.TAG,v/ids}
         printf '# Created by pytest automatically.\\n*\\n' > .pytest_cache/.gitignore",
    );
    assert_eq!((offenders(&enforced), kept(&enforced)), (vec![], vec![]));
    assert!(run.tracker.unwatched().unwrap().starts_with("ignored by git, so not watched: target/, "));
    assert_eq!(run.commit("c").sha, None);
}

#[test]
fn protected_copied_tracked_and_env_files_are_watched_though_ignored() {
    let mut world =
        World::new(&format!("{PROJECT}; echo local/ >> .gitignore; echo t > kept.log; git add -f kept.log"));
    world.sh("mkdir local; echo key > local/key; echo SECRET=1 > .env");
    (world.workspace.copy, world.workspace.protected) = (strings(&["local/", ".env"]), strings(&["target/golden/**"]));
    let mut run = world.start("r");
    run.setup("mkdir -p target/golden; echo g > target/golden/g; echo A=1 > src/.env");
    let before = run.picture();
    let enforced = run.agent(&["**"], "git clean -qfdX");
    assert_eq!(offenders(&enforced), [".env", "local/key", "src/.env", "target/golden/g"]);
    assert_eq!(offenders(&run.agent(&[], "echo x | tee kept.log .env > local/new")), [".env", "kept.log", "local/new"]);
    assert_eq!(run.picture(), before);
    assert_eq!(kept(&run.agent(&[".env"], "rm .env")), [".env"]);
}

#[test]
fn protected_wins_and_binds_commands_and_writes_only_narrow() {
    let mut world = World::new(PROJECT);
    world.workspace.protected = strings(&["tests/"]);
    let mut run = world.start("r");
    let script = "for f in README docs/guide.md src/a src/b tests/check; do echo more >> $f; done";
    assert_eq!(offenders(&run.agent(&["**"], script)), ["tests/check"]);
    assert_eq!(offenders(&run.step(&Policy::command(), script)), ["tests/check"]);
    let narrowed = Policy::agent(&strings(&["src/**"]), Some(&[escape_glob("src/a"), escape_glob("README")]));
    assert_eq!(kept(&run.step(&narrowed, script)), ["src/a"]);
}

#[test]
fn a_subfolder_workspace_does_not_own_the_rest_of_the_repository() {
    let mut world = World::new(PROJECT);
    world.workspace.path = world.top().join("src");
    let mut run = world.start("r");
    let enforced = run.agent(&["**"], "echo x > a; echo x > ../README");
    assert_eq!((kept(&enforced), offenders(&enforced)), (vec!["a"], vec!["../README"]));
    assert_eq!(run.commit("c").files, ["a"]);
}

#[test]
fn files_that_git_converts_come_back_byte_for_byte() {
    let attributes = r"printf '*.bat eol=crlf\n*.id ident\n*.rot filter=rot\n*.txt text=auto\n' >> .gitattributes";
    let filter = "git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'";
    let files = "echo run > a.bat; echo '$Id$' > a.id; echo plain > a.rot; echo text > a.txt; head -c 9000000 /dev/zero > a.bin";
    let world = World::new(&format!("{LFS}; {attributes}; {filter}; {files}"));
    let mut run = world.start("r");
    let before = run.picture();
    assert_eq!(before[Path::new("a.bat")].1, b"run\r\n");
    assert_eq!(before[Path::new("big.bin")], picture(&world.top())[Path::new("big.bin")]);
    assert_eq!(offenders(&run.agent(&[], "touch *")), [""; 0]);
    assert_eq!(offenders(&run.agent(&[], "rm *")).len(), 6);
    assert!(run.picture() == before);
}

#[test]
fn edits_inside_a_submodule_are_seen() {
    let world = World::new(SUBMODULE);
    let config = world.sh("cat .git/config");
    let mut run = world.start("r");
    let before = run.picture();
    let enforced = run.agent(&[], "cd lib; echo evil > code; echo x > new; git add .; git commit -qm evil");
    assert_eq!(offenders(&enforced), ["lib/code", "lib/new", "lib/.git/HEAD"]);
    run.agent(&[], "rm -r lib");
    assert_eq!((run.picture(), run.sh("git status --porcelain")), (before, String::new()));
    assert_eq!(world.sh("cat .git/config"), config);

    run.agent(&["**"], "echo better > lib/code");
    let committed = run.commit("c");
    assert_eq!((committed.sha, committed.left_out[0].path.as_str()), (None, "lib/code"));
    assert_eq!(run.reader().assess().unwrap(), Assessment::Dirty);
}

#[test]
fn a_record_inside_the_watched_tree_is_refused() {
    let world = World::new(PROJECT).in_place();
    let checkout = world.prepare("r").unwrap();
    let snapshot = |store| Tracker::open(&checkout, &world.workspace, &world.top().join(store), &world.env)?.snapshot();
    assert!(snapshot("target/store").is_ok());
    assert!(snapshot("state/store").unwrap_err().message.contains("record is inside the repository"));
}

#[test]
fn a_tree_large_enough_for_threads_misses_no_change() {
    let world =
        World::new("for d in {1..30}; do mkdir -p d$d/in; touch d$d/in/{1..60}; done; mkdir flat; touch flat/{1..900}");
    let mut run = world.start("r");
    let before = run.picture();
    let enforced = run.agent(&[], "for d in {1..30}; do echo x > d$d/in/$d; echo x > flat/$((d * 30)); done");
    assert_eq!(enforced.violations.len(), 60);
    assert!(run.picture() == before);
}

#[test]
fn a_report_changes_nothing() {
    let world = World::new(PROJECT).in_place();
    let mut run = world.start("r");
    let before = run.tracker.snapshot().unwrap();
    let head = world.sh("echo mine > README; git commit -qam mine; git rev-parse HEAD");
    let report = run.tracker.report(&before, &Policy::agent(&[], None)).unwrap();
    assert_eq!(offenders(&report), ["README", ".git/refs/heads/main"]);
    assert_eq!(world.sh("git rev-parse HEAD; cat README"), format!("{head}\nmine"));
}

#[test]
fn a_tree_that_cannot_be_checked_is_an_error() {
    let world = World::new(PROJECT);
    let mut run = world.start("r");
    let before = run.tracker.snapshot().unwrap();
    run.sh("mkdir -p $(printf 'd/%.0s' {1..200})");
    let error = run.tracker.enforce(&before, &Policy::command(), &run.saved()).unwrap_err();
    assert!(error.message.contains("folders nest over"), "{error}");
}
