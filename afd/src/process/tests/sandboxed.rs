//! Steps under Landlock.

use std::os::unix::fs::symlink;

use super::*;
use crate::config::{ErrorKind, SandboxMode};

/// Those of `paths` that a step can write, each given from the machine's root.
fn writable<'a>(machine: &Machine, workspace: &Workspace, paths: &[&'a str]) -> Vec<&'a str> {
    let can_write = |path: &&str| {
        let spec = machine.step(workspace, &format!(r#"cd "$ROOT"; echo x >> '{path}'"#));
        let output = output(&spec).unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        let hint = spec.sandbox.hint(&stderr);
        assert_eq!(hint.is_some_and(|hint| hint.contains("`writable`")), !output.status.success(), "{stderr}");
        output.status.success()
    };
    paths.iter().copied().filter(can_write).collect()
}

/// Has the toolchains that the tests themselves were given.
fn with_toolchains(root: &Path) -> Machine {
    let mut machine = Machine::at(root);
    let rust = Path::new(env!("CARGO")).parent().unwrap().display();
    machine.env.insert("PATH".into(), format!("{rust}:/usr/bin:{}", env::var("PATH").unwrap()));
    machine
}

#[test]
fn a_step_writes_only_where_it_is_granted() {
    let dir = scratch();
    let machine = with_toolchains(dir.path());
    let workspace = Workspace { writable: vec![dir.path().join("home/data")], ..Workspace::default() };
    fs::create_dir_all(dir.path().join("home/.cargo/bin")).unwrap();
    fs::write(dir.path().join("home/.agent.json"), "").unwrap();
    symlink(dir.path().join("checkout"), machine.work_tree().join("link")).unwrap();
    let granted = [
        "state/worktrees/run/file",
        "state/runs/run/artifacts/file",
        "home/.agent/file",
        "home/.agent.json",
        "home/data/file",
        "home/.cache/file",
        "home/.cargo/registry/file",
        "home/.cargo/.package-cache",
        "/dev/null",
        "/dev/stdout",
    ];
    let refused = [
        "checkout/file",
        "checkout/.git/config",
        "config/config.yaml",
        "state/runs/run/trace.jsonl",
        "state/runs/other/file",
        "state/worktrees/run/link/file",
        "home/.bashrc",
        "home/.cargo/bin/cargo",
        "home/.cargo/config.toml",
        "file",
    ];
    assert_eq!(writable(&machine, &workspace, &[granted, refused].concat()), granted);
    assert_eq!(machine.step(&workspace, "").sandbox.protection(), Protection::Landlock);

    let off = Workspace { sandbox: SandboxMode::Off, ..workspace };
    assert_eq!(writable(&machine, &off, &refused), refused);
    assert_eq!(machine.step(&off, "").sandbox.hint("Permission denied"), None);
}

#[test]
fn a_file_elsewhere_can_be_read_but_not_removed_moved_linked_or_cut() {
    let dir = scratch();
    let machine = Machine::at(dir.path());
    fs::write(dir.path().join("checkout/file"), "kept").unwrap();
    let script = r#"f=$ROOT/checkout/file; rm $f; mv $f moved; ln $f linked; echo x > linked; truncate -s0 $f; cat $f"#;
    assert_eq!(stdout_of(&machine.step(&Workspace::default(), script)), "kept");
}

#[test]
fn a_temporary_folder_that_holds_our_state_is_replaced() {
    let (dir, elsewhere) = (scratch(), scratch());
    let mut machine = Machine::at(dir.path());
    for (tmpdir, used) in [(elsewhere.path(), elsewhere.path()), (dir.path(), &dir.path().join("state/tmp/run"))] {
        machine.env.insert("TMPDIR".into(), tmpdir.to_str().unwrap().into());
        let made = stdout_of(&machine.step(&Workspace::default(), "mktemp"));
        assert_eq!(Path::new(&made).parent(), Some(used));
    }
}

#[test]
fn scratch_that_a_tool_would_make_in_home_is_moved_unless_the_person_has_a_place_for_it() {
    let dir = scratch();
    let (mut machine, home) = (Machine::at(dir.path()), dir.path().join("home").display().to_string());
    machine.env.insert("WORKON_HOME".into(), format!("{home}/.virtualenvs"));
    machine.env.insert("HATCH_DATA_DIR".into(), format!("{home}/hatch"));
    let workspace = Workspace { writable: vec![format!("{home}/hatch").into()], ..Workspace::default() };
    let script = "set -e; mkdir ${SPAWN_WRAP_SHIM_ROOT:-~}/.node-spawn-wrap-$$ $WORKON_HOME; echo $HATCH_DATA_DIR";
    assert_eq!(stdout_of(&machine.step(&workspace, script)), format!("{home}/hatch\n"));
    assert!(dir.path().join("home/.cache/agentflows/virtualenvs").is_dir());

    let in_place = Workspace { isolation: crate::config::Isolation::InPlace, ..workspace };
    assert_eq!(stdout_of(&machine.step(&in_place, "echo $WORKON_HOME")), format!("{home}/.virtualenvs\n"));
}

#[test]
fn in_a_private_home_git_has_the_identity_that_the_person_has_in_that_folder() {
    let dir = scratch();
    let machine = Machine::at(dir.path());
    fs::create_dir_all(dir.path().join("state/runs/run/home")).unwrap();
    let config = "[user]\nname = Home\n[includeIf \"gitdir:~/work/\"]\npath = .work\n";
    fs::write(dir.path().join("home/.gitconfig"), config).unwrap();
    fs::write(dir.path().join("home/.work"), "[user]\nname = Work\n").unwrap();
    let workspace = Workspace { writable: vec![dir.path().join("home/work")], ..Workspace::default() };
    let script = "mkdir ~/.new && git config user.name; cd ~/work; git init -q app; git -C app config user.name";
    assert_eq!(stdout_of(&machine.step(&workspace, script)), "Home\nWork\n");
}

#[test]
fn a_cache_variable_cannot_open_a_forbidden_folder() {
    let dir = scratch();
    let mut machine = Machine::at(dir.path());
    for (name, path) in [("XDG_CACHE_HOME", "home"), ("GOCACHE", "checkout/.git"), ("UV_CACHE_DIR", "uv")] {
        machine.env.insert(name.into(), dir.path().join(path).to_str().unwrap().into());
    }
    let paths = ["home/.bashrc", "checkout/.git/config", "uv/file"];
    assert_eq!(writable(&machine, &Workspace::default(), &paths), ["uv/file"]);
    assert!(!dir.path().join("home/.nuget").exists());
}

#[test]
fn a_writable_entry_that_holds_a_forbidden_folder_is_refused() {
    let dir = scratch();
    let machine = Machine::at(dir.path());
    symlink(dir.path(), dir.path().join("home/link")).unwrap();
    for entry in ["", "config", "home/link"] {
        let workspace = Workspace { writable: vec![dir.path().join(entry)], ..Workspace::default() };
        assert_eq!(machine.sandbox(&workspace, &machine.work_tree()).unwrap_err().kind, ErrorKind::Invalid, "{entry}");
    }
}

#[test]
fn in_place_the_checkout_is_the_work_tree() {
    let dir = scratch();
    let sandbox = Machine::at(dir.path()).sandbox(&Workspace::default(), &dir.path().join("checkout")).unwrap();
    stdout_of(&Spec { sandbox, ..step(dir.path(), "touch checkout/file && ! touch config/file") });
}

#[test]
fn a_step_signals_its_own_processes_and_not_the_daemon() {
    use landlock::{CompatLevel, Compatible, Ruleset, RulesetAttr, Scope};
    let can_scope = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).scope(Scope::Signal).is_ok();
    let dir = scratch();
    let script = "sleep 100 & kill $! && echo own; kill -0 $PPID && echo daemon; true";
    let reached = stdout_of(&Machine::at(dir.path()).step(&Workspace::default(), script));
    assert_eq!(reached, if can_scope { "own\n" } else { "own\ndaemon\n" });
}

