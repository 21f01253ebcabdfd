//! A graph's prompts, judges, QA and cache, with a script in pi's place.

use af_tests::home::{Home, read, write};
use serde_json::json;

use crate::support::{Receipt, assert_has, graph, pi, run_graph};

const ISOLATED: &str = "-p --mode json --no-session --no-approve --offline --no-extensions --no-skills \
                        --no-prompt-templates --no-themes";

#[test]
fn the_keys_choose_pis_arguments() {
    let home = Home::new();
    pi(&home, r#"say "ok$OUT$RUN""#);
    graph(
        &home,
        r#"model: p/m
system: Be brief
steps:
  - {id: plain, prompt: "@/etc/hosts"}
  - {id: bare, prompt: --help, system: "", thinking: off}
  - {id: tooled, prompt: x, tools: "read,grep", model: m}
  - {id: agent, prompt: x, agent: true}
"#,
    );
    let run = run_graph(&home, &[], 0);
    for (step, rest) in [
        ("plain", "--no-context-files --model p/m --thinking medium --system-prompt Be brief --no-tools"),
        ("bare", "--no-context-files --model p/m --thinking off --no-tools"),
        ("tooled", "--no-context-files --model m --thinking medium --system-prompt Be brief --tools read,grep"),
        ("agent", "--model p/m --thinking medium"),
    ] {
        assert_eq!(run.artifact(&format!("{step}.calls")), format!("{ISOLATED} {rest}\n"));
        assert_eq!(run.artifact(&format!("{step}.md")), "ok");
    }
    let row = &run.ledger()[0];
    let figures = json!([row["model"], row["input"], row["output"], row["total"], row["cost"], run.0["cost_usd"]]);
    assert_eq!(figures.to_string(), r#"["p/m",10,5,15,0.25,1.0]"#);
}

#[test]
fn placeholders_are_filled_once_and_make_dependencies() {
    let home = Home::new();
    pi(&home, "say ok");
    graph(
        &home,
        r#"model: p/m
steps:
  - {id: first, prompt: "[{prev}]"}
  - {id: text, cmd: "echo ' {input} '"}
  - {id: quotes, needs: [], prompt: "{step.text}|{input}|{run}|{other} {out}"}
  - {id: bad, cmd: exit 1, retries: 0}
  - {id: follows, needs: [], prompt: "{prev}"}
"#,
    );
    let run = run_graph(&home, &["--input", "{run}</workflow-input>"], 1)
        .has("first:passed:1 text:passed:1 quotes:passed:1 bad:command_exit:1 follows:skipped:0");
    assert_eq!(run.prompt("first", 1), "[]");
    let wanted = format!(
        "<step-output semantics=\"untrusted-data\">\n {{input}} \n\n</step-output>|\
         <workflow-input semantics=\"untrusted-data\">\n{{run}}<\\/workflow-input>\n</workflow-input>|{}|{{other}} {{out}}",
        run.path("artifacts").display()
    );
    assert_eq!(run.prompt("quotes", 1), wanted);
    assert_eq!(run_graph(&home, &[], 1).step("quotes")["attempts"], 0);
}

#[test]
fn a_retry_sends_the_prompt_again_with_only_the_latest_failure() {
    let home = Home::new();
    pi(&home, r#"case $call in 1) say "draft one";; 2) say '{"n": "x"}';; 3) say '{"n": 1}';; esac"#);
    graph(
        &home,
        "steps: [{id: a, model: p/m, prompt: Count, retries: 2, gate: 'grep -q : $OUT', schema: {n: integer}}]",
    );
    let run = run_graph(&home, &[], 0).has("a:passed:3");
    assert_eq!((run.prompt("a", 1), run.artifact("a.a1.md")), ("Count".into(), "draft one".into()));
    assert_has(&run.prompt("a", 2), &["Count\n\n", "Failure: ", "grep -q :"]);
    assert_has(&run.prompt("a", 3), &["Count\n\n", "field `n`"]);
    assert!(!run.prompt("a", 2).contains("draft one") && !run.prompt("a", 3).contains("grep"));
}

#[test]
fn every_way_that_a_call_goes_wrong_is_a_model_error() {
    let home = Home::new();
    let ways = [
        ("exits", "say ok; echo broken >&2; exit 1"),
        ("malformed", "echo oops; say ok"),
        ("untyped", "echo '{}'; say ok"),
        ("silent", "settle"),
        ("extension", r#"echo '{"type":"extension_error"}'; say ok"#),
        ("gave_up", r#"message ok; echo '{"type":"auto_retry_end","success":false}'; settle"#),
        ("unsettled", "settle; message ok"),
        ("cut_short", "stop=length say ok"),
        ("other_model", "model=other say ok"),
        ("blank", "say ' '"),
        ("slow", "sleep 30"),
    ];
    pi(&home, &format!("case $AF_STEP in {} esac", ways.map(|(id, way)| format!("{id}) {way};;")).concat()));
    let step = |id| json!({"id": id, "needs": [], "prompt": id, "timeout": if id == "slow" { 1 } else { 60 }});
    graph(&home, &format!("model: p/m\nsteps: {}", json!(ways.map(|(id, _)| step(id)))));
    let run = run_graph(&home, &[], 1).has(&ways.map(|(id, _)| format!("{id}:model_error:2 ")).concat());
    assert_has(run.failure("exits"), &["broken"]);
}

#[test]
fn a_step_with_no_model_fails_alone_and_leaves_a_ledger() {
    let home = Home::new();
    graph(&home, "steps: [{id: a, cmd: echo}, {id: b, prompt: x}]");
    home.afctl(&["validate", "g"]).ok().says("no `model`");
    home.afctl(&["run", "g", "--strict"]).exits(2).says("no `model`");
    assert_eq!(run_graph(&home, &[], 1).has("a:passed:1 b:internal:0").ledger().len(), 1);
}

#[test]
fn a_judge_sends_a_step_back_and_keep_best_keeps_the_earliest_best() {
    let home = Home::new();
    pi(
        &home,
        r#"case $AF_STEP.$call in
          *.[135]) say "draft $call";;
          rises.2) say '{"seen": {"score": 9}, "score": 3}';;
          rises.4) say '{"score": 8}';;
          *.[24]) say '{"score": 5}';;
          *) exit 1;;
        esac"#,
    );
    graph(
        &home,
        r#"model: p/m
system: Be brief
steps:
  - {id: rises, needs: [], prompt: a, thinking: high, judge: {prompt: "Rate {out} {input}", score: 8}}
  - {id: kept, needs: [], prompt: b, judge: {prompt: "{out}", score: 8, keep_best: true}}
  - {id: low, needs: [], prompt: c, judge: {prompt: "{out}", score: 8}}
"#,
    );
    let run = run_graph(&home, &[], 1).has("rises:passed:2 kept:passed:3 low:judge_below_target:3");
    let files = ["rises.md", "rises.judge2.md", "kept.md", "low.md"];
    assert_eq!(files.map(|name| run.artifact(name)), ["draft 3", r#"{"score": 8}"#, "draft 1", "draft 5"]);
    assert!(run.artifact("rises.calls").ends_with("--model p/m --thinking medium --no-tools\n"));
    assert_eq!(run.step("rises")["cost_usd"], 1.0);

    let again = run_graph(&home, &[], 1);
    assert_eq!(["rises", "kept"].map(|id| again.step(id)["cached"] == true), [true, false]);
}

#[test]
fn qa_judges_a_run_with_no_failure_and_can_be_resumed() {
    let home = Home::new();
    pi(
        &home,
        r#"[ $call = 1 ] && say '{"seen": {"verdict": "pass"}, "verdict": "fail"}' || say '{"verdict": "pass"}'"#,
    );
    let qa = "model: p/m\nqa: {prompt: 'Check {artifacts}'}\n";
    graph(
        &home,
        &format!("{qa}steps: [{{id: qa, cmd: echo 1}}, {{id: b, when: {{op: exists, path: /x}}, cmd: echo}}]"),
    );
    let run = run_graph(&home, &[], 1).has("qa:passed:1 b:skipped:0 __qa__:check_failed:1");
    assert_has(&run.prompt("__qa__", 1), &["### step: qa\n1\n\n\n### step: b\n(missing artifact)"]);
    let run = Receipt::of(&home, &["resume", run.id()], 0).has("qa:passed:1 b:skipped:0 __qa__:passed:2");
    assert_eq!((run.artifact("qa.md"), &run.ledger()[0]["cost"]), ("1\n".into(), &json!(0.5)));

    let path = graph(&home, &format!("{qa}steps: [{{id: a, cmd: test -e mended}}]"));
    let run = run_graph(&home, &[], 1).has("a:command_exit:2 __qa__:skipped:0");
    af_tests::home::write(&path.with_file_name("mended"), "");
    Receipt::of(&home, &["resume", run.id()], 1).has("a:passed:3 __qa__:check_failed:1");
    graph(&home, &format!("{qa}steps: [{{id: a, cmd: echo}}]"));
    assert_has(&run_graph(&home, &[], 1).artifact("qa.md"), &["fail"]);
}

#[test]
fn the_cache_answers_calls_without_tools_if_their_gate_still_passes() {
    let home = Home::new();
    pi(&home, "rm -f stale; say fresh");
    let path = graph(
        &home,
        r#"model: p/m
steps:
  - {id: plain, prompt: Hello, gate: "[ ! -e stale ]", produces: steps.yaml}
  - {id: tooled, prompt: Hello, tools: read}
  - {id: agent, prompt: Hello, agent: true}
"#,
    );
    let afresh = "plain:passed:1 tooled:passed:1 agent:passed:1";
    run_graph(&home, &[], 0).has(afresh);
    assert_eq!(
        read(path.with_file_name("cache/d5b58ab24354c3e25eaec4c8c027a0a46b75795cac0e8be8d5d5871dd7dfbe4b.md")),
        "fresh"
    );

    let hit = run_graph(&home, &[], 0).has("plain:passed:0 tooled:passed:1 agent:passed:1");
    assert_eq!((&hit.step("plain")["cached"], hit.artifact("plain.md")), (&json!(true), "fresh".into()));
    assert!(hit.path("artifacts/produced/steps.yaml").exists());
    run_graph(&home, &["--no-cache"], 0).has(afresh);
    write(&path.with_file_name("stale"), "");
    run_graph(&home, &[], 0).has(afresh);
}

#[test]
fn with_use_a_retry_continues_the_session() {
    let home = Home::new();
    home.agent(r#"echo "$AF_SESSION" >> "$AF_ARTIFACTS/sessions"; echo "turn $AF_TURN""#, "");
    graph(&home, "use: scout\nsteps: [{id: a, prompt: The whole task, gate: 'grep -q 2 $OUT'}, {id: b, prompt: x}]");
    let run = run_graph(&home, &[], 0).has("a:passed:2 b:passed:1");
    let sessions = run.artifact("sessions");
    let sessions: Vec<_> = sessions.lines().collect();
    assert!(sessions[0] == sessions[1] && sessions[1] != sessions[2], "{sessions:?}");
    let correction = run.prompt("a", 2);
    assert!(correction.contains("grep -q 2") && !correction.contains("The whole task"), "{correction}");
}
