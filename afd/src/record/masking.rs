//! Which parts of an event are free text, and so might hold a secret.
//!
//! Ids, paths of our own and fixed words are left alone: a secret that happened to equal one would break the record.

use serde_json::Value;

use super::{Event, Failure, StepResult};

/// Replaces the secrets in a text.
pub type Mask = dyn Fn(&mut String) + Send + Sync;

impl Event {
    pub(super) fn mask(&mut self, mask: &Mask) {
        match self {
            Self::RunCreated(origin) => mask(&mut origin.title),
            Self::RunParked { reason: text, .. }
            | Self::RunQueued { reason: text, .. }
            | Self::RunSettled { reason: text, .. }
            | Self::RunRejected { reason: text }
            | Self::RoundOpened { feedback: text }
            | Self::Said { text }
            | Self::Note { text, .. }
            | Self::Output { text, .. }
            | Self::AgentText { text }
            | Self::ToolResult { text, .. }
            | Self::Answered { answer: text } => mask(text),
            Self::StepsPlanned { steps } => steps.iter_mut().for_each(|step| mask(&mut step.why)),
            Self::StepStarted(start) => [&mut start.heading.why, &mut start.detail].into_iter().for_each(mask),
            Self::ToolCall { summary, input, .. } => [summary, input].into_iter().for_each(mask),
            Self::QuestionAsked(question) => {
                [&mut question.text].into_iter().chain(&mut question.choices).chain(&mut question.plan).for_each(mask);
            }
            Self::AttemptFinished(end) => {
                mask_failure(&mut end.failure, mask);
                let items = end.checks.iter_mut().flat_map(|check| &mut check.items);
                items.flat_map(|item| [&mut item.what, &mut item.note]).for_each(mask);
            }
            Self::StepFinished { result, .. } => result.mask(mask),
            Self::RunStarted
            | Self::RunResumed { .. }
            | Self::RunAccepted { .. }
            | Self::CheckoutReady(_)
            | Self::WorktreeRemoved
            | Self::StepsInvalidated { .. }
            | Self::TreeRestored
            | Self::AttemptStarted(_)
            | Self::CheckStarted { .. }
            | Self::BoundaryChecked { .. }
            | Self::AgentIdentified { .. }
            | Self::SessionChanged { .. }
            | Self::SessionLost { .. }
            | Self::UsageReported { .. }
            | Self::BecameMetered
            | Self::Silence { .. }
            | Self::ChildStarted { .. } => {}
        }
    }
}

impl StepResult {
    pub(super) fn mask(&mut self, mask: &Mask) {
        mask_failure(&mut self.failure, mask);
        [&mut self.text, &mut self.stderr].into_iter().chain(&mut self.answer).chain(&mut self.heard).for_each(mask);
        if let Some(handoff) = &mut self.handoff {
            mask_json(handoff, mask);
        }
    }
}

fn mask_failure(failure: &mut Option<Failure>, mask: &Mask) {
    if let Some(failure) = failure {
        mask(&mut failure.text);
    }
}

fn mask_json(value: &mut Value, mask: &Mask) {
    match value {
        Value::String(text) => mask(text),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_json(item, mask)),
        Value::Object(fields) => fields.values_mut().for_each(|field| mask_json(field, mask)),
        _ => {}
    }
}
