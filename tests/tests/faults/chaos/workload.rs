//! The runs that the daemon is killed under, and the person who submits them, answers them and resumes them.

use std::{collections::BTreeMap, fs, thread, time::Duration};

use af_tests::home::{Home, Ran, Repo, bin_dir, write};
use serde_json::{Value, json};

use crate::rig::*;

pub const KINDS: [&str; 8] = ["build", "stray", "gate", "chain", "fan", "parent", "team", "plan"];

const OPEN_AT_ONCE: usize = 5;

/// Notes the step, and leaves behind a process that holds the step's lock. If the lock is taken, an earlier attempt's
/// process was still alive when this one started.
const WORK: &str = r#"#!/usr/bin/env bash
exec 9>> "$AF_ARTIFACTS/$AF_STEP.lock"
flock -n 9 || echo "$AF_STEP" >> "$AF_ARTIFACTS/overlaps"
echo $AF_STEP "$@" >> "$AF_ARTIFACTS/effects"
setsid sleep 600 < /dev/null > /dev/null 2>&1 &
"#;

const AGENT: &str = r#"work $AF_SESSION
case $AF_STEP in
  build) echo built > src/built; if [[ $prompt = *"not accepted"* ]]; then succeed; else echo "All done!"; fi ;;
  polish) echo polished > src/polished; succeed ;;
  stray) echo spoiled > README; succeed ;;
  unsure) if [[ $prompt = *"has answered"* ]]; then succeed; else echo '{"status": "question", "summary": "Which?"}'; fi ;;
  draft) succeed done "\"graph\": $(cat ~/plan.json)" ;;
  *) echo "STANCE: agree" ;;
esac"#;

pub fn install(home: &Home) -> Repo<'_> {
    home.agent(AGENT, WORKSPACE);
    home.program("work", WORK);
    let (safe, once) = (|name| command(name, "work", "rerun = True"), |name| command(name, "work", ""));
    let workflow = |name: &str, head, lines: &[&str]| home.workflow(&format!("{name}.star"), &script(head, lines));
    let ask = |name: &str, more: &str| {
        format!("{name} = run.question({name:?}, \"Go on?\", why = \"Let a person decide\", {more})")
    };

    let build = format!("build = {}", agent("build", ""));
    let steps = [
        &*build,
        &safe("test"),
        &commit("first"),
        &once("deploy"),
        &agent("polish", "session = build"),
        &commit("second"),
    ];
    workflow("build", ENGINEER, &steps);
    workflow("stray", ENGINEER, &[&agent("stray", "writes = [\"src/**\"]")]);
    let told = command("after", "work $ANSWER", "env = {\"ANSWER\": gate.answer}");
    workflow("gate", ENGINEER, &[&safe("before"), &ask("gate", ""), &told, &agent("unsure", "")]);
    let diamond = [
        ("a", "work", "rerun: true"),
        ("p1", "work", ""),
        ("p2", "work", "needs: [a], rerun: true"),
        ("z", "work", "needs: [p1, p2]"),
    ];
    home.workflow("chain.yaml", &graph(&diamond));
    let parallel = |name| command(name, "work", "rerun = True, wait = False, writes = []");
    workflow("fan", "", &[&safe("a"), &format!("run.wait([{}, {}])", parallel("p1"), parallel("p2")), &once("z")]);
    let child = "child = run.child(\"child\", \"inner\", why = \"Hand the work on\", check = True)";
    workflow("parent", ENGINEER, &[child, "run.adopt(\"adopt\", child, why = \"Take its work\")", &commit("adopted")]);
    workflow("inner", ENGINEER, &[&agent("polish", ""), &once("deploy")]);
    write(&home.path("home/plan.json"), json!(graph(&diamond)).to_string());
    let draft = format!("plan = {}.handoff[\"graph\"]", agent("draft", "handoff = {\"graph\": str}"));
    let execute = "run.child(\"execute\", graph = plan, why = \"Do as approved\", check = True)";
    workflow("plan", ENGINEER, &[&draft, &ask("gate", "graph = plan"), &told, execute]);

    // This afctl finds no daemon to start, so that every daemon is the test's own child.
    Ran::of(home.command("cp").arg(bin_dir().join("afctl")).arg(home.path("bin"))).ok();
    home.program("afd", "#!/bin/sh\nexit 1\n");
    app(home)
}

