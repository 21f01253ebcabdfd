//! What stored runs cost those who do not ask for them.

use std::time::Instant;

use af_tests::home::{Home, wait_for};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::{
    engine::Shape,
    report::Report,
    timing::{Trial, afctl, flush_disk, medians},
};

/// A home with this many finished runs of `workflow`, and its daemon up.
pub fn with_runs(home: Home, workflow: &str, runs: usize) -> Home {
    home.start_daemon(&[]);
    (0..runs)
        .for_each(|run| home.request(&run.to_string(), &json!({"workflow": workflow, "input": format!("job {run}")})));
    for _ in 0..runs.div_ceil(1000) {
        let finished = || home.json(&["daemon", "status"])["lanes"]["finished"].as_u64().unwrap_or(0) as usize;
        let before = finished();
        wait_for("more runs to finish", || (finished() >= runs.min(before + 1000)).then_some(()));
    }
    home
}

pub fn measure(report: &mut Report) {
    let homes = [10, 10_000].map(|runs| {
        let home = Home::new();
        home.workflow("one.star", &Shape::chain(1).script());
        with_runs(home, "one", runs)
    });
    flush_disk();
    let mut compare = |work: &str, rounds, trial: &dyn Fn(&Home) -> Trial| {
        let times = medians(rounds, &mut [trial(&homes[0]), trial(&homes[1])]);
        report.ratio(&format!("{work} with 10,000 stored runs"), times[1], ("with 10", times[0]), Some(1.5));
    };
    compare("list", 41, &|home| afctl(home, &["list"]));
    compare("status", 41, &|home| afctl(home, &["status", "last"]));
    compare("Daemon start", 11, &|home| {
        Box::new(|| {
            home.signal_daemon(Signal::SIGTERM);
            let began = Instant::now();
            home.start_daemon(&[]);
            home.afctl(&["status", "last"]).ok();
            began.elapsed()
        })
    });
}
