//! The conformance cases of `steps.yaml`.

use std::{fs, path::Path, thread};

use af_tests::home::{Home, Ran, read, write};
use serde_json::{Value, json};

use crate::support::Receipt;

#[test]
fn every_case_gives_what_it_expects() {
    let all = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/graph-cases")).unwrap();
    let cases: Vec<_> = all.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(!cases.is_empty());
    let home = Home::new();
    thread::scope(|scope| {
        for some in cases.chunks(cases.len().div_ceil(3)) {
            scope.spawn(|| some.iter().for_each(|case| check(&home, case)));
        }
    });
    home.afctl(&["verify"]).ok();
}

fn check(home: &Home, case: &Path) {
    let copy = home.path("cases").join(case.file_name().unwrap());
    for name in ["steps.yaml", "input.txt"] {
        write(&copy.join(name), fs::read(case.join(name)).unwrap());
    }
    let afctl = |arguments: &[&str]| Ran::of(home.afctl_command(arguments).arg("--json").current_dir(&copy));
    let expected: Value = serde_json::from_str(&read(case.join("expected.json"))).unwrap();
    let validated = afctl(&["validate", "steps.yaml"]);
    assert_eq!(validated.json()["ok"], expected["valid"], "{validated}");

    let ran = afctl(&["run", "steps.yaml", "--input-file", "input.txt"]);
    assert_eq!(ran.json()["ok"], expected["ok"], "{ran}");
    if expected["valid"] == false {
        assert_eq!(ran.exits(2).json().get("id"), None);
        return;
    }
    let receipt = Receipt(ran.exits(i32::from(expected["ok"] == false)).json());
    let found = receipt.steps().iter().map(|step| {
        let id = step["id"].as_str().unwrap();
        let output = fs::read_to_string(receipt.path(&format!("artifacts/{id}.md"))).ok();
        (id, json!({"status": step["status"], "output": output, "attempts": step["attempts"]}))
    });
    assert_eq!(found.collect::<Value>(), expected["steps"], "{}", case.display());
}
