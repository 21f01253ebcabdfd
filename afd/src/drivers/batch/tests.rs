use std::fs;

use af_proto::Batch as Options;
use serde_json::{Value, json};

use super::*;
use crate::{
    drivers::{Finished, Next, PastStep, Verdict},
    record::{Failure, FailureKind, StepResult},
    step::Action,
};

const SCRIPT: &str = "def workflow(run):
    run.command('say', ['echo', run.input], why = 'Repeat it')
    return run.verdict(True, 'it ran')
";

struct Outcome {
    steps: Vec<PastStep>,
    outputs: Vec<Value>,
    verdict: Verdict,
}

fn batch(lines: &str, options: Options) -> Result<Workflow> {
    let corpus = tempfile::NamedTempFile::new().unwrap();
    fs::write(&corpus, lines).unwrap();
    workflow(Workflow::single("say", WorkflowKind::Script, "say.star", SCRIPT.into()), corpus.path(), &options)
}

/// Items finish in an order that `seed` picks. Each costs a dollar, and fails if it is "bad".
fn play(batch: &Workflow, previous: Vec<PastStep>, seed: u64) -> Outcome {
    let artifacts = tempfile::tempdir().unwrap();
    let context = RunContext { previous, artifacts: artifacts.path().into(), ..RunContext::default() };
    let (mut driver, mut random) = (start(batch, context).unwrap(), fastrand::Rng::with_seed(seed));
    let (mut steps, mut running, mut finished) = (Vec::new(), Vec::new(), Vec::new());
    let verdict = loop {
        match driver.advance(finished).unwrap() {
            Next::Verdict(verdict) => break verdict,
            Next::Steps(requests) => running.extend(requests),
        }
        assert!(running.len() <= USUAL_PARALLEL as usize);
        let request = running.swap_remove(random.usize(..running.len()));
        let Action::Child(child) = &request.action else { panic!() };
        let mut result = match child.input.as_deref().unwrap() {
            "bad" => StepResult::failed(Failure::new(FailureKind::ChildFailed, "it is bad")),
            input => StepResult { text: input.to_uppercase(), ..StepResult::passed() },
        };
        result.usage.cost = Some(Usd(1.0));
        finished = vec![Finished { id: request.id.clone(), result: result.clone() }];
        steps.push(PastStep { heading: request.heading(), round: 1, result });
    };
    assert!(running.is_empty());
    let outputs = fs::read_to_string(artifacts.path().join("outputs.jsonl")).unwrap();
    Outcome { steps, outputs: outputs.lines().map(|line| serde_json::from_str(line).unwrap()).collect(), verdict }
}

fn column(outcome: &Outcome, name: &str) -> Value {
    outcome.outputs.iter().map(|line| line[name].clone()).collect()
}

#[test]
fn outputs_are_in_the_order_of_the_corpus() {
    let batch = batch("a\nbad\nc\nd\ne\nf\ng", Options { limit: Some(6), ..Options::default() }).unwrap();
    for seed in 0..10 {
        let outcome = play(&batch, Vec::new(), seed);
        assert_eq!(column(&outcome, "output"), json!(["A", null, "C", "D", "E", "F"]));
        assert_eq!(outcome.outputs[1]["error"], "it is bad");
        assert_eq!(outcome.verdict, Verdict { ok: false, claim: "every item passes (5 of 6 did)".into() });
    }
}

#[test]
fn where_it_stops_does_not_depend_on_timing() {
    let options = Options { stop_after_failures: Some(2), ..Options::default() };
    let batch = batch("bad\nb\nbad\nd\ne\nf\ng\nh", options).unwrap();
    for seed in 0..20 {
        let statuses = column(&play(&batch, Vec::new(), seed), "status");
        assert_eq!(statuses, json!(["failed", "passed", "failed", "passed", "passed", "passed", "not_run", "not_run"]));
    }
}

#[test]
fn a_further_round_runs_only_what_has_not_passed() {
    let batch = batch("a\nbad\nc", Options { parallel: Some(1), max_cost: Some(2.0), ..Options::default() }).unwrap();
    let first = play(&batch, Vec::new(), 0);
    assert!(first.verdict.claim.ends_with("1 did not run, because of --max-cost $2.00)"), "{}", first.verdict.claim);
    let second = play(&batch, first.steps, 0);
    assert_eq!(second.steps.iter().map(|step| step.heading.id.as_str()).collect::<Vec<_>>(), ["item-2.2", "item-3"]);
    assert_eq!(column(&second, "output"), json!(["A", null, "C"]));
}

#[test]
fn wrong_options_are_refused_before_any_item() {
    let refusal = |options| batch("a", options).unwrap_err().to_string();
    assert!(refusal(Options { parallel: Some(33), ..Options::default() }).contains("from 1 to 32"));
    assert!(refusal(Options { max_cost: Some(-1.0), ..Options::default() }).contains("--max-cost must be above 0"));
    assert!(refusal(Options { output_step: Some("sai".into()), ..Options::default() }).contains("did you mean `say`"));
    assert!(!outline(&batch("a", Options::default()).unwrap(), &[]).unwrap().needs_input);
}

#[test]
fn reloading_takes_the_changed_workflow_and_keeps_the_items() {
    let dir = tempfile::tempdir().unwrap();
    let (script, corpus) = (dir.path().join("say.star"), dir.path().join("items.txt"));
    fs::write(&script, SCRIPT).and_then(|()| fs::write(&corpus, "a")).unwrap();
    let frozen = workflow(crate::drivers::script::load(&script).unwrap(), &corpus, &Options::default()).unwrap();
    fs::write(&corpus, "b").unwrap();
    assert_eq!(reload(&frozen).unwrap(), frozen);
    fs::write(&script, SCRIPT.replace("Repeat it", "Echo it")).unwrap();
    assert!(reload(&frozen).unwrap().text().contains("Echo it"));
}
