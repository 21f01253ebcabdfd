//! A workflow's shape, as text or as a Mermaid flowchart.

use std::collections::HashMap;

use af_proto::{GraphReply, Node};

use super::{
    table,
    text::{self, bold, dim, line, visible},
    units,
};

/// Everything that each step would do, since a person may approve a plan from this.
pub fn text(graph: &GraphReply) -> String {
    let mut lines = format!("{}  {}\n", bold(&graph.workflow), dim(&units::count(graph.nodes.len(), "step")));
    if graph.kind == "script" {
        lines += &dim("These are the calls in the script. A run decides which of them happen, and how often.");
        lines += "\n";
    }
    for node in &graph.nodes {
        let kind = dim(&units::joined([&node.kind, node.agent.as_deref().unwrap_or_default()]));
        let optional = |value: &Option<String>| visible(value.as_deref().unwrap_or_default().trim());
        let fields = table::fields([
            ("after", line(&node.needs.join(", "))),
            ("when", optional(&node.when)),
            (
                "does",
                if graph.kind == "script" { text::fit(&line(&node.detail), 80) } else { visible(node.detail.trim()) },
            ),
            ("gate", optional(&node.gate)),
        ]);
        lines += &format!("\n{}  {}  {kind}\n{}", bold(&node.id), line(&node.why), text::indent(&fields, "  "));
    }
    lines
}

pub fn mermaid(graph: &GraphReply) -> String {
    // A step's id may be one of Mermaid's keywords, such as `end`, so nodes go by number.
    let numbers: HashMap<_, _> = graph.nodes.iter().enumerate().map(|(number, node)| (&node.id, number)).collect();
    let mut chart = String::from("flowchart TD\n");
    for (number, Node { id, why, .. }) in graph.nodes.iter().enumerate() {
        chart += &format!("  n{number}[\"{}<br>{}\"]\n", label(id), label(why));
    }
    for edge in &graph.edges {
        let (Some(source), Some(target)) = (numbers.get(&edge.source), numbers.get(&edge.target)) else { continue };
        let arrow = if edge.conditional { "-.->" } else { "-->" };
        let words = if edge.label.is_empty() { String::new() } else { format!("|\"{}\"|", label(&edge.label)) };
        chart += &format!("  n{source} {arrow}{words} n{target}\n");
    }
    chart
}

/// Writes what Mermaid or HTML would read as syntax in Mermaid's entity codes.
fn label(words: &str) -> String {
    let escape = |sign: char| if "\"#&<>`|%\\".contains(sign) { format!("#{};", u32::from(sign)) } else { sign.into() };
    line(words).chars().map(escape).collect()
}

#[cfg(test)]
mod tests {
    use af_proto::Edge;

    use super::*;

    #[test]
    fn text_in_a_chart_stays_text() {
        let node = |id: &str, why: &str| Node { id: id.into(), why: why.into(), ..Node::default() };
        let (source, target, label) = ("a".into(), "end".into(), "n > 1".into());
        let graph = GraphReply {
            nodes: vec![node("a", "Say \"hi\"\n<b>"), node("end", "Stop")],
            edges: vec![Edge { source, target, label, conditional: true, ..Edge::default() }],
            ..GraphReply::default()
        };
        let expected = "flowchart TD\n  n0[\"a<br>Say #34;hi#34; #60;b#62;\"]\n  n1[\"end<br>Stop\"]\n  n0 -.->|\"n #62; 1\"| n1\n";
        assert_eq!(mermaid(&graph), expected);
    }
}