pub struct Person<'a> {
    home: &'a Home,
    random: fastrand::Rng,
    /// The kind of each request, by its input, which is its own.
    pub requests: BTreeMap<String, &'static str>,
    /// A submission that afctl has not confirmed. It is made again, under the same key.
    unconfirmed: Option<String>,
    /// How often each run was resumed, and how often answered, whether or not afctl confirmed it.
    pub resumed: BTreeMap<String, usize>,
    pub answered: BTreeMap<String, usize>,
    /// The answers that afctl confirmed.
    pub confirmed: Vec<(String, String)>,
}

impl<'a> Person<'a> {
    pub fn new(home: &'a Home, random: fastrand::Rng) -> Self {
        let (requests, resumed, answered) = Default::default();
        Self { home, random, requests, unconfirmed: None, resumed, answered, confirmed: Vec::new() }
    }

    /// `None` if the daemon was away, or refused.
    fn afctl(&self, arguments: &[&str]) -> Option<Value> {
        let ran = Ran::of(self.home.command(self.home.path("bin/afctl")).args(arguments).arg("--json"));
        (ran.code == 0).then(|| ran.json())
    }

    /// Looks at the runs once and does what they wait for. True if nothing is left to happen.
    pub fn attend(&mut self, submits: bool) -> bool {
        let is_request = |entry: &fs::DirEntry| entry.path().extension().is_some_and(|ending| ending == "json");
        let in_queue = ["queue", "queue/.claimed"]
            .map(|folder| fs::read_dir(self.home.af(folder)).into_iter().flatten().flatten());
        let in_queue = in_queue.into_iter().flatten().filter(is_request).count();
        let Some(Value::Array(open)) = self.afctl(&["list", "--lane", "needs_you,running,stalled,queued"]) else {
            return false;
        };
        for run in &open {
            let id = text(&run["id"]).to_owned();
            if run["waits_for"] == "question" {
                let count = self.answered.entry(id.clone()).or_default();
                *count += 1;
                let answer = format!("answer-{count}");
                self.confirmed.extend(self.afctl(&["answer", &id, &answer]).map(|_| (id, answer)));
            } else if run["state"] == "interrupted" {
                *self.resumed.entry(id.clone()).or_default() += 1;
                self.afctl(&["resume", &id, "--detach"]);
            } else {
                assert_ne!(run["waits_for"], "fault", "{run:#}");
            }
        }
        if let Some(input) = self.unconfirmed.take() {
            self.submit_by_afctl(input);
            return false;
        }
        if submits && open.len() + in_queue < OPEN_AT_ONCE {
            self.submit();
        } else {
            thread::sleep(Duration::from_millis(10));
        }
        open.is_empty() && in_queue == 0
    }

    fn submit(&mut self) {
        let (input, kind) = (format!("request-{}", self.requests.len()), KINDS[self.requests.len() % KINDS.len()]);
        self.requests.insert(input.clone(), kind);
        if kind == "team" {
            // A team has no key, so one that afctl did not confirm may or may not exist.
            if self.afctl(&["team", "engineer,scout", &input, "-w", "app", "--detach"]).is_none() {
                self.requests.insert(input, "unconfirmed team");
            }
        } else if self.random.bool() {
            self.submit_by_afctl(input);
        } else {
            self.home.request(&input, &json!({"workflow": kind, "input": input, "workspace": "app"}));
        }
    }

    fn submit_by_afctl(&mut self, input: String) {
        if self.afctl(&["run", self.requests[&input], &input, "-w", "app", "--key", &input, "--detach"]).is_none() {
            self.unconfirmed = Some(input);
        }
    }
}
