//! Caps in dollars, tokens and time, on a step, a run and a day.

use super::*;

/// Spends 1,000 tokens and $1 and then hangs, unless it is continuing, when it finishes for nothing.
const SPENDS: &str = "[ $AF_TURN = 1 ] && { say Working 1000 1; sleep 600; }; succeed";

const CHILDREN: &str = r#"WORKSPACE = False
INPUT = False
def workflow(run):
    done = [run.child("part", "job", why = "Share out the work") for _ in range(3)]
    return run.verdict(all([each.ok for each in done]), "every part is done")
"#;

/// The cap stops the agent in mid-turn, holds over a restart and a plain resume, and gives way to a higher one.
#[track_caller]
fn parks_until_raised(config: &str, flags: &[&str], reason: &str, raise: [&str; 2]) {
    let home = home();
    fake_pi(&home, SPENDS, config);
    let parked = home.afctl(&[&["run", "job", "--json"], flags].concat()).exits(3);
    assert_has(&parked.json()["reason"], reason);
    assert_has(&parked.json()["reason"], raise[0]);

    home.afctl(&["daemon", "stop"]).ok();
    let again = home.afctl(&["resume", "last", "--json"]).exits(3).json();
    assert_eq!((&again["steps"][0]["attempts"], &again["cost_usd"]), (&json!(1), &json!(1.0)));
    home.afctl(&[&["resume", "last"], &raise[..]].concat()).ok();
    assert_one_session(&home, &parked.id());
}

#[test]
fn dollars() {
    let raise = ["--budget-usd", "5"];
    parks_until_raised("  budget: {usd: 0.5}", &[], "step `work` has spent $1.00 of its budget of $0.50", raise);
    parks_until_raised("budgets: {run: {usd: 0.5}}", &[], "the run has spent $1.00", raise);
    parks_until_raised("budgets: {run: {usd: 9}}", &["--budget-usd", "0.5"], "the run has spent $1.00", raise);
    parks_until_raised("budgets: {day: {usd: 0.5}}", &[], "today's work has spent $1.00", raise);
}

