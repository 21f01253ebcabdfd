//! What must hold after any number of kills. Where it can, it goes by what the steps, git and /proc say.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use af_tests::home::{Home, Repo, read};
use serde_json::Value;

use super::{run_ids, workload::Person};
use crate::rig::*;

pub struct Audit<'a> {
    home: &'a Home,
    /// For each run and step, how often the step had run when it was first seen finished.
    finished: BTreeMap<(String, String), usize>,
    ended: BTreeSet<String>,
}

impl<'a> Audit<'a> {
    pub fn new(home: &'a Home) -> Self {
        Self { home, finished: BTreeMap::new(), ended: BTreeSet::new() }
    }

    fn times_run(&self, run: &str, step: &str) -> usize {
        ran(self.home, run).split(' ').filter(|noted| *noted == step).count()
    }

    pub fn after_kill(&mut self) {
        for run in run_ids(self.home).into_iter().filter(|run| !self.ended.contains(run)).collect::<Vec<_>>() {
            for event in self.home.events(&run, "step_finished") {
                let times = self.times_run(&run, text(&event["step"]));
                self.finished.entry((run.clone(), text(&event["step"]).into())).or_insert(times);
            }
            if !self.home.events(&run, "run_settled").is_empty() {
                self.ended.insert(run);
            }
        }
    }

    /// Gives the number of runs.
    pub fn at_the_end(&self, person: &Person, repo: &Repo) -> usize {
        let home = self.home;
        assert_eq!(step_processes(home), [], "orphans");
        assert!(!home.af("queue/refused").exists(), "a request was refused");
        for ((run, step), times) in &self.finished {
            assert_eq!(self.times_run(run, step), *times, "{run}: the finished step {step} ran again");
        }
        for (run, answer) in &person.confirmed {
            assert!(
                home.events(run, "answered").iter().any(|event| event["answer"] == **answer),
                "{run}: {answer} is lost"
            );
        }

        let receipts: Vec<Value> = run_ids(home).iter().map(|run| home.json(&["status", run])).collect();
        for (input, kind) in &person.requests {
            let made = receipts.iter().filter(|run| run["title"] == **input).count();
            assert!(made == 1 || (made == 0 && *kind == "unconfirmed team"), "{input} ({kind}) made {made} runs");
        }
        for receipt in &receipts {
            self.check_outcome(receipt, repo);
            self.check_effects(receipt, person);
            let children = receipts.iter().filter(|run| run["parent"] == receipt["id"]).count();
            assert_eq!(children, usize::from(["parent", "plan"].contains(&text(&receipt["workflow"]))), "{receipt:#}");
        }
        let verified = home.afctl(&["verify", "--json"]).ok().json();
        assert_eq!(verified["runs"].as_array().unwrap().len(), receipts.len());
        repo.git(&["fsck", "--no-dangling"]);
        assert_eq!(
            (repo.git(&["status", "--porcelain"]), repo.git(&["log", "--format=%s"])),
            (String::new(), "Start".into())
        );
        let worktrees = fs::read_dir(home.af("worktrees")).unwrap();
        assert_eq!(worktrees.count(), receipts.len(), "one worktree for each run, and nothing beside them");
        receipts.len()
    }

    /// The run ended as it would have with no kill, and its branch has each commit once.
    fn check_outcome(&self, receipt: &Value, repo: &Repo) {
        let (state, commits, files) = match text(&receipt["workflow"]) {
            "build" => ("review", "second\nfirst", "src/built\nsrc/polished"),
            "parent" => ("review", "adopted", "src/polished"),
            "inner" => ("done", "inner", "src/polished"),
            "stray" => ("failed", "", ""),
            _ => ("done", "", ""),
        };
        assert_eq!(receipt["state"], state, "{receipt:#}");
        let branch = text(&receipt["branch"]);
        assert_eq!(repo.git(&["log", "--format=%s", &format!("main..{branch}")]), commits, "{receipt:#}");
        assert_eq!(repo.git(&["diff", "--name-only", "main", branch]), files, "{receipt:#}");
        assert_eq!(read(Path::new(text(&receipt["worktree"])).join("README")), "mine\n", "{receipt:#}");
        assert!(state != "failed" || step(receipt, "stray")["failure_kind"] == "boundary", "{receipt:#}");
    }

    fn check_effects(&self, receipt: &Value, person: &Person) {
        let (home, run) = (self.home, text(&receipt["id"]));
        let effects = effects(home, run);
        let context = format!("{effects:#?} in {receipt:#}");
        assert!(!home.in_run(run, "artifacts/overlaps").exists(), "two attempts were alive at once: {context}");

        // Once a later step has begun, an earlier one never runs again. p1 and p2 run side by side.
        let ran = ran(home, run);
        let mut order: Vec<&str> = ran.split_whitespace().map(|step| if step == "p2" { "p1" } else { step }).collect();
        order.dedup();
        let expected = match text(&receipt["workflow"]) {
            "build" => "build test deploy polish",
            "stray" => "stray",
            "gate" => "before after unsure",
            "parent" => "",
            "inner" => "polish deploy",
            "team" => "turn turn.2 summary",
            "plan" => "draft after",
            _ => "a p1 z",
        };
        assert_eq!(order.join(" "), expected, "{context}");

        for step in receipt["steps"].as_array().unwrap() {
            let id = text(&step["id"]);
            let (times, attempts) = (self.times_run(run, id), step["attempts"].as_u64().unwrap() as usize);
            assert!(times <= attempts, "{id} ran with no record of it: {context}");
            if ["deploy", "after", "z"].contains(&id) {
                assert!(times <= 1 + person.resumed.get(run).unwrap_or(&0), "{id} ran again unasked: {context}");
            }
            let noted: BTreeSet<_> = effects.iter().filter(|line| line.split(' ').next() == Some(id)).collect();
            assert!(noted.len() <= 1, "{id} changed its session or its answer: {context}");
        }
        if let Some(answer) = effects.iter().find_map(|line| line.strip_prefix("after ")) {
            assert!(person.answered.contains_key(run), "a gate passed that nobody answered: {context}");
            assert_eq!(home.events(run, "answered")[0]["answer"], answer, "{context}");
        }
    }
}
