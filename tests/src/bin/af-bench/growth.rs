//! Whether ten times the job takes no more than ten times as long.

use std::{
    fs,
    time::{Duration, Instant},
};

use af_tests::home::{Home, write};
use nix::sys::signal::Signal;

use crate::{
    engine::Shape,
    history::with_runs,
    report::Report,
    timing::{Trial, afctl, median, medians, time},
    trees,
};

/// Ten, with room for noise.
const LINEAR: f64 = 12.0;

type Timings = Vec<(&'static str, Duration)>;
/// Times some commands on a job of the given size.
type Job = fn(usize) -> Timings;

pub fn measure(report: &mut Report) {
    let jobs: [(&str, usize, Job); 5] = [
        ("steps", 1000, long_run),
        ("changed files", 500, wide_change),
        ("runs", 200, many_runs),
        ("items", 100, batch),
        ("worktrees", 10, prune),
    ];
    for (unit, usual, job) in jobs {
        for ((work, small), (_, large)) in job(usual).into_iter().zip(job(10 * usual)) {
            report.ratio(
                &format!("{work}, {} {unit}", 10 * usual),
                large,
                (&format!("with {usual}"), small),
                Some(LINEAR),
            );
        }
    }
}

fn timed(work: &'static str, trial: Trial) -> (&'static str, Duration) {
    (work, medians(3, &mut [trial])[0])
}

fn long_run(steps: usize) -> Timings {
    let home = Home::new();
    // The last step fails, so that each resume replays all the others and runs it again.
    let last = "    run.command(\"last\", \"false\", why = \"End in a failure\", check = True)\n    return";
    home.workflow("long.star", &Shape::chain(steps).script().replace("    return", last));
    home.afctl(&["run", "long"]).exits(1);
    let mut edits = 0;
    let validate = || {
        // An unchanged file would be answered from the daemon's memory.
        edits += 1;
        home.workflow("graph.yaml", &format!("# {edits}\n{}", Shape::chain(steps).graph()));
        time(&mut home.afctl_command(&["validate", "graph"]))
    };
    let resume = || {
        let began = Instant::now();
        home.afctl(&["resume", "last", "--json"]).exits(1);
        began.elapsed()
    };
    let tail = || {
        let began = Instant::now();
        assert!(home.afctl(&["tail", "last", "--json"]).stdout.lines().count() > steps);
        began.elapsed()
    };
    let verify = timed("verify", afctl(&home, &["verify", "last"]));
    vec![
        timed("validate", Box::new(validate)),
        timed("resume", Box::new(resume)),
        timed("tail", Box::new(tail)),
        verify,
    ]
}

fn wide_change(files: usize) -> Timings {
    let home = Home::new();
    let repo = trees::filled(&home, "app", files);
    let edit = r#"run.command("edit", "find . -name '*.rs' | xargs sed -i s/u32/u64/", why = "Touch every file")"#;
    home.workflow("wide.star", &format!("def workflow(run):\n    return run.verdict({edit}.ok, \"it ran\")\n"));
    let run = time(home.afctl_command(&["run", "wide"]).current_dir(&repo.dir));
    vec![
        ("run", run),
        timed("review", afctl(&home, &["review", "last"])),
        timed("diff", afctl(&home, &["diff", "last"])),
    ]
}

fn many_runs(runs: usize) -> Timings {
    let home = Home::new();
    home.agent("succeed", "");
    let ask = r#"run.agent("ask", "scout", why = "Have something to pay for", prompt = "Go")"#;
    home.workflow(
        "one.star",
        &format!("WORKSPACE = False\ndef workflow(run):\n    {ask}\n    return run.verdict(True, \"it ran\")\n"),
    );
    let home = with_runs(home, "one", runs);
    let rebuild = || {
        home.signal_daemon(Signal::SIGTERM);
        fs::remove_file(home.af("trace.db")).expect("there is a database");
        let began = Instant::now();
        home.start_daemon(&[]);
        home.afctl(&["status", "last"]).ok();
        began.elapsed()
    };
    let cost = timed("cost", afctl(&home, &["cost", "--by", "day"]));
    vec![
        cost,
        timed("verify", afctl(&home, &["verify"])),
        timed("du", afctl(&home, &["du"])),
        timed("rebuild", Box::new(rebuild)),
    ]
}

fn batch(items: usize) -> Timings {
    let home = Home::new();
    home.workflow("one.yaml", &Shape::chain(1).graph());
    write(&home.path("home/items.txt"), (0..items).map(|item| format!("item {item}\n")).collect::<String>());
    vec![timed("batch", afctl(&home, &["batch", "one", "--inputs", "items.txt"]))]
}

fn prune(worktrees: usize) -> Timings {
    let home = Home::new();
    let repo = trees::filled(&home, "app", 100);
    home.workflow("nothing.star", &Shape::chain(1).script());
    let prune = |_| {
        (0..worktrees).for_each(|_| drop(repo.afctl(&["run", "nothing", "-w", "."]).ok()));
        time(&mut home.afctl_command(&["prune", "--yes"]))
    };
    vec![("prune", median((0..3).map(prune).collect()))]
}
