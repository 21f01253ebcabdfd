mod authoring;
mod cases;
mod prompts;
mod scheduling;
mod validation;

use std::{fs, path::PathBuf};

use super::*;
use crate::{
    config::{Severity, yaml},
    drivers::{Finished, Next, Verdict},
    record::{Failure, FailureKind, Outcome, StepResult},
    step::{Action, Request},
};

const HEAD: &str = "version: 1\nworkflow: test\n";

fn roster() -> Vec<String> {
    vec!["engineer".into(), "scout".into()]
}

/// A folder with a `steps.yaml`, and a run to go with it.
struct Folder {
    _dir: tempfile::TempDir,
    path: PathBuf,
}

impl Folder {
    fn with(body: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().canonicalize().unwrap();
        fs::write(path.join(FILE), format!("{HEAD}{body}")).unwrap();
        fs::create_dir(path.join("artifacts")).unwrap();
        Self { _dir: dir, path }
    }

    fn context(&self) -> RunContext {
        RunContext { round: 1, agents: roster(), artifacts: self.path.join("artifacts"), ..RunContext::default() }
    }

    fn outline(&self) -> Outline {
        outline(&load(&self.path).unwrap(), &roster()).unwrap()
    }

    fn start(&self, run: RunContext) -> Result<Box<dyn Driver>> {
        start(&load(&self.path).unwrap(), run)
    }
}

fn passed(text: &str) -> StepResult {
    StepResult { text: text.into(), ..StepResult::passed() }
}

fn failed() -> StepResult {
    StepResult::failed(Failure::new(FailureKind::CommandExit, "it failed"))
}

/// Stands in for the step primitive. `attempt` gives the result of a step that is really run.
fn finish(request: &Request, attempt: impl FnOnce(&Request) -> StepResult) -> Finished {
    let result = match &request.action {
        Action::Skip { .. } => StepResult { outcome: Outcome::Skipped, ..StepResult::default() },
        Action::Fail { failure, .. } => StepResult::failed(failure.clone()),
        _ => attempt(request),
    };
    Finished { id: request.id.clone(), result }
}

/// Every request of a run, in order, and its verdict.
fn drive(driver: &mut dyn Driver, mut attempt: impl FnMut(&Request) -> StepResult) -> (Vec<Request>, Verdict) {
    let (mut asked, mut finished) = (Vec::new(), Vec::new());
    loop {
        match driver.advance(finished).unwrap() {
            Next::Verdict(verdict) => return (asked, verdict),
            Next::Steps(requests) => {
                assert!(!requests.is_empty(), "the driver waits, but nothing runs");
                finished = requests.iter().map(|request| finish(request, &mut attempt)).collect();
                asked.extend(requests);
            }
        }
    }
}
