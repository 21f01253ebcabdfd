//! What `doctor` says of the agents' CLIs.

use super::*;

fn finding_on_agents(home: &Home) -> Value {
    let report = home.json(&["doctor"]);
    let mut findings = report["findings"].as_array().unwrap().iter();
    findings.find(|finding| finding["name"].as_str().unwrap().starts_with("agents")).unwrap().clone()
}

#[test]
fn an_old_cli_is_flagged_with_the_command_that_updates_it() {
    let home = home();
    fake_pi(&home, "succeed", "");
    assert_eq!(finding_on_agents(&home)["status"], "ok");

    home.program("pi", "#!/bin/sh\necho 0.74.2\n");
    let finding = finding_on_agents(&home);
    assert_eq!(finding["status"], "warn");
    assert_has(&finding["detail"], "0.74.2 is too old");
    assert_has(&finding["hint"], "npm install");
}

#[test]
fn each_attempt_records_the_clis_version() {
    let home = home();
    fake_pi(&home, "succeed", "");
    let id = home.afctl(&["run", "job", "--json"]).ok().id();
    home.afctl(&["inspect", &id, "work"]).ok().says("99.0.0");
}

#[test]
fn each_of_pis_providers_is_asked_for_its_login() {
    let home = home();
    home.program("pi", "#!/bin/sh\necho 99.0.0\n[ \"$*\" != 'auth check --no-refresh --provider out' ]\n");
    home.config("defaults: {adapter: pi, model: in/m}\nagents:\n  scout: {model: out/m}\n");
    home.afctl(&["doctor"]).says("scout: there is no login to pi (out)").says("engineer, code-reviewer: pi 99.0.0");
}
