//! `afctl test`: a workflow against the stubbed results in `NAME.test.yaml`. No step runs.

mod case;
mod play;
mod stub;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, fs, path::PathBuf};

use af_proto::{TestCase, WorkflowTests};

use self::{
    case::{Case, Cases, Stub},
    play::Played,
};
use super::{PastStep, RunContext, built_in};
use crate::{
    config::{Context, Error, Places, Result, Workspace, limits, text, yaml},
    record::{Outcome, Workflow, WorkflowKind},
};

const ENDING: &str = "test.yaml";
/// What `run.workspace.test` is in a rehearsal.
const TEST_COMMAND: &str = "make test";

/// Beside the workflow's file. A user's cases for a built-in workflow go in the workflows folder.
fn test_file(places: &Places, workflow: &Workflow) -> PathBuf {
    workflow.source.clone().unwrap_or_else(|| places.workflows().join(&workflow.entry)).with_extension(ENDING)
}

/// `None` if the workflow has no test file.
pub fn test(places: &Places, workflow: &Workflow, roster: &[String]) -> Result<Option<WorkflowTests>> {
    let path = test_file(places, workflow);
    let shipped = built_in::file(&format!("{}.{ENDING}", workflow.name)).filter(|_| workflow.source.is_none());
    let texts: Vec<String> = shipped.into_iter().chain(text::read_if_present(&path, limits::WORKFLOW_BYTES)?).collect();
    if texts.is_empty() {
        return Ok(None);
    }
    let (name, mut cases) = (path.display().to_string(), Cases::new());
    for text in texts {
        cases.extend(yaml::parse::<Cases>(&name, &text)?);
    }
    if cases.is_empty() {
        return Err(Error::invalid(format!("{name} has no cases")).hint("`afctl test --from RUN` writes one"));
    }
    play_all(workflow, &cases, roster).map(Some)
}

fn play_all(workflow: &Workflow, cases: &Cases, roster: &[String]) -> Result<WorkflowTests> {
    let mut outline = super::outline(workflow, roster)?;
    outline.diagnostics.retain(|found| found.is_error());
    if !outline.diagnostics.is_empty() {
        return Err(Error::invalid(format!("`{}` has mistakes", workflow.name)).with_diagnostics(outline.diagnostics));
    }
    let path = PathBuf::from("/workspace");
    let workspace =
        Workspace { name: "workspace".into(), path, test: Some(TEST_COMMAND.into()), ..Workspace::default() };
    let first_round = RunContext {
        id: "rehearsal".into(),
        round: 1,
        agents: roster.to_vec(),
        work_dir: workspace.path.clone(),
        workspace: outline.needs_workspace.then_some(workspace),
        no_cache: true,
        ..RunContext::default()
    };

    let mut next_rounds: HashMap<&str, RunContext> = HashMap::new();
    let mut reports = Vec::new();
    for (name, case) in cases {
        let mut context = match case.after.as_deref().map(|earlier| next_rounds.get(earlier).ok_or(earlier)) {
            None => RunContext { input: case.input.clone(), args: case.args.clone(), ..first_round.clone() },
            Some(Ok(next_round)) => next_round.clone(),
            Some(Err(earlier)) => {
                let problems = vec![format!("`after` must name a case above this one, which `{earlier}` is not")];
                reports.push(TestCase { name: name.clone(), ok: false, problems });
                continue;
            }
        };
        context.feedback.clone_from(&case.feedback);
        let played = Played::new(workflow, case, context.clone());
        outline.nodes.retain(|node| !played.taken().any(|step| node.may_be(&step.id) && node.may_say(&step.why)));
        context.previous.extend(played.past(context.round));
        next_rounds.insert(name, RunContext { round: context.round + 1, ..context });
        reports.push(TestCase { name: name.clone(), ok: played.problems.is_empty(), problems: played.problems });
    }
    let unreached = outline.nodes.into_iter().map(|node| node.id).collect();
    Ok(WorkflowTests { workflow: workflow.name.clone(), cases: reports, unreached })
}

/// Adds a case for each round of a real run to the end of the test file, and gives that file's path.
///
/// `steps` and `ok` are those of the last round, which `run` describes.
pub fn record(places: &Places, workflow: &Workflow, run: &RunContext, steps: &[PastStep], ok: bool) -> Result<PathBuf> {
    if workflow.source.is_none() && workflow.kind != WorkflowKind::Script {
        return Err(Error::conflict(format!("run {} has no workflow file to put a test beside", run.id))
            .hint("a batch's items are runs of their own, and `afctl save` keeps a plan as a workflow"));
    }
    let path = test_file(places, workflow);
    let name = path.display().to_string();
    let mut text = text::read_if_present(&path, limits::WORKFLOW_BYTES)?.unwrap_or_default();
    let new = cases_of(run, steps, ok);
    if !text.trim().is_empty() {
        if yaml::parse::<Cases>(&name, &text)?.keys().any(|case| new.contains_key(case)) {
            return Err(Error::conflict(format!("{name} has a case from run {} already", run.id)));
        }
        text += if text.ends_with('\n') { "\n" } else { "\n\n" };
    }
    text += &serde_saphyr::to_string(&new).cannot("write the case as YAML")?;
    if text.len() > limits::WORKFLOW_BYTES {
        let limit = limits::WORKFLOW_BYTES >> 20;
        return Err(Error::invalid(format!("with this run {name} would be larger than {limit} MiB")));
    }
    yaml::parse::<Cases>(&name, &text).cannot("add a case to the end of the file")?;
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).cannot_at("create", folder)?;
    }
    text::write(&path, &text)?;
    Ok(path)
}

fn cases_of(run: &RunContext, last_steps: &[PastStep], ok: bool) -> Cases {
    let mut cases = Cases::new();
    for number in 1..=run.round {
        let is_last = number == run.round;
        let steps = run.previous.iter().chain(last_steps);
        let steps = steps.filter(|step| step.round == number && step.result.outcome != Outcome::Skipped);
        let stubs = steps.clone().map(|step| (step.heading.id.clone(), stub::of(&step.result)));
        let case = Case {
            after: cases.last().map(|(name, _)| name.clone()),
            feedback: if is_last { run.feedback.clone() } else { (number > 1).then(|| "some feedback".into()) },
            results: stubs.filter(|(_, stub)| *stub != Stub::default()).collect(),
            steps: Some(steps.map(|step| step.heading.id.clone()).collect()),
            verdict: is_last.then_some(ok),
            ..Case::default()
        };
        match number {
            1 => cases
                .insert(format!("run {}", run.id), Case { input: run.input.clone(), args: run.args.clone(), ..case }),
            _ => cases.insert(format!("run {} round {number}", run.id), case),
        };
    }
    cases
}
