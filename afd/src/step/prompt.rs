//! The words that the engine adds to a workflow's prompts.

use std::fmt::Write;

use super::{AgentCall, Request, Stage, handoff::Contract};
use crate::record::{AttemptOutcome, Cause, StepState};

const RETOLD_END: &str = "</earlier-conversation>\n\n";

/// The workflow's prompt, with the rules that the step will be held to.
pub fn task(
    stage: &Stage,
    request: &Request,
    call: &AgentCall,
    writes: &[Vec<String>],
    contract: Option<&Contract>,
) -> String {
    let mut rules = String::new();
    if let (Some(_), Some(workspace)) = (&stage.tree, &stage.settings.workspace) {
        rules.push_str(&boundary(writes, &workspace.protected));
        let artifacts = stage.recorder.bundle.artifacts();
        let _ = writeln!(
            rules,
            "- Notes and reports that do not belong in the repository go in `{}`.",
            artifacts.display()
        );
    }
    if let Some(contract) = contract {
        rules.push_str(&contract.instructions());
    }
    if rules.is_empty() {
        return call.prompt.clone();
    }
    format!("{}\n\n## Rules for this step\n\n- Its purpose: {}\n{rules}", call.prompt.trim_end(), request.why)
}

fn boundary(writes: &[Vec<String>], protected: &[String]) -> String {
    let globs = |globs: &[String]| globs.iter().map(|glob| format!("`{glob}`")).collect::<Vec<_>>().join(", ");
    let limits: Vec<String> = writes.iter().filter(|list| *list != &["**"]).map(|list| globs(list)).collect();
    let mut text = if writes.iter().any(Vec::is_empty) {
        "- This step is read-only: create, change and delete no file in the repository.\n".to_owned()
    } else if limits.is_empty() {
        "- You may change files anywhere in the current folder.\n".to_owned()
    } else {
        format!("- You may change only files that match {}.\n", limits.join(", and also match "))
    };
    if !protected.is_empty() {
        let _ = writeln!(text, "- These are protected, and must stay as they are: {}.", globs(protected));
    }
    text + "- The tree is compared before and after your turn. Any other change is rolled back and fails the step. \
            Files that git ignores, such as build output, do not count. Before you reply, delete any other file \
            that a tool left behind and that is no part of your work, such as a cache or a report.\n\
            - Do not commit, stash, switch branch or push. The workflow does that.\n"
}

/// What to say to a session that has had every earlier prompt of this step.
pub fn next(cause: Cause, past: &StepState, task: String) -> String {
    let attempts = past.valid_attempts();
    let failure = attempts.last().and_then(|last| last.failure()).map_or("", |failure| &failure.text);
    match cause {
        Cause::First | Cause::Retry => task,
        Cause::Correction => correction(failure),
        Cause::Answer => answer(past),
        Cause::Resume => format!(
            "This step failed, and a person has asked you to take it up again. The failure was:\n\n{failure}\n\n\
             Look at the present state of the work, deal with that, and finish. The step, once more:\n\n{task}"
        ),
        Cause::Continuation => {
            // The turn that was cut off may never have reached the model, so its message is said again.
            let unanswered = attempts.iter().rev().find_map(|attempt| match attempt.outcome() {
                Some(AttemptOutcome::Rejected) => attempt.failure().map(|failure| correction(&failure.text)),
                Some(AttemptOutcome::Question) => Some(answer(past)),
                _ => None,
            });
            format!(
                "Your last turn was cut off, through no fault of yours. Anything that you had already done is still \
                 there: check before you repeat it, then finish. The message that you were working on:\n\n{}",
                unanswered.unwrap_or(task)
            )
        }
    }
}

fn correction(failure: &str) -> String {
    format!(
        "Your reply was not accepted:\n\n{failure}\n\nPut that right, then give your whole reply again, in the form that \
         the step asked for. Only the new reply is passed on."
    )
}

fn answer(past: &StepState) -> String {
    let answer = past.answer.as_deref().unwrap_or_default();
    format!("A person has answered your question:\n\n{answer}\n\nGo on with the step, and end with the handoff.")
}

/// An isolated call knows nothing of the last one, so a retry is the prompt again with the latest failure.
pub fn isolated(prompt: &str, past: &StepState) -> String {
    let mut rejected = past.current_attempts().iter().filter(|it| it.outcome() == Some(AttemptOutcome::Rejected));
    match rejected.next_back().and_then(|last| last.failure()) {
        Some(failure) => format!(
            "{prompt}\n\nThe previous attempt did not pass its checks.\nFailure: {}\nGive the whole answer again, corrected.",
            failure.text
        ),
        None => prompt.to_owned(),
    }
}

/// For a new session that takes over from one that is gone.
pub fn retold(history: &[(String, String)], next: &str) -> String {
    let mut text = String::from(
        "You are taking over a conversation whose session is gone. Its work is in the tree. This is what was said.\n\n\
         <earlier-conversation>\n",
    );
    for (prompt, reply) in history {
        let exchange = format!("<prompt>\n{prompt}\n</prompt>\n<reply>\n{reply}\n</reply>\n");
        text.push_str(&exchange.replace("</earlier-conversation>", "<\\/earlier-conversation>"));
    }
    text + RETOLD_END + next
}

/// So that telling a conversation twice does not double it.
pub fn without_retelling(prompt: &str) -> &str {
    prompt.split_once(RETOLD_END).filter(|_| prompt.starts_with("You are taking over")).map_or(prompt, |(_, own)| own)
}
