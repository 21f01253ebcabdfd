//! Plays one case through the workflow's real driver, and holds what happened against what the case expects.

use indexmap::{IndexMap, IndexSet};

use super::{case::Case, stub};
use crate::{
    config::{Context, Error, Result},
    drivers::{self, Finished, Next, PastStep, RunContext},
    record::{Outcome, StepResult, Workflow, WorkflowKind},
    step::{Action, Program, Request},
};

#[derive(Default)]
pub struct Played {
    /// Those that were skipped too.
    asked: Vec<(Request, StepResult)>,
    /// Whether the round passed, and why.
    verdict: Option<(bool, String)>,
    pub problems: Vec<String>,
}

impl Played {
    pub fn new(workflow: &Workflow, case: &Case, context: RunContext) -> Self {
        let mut played = Self::default();
        match played.drive(workflow, case, context) {
            Ok(()) => played.compare(workflow, case),
            Err(error) => played.problems.push(error.to_string()),
        }
        played
    }

    pub fn taken(&self) -> impl Iterator<Item = &Request> {
        self.asked.iter().filter(|(_, result)| result.outcome != Outcome::Skipped).map(|(request, _)| request)
    }

    pub fn past(&self, round: u32) -> impl Iterator<Item = PastStep> {
        self.asked.iter().map(move |(request, result)| PastStep {
            heading: request.heading(),
            round,
            result: result.clone(),
        })
    }

    fn drive(&mut self, workflow: &Workflow, case: &Case, context: RunContext) -> Result<()> {
        let artifacts = tempfile::tempdir().cannot("make a temporary folder")?;
        let mut driver = drivers::start(workflow, RunContext { artifacts: artifacts.path().into(), ..context })?;
        let (checks, mut finished) = (driver.checks(), Vec::new());
        let verdict = loop {
            let requests = match driver.advance(std::mem::take(&mut finished))? {
                Next::Verdict(verdict) => break verdict,
                Next::Steps(requests) if requests.is_empty() => {
                    return Err(Error::system("the driver waits for no step"));
                }
                Next::Steps(requests) => requests,
            };
            for request in requests {
                let stub = case.results.get(&request.id).cloned().unwrap_or_default();
                let result = stub::result(&request, &stub, &*checks, artifacts.path())
                    .map_err(|error| error.about(&format!("step `{}`", request.id)))?;
                finished.push(Finished { id: request.id.clone(), result: result.clone() });
                self.asked.push((request, result));
            }
        };
        let failed = self.asked.iter().find(|(_, result)| result.outcome == Outcome::Failed);
        self.verdict = Some(match failed {
            Some((step, result)) => {
                (false, format!("step `{}` failed: {}", step.id, result.failure.as_ref().map_or("", |why| &why.text)))
            }
            None => (verdict.ok, format!("its claim was \"{}\"", verdict.claim)),
        });
        Ok(())
    }

    fn compare(&mut self, workflow: &Workflow, case: &Case) {
        let mut problems = Vec::new();
        let taken: IndexMap<&str, &Request> = self.taken().map(|step| (step.id.as_str(), step)).collect();
        if let Some(expected) = &case.steps {
            let mut lists: [Vec<&str>; 2] =
                [expected.iter().map(String::as_str).collect(), taken.keys().copied().collect()];
            // The order of a graph's steps is in its file, and beyond that is a matter of timing.
            if workflow.kind == WorkflowKind::Graph {
                lists.iter_mut().for_each(|list| list.sort_unstable());
            }
            if lists[0] != lists[1] {
                problems.push(format!("the steps were [{}], not [{}]", lists[1].join(", "), lists[0].join(", ")));
            }
        }
        let named: IndexSet<&String> =
            case.results.keys().chain(case.prompts.keys()).chain(case.sessions.keys()).collect();
        for id in named {
            let Some(step) = taken.get(id.as_str()) else {
                problems.push(format!("the case names step `{id}`, which did not run"));
                continue;
            };
            let said = said(step);
            let missing = case.prompts.get(id).into_iter().flatten().filter(|part| !said.contains(*part));
            problems.extend(missing.map(|part| format!("step `{id}` was not given {part:?}, but:\n{said}")));
            let session = if let Action::Agent(call) = &step.action { call.session.as_ref() } else { None };
            if let Some(expected) = case.sessions.get(id).filter(|expected| session != Some(expected)) {
                let actual = session.map_or("none".to_owned(), |actual| format!("that of `{actual}`"));
                problems
                    .push(format!("step `{id}` should continue the session of `{expected}`, and continued {actual}"));
            }
        }
        if case.steps.is_none() && case.verdict.is_none() && case.prompts.is_empty() && case.sessions.is_empty() {
            problems.push("the case expects nothing; give it `steps`, `prompts`, `sessions` or a `verdict`".into());
        }
        if let Some((ok, why)) = self.verdict.as_ref().filter(|(ok, _)| case.verdict == Some(!ok)) {
            problems.push(format!("the verdict was {ok}, not {}: {why}", !ok));
        }
        self.problems = problems;
    }
}

/// All the text that a step was given.
fn said(step: &Request) -> String {
    let mut parts = match &step.action {
        Action::Agent(call) => vec![call.prompt.clone()],
        Action::Command(command) => {
            let program = match &command.program {
                Program::Shell(text) => text.clone(),
                Program::Argv(words) => words.join(" "),
            };
            let env = step.env.iter().map(|(name, value)| format!("{name}={value}"));
            [program].into_iter().chain(env).chain(command.stdin.clone()).collect()
        }
        Action::Question(question) => [question.text.clone()].into_iter().chain(question.plan.clone()).collect(),
        Action::Commit { message } => vec![message.clone()],
        Action::Child(child) => {
            let args = child.args.iter().map(|(name, value)| format!("{name}={value}"));
            child.input.clone().into_iter().chain(args).chain(child.model.clone()).collect()
        }
        Action::Capture { range } => range.clone().into_iter().collect(),
        Action::Adopt { step } => vec![step.clone()],
        Action::Skip { .. } | Action::Fail { .. } => Vec::new(),
    };
    parts.retain(|part| !part.is_empty());
    parts.join("\n")
}
