//! What a person can type next.

use af_proto::{Run, Step};

use super::{
    table,
    text::{self, bold, cyan, dim, line},
};

/// The commands that move a run on from where it is.
pub fn next_steps(run: &Run, steps: &[Step]) -> String {
    // Where steps run side by side, the one that failed is seldom the last.
    let failed = steps.iter().find(|step| step.status == "failed" && step.round == run.round && !step.invalidated);
    let step = text::quoted(failed.map_or(&run.step, |step| &step.id));
    let next: &[(&str, &str, &str)] = match (run.state.as_str(), run.waits_for.as_str()) {
        ("review", _) => &[
            ("review", "", "see the change and the evidence"),
            ("accept", "", "approve it; this merges nothing"),
            ("revise", "\"FEEDBACK\"", "send it back"),
        ],
        ("needs_you", _) if run.question.as_ref().is_some_and(|question| question.plan.is_some()) => {
            &[("graph --run", "", "read the plan first"), ("answer", "\"TEXT\"", "give your decision")]
        }
        ("needs_you", _) if run.question.is_some() => &[("answer", "\"TEXT\"", "answer, and the run goes on")],
        ("needs_you", "login") => return suggest([("afctl resume --all".into(), "once you have logged in")]),
        ("needs_you", "children") => return suggest([("afctl list".into(), "a child run waits for you")]),
        ("needs_you", "budget") => &[("resume", "--budget-usd N", "raise the cap; or --budget-tokens, --budget-time")],
        ("needs_you", _) => &[("resume", "", "once the cause is mended")],
        ("interrupted", _) => &[("resume", "", "run the step that was cut off again")],
        ("failed", _) if failed.is_some_and(|step| step.failure_kind.as_deref() == Some("boundary")) => &[
            ("inspect", &step, "see what the step did"),
            ("resume", "", "try again, within the boundary"),
            ("restore", "", "put back what was rolled back"),
        ],
        ("failed", _) if !run.step.is_empty() => {
            &[("inspect", &step, "see what the step did"), ("resume", "", "try again from where it stopped")]
        }
        ("failed" | "killed", _) => &[("resume", "", "go on from where it stopped")],
        ("damaged", _) => &[("verify", "", "see where the record is damaged")],
        _ if run.at_rest => &[],
        _ => &[("wait", "", "follow it"), ("kill", "", "stop it")],
    };
    let commands = suggest(next.iter().map(|(verb, rest, why)| (format!("afctl {verb} {} {rest}", run.id), *why)));
    match failed.filter(|_| run.state == "failed").and_then(|step| likely_cause(run, step)) {
        Some(hint) => format!("{} {hint}\n{commands}", cyan("hint:")),
        None => commands,
    }
}

fn likely_cause(run: &Run, failed: &Step) -> Option<&'static str> {
    let violations = failed.attempts.last().map_or(&[][..], |last| &last.violations);
    if !violations.is_empty() && violations.iter().all(|it| it.kind == "added") {
        return Some("if a tool makes these files, commit a .gitignore that names them, or have `setup` make them");
    }
    let lacks_file = failed.failure.as_ref().is_some_and(|failure| failure.contains("No such file"));
    (run.kind == "graph" && run.workspace.is_empty() && lacks_file)
        .then_some("a graph runs in its own folder or its `cwd`; `-w .` runs it on the repository around you")
}

/// Commands to type next, each with its purpose.
pub fn suggest<'a>(commands: impl IntoIterator<Item = (String, &'a str)>) -> String {
    let rows: Vec<_> = commands.into_iter().map(|(command, why)| vec![line(command.trim_end()), dim(why)]).collect();
    if rows.is_empty() {
        return String::new();
    }
    format!("\n{}\n{}", bold("Next"), text::indent(&table::columns(&[], rows), "  "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_step_to_inspect_is_the_one_that_failed() {
        let step = |id: &str, status: &str| Step { id: id.into(), status: status.into(), ..Step::default() };
        let steps = [step("lint", "failed"), step("docs", "passed")];
        assert!(
            next_steps(&Run { step: "docs".into(), id: "ID".into(), state: "failed".into(), ..Run::default() }, &steps)
                .contains("afctl inspect ID lint")
        );
    }
}
