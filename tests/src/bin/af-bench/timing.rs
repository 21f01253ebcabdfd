//! Taking times and sizes.

use std::{
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use af_tests::home::{Home, read};
use jiff::Timestamp;
use serde_json::Value;

/// One sample of something.
pub type Trial<'a> = Box<dyn FnMut() -> Duration + 'a>;

/// From start to exit. It must succeed.
pub fn time(command: &mut Command) -> Duration {
    let began = Instant::now();
    let output = command.stdout(Stdio::null()).output().expect("the command starts");
    let took = began.elapsed();
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    took
}

pub fn afctl<'a>(home: &'a Home, arguments: &'a [&'a str]) -> Trial<'a> {
    Box::new(move || time(&mut home.afctl_command(arguments)))
}

/// The median of each trial. They take turns, after one round to warm up, so that a slow spell hits them alike.
pub fn medians(rounds: usize, trials: &mut [Trial]) -> Vec<Duration> {
    let mut samples = vec![Vec::new(); trials.len()];
    for _ in 0..=rounds {
        trials.iter_mut().zip(&mut samples).for_each(|(trial, samples)| samples.push(trial()));
    }
    samples.into_iter().map(|samples| median(samples[1..].to_vec())).collect()
}

pub fn median(mut samples: Vec<Duration>) -> Duration {
    samples.sort();
    samples[samples.len() / 2]
}

/// From `since` to an event of a trace.
pub fn until_event(since: Timestamp, event: &Value) -> Duration {
    let at: Timestamp = event["at"].as_str().and_then(|at| at.parse().ok()).expect("an event has a time");
    at.duration_since(since).unsigned_abs()
}

/// A line of /proc/PID/status, such as `VmRSS`, in megabytes.
pub fn megabytes(pid: u32, field: &str) -> f64 {
    let status = read(format!("/proc/{pid}/status"));
    let kilobytes =
        status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1)?.parse::<f64>().ok());
    kilobytes.expect("the field is there") * 1024.0 / 1e6
}

/// Processor time, over the threads that a process has now.
pub fn cpu_time(pid: u32) -> Duration {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).expect("the process lives").flatten();
    let nanoseconds = |text: String| text.split(' ').next()?.parse::<u64>().ok();
    Duration::from_nanos(
        threads.filter_map(|thread| nanoseconds(std::fs::read_to_string(thread.path().join("schedstat")).ok()?)).sum(),
    )
}

/// Keeps the writes of one trial from being paid for by the next.
pub fn flush_disk() {
    nix::unistd::sync();
}
