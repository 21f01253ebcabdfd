//! The format's conformance cases, as far as they can be checked without running a command.

use serde_json::Value;

use super::*;
use crate::step::{Candidate, Check};

fn cases() -> Vec<(PathBuf, Value)> {
    let all = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures/graph-cases")).unwrap();
    let read = |case: PathBuf| {
        let expected = serde_json::from_slice(&fs::read(case.join("expected.json")).unwrap()).unwrap();
        (case, expected)
    };
    let cases: Vec<_> = all.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).map(read).collect();
    assert!(!cases.is_empty());
    cases
}

#[test]
fn each_case_is_valid_or_not_as_it_says() {
    for (case, expected) in cases() {
        let found = outline(&load(&case).unwrap(), &[]).unwrap().diagnostics;
        assert_eq!(!found.iter().any(|it| it.is_error()), expected["valid"], "{}: {found:#?}", case.display());
    }
}

#[test]
fn the_json_schema_accepts_every_valid_case() {
    let schema = jsonschema::validator_for(&json_schema()).unwrap();
    for (case, expected) in cases() {
        let written = yaml::parse::<Value>(FILE, load(&case).unwrap().text()).unwrap();
        let about_other_steps = ["invalid-duplicate-id", "invalid-unknown-from"].iter().any(|it| case.ends_with(it));
        assert_eq!(schema.is_valid(&written), expected["valid"] == true || about_other_steps, "{}", case.display());
    }
}

#[test]
fn given_the_expected_outputs_the_driver_runs_skips_and_fails_the_expected_steps() {
    for (case, expected) in cases().into_iter().filter(|(_, expected)| expected["valid"] == true) {
        let folder = Folder::with("");
        let mut driver = start(&load(&case).unwrap(), folder.context()).unwrap();
        let checks = driver.checks();
        let (asked, verdict) = drive(&mut *driver, |request| {
            let step = &expected["steps"][&request.id];
            let output = step["output"].as_str().unwrap_or_default();
            assert!(
                (1..=u64::from(request.retry.times) + 1).contains(&step["attempts"].as_u64().unwrap()),
                "{request:?}"
            );
            if let [Check::Driver { key, .. }] = request.checks[..] {
                let artifact = folder.path.join("artifact");
                fs::write(&artifact, output).unwrap();
                let candidate = Candidate { step: &request.id, handoff: None, changes: &[], artifact: &artifact };
                let items = checks.check(key, &candidate).unwrap();
                assert_eq!(items.iter().all(|item| item.ok), step["status"] == "passed", "{items:?}");
            }
            if step["status"] == "passed" { passed(output) } else { failed() }
        });
        assert_eq!(asked.len(), expected["steps"].as_object().unwrap().len());
        for request in &asked {
            let outcome = match request.action {
                Action::Skip { .. } => "skipped",
                Action::Fail { .. } => "failed",
                _ => continue,
            };
            let step = &expected["steps"][&request.id];
            assert_eq!((step["status"].as_str(), step["attempts"].as_u64()), (Some(outcome), Some(0)), "{request:?}");
        }
        assert_eq!(verdict.ok, expected["ok"], "{}", case.display());
    }
}
