//! Steps in containers. The ignored tests need rootless podman and a static busybox; `make test-containers` runs them.

use std::{
    os::unix::fs::{MetadataExt, symlink},
    process::Stdio,
};

use super::*;
use crate::config::SandboxMode;

const IMAGE: &str = "localhost/agentflows-test";

fn workspace() -> Workspace {
    Workspace { sandbox: SandboxMode::Container, image: Some(IMAGE.into()), no_network: true, ..Workspace::default() }
}

fn contained(machine: &Machine, script: &str) -> Spec {
    Spec { argv: ["sh", "-c", script].map(Into::into).into(), ..machine.step(&workspace(), "") }
}

fn podman_machine(root: &Path) -> Machine {
    let mut machine = Machine::at(root);
    machine.env.insert("PATH".into(), "/usr/bin:/bin:/usr/sbin".into());
    machine.env.insert("XDG_RUNTIME_DIR".into(), root.join("runtime").to_str().unwrap().into());
    machine
}

/// A store of its own under the machine's HOME, holding an image made of busybox.
struct Podman {
    machine: Machine,
    _dir: TempDir,
    _turn: fs::File,
}

impl Podman {
    fn new() -> Self {
        // All stores of one user share podman's table of locks, so the tests take turns.
        let turn = fs::File::open(env::current_exe().unwrap()).unwrap();
        turn.lock().unwrap();
        let dir = scratch();
        let podman = Self { machine: podman_machine(dir.path()), _dir: dir, _turn: turn };
        podman.on_host(&format!(
            r#"set -e; mkdir -p -m 700 runtime ~/.config/containers; mkdir -p image/bin
            printf '[engine]\nruntime="runc"\ncgroup_manager="cgroupfs"\nevents_logger="none"\n' \
                > ~/.config/containers/containers.conf
            printf '[storage]\ndriver="vfs"\n' > ~/.config/containers/storage.conf
            cp "$(command -v busybox)" image/bin
            for tool in sh cat ls sleep setsid touch; do ln -s busybox image/bin/$tool; done
            tar -C image -c . | podman import --change 'ENTRYPOINT ["/bin/ls"]' --change 'USER 77' - {IMAGE}"#
        ));
        podman
    }

    fn on_host(&self, script: &str) -> String {
        stdout_of(&Spec::new(["bash", "-c", script], &self.machine.root, self.machine.env.clone()))
    }

    #[track_caller]
    fn assert_nothing_is_left(&self) {
        assert_eq!(self.on_host("podman ps --all --quiet; ls state/containers"), "");
        assert!(!os::processes().iter().any(|process| os::has_variable(process.pid, &self.sleeper_variable())));
    }

    fn sleeper_variable(&self) -> String {
        format!("SLEEPER={}", self.machine.root.display())
    }
}

impl Drop for Podman {
    fn drop(&mut self) {
        // The store belongs to other user ids, and podman keeps a process that holds them.
        let script = "podman rm -af -t0; podman unshare rm -rf ~/.local; kill $(<runtime/libpod/tmp/pause.pid)";
        let _ = output(&Spec::new(["bash", "-c", script], &self.machine.root, self.machine.env.clone()));
    }
}

const SLEEPER: &str = "SLEEPER=$ROOT setsid sleep 100 & echo 1 > started; sleep 100";

#[test]
fn the_client_gets_limits_and_names_but_no_values() {
    let dir = scratch();
    let mut machine = Machine::at(dir.path());
    // An engine that only prints its arguments.
    symlink("/bin/echo", dir.path().join("docker")).unwrap();
    machine.env.extend([("PATH".into(), dir.path().to_str().unwrap().into()), ("API_KEY".into(), "canary".into())]);
    let argv = stdout_of(&machine.step(&Workspace { memory: Some("4g".into()), ..workspace() }, "exit"));
    let tree = machine.work_tree();
    let mount = format!("--volume={0}:{0}:rw", tree.display());
    for option in ["--env=API_KEY", "--memory=4g", "--network=none", &mount] {
        assert!(argv.split(' ').any(|argument| argument == option), "{option} in {argv}");
    }
    assert!(!argv.contains("canary") && !argv.contains("--env=PATH"));
    assert!(argv.ends_with(&format!(" -- {IMAGE} bash -c exit\n")));
}

#[test]
fn a_missing_image_name_or_engine_is_named() {
    let dir = scratch();
    let mut machine = Machine::at(dir.path());
    machine.env.remove("PATH");
    let refusal = |workspace| machine.sandbox(&workspace, &machine.work_tree()).unwrap_err().message;
    assert!(refusal(Workspace { image: None, ..workspace() }).contains("needs an image"));
    assert!(refusal(workspace()).contains("needs podman or docker"));
}

#[test]
#[ignore = "needs podman"]
fn a_step_runs_in_the_container_with_its_input_and_environment() {
    let mut podman = Podman::new();
    podman.machine.env.insert("VALUE".into(), "two\nlines".into());
    let script = r#"cat > file; echo "$VALUE"; ls /sys/class/net; ls "$ROOT/checkout" -A
        touch ~/.agent/session ~/scratch; touch "$ROOT/checkout/.git/config"; exit 7"#;
    let spec = Spec { stdin: b"input".into(), ..contained(&podman.machine, script) };
    let ended = output(&spec).unwrap();
    let stderr = String::from_utf8_lossy(&ended.stderr);
    assert_eq!((ended.status, ended.stdout), (Status::Code(7), b"two\nlines\nlo\n.git\n".into()), "{stderr}");
    assert!(spec.sandbox.hint(&stderr).unwrap().contains(".git/config"), "{stderr}");
    let file = podman.machine.work_tree().join("file");
    assert_eq!(fs::read(&file).unwrap(), b"input");
    assert_eq!(file.metadata().unwrap().uid(), nix::unistd::geteuid().as_raw());
    assert_eq!(podman.on_host("cd; ls .agent; [ ! -e scratch ]"), "session\n");
    podman.assert_nothing_is_left();
}

#[test]
#[ignore = "needs podman"]
fn cancel_and_timeout_remove_the_container() {
    as_daemon(|_| {
        let podman = Podman::new();
        let spec = contained(&podman.machine, SLEEPER);
        let status = while_running(&spec, || assert_eq!(pid_in(&spec.cwd, "started"), 1));
        assert_eq!(status, Status::Cancelled);
        podman.assert_nothing_is_left();
        // These fall before, during and after the container's start.
        for millis in [0, 100, 200, 400, 1500] {
            let spec = Spec { timeout: Some(Duration::from_millis(millis)), ..spec.clone() };
            assert_eq!(output(&spec).unwrap().status, Status::TimedOut);
            podman.assert_nothing_is_left();
        }
    });
}

#[test]
#[ignore = "needs podman"]
fn the_next_daemon_removes_the_container_of_a_crashed_one() {
    if let Some(dir) = part() {
        let machine = podman_machine(&dir);
        init(&dir.join("state")).unwrap();
        stdout_of(&contained(&machine, SLEEPER));
    }
    let podman = Podman::new();
    let mut daemon = copy_of_this_test(&podman.machine.root).stdout(Stdio::null()).spawn().unwrap();
    pid_in(&podman.machine.work_tree(), "started");
    daemon.kill().unwrap();
    daemon.wait().unwrap();
    assert_eq!(podman.on_host("podman ps --quiet").lines().count(), 1);
    stop_leftovers(&podman.machine.root.join("state"));
    podman.assert_nothing_is_left();
}
