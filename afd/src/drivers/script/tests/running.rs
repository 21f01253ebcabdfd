use std::path::Path;

use serde_json::{Value, json};

use super::{body, file, roster};
use crate::{
    config::{Error, Result},
    drivers::{Driver, Finished, Next, PastStep, RunContext, Verdict, script},
    record::{Change, ChangeKind, CheckItem, Failure, FailureKind, StepResult, Workflow},
    step::{Action, Candidate, Check, Program, Request},
};

fn context() -> RunContext {
    RunContext { round: 1, agents: roster(), artifacts: "/run/artifacts".into(), ..RunContext::default() }
}

fn start(workflow: &Workflow) -> Box<dyn Driver> {
    script::start(workflow, context()).unwrap()
}

fn steps(next: Result<Next>) -> Vec<Request> {
    match next.unwrap() {
        Next::Steps(requests) => requests,
        Next::Verdict(verdict) => panic!("{verdict:?}"),
    }
}

fn printed(id: &str, text: &str) -> Finished {
    Finished { id: id.into(), result: StepResult { exit_code: Some(0), text: text.into(), ..StepResult::passed() } }
}

/// Passes every step, with its id as its text.
fn play(mut driver: Box<dyn Driver>) -> Result<(Vec<Request>, Verdict)> {
    let (mut asked, mut finished) = (Vec::new(), Vec::new());
    loop {
        match driver.advance(finished)? {
            Next::Verdict(verdict) => return Ok((asked, verdict)),
            Next::Steps(requests) => {
                finished = requests.iter().map(|request| printed(&request.id, &request.id)).collect();
                asked.extend(requests);
            }
        }
    }
}

fn fault(workflow: &Workflow) -> Error {
    play(start(workflow)).unwrap_err()
}

fn links(requests: &[Request]) -> Vec<String> {
    requests.iter().map(|request| format!("{} < {}", request.id, request.needs.join(" "))).collect()
}

#[test]
fn ids_count_on_across_rounds_and_earlier_sessions_go_on() {
    let script = body(
        "earlier = run.previous[0] if run.previous else None
run.agent('build', 'engineer', why = 'Write it', prompt = run.feedback or 'go', session = earlier)
[run.command('test', 'true', why = 'Judge it') for _ in range(2)]",
    );
    let (first, _) = play(start(&script)).unwrap();
    assert_eq!(links(&first), ["build < ", "test < build", "test.2 < test"]);

    let past = |request: &Request| PastStep { heading: request.heading(), round: 1, result: StepResult::passed() };
    let previous = first.iter().map(past).collect();
    let again = RunContext { round: 2, feedback: Some("more".into()), previous, ..context() };
    let (second, _) = play(script::start(&script, again).unwrap()).unwrap();
    assert_eq!(links(&second), ["build.2 < ", "test.3 < build.2", "test.4 < test.3"]);
    let Action::Agent(call) = &second[0].action else { panic!() };
    assert_eq!((call.prompt.as_str(), call.session.as_deref()), ("more", Some("build")));
}

#[test]
fn parallel_results_come_in_the_order_asked_for() {
    let script = body(
        "all = run.wait([run.command(name, 'true', why = 'Look around', wait = False) for name in ['a', 'b', 'c']])
run.command('join', ['echo'] + [each.stdout for each in all], why = 'Gather them')",
    );
    for order in [["a", "b", "c"], ["c", "a", "b"], ["b", "c", "a"]] {
        let mut driver = start(&script);
        assert_eq!(links(&steps(driver.advance(Vec::new()))), ["a < ", "b < ", "c < "]);
        let asked: Vec<_> = order.iter().flat_map(|id| steps(driver.advance(vec![printed(id, id)]))).collect();
        assert_eq!(links(&asked), ["join < a b c"]);
        let Action::Command(join) = &asked[0].action else { panic!() };
        assert_eq!(join.program, Program::Argv(["echo", "a", "b", "c"].map(str::to_owned).into()));
    }
}

