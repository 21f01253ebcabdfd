//! `checks.graph_valid`: whether a `steps.yaml` that an agent proposes may be put before a person.

use crate::{
    config::{ErrorKind, Result},
    drivers,
    record::{CheckItem, Workflow, WorkflowKind},
};

/// An item for each problem, advice included, or else one for each step.
pub fn check(text: String, roster: &[String]) -> Result<Vec<CheckItem>> {
    let plan = Workflow::single("plan", WorkflowKind::Graph, "steps.yaml", text);
    let outline = match drivers::outline(&plan, roster) {
        Err(error) if error.kind == ErrorKind::Invalid => {
            return Ok(vec![CheckItem::new("steps.yaml", false, error.to_string())]);
        }
        outline => outline?,
    };
    let problems = outline.diagnostics.iter().map(|problem| {
        let hint = problem.hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
        CheckItem::new(format!("line {} of steps.yaml", problem.line), false, format!("{}{hint}", problem.message))
    });
    let problems: Vec<CheckItem> = problems.collect();
    if !problems.is_empty() {
        return Ok(problems);
    }
    Ok(outline.nodes.iter().map(|node| CheckItem::new(format!("step `{}`", node.id), true, "")).collect())
}
