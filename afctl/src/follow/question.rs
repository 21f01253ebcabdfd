//! Asking a run's question in place.

use std::io;

use af_proto::{GraphRequest, Question, RunText, graph_request::Source};
use nix::sys::termios::{self, FlushArg};

use crate::{
    Context,
    daemon::Api,
    error::{Exit, Result},
    human::{self, text},
};

const PROMPT: &str = "> ";

pub fn ask(cx: &Context, question: &Question) -> Result<()> {
    cx.ui.note(&format!("\n{}", describe(cx, question)?));
    cx.ui.note(&text::dim("Type your answer, or an empty line to answer later."));
    // What was typed before the question is no answer to it.
    let _ = termios::tcflush(io::stdin(), FlushArg::TCIFLUSH);
    cx.ui.prompt(PROMPT);
    Ok(())
}

/// The question, after the plan that it asks about, if any.
fn describe(cx: &Context, question: &Question) -> Result<String> {
    let Some(plan) = &question.plan else { return Ok(human::run::question(question)) };
    let graph = cx.daemon.call(Api::graph, GraphRequest { source: Some(Source::Text(plan.clone())), shell: None })?;
    Ok(format!("{}\n{}", human::graph::text(&graph), human::run::question(question)))
}

/// Whether the run took the answer. If not, the person is asked again.
pub fn answer(cx: &Context, run: &str, question: &Question, line: &str) -> Result<bool> {
    match cx.daemon.call(Api::answer, RunText { run: run.into(), text: chosen(&question.choices, line) }) {
        Ok(_) => Ok(true),
        Err(refusal) if refusal.exit == Exit::Usage => {
            cx.ui.fail(&refusal);
            cx.ui.prompt(PROMPT);
            Ok(false)
        }
        Err(error) => Err(error),
    }
}

/// A choice may be given by its number, unless that number is itself a choice.
fn chosen(choices: &[String], line: &str) -> String {
    let line = line.trim();
    let numbered = || choices.get(line.parse::<usize>().ok()?.checked_sub(1)?);
    choices.iter().find(|choice| *choice == line).or_else(numbered).map_or(line, String::as_str).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_is_named_or_numbered() {
        let choices = ["2", "8", "many"].map(String::from);
        assert_eq!(
            ["3", " many ", "2", "0", "few"].map(|line| chosen(&choices, line)),
            ["many", "many", "2", "0", "few"]
        );
    }
}
