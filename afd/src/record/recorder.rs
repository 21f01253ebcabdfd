//! The one writer of a bundle.

use std::{
    collections::BTreeSet,
    fs::{self, File, OpenOptions},
    mem,
    os::unix::fs::FileExt,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use jiff::Timestamp;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard, RwLock};

use super::{
    Bundle, Entry, Event, Frozen, Mask, RunState, Stamp, State, StepResult, StepState, crash_point, files, readable,
    trace,
};
use crate::config::{Context, Error, ErrorKind, Result};

/// Follows every open bundle.
pub trait Observer: Send + Sync {
    /// The recorder has changes to [`Recorder::take_changes`]. With `urgent`, somebody is likely waiting for them.
    fn changed(&self, recorder: Arc<Recorder>, urgent: bool);

    /// A write found the disk full. True if some room has been made for it to be tried again.
    fn disk_full(&self) -> bool;
}

/// What has happened since an observer last looked.
pub struct Changes {
    pub run: RunState,
    pub steps: Vec<StepState>,
    pub lines: Vec<WrittenLine>,
    /// Of the trace after them.
    pub stamp: Stamp,
}

pub struct WrittenLine {
    pub seq: u64,
    pub step: Option<String>,
    pub text: String,
}

pub struct Recorder {
    pub bundle: Bundle,
    trace: File,
    inner: Mutex<Inner>,
    /// The last `seq` known to be on the disk. Locked apart from `inner`, so that steps go on writing during a sync.
    synced: AtomicU64,
    /// When the next checkpoint is due. Held while one is written.
    checkpoint: Mutex<Instant>,
    mask: RwLock<Arc<Mask>>,
    observer: Arc<dyn Observer>,
}

#[derive(Default)]
struct Inner {
    state: State,
    length: u64,
    lines: Vec<WrittenLine>,
    changed_steps: BTreeSet<usize>,
    /// The observer knows that there are changes.
    announced: bool,
    /// The `seq` that `state.json` names.
    checkpointed: u64,
    closed: bool,
}

impl Recorder {
    /// Fills the folder `staged` with a bundle that holds `events`, and moves it into `runs`. It is durable on return,
    /// and so are the files in `written`.
    pub fn create(
        staged: &Bundle,
        mut written: Vec<File>,
        runs: &Path,
        frozen: &Frozen,
        events: Vec<(Option<String>, Event)>,
        mask: Arc<Mask>,
        observer: Arc<dyn Observer>,
    ) -> Result<Arc<Self>> {
        files::create_dir(&staged.artifacts())?;
        let manifest = staged.write_frozen(frozen, &mut written)?;
        written.push(files::write(&staged.manifest(), &manifest)?);
        // The observer hears nothing of it until it is in its place.
        let unannounced = Inner { announced: true, ..Inner::default() };
        let trace = files::create(&staged.trace())?;
        let recorder = Self::locked(Bundle::new(runs, staged.id()), trace, unannounced, mask, observer)?;
        recorder.write(events)?;
        written.push(files::write(&staged.state_file(), &readable::state_json(&recorder.state())?)?);
        files::sync_together(written.iter().chain([&recorder.trace])).cannot_at("sync", &staged.dir)?;

        crash_point("before-bundle-rename");
        fs::rename(&staged.dir, &recorder.bundle.dir).cannot_at("create", &recorder.bundle.dir)?;
        crash_point("after-bundle-rename");
        files::sync(runs)?;
        let seq = recorder.state().run.seq;
        recorder.synced.store(seq, Ordering::Relaxed);
        recorder.inner.lock().checkpointed = seq;
        recorder.announce(false);
        Ok(recorder)
    }

    /// Opens a bundle to go on with it, cutting off a torn tail. A damaged one is left as it is.
    pub fn open(bundle: Bundle, mask: Arc<Mask>, observer: Arc<dyn Observer>) -> Result<Arc<Self>> {
        let trace = OpenOptions::new().read(true).write(true).open(bundle.trace());
        let trace = trace.map_err(|cause| Error::damaged(format!("trace.jsonl: {cause}")))?;
        let recorder = Self::locked(bundle, trace, Inner::default(), mask, observer)?;
        let (state, length) = recorder.bundle.fold(|_, _| Ok(()))?;
        if recorder.trace.metadata().cannot("read the trace's size")?.len() > length {
            recorder.trace.set_len(length).cannot("cut the torn tail off the trace")?;
        }
        let checkpointed = recorder.bundle.committed()?;
        *recorder.inner.lock() = Inner { state, length, checkpointed, ..Inner::default() };
        Ok(recorder)
    }

