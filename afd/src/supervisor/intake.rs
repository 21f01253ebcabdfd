//! Making a run of a request. A bundle is built aside and moved into `runs/` whole, so a run either exists or does not.

use std::{fs::File, path::PathBuf, sync::Arc};

use af_proto as proto;

use super::{Supervisor, prepare::Prepared, request::RunRequest, stint::Opened};
use crate::{
    config::{Context, Result},
    record::{Bundle, Event, Recorder, RunState, files},
};

/// A new run's parts, other than those that [`Prepared`] has.
pub struct Birth<'a> {
    pub id: &'a str,
    pub request: &'a RunRequest,
    pub shell: Option<&'a proto::Shell>,
    /// What a fork takes over.
    pub history: Vec<(Option<String>, Event)>,
}

pub fn new_id() -> String {
    format!("{}-{:06x}", jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S"), fastrand::u32(..1 << 24))
}

impl Supervisor {
    /// Holds requests that have been claimed, and bundles that are being built.
    pub(super) fn claimed_dir(&self) -> PathBuf {
        self.places.queue().join(".claimed")
    }

    pub(super) fn staged(&self, id: &str) -> Bundle {
        Bundle::new(&self.claimed_dir(), id)
    }

    pub fn submit(self: &Arc<Self>, submit: proto::SubmitRequest) -> Result<proto::Run> {
        let (request, shell) = RunRequest::from_submit(submit)?;
        let run = self.admit(&new_id(), &request, shell.as_ref())?;
        Ok(self.view(&run))
    }

    /// The run for `request`: a new one named `id`, or the one that already has its key.
    pub(super) fn admit(
        self: &Arc<Self>,
        id: &str,
        request: &RunRequest,
        shell: Option<&proto::Shell>,
    ) -> Result<RunState> {
        let _one_at_a_time = request.key.as_ref().map(|_| self.keyed.lock());
        if let Some(key) = &request.key
            && let Some(run) = self.mirror.read(|db| db.run_with_key(key))?
        {
            return Ok(run);
        }
        let prepared = self.prepare(request, &*self.config.current()?)?;
        self.create(prepared, Birth { id, request, shell, history: Vec::new() })
    }

    pub(super) fn create(self: &Arc<Self>, prepared: Prepared, birth: Birth) -> Result<RunState> {
        let id = birth.id;
        // Nobody may decide anything about the run between its first sight in the mirror and its place in the table.
        self.claim(id)?;
        match self.build(prepared, birth) {
            Ok(opened) => Ok(self.enqueue(opened, &self.config.last_good())),
            Err(error) => {
                let _ = (files::remove(&self.staged(id).dir), self.forget_env(id));
                self.release(id);
                Err(error)
            }
        }
    }

    fn build(&self, mut prepared: Prepared, birth: Birth) -> Result<Opened> {
        let Birth { id, request, shell, history } = birth;
        let (staged, env) = (self.staged(id), self.env_from(shell));
        let mask = self.mask(&env);
        prepared.shorten_title(&*mask);
        prepared.origin.id = id.to_owned();
        let mut written =
            vec![files::write(&staged.request(), &serde_json::to_vec(request).cannot("encode the request")?)?];
        written.extend(shell.map(|shell| self.store_env(id, shell)).transpose()?);
        // The claim must be as durable as the run, or a power cut could put its request back in the queue.
        written.push(File::open(self.claimed_dir()).cannot("open the queue")?);

        let created = (None, Event::RunCreated(Box::new(prepared.origin)));
        let events = std::iter::once(created).chain(history).collect();
        let (runs, observer) = (self.places.runs(), self.observer.clone());
        let recorder = Recorder::create(&staged, written, &runs, &prepared.frozen, events, mask, observer)?;
        Ok(Opened { recorder, frozen: prepared.frozen, env })
    }
}
