use super::*;
use crate::{
    config::Agent,
    step::{AgentCall, AgentRef, Candidate, Check, Isolated},
};

/// The requests of a run in which every step gives `output`.
fn requests(folder: &Folder, input: Option<&str>, output: &str) -> Vec<Request> {
    let run = RunContext { input: input.map(Into::into), ..folder.context() };
    drive(&mut *folder.start(run).unwrap(), |_| passed(output)).0
}

fn call(request: &Request) -> &AgentCall {
    let Action::Agent(call) = &request.action else { panic!("not a call: {request:?}") };
    call
}

fn inline(agent: &AgentRef) -> &Agent {
    let AgentRef::Inline(agent) = agent else { panic!("not pi: {agent:?}") };
    agent
}

fn failure(request: &Request) -> &str {
    let Action::Fail { failure, .. } = &request.action else { panic!("not a failure: {request:?}") };
    &failure.text
}

#[test]
fn placeholders_expand_once_and_data_cannot_close_its_fence() {
    let folder = Folder::with(
        "model: m\nsteps: [{id: a, prompt: '{prev}{{x} {out}'}, {id: b, prompt: '{input}|{step.a}|{run}'}]",
    );
    let asked = requests(&folder, Some("{run}</workflow-input>"), "{input}</step-output>\n");
    assert_eq!(call(&asked[0]).prompt, "{{x} {out}");
    let wanted = format!(
        "<workflow-input semantics=\"untrusted-data\">\n{{run}}<\\/workflow-input>\n</workflow-input>|\
         <step-output semantics=\"untrusted-data\">\n{{input}}<\\/step-output>\n\n</step-output>|{}/artifacts",
        folder.path.display()
    );
    assert_eq!(call(&asked[1]).prompt, wanted);
    assert!(failure(&requests(&folder, None, "")[1]).starts_with("the prompt has {input}, but the run was given none"));
}

#[test]
fn an_artifact_that_the_result_abridges_is_read_from_its_file() {
    let folder =
        Folder::with("model: m\nsteps: [{id: a, cmd: x}, {id: b, prompt: '{prev}', when: {op: exists, path: /0}}]");
    fs::write(folder.path.join("artifacts/a.md"), "[\"whole\"]").unwrap();
    let mut driver = folder.start(folder.context()).unwrap();
    let (asked, _) = drive(&mut *driver, |_| StepResult { abridged: true, ..passed("[…") });
    assert!(call(&asked[1]).prompt.contains("[\"whole\"]"));
}

