//! A graph's model calls, which pi makes.

use af_tests::home::write;

use super::*;

/// Runs a graph with these steps, and any top-level keys after them.
fn run(rig: &Rig, steps: &str, flags: &[&str]) -> Ran {
    let head = "version: 1\nworkflow: verse\nmodel: messages/model\nsystem: You write verse.\nsteps:";
    write(&rig.home.path("home/verse/steps.yaml"), format!("{head}{steps}\n"));
    rig.home.afctl(&[&["run", "verse/steps.yaml", "--input", "@rain", "--json"], flags].concat())
}

fn artifact(rig: &Rig, ran: &Ran, step: &str) -> String {
    read(rig.home.in_run(&ran.id(), &format!("artifacts/{step}.md")))
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_prompt_is_retried_with_its_failure_and_then_cached() {
    const STEPS: &str = r#"
  - {id: draft, prompt: "- Write about {input}", gate: 'grep -q wet "$OUT"'}
  - {id: title, prompt: "Name {step.draft}"}"#;
    let rig = Rig::new(Cli::Pi);
    rig.model.script([Reply::text("dry"), Reply::text("wet").when("Failure: "), Reply::text("Rain").when("wet")]);
    let ran = run(&rig, STEPS, &[]).ok();
    assert_eq!([artifact(&rig, &ran, "draft"), artifact(&rig, &ran, "title")], ["wet", "Rain"]);
    rig.assert_books_balance(&ran.json());
    let retry = &rig.model.requests()[1];
    assert!(retry.has(Role::System, "You write verse.") && retry.prompt().contains("@rain"));
    assert!(retry.tools.is_empty() && !retry.has(Role::Assistant, "dry"));

    let again = run(&rig, STEPS, &[]).ok();
    assert_eq!((each(&again.json()["steps"], "cached"), rig.model.requests().len()), (json!([true, true]), 3));
    assert_eq!(artifact(&rig, &again, "title"), "Rain");
    rig.model.script([Reply::text("wetter"), Reply::text("Storm")]);
    assert_eq!(artifact(&rig, &run(&rig, STEPS, &["--no-cache"]).ok(), "title"), "Storm");
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_judge_keeps_the_best_candidate_and_does_not_cache_it() {
    const STEPS: &str = r#"
  - id: draft
    prompt: Write a line
    judge: {prompt: "Score {out}", score: 8, max_iters: 3, keep_best: true}"#;
    let rig = Rig::new(Cli::Pi);
    let judged = |line: &str, score: u32| {
        let verdict = json!({"quote": {"score": 10}, "score": score}).to_string();
        [Reply::text(line).when("Write a line"), Reply::text(verdict).when(line)]
    };
    rig.model.script([judged("poor", 2), judged("fair", 6), judged("weak", 4)].concat());
    let ran = run(&rig, STEPS, &[]).ok();
    assert_eq!(artifact(&rig, &ran, "draft"), "fair");
    assert!(!rig.last_request().mentions("You write verse."));
    rig.assert_books_balance(&ran.json());

    rig.model.script(judged("fine", 9));
    assert_eq!(artifact(&rig, &run(&rig, STEPS, &[]).ok(), "draft"), "fine");
    rig.model.script([judged("poor", 2), judged("poor", 2), judged("poor", 2)].concat());
    let strict = run(&rig, &STEPS.replace("true", "false"), &[]).exits(1).json();
    assert_eq!(strict["steps"][0]["failure_kind"], "judge_below_target");
}

#[test]
#[ignore = "needs the real CLIs"]
fn qa_decides_the_run_and_a_resume_asks_it_again() {
    const STEPS: &str = "\n  - {id: draft, cmd: echo drizzle}\nqa: {prompt: \"Check {artifacts}\"}";
    let rig = Rig::new(Cli::Pi);
    let verdict = |word: &str| Reply::text(json!({"seen": {"verdict": "pass"}, "verdict": word}).to_string());
    rig.model.script([verdict("fail").when("### step: draft"), verdict("pass").when("drizzle")]);
    let id = run(&rig, STEPS, &[]).exits(1).id();
    rig.assert_books_balance(&rig.home.afctl(&["resume", &id, "--json"]).ok().json());
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_rate_limit_spends_none_of_a_steps_retries() {
    let rig = Rig::new(Cli::Pi);
    rig.model.script([Reply::fail(429), Reply::text("wet")]);
    let id = run(&rig, "\n  - {id: draft, prompt: Write a line, retries: 0}", &["--detach"]).ok().id();
    rig.home.wait_for_state(&id, "rate_limited");
    rig.assert_books_balance(&rig.home.afctl(&["resume", &id, "--json"]).ok().json());
}