#[test]
fn paid_extra_usage_is_held_to_the_default_cap() {
    let home = home();
    let quota = r#"{"status": "rejected", "resetsAt": 4000000000, "isUsingOverage": true}"#;
    let says = format!(r#"echo '{{"type": "rate_limit_event", "rate_limit_info": {quota}}}'"#);
    fake_claude(&home, &format!("echo \"$*\" > $AF_ARTIFACTS/arguments; {says}; succeed 1000 6"));
    home.workflow("thrice.star", CHILDREN);
    let parked = home.afctl(&["run", "thrice", "--json"]).exits(3).json();
    assert_has(&parked["reason"], "has spent $12.00 of its default budget of $10.00");
    assert_eq!(home.json(&["cost"])["total"]["metered_usd"], json!(12.0));
    // Another run is held from its first turn.
    let other = home.afctl(&["run", "job", "--json"]).ok().id();
    assert!(read(home.in_run(&other, "artifacts/arguments")).contains("--max-budget-usd 10 "));
}

#[test]
fn tokens() {
    let raise = ["--budget-tokens", "5000"];
    parks_until_raised("  budget: {tokens: 500}", &[], "step `work` has spent 1000 of", raise);
    parks_until_raised("", &["--budget-tokens", "500"], "the run has spent 1000 of", raise);
    parks_until_raised("budgets: {day: {tokens: 500}}", &[], "today's work has spent 1000 of", raise);
}

#[test]
fn time() {
    let raise = ["--budget-time", "5m"];
    parks_until_raised("  budget: {time: 2}", &[], "step `work` has spent all of its budget of 2s", raise);
    parks_until_raised("", &["--budget-time", "2s"], "the run has spent all of its budget of 2s", raise);
    parks_until_raised("budgets: {day: {time: 2}}", &[], "today's work has spent all of its budget of 2s", raise);
}

#[test]
fn time_spent_waiting_is_not_work() {
    let home = home();
    home.agent(r#"[ $AF_TURN = 1 ] && { echo "Retry-After: 3" >&2; exit 75; }; succeed"#, "");
    home.afctl(&["run", "job", "--budget-time", "3s"]).ok();
}

#[test]
fn metered_billing_has_a_cap_by_default_and_a_subscription_has_none() {
    let home = home();
    fake_pi(&home, "[ $AF_TURN = 1 ] && { say Working 1 11; sleep 600; }; succeed", "");
    home.afctl(&["run", "job"]).exits(3).says("default budget of $10.00");
    home.afctl(&["resume", "last", "--budget-usd", "20"]).ok();

    home.config("");
    fake_claude(&home, "succeed 1 11");
    home.workflow("parts.star", CHILDREN);
    assert_eq!(home.afctl(&["run", "parts", "--json"]).ok().json()["cost_usd"], 33.0);
}

#[test]
fn a_metered_agent_that_names_no_price_is_capped_in_tokens() {
    let home = home();
    fake_pi(&home, "[ $AF_TURN = 1 ] && { say Working 30000000 0; sleep 600; }; succeed 1 0", "");
    let parked = home.afctl(&["run", "job", "--budget-usd", "2", "--json"]).exits(3).json();
    assert_has(&parked["reason"], "default budget of 10000000 tokens");
    assert_has(&parked["warnings"][0], "names no price");
    assert_eq!(parked["cost_usd"], Value::Null);
    home.afctl(&["resume", "last", "--budget-tokens", "40000000"]).ok();
}

#[test]
fn the_days_cap_holds_later_runs_until_it_is_raised_for_all() {
    let home = home();
    fake_pi(&home, "succeed 10 1", "budgets: {day: {usd: 1}}");
    // Its last usage and its result may be read apart, so the first run may or may not park.
    home.afctl(&["run", "job"]);
    let held = [(); 2].map(|()| home.afctl(&["run", "job", "--json"]).exits(3));
    assert_eq!(held[1].json()["steps"][0]["attempts"], 0);
    home.afctl(&["resume", "--all", "--budget-usd", "9"]).ok();
    for run in held {
        home.afctl(&["wait", &run.id()]).ok();
    }
}

#[test]
fn children_spend_their_parents_budget() {
    let home = home();
    home.workflow("parts.star", CHILDREN);
    fake_claude(&home, "succeed 10 1");
    let parked = home.afctl(&["run", "parts", "--budget-usd", "1.5", "--json"]).exits(3);
    assert_has(&parked.json()["reason"], "the run has spent $2.00");
    assert_eq!(home.events(&parked.id(), "run_queued"), [] as [Value; 0], "it was woken for nothing");
    assert_eq!(home.afctl(&["resume", &parked.id(), "--budget-usd", "5", "--json"]).ok().json()["cost_usd"], 3.0);
}

#[test]
fn raising_a_parents_budget_lifts_the_cap_on_its_childs_step() {
    let home = home();
    home.workflow("parts.star", &CHILDREN.replace("range(3)", "range(1)"));
    fake_pi(&home, SPENDS, "  budget: {usd: 0.5}");
    let id = home.afctl(&["run", "parts", "--json"]).exits(3).id();
    home.afctl(&["resume", &id, "--budget-usd", "5"]).ok();
}

#[test]
fn runs_that_the_days_cap_holds_go_on_at_midnight() {
    let home = home();
    fake_pi(&home, SPENDS, "budgets: {day: {usd: 0.5}}");
    // A zone in which midnight is ten seconds away.
    let behind = (jiff::Timestamp::now().as_second() + 10) % 86_400;
    home.start_daemon(&[("TZ", &format!("EVE{}:{:02}:{:02}", behind / 3600, behind / 60 % 60, behind % 60))]);
    let parked = home.afctl(&["run", "job", "--json"]).exits(3);
    assert_has(&parked.json()["reason"], "today's work has spent $1.00");
    let done = home.wait_for_state(&parked.id(), "done");
    let ended: jiff::Timestamp = done["ended_at"].as_str().unwrap().parse().unwrap();
    assert!((ended.as_second() - behind) % 86_400 < 60, "it went on before midnight: {done}");
    assert_one_session(&home, &parked.id());
}

#[test]
fn a_plan_spends_the_budget_of_the_run_that_made_it() {
    let home = home();
    let step = |id| json!({"id": id, "why": "Make the app well", "use": "engineer", "prompt": "{input}", "gate": format!("grep -q {id} app.txt")});
    let plan = json!({"version": 1, "workflow": "plan", "steps": [step("one"), step("two")]}).to_string();
    let handoff = json!(json!({"status": "success", "summary": "Heal", "graph": plan}).to_string()).to_string();
    af_tests::home::write(&home.path("home/plan"), &handoff[1..handoff.len() - 1]);
    home.config(WORKSPACE);
    fake_claude(
        &home,
        r#"if [ $AF_STEP = plan ]; then answer "$(cat ~/plan)" 1 1; else echo $AF_STEP >> app.txt; answer Done 1 1; fi"#,
    );
    let id =
        app(&home).afctl(&["run", "plan_graph", "Heal", "--budget-usd", "1.5", "--json"]).exits(3).says("approve").id();
    home.afctl(&["answer", &id, "approve"]).ok();
    home.afctl(&["wait", &id]).exits(3).says("the run has spent $2.00 of its budget of $1.50");
    assert_eq!(home.afctl(&["resume", &id, "--budget-usd", "5", "--json"]).ok().json()["cost_usd"], 3.0);
}

#[test]
fn turns_that_a_restart_cut_off_still_share_the_days_budget() {
    let home = home();
    home.config("budgets: {day: {usd: 50}}");
    fake_claude(&home, r#"echo >> "$AF_ARTIFACTS/turns"; sleep 600"#);
    let runs = [(); 2].map(|()| home.detach(&["job"]));
    let all_work = |turns| {
        let has_had = |id: &String| std::fs::read(home.in_run(id, "artifacts/turns")).is_ok_and(|it| it.len() == turns);
        af_tests::home::wait_for("both agents", || runs.iter().all(has_had).then_some(()));
    };
    all_work(1);
    home.afctl(&["daemon", "restart"]).ok();
    all_work(2);
}
