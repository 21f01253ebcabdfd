mod lint;
mod running;

use crate::record::{Workflow, WorkflowKind};

fn roster() -> Vec<String> {
    ["architect", "code-reviewer", "engineer", "scout"].map(str::to_owned).into()
}

fn file(text: &str) -> Workflow {
    Workflow::single("w", WorkflowKind::Script, "w.star", text.to_owned())
}

/// A script whose `workflow` has these lines, from line 2, and then a green verdict.
fn body(lines: &str) -> Workflow {
    let lines: String = lines.lines().map(|line| format!("    {line}\n")).collect();
    file(&format!("def workflow(run):\n{lines}    return run.verdict(True, \"it ran\")\n"))
}
