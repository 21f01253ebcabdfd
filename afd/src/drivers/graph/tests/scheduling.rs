use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;
use crate::config::Workspace;

/// A step as the test means it, apart from how it is written.
struct Planned {
    needs: Vec<usize>,
    fails: bool,
    /// Its `when` is false.
    declines: bool,
}

/// A graph that uses every way to depend.
fn random_graph(rng: &mut Rng, workers: usize) -> (String, Vec<Planned>) {
    let mut source = format!("model: m\nworkers: {workers}\nsteps:\n");
    let mut plan = Vec::new();
    for at in 0..rng.usize(1..25) {
        let (mut keys, mut needs, mut declines) = (Vec::new(), Vec::new(), false);
        if at == 0 || rng.u8(..4) > 0 {
            needs.extend((0..at).filter(|_| rng.usize(..at + 1) == 0));
            keys.push(format!(
                "needs: [{}]",
                needs.iter().map(|need| format!("s{need}")).collect::<Vec<_>>().join(",")
            ));
        } else {
            needs.push(at - 1);
        }
        let earlier = rng.usize(..at.max(1));
        let (work, need) = match rng.u8(..8) {
            0 if at > 0 => (format!("prompt: '{{step.s{earlier}}}'"), Some(earlier)),
            1 => ("prompt: '{prev}'".to_owned(), at.checked_sub(1)),
            2 if at > 0 => {
                declines = rng.bool();
                let op = if declines { "missing" } else { "exists" };
                (format!("cmd: x, from: s{earlier}, when: {{op: {op}, path: /}}"), Some(earlier))
            }
            _ => ("cmd: x".to_owned(), None),
        };
        keys.push(work);
        needs.extend(need);
        source += &format!("  - {{id: s{at}, {}}}\n", keys.join(", "));
        plan.push(Planned { needs, fails: rng.u8(..8) == 0, declines });
    }
    (source, plan)
}

fn expected_outcomes(plan: &[Planned]) -> Vec<Outcome> {
    plan.iter().fold(Vec::new(), |mut outcomes, step| {
        let runs = !step.declines && step.needs.iter().all(|need| outcomes[*need] == Outcome::Passed);
        outcomes.push(match (runs, step.fails) {
            (false, _) => Outcome::Skipped,
            (true, true) => Outcome::Failed,
            (true, false) => Outcome::Passed,
        });
        outcomes
    })
}

#[test]
fn order_workers_and_outcome_hold_on_random_graphs_under_any_timing() {
    let index = |request: &Request| request.id[1..].parse::<usize>().unwrap();
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let workers = rng.usize(1..=5);
        let (source, plan) = random_graph(&mut rng, workers);
        let folder = Folder::with(&source);
        let (workflow, expected) = (load(&folder.path).unwrap(), expected_outcomes(&plan));
        let mut first_requests = None;
        for _timing in 0..3 {
            let mut driver = start(&workflow, folder.context()).unwrap();
            let (mut outcomes, mut asked) = (vec![None; plan.len()], BTreeMap::new());
            let (mut running, mut finished) = (Vec::new(), Vec::new());
            let verdict = loop {
                let requests = match driver.advance(std::mem::take(&mut finished)).unwrap() {
                    Next::Verdict(verdict) => break verdict,
                    Next::Steps(requests) => requests,
                };
                for request in requests {
                    let needs_passed =
                        plan[index(&request)].needs.iter().all(|it| outcomes[*it] == Some(Outcome::Passed));
                    assert!(needs_passed || matches!(request.action, Action::Skip { .. }), "seed {seed}: too early");
                    assert!(asked.insert(index(&request), request.clone()).is_none(), "seed {seed}: asked twice");
                    running.push(request);
                }
                let is_left_waiting =
                    |at: usize| !asked.contains_key(&at) && plan[at].needs.iter().all(|it| outcomes[*it].is_some());
                assert!(running.len() <= workers, "seed {seed}: too many at once");
                assert!(
                    running.len() == workers || !(0..plan.len()).any(is_left_waiting),
                    "seed {seed}: a worker idles"
                );
                for _ in 0..rng.usize(1..=running.len()) {
                    let request = running.swap_remove(rng.usize(..running.len()));
                    let done = finish(&request, |it| if plan[index(it)].fails { failed() } else { passed("{}") });
                    outcomes[index(&request)] = Some(done.result.outcome);
                    finished.push(done);
                }
            };
            assert_eq!(outcomes.into_iter().flatten().collect::<Vec<_>>(), expected, "seed {seed}");
            assert_eq!(verdict.ok, !expected.contains(&Outcome::Failed), "seed {seed}");
            assert_eq!(first_requests.get_or_insert_with(|| asked.clone()), &asked, "seed {seed}");
        }
    }
}

