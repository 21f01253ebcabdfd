//! What the format allows, but is likely to fail or to prove nothing. `--strict` makes these errors.

use std::collections::HashMap;

use super::{
    format::{GraphFile, StepFile},
    model::{Model, Step},
};
use crate::config::yaml::{Report, Span};

pub const NO_MODEL: &str = "no `model` is set";
pub const NO_MODEL_HINT: &str = "give `model`, or name an agent with `use`, here or at the top";
pub const NO_SOURCE: &str = "`when` has no one step to look at";
pub const NO_SOURCE_HINT: &str = "name the step with `from`";

pub fn on_ids(file: &GraphFile, report: &mut Report) {
    let mut folded = HashMap::new();
    for (step, _) in file.steps.items() {
        let Some(id) = step.id.get().map(|id| &id.0) else { continue };
        if id.eq_ignore_ascii_case("qa") && file.qa.is_given() {
            report
                .advice(step.id.span(), "this step takes `qa.md`, so QA's reply is only in `__qa__.md`")
                .hint("rename the step");
        }
        if let Some(twin) = folded.insert(id.to_lowercase(), id).filter(|twin| *twin != id) {
            report
                .advice(step.id.span(), format!("`{id}` and `{twin}` share one artifact where file names ignore case"))
                .hint("rename one of them");
        }
    }
}

pub fn on_model(model: &Model, tools: Span, span: Span, report: &mut Report) {
    match model {
        Model { agent: None, name: None, .. } => {
            report.advice(span, format!("this call will fail: {NO_MODEL}")).hint(NO_MODEL_HINT);
        }
        Model { agent: Some(agent), tools: Some(_), .. } => report
            .advice(tools, format!("`tools` has no effect, because agent `{agent}` brings its own"))
            .hint("set the agent's `tools` in the config"),
        _ => {}
    }
}

pub fn on_step(step: &Step, file: &StepFile, span: Span, report: &mut Report) {
    if !file.why.is_given() {
        report.advice(span, format!("step `{}` has no `why`", step.id)).hint("say in one line what it is for");
    }
    if step.when.as_ref().is_some_and(|when| when.source.is_none()) {
        report.advice(file.when.span(), format!("this step will fail: {NO_SOURCE}")).hint(NO_SOURCE_HINT);
    }
    let is_agent = step.prompt().is_some_and(|prompt| prompt.is_agent);
    match &step.gate {
        None if step.prompt().is_some() && !file.gate.is_given() => report
            .advice(span, format!("step `{}` has no `gate`, so no code checks the model's answer", step.id))
            .hint("add a command that fails on a wrong answer"),
        Some(gate) if is_trivial(gate) => report
            .advice(file.gate.span(), "this `gate` accepts almost anything")
            .hint("test something that a wrong result would get wrong"),
        Some(gate) if is_agent && reads_only_the_reply(gate) => report
            .advice(file.gate.span(), "this `gate` checks what the agent said, not what it did")
            .hint("run the tests, or look at the files"),
        _ => {}
    }
}

fn is_trivial(gate: &str) -> bool {
    let bare = gate.replace("${OUT}", "$OUT").replace(['"', '\''], "");
    let words: Vec<_> = bare.trim().trim_end_matches(';').split_whitespace().collect();
    matches!(
        words[..],
        ["true" | ":" | "/bin/true"] | ["exit", "0"] | ["test", "-s", "$OUT"] | ["[" | "[[", "-s", "$OUT", "]" | "]]"]
    )
}

fn reads_only_the_reply(gate: &str) -> bool {
    let gate = gate.replace("${", "$");
    gate.contains("$OUT") && !["git ", "$RUN", "$INPUT", "./", "npm ", "pytest"].iter().any(|sign| gate.contains(sign))
}
