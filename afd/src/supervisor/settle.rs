//! From a round's verdict to the state that its run comes to rest in.

use super::stint::Ending;
use crate::{
    config::Result,
    drivers::Verdict,
    record::{Status, StepKind, StepState, StepStatus, WorkflowKind, clip},
    step::{self, SETUP_STEP, Stage},
};

/// A run passes only if every step passed and the workflow's own verdict holds.
pub fn settle(stage: &Stage, verdict: Verdict) -> Result<Ending> {
    let state = stage.recorder.state();
    let round = state.run.round();
    let mut failed = state.steps.values().filter(|step| step.round == round && step.status == StepStatus::Failed);
    if let Some(first) = failed.next() {
        let more = Some(failed.count()).filter(|more| *more > 0).map(|more| format!(" (and {more} more)"));
        let text = first.failure.as_ref().map_or("", |failure| &failure.text);
        return Ok(Ending::failed(format!(
            "step `{}`{} failed: {}",
            first.id(),
            more.unwrap_or_default(),
            clip(text, 1000)
        )));
    }
    if !verdict.ok {
        let red_verdict = matches!(state.run.origin.kind, WorkflowKind::Script | WorkflowKind::Batch);
        return Ok(Ending::Settled {
            state: Status::Failed,
            reason: format!("not met: {}", verdict.claim),
            red_verdict,
        });
    }

    let origin = &state.run.origin;
    let for_review = origin.parent.as_ref().is_none_or(|parent| parent.reviewed);
    let only_captured = only_capture(state.steps.values()).is_some();
    let suggested = state.steps.values().rev().find_map(|step| step.handoff.as_ref()?["commit_message"].as_str());
    let named = [suggested.unwrap_or_default(), &origin.title, &origin.workflow];
    let message = named.into_iter().find(|text| !text.trim().is_empty()).unwrap_or_default().to_owned();
    drop(state);

    let mut status = Status::Done;
    if let Some(tree) = stage.tree.as_ref().filter(|tree| tree.checkout.branch.is_some() && !only_captured) {
        stage.recorder.sync()?;
        step::commit(stage, tree, &format!("_round{round}"), &message)?;
        if for_review && tree.alone(|tracker| tracker.has_changes())? {
            status = Status::Review;
        }
    }
    Ok(Ending::Settled { state: status, reason: verdict.claim, red_verdict: false })
}

/// The last capture step, if the tree holds nothing but a change that was brought in to be read.
pub fn only_capture<'a>(steps: impl Iterator<Item = &'a StepState>) -> Option<&'a StepState> {
    let writers: Vec<_> = steps.filter(|step| !step.changes.is_empty() && step.id() != SETUP_STEP).collect();
    writers.last().copied().filter(|_| writers.iter().all(|step| step.heading.kind == StepKind::Capture))
}
