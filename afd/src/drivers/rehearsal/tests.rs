use std::path::Path;

use serde_json::json;

use super::*;
use crate::{
    drivers,
    record::{Heading, StepResult},
};

const SCRIPT: &str = r#"
def small(handoff, diff):
    return [("the diff", len(diff) < 2, "touch one file")]

def workflow(run):
    look = run.agent("look", "scout", why = "See it", prompt = run.input, handoff = {"risk": ["low", "high"]}, checks = [small])
    if look.handoff["risk"] == "high":
        run.question("ask", "Go on?", why = "Let a person decide", choices = ["yes", "no"])
    test = run.command("test", run.workspace.test, why = "Judge it")
    return run.verdict(test.ok, "the tests pass")
"#;

fn roster() -> Vec<String> {
    ["architect", "code-reviewer", "engineer", "scout"].map(str::to_owned).into()
}

fn problems(cases: &str) -> (String, Vec<String>) {
    let workflow = Workflow::single("w", WorkflowKind::Script, "w.star", SCRIPT.into());
    let rehearsal = play_all(&workflow, &yaml::parse("w.test.yaml", cases).unwrap(), &roster()).unwrap();
    (rehearsal.cases.into_iter().flat_map(|case| case.problems).collect::<Vec<_>>().join("\n"), rehearsal.unreached)
}

#[track_caller]
fn assert_holds(places: &Places, workflow: &Workflow) -> WorkflowTests {
    let rehearsal = test(places, workflow, &roster()).unwrap_or_else(|error| panic!("{error}"));
    let rehearsal = rehearsal.unwrap_or_else(|| panic!("{} has no test file", workflow.name));
    for case in &rehearsal.cases {
        assert!(case.problems.is_empty(), "{}, {}: {}", workflow.name, case.name, case.problems.join("\n"));
    }
    assert_eq!(rehearsal.unreached, [""; 0], "{}", workflow.name);
    let findings = drivers::outline(workflow, &roster()).unwrap().diagnostics;
    assert!(findings.is_empty(), "{}", findings[0]);
    rehearsal
}

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

#[test]
fn a_case_that_holds_has_no_problems_and_shows_what_it_misses() {
    let case = "a: {input: hi, results: {look: {handoff: {risk: low}}}, steps: [look, test], prompts: {look: [hi]}}";
    assert_eq!(problems(case), (String::new(), vec!["ask".to_owned()]));
}

#[test]
fn each_kind_of_mismatch_is_named() {
    let low = "look: {handoff: {risk: low}}";
    for (case, problem) in [
        (format!("results: {{{low}}}, steps: [test, look]"), "the steps were [look, test], not [test, look]"),
        (format!("results: {{{low}}}, prompts: {{look: [bye]}}"), "step `look` was not given \"bye\""),
        (format!("results: {{{low}}}, sessions: {{look: test}}"), "and continued none"),
        (format!("results: {{{low}}}, verdict: false"), "the verdict was true, not false"),
        (format!("results: {{{low}, test: {{exit_code: 1}}}}, verdict: true"), "the verdict was false, not true"),
        (format!("results: {{{low}}}"), "expects nothing"),
        (format!("results: {{{low}, tets: {{}}}}"), "names step `tets`, which did not run"),
        ("results: {}".into(), "step `look`: its `handoff` needs `risk`"),
        ("results: {look: {handoff: {risk: nil}}}".into(), "`risk` in its `handoff` is wrong"),
        ("results: {look: {handoff: {risk: high}}, ask: {answer: maybe}}".into(), "one of yes, no"),
        (
            "results: {look: {handoff: {risk: low}, changed_files: [a, b]}}, verdict: true".into(),
            "check `small`: the diff: touch one",
        ),
        ("after: nothing".into(), "must name a case above"),
    ] {
        let (found, _) = problems(&format!("a: {{{case}}}"));
        assert!(found.contains(problem), "{case}: {found}");
    }
}

