//! `sandbox: container` through the daemon. `.ci/containers` runs these with rootless podman.

use std::{fs, os::unix::fs::MetadataExt};

use af_tests::home::{Home, Ran, read, wait_for};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::rig::*;

/// Makes a store under the scratch HOME, and in it an image of bash and busybox.
const BUILD_IMAGE: &str = r#"set -e
mkdir -p -m 700 "$XDG_RUNTIME_DIR" ~/.config/containers; mkdir -p image/bin image/usr/bin
printf '[engine]\nruntime="runc"\ncgroup_manager="cgroupfs"\nevents_logger="none"\n' > ~/.config/containers/containers.conf
printf '[storage]\ndriver="vfs"\n' > ~/.config/containers/storage.conf
cp "$(command -v busybox)" "$(command -v bash)" image/bin
cp --parents $(ldd image/bin/bash | grep -o '/[^ ]*') image
for tool in cat ls sleep setsid touch; do ln -s busybox image/bin/$tool; done
tar -C image -c . | podman import - localhost/app"#;

struct Podman(Home);

impl Podman {
    fn new() -> Self {
        let mut home = home();
        home.env.insert("XDG_RUNTIME_DIR".into(), home.path("runtime").display().to_string());
        home.config(
            "defaults: {adapter: command, command: [bash, agent.sh]}\nworkspaces:\n  app: {path: $ROOT/app, \
             protected: [tests], sandbox: container, image: localhost/app, network: false}",
        );
        let podman = Self(home);
        podman.on_host(BUILD_IMAGE);
        podman
    }

    fn on_host(&self, script: &str) -> String {
        Ran::of(self.0.command("bash").args(["-c", script])).ok().stdout
    }

    fn containers(&self) -> usize {
        self.on_host("podman ps --all --quiet").lines().count()
    }
}

impl Drop for Podman {
    fn drop(&mut self) {
        // The store belongs to other user ids, and podman keeps a process that holds them.
        let script = "afctl daemon stop; podman rm -af -t0; podman unshare rm -rf ~/.local
            kill $(<$XDG_RUNTIME_DIR/libpod/tmp/pause.pid)";
        let _ = self.0.command("bash").args(["-c", script]).output();
    }
}

#[test]
#[ignore = "needs podman"]
fn commands_and_agents_work_in_a_container_inside_the_boundary() {
    let podman = Podman::new();
    let (home, repo) = (&podman.0, app(&podman.0));
    repo.write("agent.sh", r#"cat > src/prompt; echo '{"status": "success", "summary": "done"}'"#);
    repo.commit("Add an agent");

    let input = format!("ls /sys/class/net > src/net; touch {}/new; true", repo.dir.display());
    let receipt = run(home, "sh", &input, 0);
    assert_eq!(repo.git(&["show", &format!("{}:src/net", text(&receipt["branch"]))]), "lo");
    assert_eq!(fs::metadata(in_worktree(&receipt, "src/net")).unwrap().uid(), repo.dir.metadata().unwrap().uid());
    assert!(!repo.dir.join("new").exists());
    assert_eq!(home.json(&["review", "last"])["steps"][0]["history"][0]["protection"], "container");

    has(&json!(read(in_worktree(&run(home, "act", "Say hello", 0), "src/prompt"))), "Say hello");
    let overstepped = run(home, "sh", "echo x > tests/golden.txt", 1);
    assert_eq!(read(in_worktree(&overstepped, "tests/golden.txt")), "golden\n");
    assert_eq!(podman.containers(), 0);
}

#[test]
#[ignore = "needs podman"]
fn a_kill_a_timeout_and_a_crash_each_leave_no_container() {
    let podman = Podman::new();
    let home = &podman.0;
    home.start_daemon(&[]);
    let held = start_held(home, "sh", "setsid sleep 600 &");
    assert_eq!(podman.containers(), 1);
    assert_eq!(home.json(&["kill", &held])["state"], "killed");
    assert_eq!(podman.containers(), 0);

    script(home, "slow", "run.command('slow', 'sleep 600', why = 'Outstay the limit', timeout = 3)");
    has(&run(home, "slow", "x", 1)["reason"], "timed out");
    assert_eq!(podman.containers(), 0);

    start_held(home, "sh", "");
    home.afctl(&["pause"]).ok();
    home.signal_daemon(Signal::SIGKILL);
    assert_eq!(podman.containers(), 1);
    home.start_daemon(&[]);
    wait_for("the container to go", || (podman.containers() == 0).then_some(()));
}
