//! No descendant outlives its step, and nothing else is touched.

use std::{
    net::{TcpListener, TcpStream},
    process::Stdio,
};

use super::*;

/// `leave NAME [WRAPPER...]` orphans a sleeper that holds the step's pipes, and waits until its pid is in the file NAME.
const LEAVE: &str = r#"leave() {
    ("${@:2}" /bin/sh -c 'echo $$ > "$0"; exec /bin/sleep 100' "$1" &)
    until [ -s "$1" ]; do sleep 0.01; done
}"#;

fn leaving(dir: &Path, script: &str) -> Spec {
    step(dir, &format!("{LEAVE}\n{script}"))
}

#[test]
fn without_init_the_session_and_the_variable_find_leftovers() {
    let dir = scratch();
    stdout_of(&leaving(dir.path(), "leave plain; leave detached setsid; leave emptied env -i"));
    for name in ["plain", "detached", "emptied"] {
        assert!(!is_alive(pid_in(dir.path(), name)), "{name}");
    }
}

#[test]
fn output_that_trails_the_main_process_is_kept() {
    let dir = scratch();
    assert_eq!(stdout_of(&step(dir.path(), "exec > >(tac); echo 1; echo 2")), "2\n1\n");
}

#[test]
fn a_background_flood_does_not_keep_the_step_alive() {
    let dir = scratch();
    let mut sink = OnOutput(|_: &[u8]| Ok(Flow::Continue));
    assert_eq!(run(&step(dir.path(), "yes & exit 5"), &Cancel::new(), &mut sink).unwrap().status, Status::Code(5));
}

#[test]
fn a_normal_exit_leaves_nothing_and_spares_other_steps() {
    as_daemon(|dir| {
        while_running(&leaving(dir, "leave other setsid env -i; sleep 100"), || {
            let other = pid_in(dir, "other");
            stdout_of(&leaving(dir, "leave hidden setsid env -i; trap '' TERM; leave stubborn setsid env -i"));
            assert_eq!(["hidden", "stubborn"].map(|name| os::process(pid_in(dir, name))), [None, None]);
            assert!(is_alive(other));
        });
        assert_eq!(os::process(pid_in(dir, "other")), None);
    });
}

#[test]
fn cancel_and_timeout_leave_nothing() {
    as_daemon(|dir| {
        let spec = leaving(dir, "trap '' TERM; leave hidden setsid env -i; echo $$ > main; while :; do sleep 1; done");
        assert_eq!(while_running(&spec, || assert!(is_alive(pid_in(dir, "main")))), Status::Cancelled);
        let forker = step(dir, "while :; do (setsid env -i /bin/sleep 100 &); sleep 0.01; done");
        let spec = Spec { timeout: Some(Duration::from_millis(200)), ..forker };
        assert_eq!(output(&spec).unwrap().status, Status::TimedOut);
        let children: Vec<_> = os::processes().into_iter().filter(|process| process.parent == os::own_pid()).collect();
        assert_eq!(children, []);
    });
}

#[test]
fn an_orphan_that_dies_during_its_step_is_reaped() {
    as_daemon(|dir| {
        let script = "leave server setsid; kill $(<server); while kill -0 $(<server); do sleep 0.01; done";
        stdout_of(&leaving(dir, script));
    });
}

#[test]
fn only_the_processes_of_steps_are_step_processes() {
    let persons = std::os::unix::process::parent_id() as i32;
    as_daemon(|dir| {
        let notice = Spec { owner: None, ..leaving(dir, "leave browser setsid env -i") };
        stdout_of(&notice);
        let browser = pid_in(dir, "browser");
        while_running(&leaving(dir, "leave hidden setsid env -i; echo $$ > main; sleep 100"), || {
            assert!(is_step_process(pid_in(dir, "main")) && is_step_process(pid_in(dir, "hidden")));
            assert!(!is_step_process(browser) && !is_step_process(persons) && !is_step_process(os::own_pid()));
        });
        while_running(&Spec { owner: None, ..step(dir, "sleep 100 & echo $! > notice; wait") }, || {
            assert!(!is_step_process(pid_in(dir, "notice")));
        });
        assert_eq!(stop_leftovers(dir), 0);
        assert!(is_alive(browser));
        os::signal(&os::process(browser).unwrap(), nix::sys::signal::Signal::SIGKILL);
    });
}

#[test]
fn a_steps_connection_is_told_from_a_persons() {
    as_daemon(|dir| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let local = listener.local_addr().unwrap();
        while_running(&step(dir, &format!("exec 3<>/dev/tcp/127.0.0.1/{}; exec sleep 100", local.port())), || {
            let (_steps, peer) = listener.accept().unwrap();
            assert!(is_step_connection(peer, local));
            let persons = TcpStream::connect(local).unwrap();
            let (_accepted, peer) = listener.accept().unwrap();
            assert!(!is_step_connection(peer, local));
            drop(persons);
            assert!(is_step_connection(peer, local));
        });
    });
}

#[test]
fn after_a_crash_only_that_folders_steps_are_stopped() {
    if let Some(dir) = part() {
        init(&dir).unwrap();
        let script = "leave hidden setsid env -i; echo $$ > main; exec env -i /bin/sleep 100";
        stdout_of(&leaving(&dir, script));
    }
    let (crashed, other) = (scratch(), scratch());
    let pids = [crashed.path(), other.path()].map(|dir| {
        let mut daemon = copy_of_this_test(dir).stdout(Stdio::null()).spawn().unwrap();
        let pids = ["main", "hidden"].map(|name| pid_in(dir, name));
        daemon.kill().unwrap();
        daemon.wait().unwrap();
        pids
    });
    assert!(!is_step_process(pids[1][0]));
    assert_eq!(stop_leftovers(crashed.path()), 2);
    assert_eq!(pids.map(|pids| pids.map(is_alive)), [[false; 2], [true; 2]]);
    assert_eq!(stop_leftovers(other.path()), 2);
}

#[test]
fn a_reused_pid_is_not_signalled() {
    let dir = scratch();
    let status = while_running(&step(dir.path(), "echo $$ > pid; exec sleep 100"), || {
        let present = os::process(pid_in(dir.path(), "pid")).unwrap();
        os::signal(&os::Process { started: present.started - 1, ..present }, nix::sys::signal::Signal::SIGKILL);
        os::signal(&present, nix::sys::signal::Signal::SIGTERM);
        wait_until(|| os::process(present.pid).is_none());
    });
    assert_eq!(status, Status::Signal(libc::SIGTERM));
}