#[test]
fn a_sandboxed_step_leaves_nothing_and_spares_another() {
    as_daemon(|dir| {
        let machine = Machine::at(dir);
        let step = |script| machine.step(&Workspace::default(), script);
        let status = while_running(&step("echo $$ > other; sleep 100"), || {
            let other = pid_in(&machine.work_tree(), "other");
            let left = stdout_of(&step("setsid env -i /bin/sleep 100 & echo -n $!"));
            assert_eq!(os::process(left.parse().unwrap()), None);
            assert!(is_alive(other) && is_step_process(other));
        });
        assert_eq!(status, Status::Cancelled);
    });
}

/// Runs `script` in the sandbox, and checks that it filled `cache` in the home folder without a complaint.
fn builds(script: &str, cache: &str) {
    let dir = scratch();
    let spec = with_toolchains(dir.path()).step(&Workspace::default(), &format!("set -e; exec 2>&1\n{script}"));
    assert_eq!(spec.sandbox.hint(&stdout_of(&spec)), None);
    assert!(fs::read_dir(dir.path().join("home").join(cache)).unwrap().next().is_some());
}

#[test]
fn a_cargo_project_builds_and_tests() {
    let script = r#"
        cargo new --lib dependency
        (cd dependency; git add .; git -c user.name=test -c user.email=test@localhost commit -m start)
        cargo new --lib app; cd app
        echo "dependency = { git = 'file://$PWD/../dependency' }" >> Cargo.toml
        cargo test"#;
    builds(script, ".cargo/git");
}

#[test]
fn an_npm_project_installs_and_tests() {
    let script = r#"
        export npm_config_offline=true npm_config_audit=false npm_config_update_notifier=false
        mkdir dependency app; cd dependency
        echo '{"name": "dependency", "version": "1.0.0"}' > package.json; echo 'module.exports = 42' > index.js
        npm pack; cd ../app
        echo '{"scripts": {"test": "node test.js"}}' > package.json
        echo 'require("assert").equal(require("dependency"), 42)' > test.js
        npm install ../dependency/dependency-1.0.0.tgz
        npm test"#;
    builds(script, ".npm");
}

#[test]
fn a_python_project_builds_and_tests() {
    let script = r#"
        export PYTHONPYCACHEPREFIX=~/.cache/python
        python3 -m venv --without-pip .venv
        cat > test_app.py <<END
import multiprocessing, os, tempfile, unittest
class App(unittest.TestCase):
    def test_pool_terminal_and_temporary_file(self):
        with multiprocessing.Pool(1) as pool, tempfile.NamedTemporaryFile():
            self.assertEqual(pool.map(abs, [-1]), [1])
            os.openpty()
END
        .venv/bin/python -m unittest test_app"#;
    builds(script, ".cache");
}
