//! Starting, input and output, and the ways to stop.

use std::{cell::Cell, os::unix::fs::PermissionsExt};

use nix::sys::signal::{SigSet, Signal};

use super::*;
use crate::{
    config::Error,
    process::{run::run_with, watch::Gauges},
};

#[test]
fn the_streams_and_the_ending_are_reported() {
    let dir = scratch();
    let ended = output(&step(dir.path(), "echo out; echo err >&2; exit 3")).unwrap();
    assert_eq!(ended, Output { status: Status::Code(3), stdout: b"out\n".into(), stderr: b"err\n".into() });
    let killed = output(&step(dir.path(), "kill -9 $$")).unwrap().status;
    assert_eq!((killed.code(), killed.to_string().as_str()), (Some(137), "was killed by SIGKILL"));
}

#[test]
fn nothing_of_ours_is_inherited() {
    let dir = scratch();
    assert_eq!(stdout_of(&Spec::new(["env"], dir.path(), bare_env())), "PATH=/usr/bin:/bin\n");

    let _without_close_on_exec = nix::unistd::dup(std::io::stderr()).unwrap();
    assert_eq!(stdout_of(&step(dir.path(), "ls /proc/$$/fd; cat")), "0\n1\n2\n");

    // Rust programs ignore SIGPIPE. The signals above 31 that show as ignored are the C library's own.
    SigSet::from(Signal::SIGUSR1).thread_block().unwrap();
    let masks = stdout_of(&Spec::new(["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"], "/", bare_env()));
    let standard = |line: &str| u64::from_str_radix(&line[8..], 16).unwrap() & 0x7fff_ffff;
    assert_eq!(masks.lines().map(standard).collect::<Vec<_>>(), [0, 0]);

    stdout_of(&step(dir.path(), "read -a stat < /proc/$$/stat; [ ${stat[5]} = $$ ]"));
}

#[test]
fn a_failure_to_start_names_its_cause() {
    let dir = scratch();
    let failure = |spec: Spec| output(&spec).unwrap_err().to_string();
    let of = |argv: &[&str]| failure(Spec::new(argv, dir.path(), bare_env()));
    assert!(of(&["no-such-program"]).contains("PATH was /usr/bin:/bin"));
    assert!(of(&[]).contains("the command is empty"));
    assert!(of(&["echo", "a\0b"]).contains("NUL byte"));
    assert!(of(&["echo", &"x".repeat(4 << 20)]).contains("on stdin or in a file"));
    assert!(failure(Spec::new(["true"], "/", Env::new())).contains("PATH is not set"));
    assert!(failure(Spec::new(["true"], dir.path().join("gone"), bare_env())).contains("cannot enter"));

    stdout_of(&step(dir.path(), r"printf '#!/bin/sh\r\n' > script"));
    assert!(of(&["./script"]).contains("not an executable file"));
    fs::set_permissions(dir.path().join("script"), fs::Permissions::from_mode(0o755)).unwrap();
    assert!(of(&["./script"]).contains("CRLF"));
}

#[test]
fn a_relative_folder_on_path_starts_from_the_working_folder() {
    let dir = scratch();
    stdout_of(&step(dir.path(), "mkdir bin; ln -s /bin/echo bin/tool"));
    assert_eq!(stdout_of(&Spec::new(["tool", "x"], dir.path(), Env::from([("PATH".into(), "bin".into())]))), "x\n");
}

#[test]
fn a_large_input_passes_through_or_may_be_ignored() {
    let dir = scratch();
    let stdin: Vec<u8> = (0..5_000_000u32).map(|index| (index % 251) as u8).collect();
    let echoed = output(&Spec { stdin: stdin.clone(), ..step(dir.path(), "cat") }).unwrap();
    assert!(echoed.stdout == stdin);
    assert_eq!(stdout_of(&Spec { stdin, ..step(dir.path(), "exec <&-; echo done") }), "done\n");
}

#[test]
fn a_secret_printed_in_two_chunks_is_masked() {
    let dir = scratch();
    let script = "printf 'is can'; until [ -e seen ]; do sleep 0.01; done; printf 'ary-123, not can'";
    let spec = Spec { secrets: Secrets::new(&Env::new(), ["canary-123"]), ..step(dir.path(), script) };
    let mut seen = Vec::new();
    let mut sink = OnOutput(|chunk: &[u8]| {
        seen.extend_from_slice(chunk);
        fs::write(dir.path().join("seen"), "").unwrap();
        Ok(Flow::Continue)
    });
    run(&spec, &Cancel::new(), &mut sink).unwrap();
    assert_eq!(seen, b"is ***, not can");
}

