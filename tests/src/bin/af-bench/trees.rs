//! What the boundary and a worktree cost on a large repository, against git itself.

use std::{
    cell::Cell,
    path::PathBuf,
    time::{Duration, Instant},
};

use af_tests::home::{Home, Repo, write};
use afd::{
    config::Workspace,
    tree::{Checkout, Repository, Supervision, Tracker},
};
use jiff::Timestamp;

use crate::{
    report::Report,
    timing::{Trial, flush_disk, median, medians, time, until_event},
};

const FILES: usize = 100_000;
const STEPS: usize = 12;

pub fn filled<'a>(home: &'a Home, name: &str, files: usize) -> Repo<'a> {
    let repo = home.repo(name, &[]);
    for file in 0..files {
        repo.write(&path_of(file), &format!("// file {file}\nfn answer() -> u32 {{\n    {file}\n}}\n"));
    }
    repo.git(&["config", "gc.auto", "0"]);
    repo.commit("Fill");
    repo.git(&["repack", "-adq"]);
    repo
}

fn path_of(file: usize) -> String {
    format!("d{}/e{}/f{file}.rs", file / 2000, file / 20)
}

pub fn measure(report: &mut Report) {
    let home = Home::new();
    let repo = filled(&home, "big", FILES);
    home.agent("echo \"$AF_TURN $AF_STEP\" >> d0/e0/f0.rs; succeed", "");
    let agent = r#"run.agent("edit", "engineer", why = "Measure the boundary", prompt = "Go")"#;
    let steps = format!(
        "def workflow(run):\n    for _ in range({STEPS}):\n        {agent}\n    return run.verdict(True, \"it ran\")\n"
    );
    home.workflow("edits.star", &steps);
    home.start_daemon(&[]);

    let (number, mut further, mut worktree) = (Cell::new(0), Vec::new(), PathBuf::new());
    let by_git = || {
        number.set(number.get() + 1);
        flush_disk();
        let branch = format!("b{}", number.get());
        time(
            home.command("git")
                .current_dir(&repo.dir)
                .args(["worktree", "add", "-q", "-b", &branch])
                .arg(home.path(&branch)),
        )
    };
    let by_us = || {
        flush_disk();
        let began = Timestamp::now();
        let ran = repo.afctl(&["run", "edits", "--json"]).ok();
        worktree = ran.json()["worktree"].as_str().expect("it has a worktree").into();
        let (starts, ends) = (home.events(&ran.id(), "attempt_started"), home.events(&ran.id(), "attempt_finished"));
        // From one agent's start to the next one's, less the agent's own time.
        further.extend((1..STEPS - 1).map(|step| {
            let own = Duration::from_millis(ends[step]["work_ms"].as_u64().expect("it took time"));
            until_event(began, &starts[step + 1]) - until_event(began, &starts[step]) - own
        }));
        until_event(began, &starts[0])
    };
    let times = medians(3, &mut [Box::new(by_git), Box::new(by_us)]);
    report.ratio("First step of a worktree run on 100,000 files", times[1], ("git worktree add", times[0]), Some(1.2));

    let workspace = Workspace::detected(&repo.dir);
    let base = Repository::discover(&repo.dir).expect("a repository").resolve_base(None).expect("a base");
    let checkout = Checkout::prepare(&workspace, "scan", &home.path("scan"), &base, &home.env, &Supervision::default());
    let checkout = checkout.expect("a worktree");
    let mut tracker = Tracker::open(&checkout, &workspace, &home.path("store"), &home.env).expect("a tracker");
    let scan: Trial = Box::new(|| {
        number.set(number.get() + 1);
        (0..10).for_each(|file| write(&checkout.root.join(path_of(file * 9973)), number.get().to_string()));
        let began = Instant::now();
        tracker.snapshot().expect("a snapshot");
        began.elapsed()
    });
    // Git's index is brought up to date first, so that git is timed at its best.
    let git = |arguments: &[&str]| time(home.command("git").current_dir(&worktree).args(arguments));
    git(&["status"]);
    flush_disk();
    let times = medians(11, &mut [Box::new(|| git(&["status", "--porcelain", "-uall"])), scan]);
    report.ratio("One boundary scan of 100,000 files", times[1], ("git status", times[0]), Some(0.5));
    report.ratio("Overhead of a further agent step there", median(further), ("git status", times[0]), Some(1.0));
}