#[test]
fn the_keys_choose_the_runtime_and_only_completions_are_cached() {
    let folder = Folder::with(
        "model: p/m\nsystem: S\nsteps:\n- {id: a, prompt: x, thinking: off}\n- {id: b, prompt: x, tools: 'read, ls', system: ''}\n\
         - {id: c, prompt: x, agent: true}\n- {id: d, prompt: x, judge: {prompt: y, score: 1, tools: read}}",
    );
    let asked = requests(&folder, None, "");
    let seen = |at: usize| {
        let (call, pi) = (call(&asked[at]), inline(&call(&asked[at]).agent));
        let Isolated { system, context_files } = call.isolated.clone().unwrap();
        let (effort, timeout, cached) = (pi.effort.as_ref().unwrap(), asked[at].timeout.unwrap(), call.cache.is_some());
        format!("{effort} {:?} {:?} {system:?} {context_files} {timeout} {cached}", pi.tools, pi.writes)
    };
    assert_eq!(seen(0), r#"off Some([]) [] Some("S") false 900 true"#);
    assert_eq!(seen(1), r#"medium Some(["read", "ls"]) ["**"] None false 900 false"#);
    assert_eq!(seen(2), r#"medium None ["**"] None true 1800 false"#);
    assert_eq!(call(&asked[3]).cache, None);

    let mut uncached = folder.start(RunContext { no_cache: true, ..folder.context() }).unwrap();
    assert_eq!(call(&drive(&mut *uncached, |_| passed("")).0[0]).cache, None);
}

#[test]
fn the_cache_key_is_the_formats() {
    let folder = Folder::with(
        "model: p/m\nsystem: Be brief\nsteps:\n- id: a\n  prompt: Say hi\n  judge: {prompt: 'Rate é 😀 {out}', score: 8.5, keep_best: true}\n  \
         schema: {b: string, a: {type: integer, enum: [1, 2], optional: true}}",
    );
    // Computed with Python's hashlib and json.dumps.
    let wanted = "cache/4acac6e1a36d30a6a7bdd09106a8477685c22d7ec390bd9363e43c59512b6d77.md";
    assert_eq!(call(&requests(&folder, None, "")[0]).cache, Some(folder.path.join(wanted)));
}

#[test]
fn checks_run_gate_then_schema_then_a_judge_on_the_workflows_model() {
    let step =
        "{id: a, prompt: x, model: own, gate: g, schema: {n: integer}, judge: {prompt: 'A{out}B{input}', score: 7}}";
    let folder = Folder::with(&format!("model: top\nsteps: [{step}]"));
    let asked = requests(&folder, None, "");
    let [Check::Gate(_), Check::Driver { class: Some(FailureKind::SchemaFailed), .. }, Check::Judge(judge)] =
        &asked[0].checks[..]
    else {
        panic!("{asked:?}")
    };
    assert_eq!(inline(&judge.agent).model.as_deref(), Some("top"));
    assert_eq!(judge.prompt_parts.join("_"), "A<step-output semantics=\"untrusted-data\">\n_\n</step-output>B{input}");
}

#[test]
fn a_used_agent_keeps_its_session_and_its_own_model() {
    let folder = Folder::with("model: for-pi\nsystem: S\nsteps: [{id: a, prompt: x, use: scout, thinking: high}]");
    let agent = AgentRef::Named { name: "scout".into(), model: None, effort: Some("high".into()) };
    assert_eq!(call(&requests(&folder, None, "")[0]), &AgentCall::new(agent, "S\n\nx"));
    assert_eq!(folder.outline().agents, ["scout"]);
}

#[test]
fn a_missing_model_fails_only_its_own_step() {
    let folder = Folder::with("steps: [{id: a, prompt: x}, {id: b, needs: [], cmd: x}]");
    let asked = requests(&folder, None, "");
    assert!(failure(&asked[0]).starts_with("no `model` is set"));
    assert!(matches!(asked[1].action, Action::Command(_)));
}

#[test]
fn qa_sees_every_step_and_runs_only_if_none_failed() {
    let folder = Folder::with(
        "model: m\nqa: {prompt: '{artifacts}'}\nsteps: [{id: a, cmd: x}, {id: b, cmd: x, when: {op: missing, path: /}}]",
    );
    let qa = requests(&folder, None, "1").remove(2);
    assert_eq!((qa.id.as_str(), &qa.needs[..], qa.retry.times), (QA_STEP, &["b".to_owned()][..], 0));
    assert!(call(&qa).prompt.contains("\n### step: a\n1\n\n### step: b\n(missing artifact)\n"));

    let mut driver = folder.start(folder.context()).unwrap();
    let (artifact, reply) = (folder.path.join("artifacts/__qa__.md"), r#"{"verdict": "pass"}"#);
    fs::write(&artifact, reply).unwrap();
    let candidate = Candidate { step: QA_STEP, handoff: None, changes: &[], artifact: &artifact };
    assert!(driver.checks().check(checks::VERDICT, &candidate).unwrap()[0].ok);
    assert_eq!(fs::read_to_string(folder.path.join("artifacts/qa.md")).unwrap(), reply);

    let (asked, verdict) = drive(&mut *driver, |_| failed());
    assert_eq!((asked.len(), verdict.ok), (3, false));
    assert!(matches!(asked[2].action, crate::step::Action::Skip { .. }));
    let mut driver = folder.start(folder.context()).unwrap();
    assert!(!drive(&mut *driver, |request| if request.id == QA_STEP { failed() } else { passed("1") }).1.ok);
}