    fn locked(
        bundle: Bundle,
        trace: File,
        inner: Inner,
        mask: Arc<Mask>,
        observer: Arc<dyn Observer>,
    ) -> Result<Arc<Self>> {
        trace.try_lock().map_err(|_| Error::conflict(format!("another process is writing run {}", bundle.id())))?;
        let checkpoint = Mutex::new(Instant::now() + Duration::from_secs(1));
        let (inner, mask) = (Mutex::new(inner), RwLock::new(mask));
        Ok(Arc::new(Self { bundle, trace, inner, synced: AtomicU64::new(0), checkpoint, mask, observer }))
    }

    pub fn id(&self) -> &str {
        self.bundle.id()
    }

    /// Hold this only for a moment: every writer waits for it.
    pub fn state(&self) -> MappedMutexGuard<'_, State> {
        MutexGuard::map(self.inner.lock(), |inner| &mut inner.state)
    }

    pub fn step(&self, id: &str) -> Option<StepState> {
        self.state().steps.get(id).cloned()
    }

    /// For a run whose environment has been replaced.
    pub fn set_mask(&self, mask: Arc<Mask>) {
        *self.mask.write() = mask;
    }

    /// Masks a result as [`Recorder::record`] will, so that a workflow sees now what replay will show it.
    pub fn mask_result(&self, result: &mut StepResult) {
        result.mask(&**self.mask.read());
    }

    /// Appends an event of the run. It survives the daemon at once, and the machine after [`Recorder::sync`].
    pub fn record(self: &Arc<Self>, event: Event) -> Result<()> {
        self.write(vec![(None, event)])
    }

    /// Appends events of a step, in one write.
    pub fn record_step(self: &Arc<Self>, step: &str, events: impl IntoIterator<Item = Event>) -> Result<()> {
        self.write(events.into_iter().map(|event| (Some(step.to_owned()), event)).collect())
    }

    fn write(self: &Arc<Self>, mut events: Vec<(Option<String>, Event)>) -> Result<()> {
        let mask = self.mask.read().clone();
        events.iter_mut().for_each(|(_, event)| event.mask(&*mask));
        let mut guard = self.inner.lock();
        let inner = &mut *guard;
        if inner.closed {
            return Err(Error::system(format!("the record of run {} is closed", self.id())));
        }
        let at = now();
        let numbered = events.into_iter().zip(inner.state.run.seq + 1..);
        let entries: Vec<Entry> = numbered.map(|((step, event), seq)| Entry { seq, at, step, event }).collect();
        let lines = entries.iter().map(trace::encode).collect::<Result<Vec<_>>>()?;
        self.append(lines.concat().as_bytes(), inner.length)?;

        for (entry, mut text) in entries.into_iter().zip(lines) {
            inner.state.apply(&entry, inner.length, &mut |position| _ = inner.changed_steps.insert(position));
            inner.length += text.len() as u64;
            text.pop();
            inner.lines.push(WrittenLine { seq: entry.seq, step: entry.step, text });
        }
        // A run at rest is announced by `checkpoint`, once the files that its follower will read are in place.
        if !inner.state.run.status.is_at_rest() && !mem::replace(&mut inner.announced, true) {
            drop(guard);
            self.observer.changed(self.clone(), false);
        }
        Ok(())
    }

    fn append(&self, bytes: &[u8], at: u64) -> Result<()> {
        let write = || {
            self.trace.write_all_at(bytes, at).cannot("write the trace").inspect_err(|_| {
                // Half a line must not stand before later ones.
                let _ = self.trace.set_len(at);
            })
        };
        self.with_room(write)
    }

    fn with_room(&self, write: impl Fn() -> Result<()>) -> Result<()> {
        loop {
            match write() {
                Err(error) if error.kind == ErrorKind::DiskFull && self.observer.disk_full() => {}
                written => return written,
            }
        }
    }

    /// Returns once every event so far is on the disk.
    pub fn sync(&self) -> Result<()> {
        let seq = self.state().run.seq;
        if self.synced.load(Ordering::Acquire) < seq {
            crash_point("before-sync");
            self.trace.sync_data().cannot("sync the trace")?;
            crash_point("after-sync");
            self.synced.fetch_max(seq, Ordering::AcqRel);
        }
        Ok(())
    }

    /// Syncs, brings `state.json` and the readable files up to date, and tells the observer.
    pub fn checkpoint(self: &Arc<Self>) -> Result<()> {
        let written = self.write_checkpoint(&mut self.checkpoint.lock());
        self.announce(true);
        written
    }

    /// For a run at work: at most once a second, and less often where that would take a share of its time.
    pub fn checkpoint_if_due(&self) -> Result<()> {
        match self.checkpoint.try_lock() {
            Some(mut due) if *due <= Instant::now() => self.write_checkpoint(&mut due),
            _ => Ok(()),
        }
    }

    fn write_checkpoint(&self, due: &mut Instant) -> Result<()> {
        let began = Instant::now();
        let state = match self.inner.lock() {
            inner if inner.state.run.seq == inner.checkpointed || inner.closed => return Ok(()),
            inner => inner.state.clone(),
        };
        self.sync()?;
        self.with_room(|| {
            files::replace_unsynced(&self.bundle.dir.join("ledger.json"), &readable::ledger_json(&state)?)?;
            files::replace_unsynced(&self.bundle.dir.join("log.md"), &readable::log_md(&state))?;
            files::replace(&self.bundle.state_file(), &readable::state_json(&state)?)
        })?;
        let pause = (began.elapsed() * 100).max(Duration::from_secs(1));
        *due = Instant::now() + pause;
        self.inner.lock().checkpointed = state.run.seq;
        Ok(())
    }

    fn announce(self: &Arc<Self>, urgent: bool) {
        self.inner.lock().announced = true;
        self.observer.changed(self.clone(), urgent);
    }

    /// `None` if there are none. A run is shown at rest only once the files that its follower will read are in place.
    pub fn take_changes(&self) -> Option<Changes> {
        let mut inner = self.inner.lock();
        let mut can_checkpoint = true;
        // Holding the changes back instead would hide earlier ones, which a caller may have been told of.
        while can_checkpoint
            && inner.state.run.status.is_at_rest()
            && inner.checkpointed != inner.state.run.seq
            && !inner.closed
        {
            can_checkpoint =
                MutexGuard::unlocked(&mut inner, || self.write_checkpoint(&mut self.checkpoint.lock()).is_ok());
        }
        inner.announced = false;
        if inner.lines.is_empty() {
            return None;
        }
        let positions = mem::take(&mut inner.changed_steps);
        let steps = positions.into_iter().map(|position| inner.state.steps[position].clone()).collect();
        let stamp = Stamp::of(self.trace.metadata());
        Some(Changes { run: inner.state.run.clone(), steps, lines: mem::take(&mut inner.lines), stamp })
    }

    /// Gives up the bundle, so that it can be opened again.
    pub fn close(self: &Arc<Self>) {
        let _no_checkpoint_under_way = self.checkpoint.lock();
        let mut inner = self.inner.lock();
        inner.closed = true;
        let _ = self.trace.unlock();
        if !inner.lines.is_empty() {
            drop(inner);
            self.announce(true);
        }
    }

    /// Puts another workflow and settings in force. The input cannot change.
    pub fn refreeze(&self, frozen: &Frozen) -> Result<()> {
        let mut written = Vec::new();
        let manifest = self.bundle.write_frozen(frozen, &mut written)?;
        files::sync_together(written.iter()).cannot_at("sync", &self.bundle.dir)?;
        files::replace_durably(&self.bundle.manifest(), &manifest)
    }
}

/// To the microsecond, which keeps lines short and survives the mirror's integer columns.
fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now)
}