#[test]
fn a_real_run_becomes_cases_that_hold() {
    let home = tempfile::tempdir().unwrap();
    let places = Places::under(home.path());
    fs::write(home.path().join("w.star"), SCRIPT).unwrap();
    fs::write(home.path().join("w.test.yaml"), "# Mine.\nmine: {results: {look: {fails: x}}, verdict: false}").unwrap();
    let workflow = drivers::find(&places, "w.star", home.path()).unwrap();

    let step =
        |id: &str, round, result| PastStep { heading: Heading { id: id.into(), ..Heading::default() }, round, result };
    let look = |risk| StepResult {
        text: " no\r\n\u{1b}[1m: #\n\n".into(),
        handoff: Some(json!({"status": "success", "summary": "yes", "risk": risk, "n": [1, 0.5, "1:30", "0o7", null]})),
        ..StepResult::passed()
    };
    let run = RunContext {
        id: "r1".into(),
        input: Some("off".into()),
        round: 2,
        feedback: Some("again".into()),
        previous: vec![
            step("look", 1, look("high")),
            step("ask", 1, StepResult { answer: Some("yes".into()), ..StepResult::passed() }),
            step("test", 1, StepResult { exit_code: Some(2), ..StepResult::passed() }),
        ],
        ..RunContext::default()
    };
    let last = [step("look.2", 2, look("low")), step("test.2", 2, StepResult::passed())];
    let text = fs::read_to_string(record(&places, &workflow, &run, &last, true).unwrap()).unwrap();
    assert!(text.starts_with("# Mine.\n"));
    let mut written = yaml::parse::<Cases>("", &text).unwrap();
    written.shift_remove("mine");
    assert_eq!(written, cases_of(&run, &last, true), "{text}");
    assert_eq!(assert_holds(&places, &workflow).cases.len(), 3);
    assert!(record(&places, &workflow, &run, &last, true).unwrap_err().message.ends_with("already"));
}

#[test]
fn every_built_in_workflow_has_cases_that_hold_and_reach_every_step() {
    let home = tempfile::tempdir().unwrap();
    let places = Places::under(home.path());
    for listed in drivers::list(&places) {
        let rehearsal = assert_holds(&places, &listed.workflow.unwrap());
        for path in ["green", "repaired", "red"] {
            assert!(
                rehearsal.cases.iter().any(|case| case.name.starts_with(path)),
                "{} has no {path} case",
                listed.name
            );
        }
    }
}

#[test]
fn every_example_has_cases_that_hold_and_reach_every_step() {
    let home = tempfile::tempdir().unwrap();
    let places = Places::under(home.path());
    std::os::unix::fs::symlink(repository().join("examples"), places.workflows()).unwrap();
    let examples: Vec<_> = drivers::list(&places).into_iter().filter(|listed| listed.path.is_some()).collect();
    assert!(
        [WorkflowKind::Script, WorkflowKind::Graph].iter().all(|kind| examples.iter().any(|each| each.kind == *kind))
    );
    for example in examples {
        assert_holds(&places, &example.workflow.unwrap());
    }
}

/// A `yaml` block in these pages is the test file of the `python` block before it.
#[test]
fn every_script_in_the_manual_is_valid_and_its_cases_hold() {
    for page in ["docs/writing-workflows.md", "docs/script-api.md"] {
        let home = tempfile::tempdir().unwrap();
        let places = Places::under(home.path());
        let mut script = None;
        for block in fs::read_to_string(repository().join(page)).unwrap().split("```").skip(1).step_by(2) {
            match block.split_once('\n').unwrap() {
                ("python", text) => {
                    fs::write(home.path().join("w.star"), text).unwrap();
                    let workflow = script.insert(drivers::find(&places, "w.star", home.path()).unwrap());
                    let findings = drivers::outline(workflow, &roster()).unwrap().diagnostics;
                    assert!(findings.is_empty(), "{page}: {}", findings[0]);
                }
                ("yaml", text) => {
                    fs::write(home.path().join("w.test.yaml"), text).unwrap();
                    assert_holds(&places, script.as_ref().unwrap());
                }
                _ => {}
            }
        }
        assert!(script.is_some(), "{page} has no script");
    }
}
