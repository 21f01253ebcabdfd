//! Kills the daemon over and over under a mixed load, and then audits what the runs did.

mod audit;
mod workload;

use std::{
    collections::BTreeMap,
    env, fs,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use af_tests::home::{Home, wait_for};
use audit::Audit;
use nix::sys::signal::Signal;
use workload::Person;

use crate::rig::*;

/// Each named point, and how many passes it may be given before it kills.
const POINTS: [(&str, u32); 19] = [
    ("before-sync", 12),
    ("after-sync", 12),
    ("before-replace", 6),
    ("after-replace", 6),
    ("after-claim", 1),
    ("before-bundle-rename", 2),
    ("after-bundle-rename", 2),
    ("before-unclaim", 1),
    ("in-worktree", 1),
    ("after-worktree", 1),
    ("before-save", 1),
    ("in-rollback", 1),
    ("after-rollback", 1),
    ("before-branch-move", 1),
    ("after-branch-move", 1),
    ("after-commit", 1),
    ("after-child", 1),
    ("before-finish", 8),
    ("after-settle", 2),
];

/// How long a daemon gets to reach its point, before it is killed wherever it is.
const PATIENCE: Duration = Duration::from_secs(3);

#[test]
fn killed_anywhere_the_daemon_loses_and_repeats_nothing() {
    let seed = env::var("AF_CHAOS_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (kills, longest_life) = sized((2 * POINTS.len(), 400), (1000, 200));
    let mut random = fastrand::Rng::with_seed(seed);
    let home = home();
    let repo = workload::install(&home);
    let (mut person, mut audit) = (Person::new(&home, random.fork()), Audit::new(&home));
    let mut deaths: BTreeMap<&str, u32> = BTreeMap::new();

    let began = Instant::now();
    for kill in 0..kills {
        let (point, passes) = POINTS[kill / 2 % POINTS.len()];
        let (armed, life) = match kill % 2 {
            0 => (format!("{point}:{}", random.u32(1..=passes)), PATIENCE),
            _ => (String::new(), Duration::from_millis(random.u64(..longest_life))),
        };
        home.start_daemon(&[("AF_CRASH_AT", &armed)]);
        let is_dead = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                while !is_dead.load(Ordering::Relaxed) {
                    person.attend(true);
                }
            });
            let born = Instant::now();
            while born.elapsed() < life && !home.daemon_has_ended() {
                thread::sleep(Duration::from_millis(1));
            }
            let at_its_point = home.daemon_has_ended();
            home.signal_daemon(Signal::SIGKILL);
            is_dead.store(true, Ordering::Relaxed);
            assert!(!at_its_point || !armed.is_empty(), "the daemon died by itself");
            *deaths.entry(if at_its_point { point } else { "a random moment" }).or_default() += 1;
        });
        audit.after_kill();
        // Now and then the database goes down with the daemon.
        if random.u32(..50) == 0 {
            let _ = fs::remove_file(home.af("trace.db"));
        }
    }

    home.start_daemon(&[]);
    wait_for("every run to end", || person.attend(false).then_some(()));
    let runs = audit.at_the_end(&person, &repo);
    println!("seed {seed}: {kills} kills over {runs} runs in {:.0?}, at {deaths:?}", began.elapsed());
    assert!(sized(true, POINTS.iter().all(|(point, _)| deaths.contains_key(point))), "a point was never reached");
}

fn run_ids(home: &Home) -> Vec<String> {
    fs::read_dir(home.af("runs"))
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect()
}