#[test]
fn ready_steps_go_first_in_first_out() {
    let folder = Folder::with("workers: 1\nsteps: [{id: a, cmd: x}, {id: a2, cmd: x}, {id: b, needs: [], cmd: x}]");
    let (asked, _) = drive(&mut *folder.start(folder.context()).unwrap(), |_| passed(""));
    assert_eq!(asked.iter().map(|request| &request.id).collect::<Vec<_>>(), ["a", "b", "a2"]);
}

#[test]
fn a_chain_of_twenty_thousand_steps_runs() {
    let steps: String = (0..20_000).map(|at| format!("  - id: s{at}\n    cmd: echo x\n")).collect();
    let folder = Folder::with(&format!("steps:\n{steps}"));
    let (asked, verdict) = drive(&mut *folder.start(folder.context()).unwrap(), |_| passed("x\n"));
    assert_eq!((asked.len(), verdict.ok), (20_000, true));
}

#[test]
fn a_command_gets_its_variables_and_the_exact_input() {
    let folder = Folder::with("cwd: artifacts\nsteps: [{id: a, cmd: x, lock: db, sandbox: false, writes: [src]}]");
    fs::write(folder.path.join("given"), b"\xff\r\n").unwrap();
    let run = RunContext { input_file: Some(folder.path.join("given")), ..folder.context() };
    let request = drive(&mut *folder.start(run).unwrap(), |_| passed("")).0.remove(0);

    let env: Vec<_> = request.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    assert_eq!(
        env.join(" ").replace(folder.path.join("artifacts").to_str().unwrap(), "~"),
        "INPUT=~/input.txt OUT=~/a.md PI_GRAPH_INPUT=~/input.txt RUN=~ STEP=a WORKFLOW_DIR=~"
    );
    assert_eq!(fs::read(&request.env["INPUT"]).unwrap(), b"\xff\r\n");
    assert_eq!((request.timeout, request.lock.as_deref(), request.unsandboxed), (Some(900), Some("db"), true));
    assert_eq!((request.why.as_str(), request.writes), ("Run: x", Some(vec!["src".to_owned()])));
}

#[test]
fn in_a_workspace_steps_run_in_the_work_tree_and_never_in_the_checkout() {
    let cwd = |key: &str, checkout: &str| {
        let folder = Folder::with(&format!("{key}\nsteps: [{{id: a, cmd: x}}]"));
        for dir in ["repo/web", "repo/untracked", "tree/web"] {
            fs::create_dir_all(folder.path.join(dir)).unwrap();
        }
        let workspace = Some(Workspace { path: folder.path.join(checkout), ..Workspace::default() });
        let mut driver =
            folder.start(RunContext { workspace, work_dir: folder.path.join("tree"), ..folder.context() }).ok()?;
        let cwd = drive(&mut *driver, |_| passed("")).0.remove(0).cwd?;
        Some(cwd.strip_prefix(&folder.path).unwrap().display().to_string())
    };
    assert_eq!(cwd("", "repo").unwrap(), "tree");
    assert_eq!(cwd("cwd: .", "").unwrap(), "tree");
    assert_eq!(cwd("cwd: repo/web", "repo").unwrap(), "tree/web");
    assert_eq!(cwd("cwd: repo/untracked", "repo"), None);
    assert_eq!(cwd("cwd: ..", "repo"), None);
}
