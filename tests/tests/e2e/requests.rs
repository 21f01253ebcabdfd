//! Request files, and the mistakes in them, in scripts and in the config, none of which harms another run.

use std::{fs::File, io::Write};

use af_tests::home::{Home, read, wait_for, write};
use serde_json::{Value, json};

use crate::rig::*;

fn request(input: &str) -> Value {
    json!({"workflow": "sh", "workspace": "app", "input": input})
}

fn refusal(home: &Home, name: &str) -> Value {
    wait_for("the refusal", || home.af(format!("queue/refused/{name}.json")).exists().then_some(()));
    json!(read(home.af(format!("queue/refused/{name}.reason.txt"))))
}

#[test]
fn requests_run_whether_present_at_start_renamed_in_or_written_slowly() {
    let home = home();
    home.request("early", &request("echo early"));
    write(&home.af("queue/.hidden.json"), request("echo hidden").to_string());
    home.start_daemon(&[]);
    wait_for_runs(&home, 1);

    let slow = request("echo slow").to_string();
    let mut file = File::create(home.af("queue/slow.json")).unwrap();
    file.write_all(&slow.as_bytes()[..20]).unwrap();
    // The scan that takes this one in has seen the half-written one.
    home.request("renamed", &request("echo renamed"));
    wait_for_runs(&home, 2);
    file.write_all(&slow.as_bytes()[20..]).unwrap();

    let all = wait_for_runs(&home, 3);
    let printed: String = all.iter().map(|run| output(&home, id(&finish(&home, id(run))), "sh")).collect();
    assert_eq!(printed, "early\nrenamed\nslow\n");
    assert!(home.af("queue/.hidden.json").exists() && !home.af("queue/refused").exists());
}

#[test]
fn a_key_makes_a_second_submission_harmless() {
    let home = home();
    let first = start(&home, "sh", "true", &["--key", "once"]);
    assert_eq!(start(&home, "sh", "true", &["--key", "once"]), first);
    home.afctl(&["daemon", "restart"]).ok();
    home.request("again", &json!({"workflow": "sh", "workspace": "app", "key": "once"}));
    home.request("other", &request("true"));
    assert_eq!(each(&json!(wait_for_runs(&home, 2)), "title"), json!(["true", "true"]));
}

#[test]
fn a_bad_request_is_refused_with_its_reason_and_harms_no_run() {
    let home = home();
    let held = start_held(&home, "sh", "");
    write(&home.af("queue/torn.json"), r#"{"workflow": "sh""#);
    for (name, bad, reason) in [
        ("field", json!({"workflow": "sh", "inptu": "x"}), "inptu"),
        ("workflow", json!({"workflow": "plan_biuld"}), "plan_build"),
        ("workspace", json!({"workflow": "sh", "workspace": "ap"}), "no workspace or folder named `ap`"),
        ("base", json!({"workflow": "sh", "workspace": "app", "input": "x", "base": "nowhere"}), "nowhere"),
        ("cwd", json!({"workflow": "sh", "cwd": "app"}), "absolute"),
    ] {
        home.request(name, &bad);
        has(&refusal(&home, name), reason);
    }
    has(&refusal(&home, "torn"), "not JSON");
    release(&home, &held);
    finish(&home, &held);
    assert_eq!(runs(&home).len(), 1);
}

#[test]
fn a_config_with_five_mistakes_reports_all_five_and_harms_no_run() {
    let home = home();
    let held = start_held(&home, "sh", "");
    home.config(
        "max_runs: many\ndefaults:\n  adapter: clod\nagents:\n  engineer:\n    modle: x\nworkspaces:\n  app:\n    \
         path: $ROOT/app\n    isolation: never\n    agents: [nobody]\n",
    );
    let found = home.afctl(&["validate", "--json"]).exits(2).json();
    assert_eq!(each(&found["errors"], "line"), json!([1, 3, 6, 10, 11]));
    let refused = app(&home).afctl(&["run", "sh", "true"]).exits(2);
    ["many", "clod", "modle", "never", "nobody"].into_iter().fold(refused, |ran, word| ran.says(word));
    home.afctl(&["doctor"]).exits(1).says("clod");
    release(&home, &held);
    finish(&home, &held);

    configure(&home, "", "");
    run(&home, "sh", "true", 0);
}

#[test]
fn a_script_that_fails_or_eats_memory_harms_no_other_run() {
    let home = home();
    let held = start_held(&home, "sh", "");
    script(&home, "broken", "x = [][len(run.input)]");
    script(
        &home,
        "greedy",
        r#"x = "x"
        for _ in range(40): x += x"#,
    );
    home.workflow("silent.star", "def workflow(run):\n    pass\n");
    has(&run(&home, "broken", "x", 1)["reason"], "broken.star:2");
    has(&run(&home, "greedy", "x", 1)["reason"], "memory");
    let silent = app(&home).afctl(&["run", "silent"]).says("verdict");
    assert_ne!(silent.code, 0);
    release(&home, &held);
    assert_eq!(finish(&home, &held)["steps"][0]["attempts"], 1);
}

#[test]
fn validate_places_each_finding_before_anything_starts() {
    let home = home_with("agents: [engineer]", "");
    script(
        &home,
        "bad",
        r#"run.command("a", undefined_name, why = "Use a name that is not there")
        run.command("b", "true", why = "Pass a wrong argument", tiemout = 1)
        run.agent("c", "scout", why = "Use an agent that is off the roster", prompt = "x")
        run.commit("commit", why = "Commit the changes", message = "x")
        run.command("e", "echo " + run.input, why = "Paste a value into a script")"#,
    );
    let found = home.afctl(&["validate", "bad", "-w", "app", "--json"]).exits(2).json();
    let all =
        json!([found["errors"].as_array().unwrap().clone(), found["advice"].as_array().unwrap().clone()].concat());
    assert_eq!(each(&all, "line"), json!([2, 3, 4, 5, 6]), "{all:#}");
    for (finding, excerpt) in
        ["undefined_name, why", "tiemout = 1", "off the roster", "run.commit(", "env = {"].iter().enumerate()
    {
        has(&all[finding]["rendered"], "bad.star");
        has(&all[finding]["rendered"], excerpt);
    }
    app(&home).afctl(&["run", "bad", "x"]).exits(2).says("bad.star:2");
    assert!(runs(&home).is_empty());
    home.afctl(&["validate", "plan_build", "--strict"]).ok();
}

#[test]
fn a_workflow_is_a_file_that_can_load_others() {
    let home = home();
    home.workflow("lib/words.star", "GREETING = 'hello'\n");
    home.workflow(
        "greet.star",
        r#""""Say hello."""
load("lib/words.star", "GREETING")
WORKSPACE = False
def workflow(run):
    said = run.command("say", ["echo", GREETING], why = "Prove that the file was loaded")
    return run.verdict(said.stdout.strip() == "hello", "it greets")
"#,
    );
    home.afctl(&["workflows"]).ok().says("greet").says("Say hello.").says("plan_build");
    let receipt = home.afctl(&["run", "greet", "--json"]).ok().json();
    assert_eq!(json!([receipt["state"], receipt["reason"], receipt["branch"]]), json!(["done", "it greets", null]));
}
