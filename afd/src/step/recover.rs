//! Taking up a run whose attempts the daemon's death cut off.

use super::{
    Parking, Stage,
    boundary::{failure, listed, policy, recorded_violations},
};
use crate::{
    config::Result,
    record::{AttemptEnd, AttemptOutcome, Event, Failure, FailureKind, StepKind, StepState, Wait},
};

/// Closes the attempts that the daemon's death cut off, checking the boundary of each. Call it before any step runs.
pub fn recover(stage: &Stage) -> Result<Option<Parking>> {
    // These two wait with their attempt open, and run no process.
    let waits = |step: &StepState| matches!(step.heading.kind, StepKind::Question | StepKind::Child);
    let cut_off = |step: &&StepState| step.attempts.last().is_some_and(|last| last.end.is_none()) && !waits(step);
    let steps: Vec<StepState> = stage.recorder.state().steps.values().filter(cut_off).cloned().collect();
    let several =
        steps.iter().filter(|step| step.attempts.last().is_some_and(|last| last.unchecked.is_some())).count() > 1;
    for step in &steps {
        let (id, Some(attempt)) = (step.id(), step.attempts.last()) else { continue };
        let mut violations = attempt.violations.clone();
        if let (Some(tree), Some(watch)) = (&stage.tree, &attempt.unchecked) {
            if tree.checkout.branch.is_none() && !step.cleared {
                let found = tree.alone(|tracker| tracker.report(&watch.tree, &policy(watch)))?;
                let found = recorded_violations(found.violations);
                if !found.is_empty() {
                    let reason = format!(
                        "step `{id}` was cut off, and these changes outside its boundary may be its own or yours: {}. \
                         Resuming saves them and rolls them back",
                        listed(&found)
                    );
                    return Ok(Some(Parking { wait: Wait::Unsafe, reason }));
                }
            }
            let mut turn = tree.enter(false)?;
            turn.had_company = several;
            violations.extend(turn.leave(stage, id, attempt.start.attempt, watch)?.violations);
        }
        let (outcome, failure) = if violations.is_empty() {
            (AttemptOutcome::CutOff, Failure::new(FailureKind::Unfinished, "it was cut off before it finished"))
        } else {
            (AttemptOutcome::Rejected, failure(&violations))
        };
        let end = AttemptEnd { outcome, failure: Some(failure), ..AttemptEnd::default() };
        stage.record(id, Event::AttemptFinished(Box::new(end)))?;
    }
    Ok(None)
}
