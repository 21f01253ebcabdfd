//! A graph as nodes and edges, for people to look at.

use std::collections::BTreeSet;

use super::model::{Graph, Step, Work};
use crate::drivers::{Edge, Node, Outline};

pub fn outline(graph: &Graph, source: &str) -> Outline {
    let prompts = graph.steps.iter().filter_map(Step::prompt);
    let models = prompts.flat_map(|prompt| [Some(&prompt.model), prompt.judge.as_ref().map(|judge| &judge.model)]);
    let models = models.flatten().chain(graph.qa.as_ref().map(|qa| &qa.model));
    let mut outline = Outline {
        description: description(graph, source),
        agents: models.filter_map(|model| model.agent.clone()).collect::<BTreeSet<_>>().into_iter().collect(),
        needs_input: graph.needs_input,
        // With no work tree there is no boundary, and `writes` would promise what nothing checks.
        needs_workspace: graph.steps.iter().any(|step| step.writes.is_some()),
        ..Outline::default()
    };
    for (at, heading) in graph.headings().enumerate() {
        let mut node = Node { id: heading.id, why: heading.why, needs: heading.needs, ..Node::default() };
        let edge = |source: &String| Edge { source: source.clone(), target: node.id.clone(), ..Edge::default() };
        match (graph.steps.get(at), &graph.qa) {
            (Some(step), _) => {
                for (need, source) in step.needs.iter().zip(&node.needs) {
                    let when = step.when.as_ref().filter(|when| when.source == Some(need.step));
                    let label = when.map(|when| when.condition.to_string()).unwrap_or_default();
                    outline.edges.push(Edge {
                        implicit: need.implicit,
                        conditional: when.is_some(),
                        label,
                        ..edge(source)
                    });
                }
                let (kind, detail) = kind_and_detail(&step.work);
                (node.kind, node.detail) = (kind.to_owned(), detail.to_owned());
                node.when = step.when.as_ref().map(|when| when.condition.to_string());
                node.gate = step.gate.clone();
                node.agent = step.prompt().and_then(|prompt| prompt.model.agent.clone());
            }
            (None, qa) => {
                outline.edges.extend(node.needs.iter().map(|source| Edge { implicit: true, ..edge(source) }));
                node.kind = "qa".to_owned();
                node.agent = qa.as_ref().and_then(|qa| qa.model.agent.clone());
                node.detail = qa.iter().map(|qa| qa.template.source.as_str()).collect();
            }
        }
        outline.nodes.push(node);
    }
    outline
}

fn kind_and_detail(work: &Work) -> (&'static str, &str) {
    match work {
        Work::Command { script, .. } => ("command", script),
        Work::Prompt(prompt) if prompt.is_agent || prompt.model.agent.is_some() => ("agent", &prompt.template.source),
        Work::Prompt(prompt) if prompt.model.tools.is_some() => ("tooled", &prompt.template.source),
        Work::Prompt(prompt) => ("completion", &prompt.template.source),
    }
}

/// The first line of the comment that opens the file.
fn description(graph: &Graph, source: &str) -> String {
    let comments =
        source.lines().filter(|line| !matches!(line.trim(), "" | "---")).map_while(|line| line.strip_prefix('#'));
    match (comments.map(str::trim).find(|line| !line.is_empty() && !line.contains("$schema")), graph.steps.len()) {
        (Some(line), _) => line.to_owned(),
        (None, 1) => "A graph of one step.".to_owned(),
        (None, count) => format!("A graph of {count} steps."),
    }
}
