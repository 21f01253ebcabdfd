//! What the last step of a run had to say, where its own line does not show that.

use af_proto::{ReadFileRequest, Run, Step};
use serde_json::Value;

use crate::{
    Context,
    daemon::Api,
    error::Result,
    human::{event, step, text},
};

/// How much of the end of each stream is shown.
const END_BYTES: u64 = 4096;
const END_LINES: usize = 10;

/// The file in the record that has a command's stderr, if it printed any.
pub fn stderr_file(step: &Step) -> String {
    format!("artifacts/{}.stderr", step.id)
}

pub fn last_words(cx: &Context, run: &Run, steps: &[Step]) -> String {
    by_red_command(cx, run, steps) + &by_reviewers(run, steps)
}

/// The findings of the reviews that were a run's last work by agents, and so are its whole result.
fn by_reviewers(run: &Run, steps: &[Step]) -> String {
    let is_review = |step: &&Step| {
        let handoff = step.handoff_json.as_deref().and_then(|handoff| handoff.parse::<Value>().ok());
        run.at_rest && step.status == "passed" && handoff.is_some_and(|handoff| handoff.get("findings").is_some())
    };
    let turns = steps.iter().filter(|step| step.kind == "agent" && step.round == run.round && !step.invalidated);
    let reviews: Vec<_> = turns.rev().take_while(is_review).collect();
    let found = |review: &&Step| {
        format!("\n{}\n{}", text::bold(&format!("{} found", review.id)), text::indent(&step::handoff(review), "  "))
    };
    reviews.iter().rev().map(found).collect()
}

/// The last words of the command on which a run failed. That step passed, so it has no failure to show.
fn by_red_command(cx: &Context, run: &Run, steps: &[Step]) -> String {
    let is_red = |step: &&Step| step.status == "passed" && step.exit_code.is_some_and(|code| code != 0);
    let last = steps.iter().rfind(|step| !step.invalidated).filter(is_red).filter(|_| run.state == "failed");
    let Some(step) = last else { return String::new() };
    // A stream on which nothing was printed has no file.
    let ends = [step.artifact.clone(), stderr_file(step)].map(|path| end(cx, run, path).unwrap_or_default()).concat();
    if ends.is_empty() {
        return ends;
    }
    format!("\n{}\n{}", text::bold(&format!("{} ended with", step.id)), text::indent(&event::output(&ends), "  "))
}

fn end(cx: &Context, run: &Run, path: String) -> Result<String> {
    let from = |offset, limit| ReadFileRequest { run: run.id.clone(), path: path.clone(), offset, limit };
    let size = cx.daemon.call(Api::read_file, from(0, 1))?.size;
    let bytes = cx.daemon.call(Api::read_file, from(size.saturating_sub(END_BYTES), 0))?.data;
    let printed = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = printed.lines().filter(|line| !line.trim().is_empty()).collect();
    Ok(lines[lines.len().saturating_sub(END_LINES)..].iter().map(|line| format!("{line}\n")).collect())
}