#[test]
fn a_stopped_process_gets_sigterm_first_and_is_still_heard() {
    let dir = scratch();
    let script = "trap 'echo saved; exit 0' TERM; echo result; while :; do sleep 0.01; done 2>&-";
    for flow in [Flow::Stop, Flow::StopAfter(Duration::from_millis(20))] {
        let mut seen = Vec::new();
        let mut sink = OnOutput(|chunk: &[u8]| {
            seen.extend_from_slice(chunk);
            Ok(flow)
        });
        assert_eq!(run(&step(dir.path(), script), &Cancel::new(), &mut sink).unwrap().status, Status::Stopped);
        assert_eq!(seen, b"result\nsaved\n");
    }
}

#[test]
fn a_process_that_ends_within_its_grace_keeps_its_code() {
    let dir = scratch();
    let mut sink = OnOutput(|_: &[u8]| Ok(Flow::StopAfter(Duration::MAX)));
    assert_eq!(run(&step(dir.path(), "echo x; exit 4"), &Cancel::new(), &mut sink).unwrap().status, Status::Code(4));
}

#[test]
fn a_failing_sink_ends_the_process() {
    let dir = scratch();
    let mut sink = OnOutput(|_: &[u8]| Err(Error::system("the disk is full")));
    let error = run(&step(dir.path(), "echo $$ > pid; echo x; sleep 100"), &Cancel::new(), &mut sink).unwrap_err();
    assert_eq!(error.message, "the disk is full");
    assert_eq!(os::process(pid_in(dir.path(), "pid")), None);
}

#[test]
fn nothing_starts_once_cancelled() {
    let (dir, cancel) = (scratch(), Cancel::new());
    cancel.cancel();
    assert_eq!(output_until(&step(dir.path(), "touch ran"), &cancel).unwrap().status, Status::Cancelled);
    assert!(!dir.path().join("ran").exists());
}

#[test]
fn output_past_the_limit_never_passes() {
    let dir = scratch();
    let gauges = Gauges { output_bytes: 1000, ..Gauges::default() };
    let mut sink = OnOutput(|_: &[u8]| Ok(Flow::Continue));
    let mut status = |script| run_with(&step(dir.path(), script), &Cancel::new(), &mut sink, gauges).unwrap().status;
    assert_eq!(status("yes >&2"), Status::OutputLimit);
    assert_eq!(status("head -c 1001 /dev/zero"), Status::OutputLimit);
    assert_eq!(status("head -c 1000 /dev/zero"), Status::Code(0));
}

/// Bears two lengths of silence, and stops the process at the second.
struct Impatient {
    lengths: [Duration; 2],
    told: Vec<Duration>,
}

impl Sink for Impatient {
    fn output(&mut self, _: Stream, _: &[u8]) -> Result<Flow> {
        Ok(Flow::Continue)
    }

    fn patience(&self) -> Option<Duration> {
        self.lengths.get(self.told.len()).copied()
    }

    fn silent(&mut self, length: Duration) -> Result<Flow> {
        self.told.push(length);
        Ok(if self.told.len() == 2 { Flow::Stop } else { Flow::Continue })
    }
}

#[test]
fn silence_is_reported_at_each_length_asked_for() {
    let dir = scratch();
    let mut sink = Impatient { lengths: [10, 30].map(Duration::from_millis), told: Vec::new() };
    assert_eq!(run(&step(dir.path(), "sleep 100"), &Cancel::new(), &mut sink).unwrap().status, Status::Stopped);
    assert!(sink.told[0] >= sink.lengths[0] && sink.told[1] >= sink.lengths[1]);
}

#[test]
fn only_time_on_the_waking_clock_counts() {
    let dir = scratch();
    let (start, limit) = (Instant::now(), Duration::from_millis(10));

    // Asleep: the world moves on to many times the limits, while the clock stands still.
    let spec = Spec { timeout: Some(limit), ..step(dir.path(), "sleep 0.2") };
    let mut sink = Impatient { lengths: [limit; 2], told: Vec::new() };
    let exit = run_with(&spec, &Cancel::new(), &mut sink, Gauges { now: &|| start, ..Gauges::default() }).unwrap();
    assert_eq!((exit, sink.told), (Exit { status: Status::Code(0), elapsed: Duration::ZERO }, vec![]));

    // Awake: two hours pass on the clock alone.
    let (now, hours) = (Cell::new(start), Duration::from_secs(2 * 3600));
    let spec = Spec { timeout: Some(hours), ..step(dir.path(), "echo x; sleep 100") };
    let mut sink = OnOutput(|_: &[u8]| {
        now.set(start + hours);
        Ok(Flow::Continue)
    });
    let exit = run_with(&spec, &Cancel::new(), &mut sink, Gauges { now: &|| now.get(), ..Gauges::default() }).unwrap();
    assert_eq!(exit, Exit { status: Status::TimedOut, elapsed: hours });
}
