//! The daemon's own long-lived children.

use std::{
    hint,
    io::{BufRead, BufReader, PipeReader, Read, Write},
};

use super::*;

/// Starts a copy of the present test as an evaluator.
fn evaluator() -> (Piped, PipeReader) {
    let (child, _, stdout) = spawn_piped(&Spec::new(this_test(), "/", Env::from([(PART.into(), "/".into())]))).unwrap();
    (child, stdout)
}

fn spin() -> ! {
    loop {
        hint::spin_loop();
    }
}

#[test]
fn a_piped_child_converses_and_is_reaped_when_dropped() {
    let spec = Spec::new(["sh", "-c", "read line; echo $$; sleep 100"], "/", bare_env());
    let (child, mut stdin, stdout) = spawn_piped(&spec).unwrap();
    stdin.write_all(b"who?\n").unwrap();
    let pid = BufReader::new(stdout).lines().next().unwrap().unwrap().parse().unwrap();
    assert!(is_alive(pid));
    drop(child);
    wait_until(|| os::process(pid).is_none());
}

#[test]
fn a_busy_child_dies_with_its_reader() {
    if part().is_some() {
        confine_self(1 << 30).unwrap();
        allow_cpu(20).unwrap();
        println!("confined");
        spin();
    }
    let (child, stdout) = evaluator();
    assert!(BufReader::new(stdout).lines().any(|line| line.unwrap().ends_with("confined")));
    assert_eq!(child.wait().unwrap(), Status::Signal(libc::SIGKILL));
}

#[test]
fn a_confined_child_is_held_to_its_memory_and_processor_time() {
    if part().is_some() {
        confine_self(1 << 30).unwrap();
        eprint!("refused: {}", Vec::<u8>::new().try_reserve(2 << 30).is_err());
        allow_cpu(0).unwrap();
        spin();
    }
    let (child, _stdout) = evaluator();
    assert_eq!(child.wait().unwrap(), Status::Signal(libc::SIGXCPU));
    let mut last_words = String::new();
    (&child.stderr).read_to_string(&mut last_words).unwrap();
    assert_eq!(last_words, "refused: true");
}

#[test]
fn the_inhibitor_lives_as_long_as_its_guard() {
    let dir = scratch();
    let stand_in = format!("#!/bin/sh\ncd {:?}; echo \"$@\" > argv; echo $$ > pid; shift 3; exec \"$@\"", dir.path());
    stdout_of(&Spec { stdin: stand_in.into(), ..step(dir.path(), "cat > systemd-inhibit; chmod +x systemd-inhibit") });
    let guard = KeepAwake::hold(Env::from([("PATH".into(), format!("{}:/bin", dir.path().display()))]));
    let pid = pid_in(dir.path(), "pid");
    assert!(is_alive(pid) && fs::read_to_string(dir.path().join("argv")).unwrap().starts_with("--what=sleep "));
    drop(guard);
    wait_until(|| os::process(pid).is_none());
}