#[test]
fn a_group_takes_no_more_workers_than_it_is_given() {
    let group = "run.wait([run.command('s', 'true', why = 'Count', wait = False) for _ in range(4)], workers = 2)";
    let mut driver = start(&body(group));
    assert_eq!(links(&steps(driver.advance(Vec::new()))), ["s < ", "s.2 < "]);
    assert_eq!(links(&steps(driver.advance(vec![printed("s.2", "")]))), ["s.3 < "]);
    assert_eq!(links(&steps(driver.advance(vec![printed("s", ""), printed("s.3", "")]))), ["s.4 < "]);
    assert!(matches!(driver.advance(vec![printed("s.4", "")]).unwrap(), Next::Verdict(Verdict { ok: true, .. })));
}

#[test]
fn a_failed_step_gives_a_red_verdict_once_its_group_has_ended() {
    let mut driver =
        start(&body("[run.command(name, 'true', why = 'Look around', wait = False) for name in ['a', 'b']]"));
    steps(driver.advance(Vec::new()));
    let failed = Finished { id: "a".into(), result: StepResult::failed(Failure::new(FailureKind::Boundary, "no")) };
    assert_eq!(steps(driver.advance(vec![failed])), []);
    assert!(matches!(driver.advance(vec![printed("b", "")]).unwrap(), Next::Verdict(Verdict { ok: false, .. })));
}

#[test]
fn changed_files_are_literal_in_writes() {
    let mut driver = start(&body(
        "build = run.agent('build', 'engineer', why = 'Write it', prompt = '')
run.agent('tidy', 'engineer', why = 'Polish it', prompt = '', writes = build.changed_files + ['docs/*'])",
    ));
    steps(driver.advance(Vec::new()));
    let mut build = printed("build", "");
    build.result.changes = vec![Change { path: "app/[id]/*.ts".into(), kind: ChangeKind::Added }];
    let writes = steps(driver.advance(vec![build])).remove(0).writes.unwrap();
    assert_eq!(writes, [r"./app/\[id\]/\*.ts", "docs/*"]);
}

#[test]
fn a_handoff_is_declared_by_types_values_or_schemas() {
    let declared = |handoff: &str| {
        let script = body(&format!("run.agent('a', 'scout', why = 'Look', prompt = '', handoff = {handoff})"));
        let Action::Agent(call) = steps(start(&script).advance(Vec::new())).remove(0).action else { panic!() };
        call.handoff.map_or(Value::Null, Value::Object)
    };
    assert_eq!(
        declared("{'a': str, 'b': 'integer', 'c': ['x', 1], 'd': {'type': 'number', 'minimum': 0.5}, 'e': list[str]}"),
        json!({
            "a": {"type": "string"},
            "b": {"type": "integer"},
            "c": {"enum": ["x", 1]},
            "d": {"type": "number", "minimum": 0.5},
            "e": {"type": "array", "items": {"type": "string"}},
        })
    );
    assert_eq!((declared("None"), declared("False")), (json!({}), Value::Null));
}

