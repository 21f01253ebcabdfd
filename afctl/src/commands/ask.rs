//! `afctl ask`

use std::path::Path;

use af_proto::SubmitRequest;
use serde_json::json;

use crate::{
    Context,
    args::{self, BudgetArgs, input},
    daemon::Api,
    error::{Error, Exit, Result},
    follow::{self, DetachArg, Follower, Rested},
    human::{self, live::Live, text},
    json,
};

/// Ask one agent a question, with no repository, and print its answer
#[derive(clap::Args)]
pub struct Args {
    /// An agent's name, such as architect
    agent: String,
    /// The question, or a file that holds it; by default, stdin
    #[arg(value_name = "TEXT-OR-FILE")]
    question: Option<String>,
    #[command(flatten)]
    detach: DetachArg,
    /// Use this model
    #[arg(long)]
    model: Option<String>,
    #[command(flatten)]
    budget: BudgetArgs,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    // Else it would wait in silence for a question that has been given.
    if args.question.is_none() && args.agent.contains(char::is_whitespace) {
        let hint = format!("name one first: afctl ask architect {}", text::quoted(&args.agent));
        return Err(Error::usage("the question has no agent before it").hint(hint));
    }
    let question = args.question.unwrap_or_else(|| "-".into());
    let input = if is_file(&question) { input::read(cx.ui, Path::new(&question))? } else { question.into_bytes() };
    if input.trim_ascii().is_empty() {
        return Err(Error::usage("the question is empty").hint("give it as text, as a file or on stdin"));
    }
    let request = SubmitRequest {
        workflow: "ask".into(),
        input: Some(input),
        args: [("agent".into(), args.agent)].into(),
        model: args.model,
        budget: args.budget.budget(),
        shell: args::shell()?,
        ..SubmitRequest::default()
    };
    if args.detach.detach {
        return follow::leave(cx, &cx.daemon.call(Api::submit, request)?);
    }
    let follower = Follower::owner(cx)?;
    let id = cx.daemon.call(Api::submit, request)?.id;
    let Rested { run, steps } = follower.follow(&id, &mut Live::new(cx.ui).on_stderr())?;

    let reply = steps.iter().rfind(|step| step.kind == "agent").filter(|_| run.has_passed());
    let answer = reply.map(|step| cx.daemon.read_text(&id, &step.artifact)).transpose()?;
    match answer {
        Some(_) => cx.ui.note("\n"),
        None => {
            cx.ui.note(&format!("\n{}{}", human::run::outcome(&run, &steps), human::next::next_steps(&run, &steps)))
        }
    }
    let receipt = json::merged(json::receipt(&run, &steps), json!({"answer": answer}));
    cx.ui.show(&receipt, || text::block(&answer.unwrap_or_default()))?;
    Ok(Exit::of(&run))
}

/// A word that is plainly a path counts even if nothing is there, so that a typo is not sent as the question.
fn is_file(question: &str) -> bool {
    let is_word = !question.contains(char::is_whitespace);
    let is_path = ["./", "../", "/", "~/"].iter().any(|start| question.starts_with(start))
        || [".md", ".txt"].iter().any(|end| question.ends_with(end));
    question == "-" || (is_word && is_path) || Path::new(question).is_file()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistyped_path_is_not_a_question() {
        assert!(["-", "./missing", "PDR.md", "/dev/fd/63", "Cargo.toml"].into_iter().all(is_file));
        assert!(!["why?", "/health returns 500, why?", "sum up README.md", "src"].into_iter().any(is_file));
    }
}
