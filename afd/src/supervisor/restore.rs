//! Undoing a rollback, at a person's word.

use af_proto as proto;

use super::{Supervisor, review::find_step, workplace};
use crate::{
    config::{Error, Result},
    record::{Event, StepState, clip},
    step::DRIFT,
    tree::Tracker,
};

impl Supervisor {
    /// Puts back what the boundary rolled back, or what forcing a changed workflow undid.
    pub fn restore(&self, request: &proto::RestoreRequest) -> Result<proto::RestoreReply> {
        let (_, reply) = self.amend(self.find(&request.run)?.id(), |recorder| {
            let (state, bundle) = (recorder.state().clone(), &recorder.bundle);
            let steps: Vec<StepState> = state.steps.values().cloned().collect();
            let wanted = request
                .step
                .as_deref()
                .map(|id| find_step(&state.run, steps.iter(), id).map(StepState::id))
                .transpose()?;
            let folders =
                wanted.map_or_else(|| steps.iter().map(StepState::id).chain([DRIFT]).collect(), |id| vec![id]);
            let nothing = || Error::not_found(format!("nothing was rolled back in run {}", bundle.id()));
            let saved = bundle.latest_saved(&folders).ok_or_else(nothing)?;
            self.take_up_again(recorder, &state.run, None)?;

            let checkout = workplace::checkout(&state.run)?.ok_or_else(nothing)?;
            let workspace = bundle.frozen()?.settings.workspace.unwrap_or_default();
            let paths = Tracker::open(&checkout, &workspace, &bundle.tree_store(), &self.env_of(bundle.id()))?
                .restore_saved(&saved)?;
            let text = format!("a person put back what had been rolled back: {}", clip(&paths.join(", "), 500));
            recorder.record(Event::Note { text, warning: true })?;
            Ok(proto::RestoreReply { run: bundle.id().into(), folder: checkout.cwd.display().to_string(), paths })
        })?;
        Ok(reply)
    }
}