#[test]
fn a_scripts_own_checks_run_while_it_waits() {
    let mut driver = start(&body(
        "def listed(handoff, diff):
    return [(path, path in handoff['files'], diff[path]) for path in diff]
def stepping(handoff, diff):
    run.command('c', 'true', why = 'Sneak in')
all = [checks.changes_match, listed, lambda handoff, diff: True, stepping, checks.files_not_empty('a', ['b'])]
run.agent('a', 'engineer', why = 'Write it', prompt = '', checks = all)",
    ));
    let listed = steps(driver.advance(Vec::new())).remove(0).checks;
    assert_eq!(listed[..2], [Check::ChangesMatch, Check::Driver { name: "listed".into(), key: 1, class: None }]);
    assert_eq!(listed[4], Check::FilesNotEmpty(vec!["a".into(), "b".into()]));

    let changes = ["x", "y"].map(|path| Change { path: path.into(), kind: ChangeKind::Added });
    let handoff: Value = serde_json::from_str(r#"{"files": ["x"], "huge": 1e999}"#).unwrap();
    let candidate = Candidate { step: "a", handoff: Some(&handoff), changes: &changes, artifact: Path::new("") };
    let checks = driver.checks();
    let items = checks.check(1, &candidate).unwrap();
    assert_eq!(items, [CheckItem::new("x", true, "added"), CheckItem::new("y", false, "added")]);
    assert!(checks.check(2, &candidate).unwrap_err().message.contains("must return a list"));
    assert!(checks.check(3, &candidate).unwrap_err().message.starts_with("w.star:5: a check cannot start a step"));

    assert!(matches!(driver.advance(vec![printed("a", "")]).unwrap(), Next::Verdict(Verdict { ok: true, .. })));
}

#[test]
fn a_wrong_call_is_refused_with_its_place() {
    let agent = |rest: &str| format!("run.agent('a', 'scout', why = 'Look', prompt = '', {rest})");
    for (line, problem) in [
        ("run.commit('commit', why = 'Commit ' + 'it', message = 'm')".to_owned(), "only restates"),
        ("run.command('../x', 'true', why = 'Escape')".to_owned(), "cannot name a step"),
        ("run.command('x', None, why = 'Judge')".to_owned(), "give the workspace a `test`"),
        ("run.command('x', ' ', why = 'Judge')".to_owned(), "empty"),
        ("run.command('x', 'true', why = 'Judge', env = {'A': None})".to_owned(), "a string or a number"),
        ("run.agent('a', 'wizard', why = 'Look', prompt = '')".to_owned(), "not on the roster"),
        ("run.verdict(run.command('x', 'true', why = 'Judge'), 'it holds')".to_owned(), "expected `bool`"),
        ("run.wait([1])".to_owned(), "`wait = False`"),
        (agent("session = run.command('x', 'true', why = 'Judge')"), "has no session"),
        (agent("session = run.agent('b', 'engineer', why = 'Write', prompt = '')"), "cannot continue"),
        (agent(&format!("handoff = {{'a': {}1{}}}", "[".repeat(70), "]".repeat(70))), "levels deep"),
        (agent("timeout = 0"), "above 0"),
        (agent("handoff = {'a': 'strng'}"), "not a type"),
        (agent("handoff = {'a': {'type': 'text'}}"), "not a valid JSON Schema"),
        (agent("handoff = {'a': {'name': 'str'}}"), "needs a \"type\""),
    ] {
        let error = fault(&body(&line));
        assert!(error.message.starts_with("w.star:2: ") && error.message.contains(problem), "{line}: {error}");
        assert_eq!(error.diagnostics.len(), 1);
    }
}

#[test]
fn an_error_names_the_calls_that_led_to_it() {
    let error =
        fault(&file("def inner(x):\n    for _ in x:\n        fail('no')\ndef workflow(run):\n    inner([run])\n"));
    assert_eq!(error.message, "w.star:3: fail: no");
    assert_eq!(error.diagnostics[0].hint.as_deref(), Some("called from w.star:5"));
}

#[test]
fn no_verdict_is_an_error() {
    for end in ["pass", "return True", "return run.command('x', 'true', why = 'Judge')"] {
        let error = fault(&file(&format!("def workflow(run):\n    {end}\n")));
        assert!(error.message.contains("returned no verdict"), "{error}");
    }
}

#[test]
fn a_script_that_loops_or_grows_is_stopped_at_its_line() {
    let looping = fault(&body("for a in range(2000000000):\n    pass"));
    assert!(looping.message.starts_with("w.star:2: the script computed for more than"), "{looping}");
    let growing = fault(&body("x = [text + str(n) for text in ['a' * 20000] for n in range(2000000000)]"));
    assert!(growing.message.starts_with("w.star:2: the script's values take more than"), "{growing}");
}

#[test]
fn a_parked_script_leaves_its_evaluator_fit_for_the_next() {
    let script = body("print('hello')\nrun.command('a', 'true', why = 'Judge')");
    for _ in 0..3 {
        steps(start(&script).advance(Vec::new()));
        assert!(play(start(&script)).unwrap().1.ok);
    }
}

#[test]
fn windows_line_endings_ask_for_the_same_steps() {
    let script =
        body("run.command('a', '''one\ntwo \\\nthree''',\n  stdin = f'''{run.round}\nb \\\nc''', why = 'Judge')");
    let saved_on_windows = file(&script.text().replace('\n', "\r\n"));
    assert_eq!(play(start(&saved_on_windows)).unwrap(), play(start(&script)).unwrap());
}

#[test]
fn ten_thousand_steps_replay() {
    let (asked, _) = play(start(&body("[run.command('s', 'true', why = 'Count') for _ in range(10000)]"))).unwrap();
    assert_eq!(links(&asked[9999..]), ["s.10000 < s.9999"]);
}
