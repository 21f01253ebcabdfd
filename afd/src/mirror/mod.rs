//! The SQLite mirror of the run bundles. It answers every read, and holds nothing that the files do not.
//!
//! One thread writes it, in batches, behind the runs: a slow database or reader never slows a step. A reader first
//! waits for what was recorded before it asked, so it never sees less than a decision's caller was told.

mod database;
mod query;
mod spend;
mod store;
mod writer;

use std::{
    fs,
    sync::{Arc, mpsc},
    thread,
};

use database::Database;
pub use query::{EventRow, Page, Reader, RunFilter};
pub use spend::{CostKey, CostRow, Spend, SpendScope};
use tokio::sync::watch;
use writer::{Job, Writer};

use crate::{
    config::{Context, Error, Places, Result},
    record::{Bundle, Recorder},
};

/// How many of the latest runs are checked against their files before anything is answered, whatever the last stop was.
const CHECKED_FIRST: usize = 50;

pub struct Mirror {
    places: Places,
    database: Arc<Database>,
    jobs: mpsc::Sender<Job>,
    changes: watch::Receiver<u64>,
}

impl Mirror {
    /// Opens the mirror, first rebuilding it or catching it up unless the last daemon closed it cleanly.
    pub fn open(places: &Places) -> Result<Arc<Self>> {
        let database = Arc::new(Database::new(places.database()));
        let (jobs, inbox) = mpsc::channel();
        let (writer, changes, was_clean) = Writer::open(places, database.clone())?;
        thread::Builder::new().name("mirror".into()).spawn(move || writer.serve(&inbox)).cannot("start a thread")?;
        let mirror = Arc::new(Self { places: places.clone(), database, jobs, changes });
        // One that has been mended must be seen before recovery looks for runs to go on with.
        mirror.read(|db| db.damaged_ids())?.iter().for_each(|id| mirror.reload(id));
        if !was_clean {
            mirror.reconcile()?;
            return Ok(mirror);
        }
        for id in mirror.read(|db| db.latest_ids(CHECKED_FIRST))? {
            mirror.check(&id)?;
        }
        let background = mirror.clone();
        let reconcile = move || background.reconcile().inspect_err(|error| tracing::warn!("{error}"));
        thread::Builder::new().name("reconcile".into()).spawn(reconcile).cannot("start a thread")?;
        Ok(mirror)
    }

    /// Takes in what a recorder has written.
    pub fn follow(&self, recorder: Arc<Recorder>, urgent: bool) {
        let _ = self.jobs.send(Job::Changes { recorder, urgent });
    }

    /// Reads a run from its files again, or forgets it if they are gone.
    pub fn reload(&self, id: &str) {
        let _ = self.jobs.send(Job::Reload(id.to_owned()));
    }

    /// Reloads a run at rest whose trace is not the one that was mirrored. A damaged one waits for `verify`.
    pub fn check(&self, id: &str) -> Result<()> {
        let stamp = Bundle::new(&self.places.runs(), id).stamp();
        if self.read(|db| db.stamp_at_rest(id))?.is_some_and(|mirrored| mirrored != stamp) {
            self.reload(id);
            self.ask(Job::Flush)?;
        }
        Ok(())
    }

    /// Brings every run into line with its files.
    fn reconcile(&self) -> Result<()> {
        let mut mirrored = self.read(|db| db.stamps())?;
        for id in run_ids(&self.places)? {
            if mirrored.remove(&id) != Some(Bundle::new(&self.places.runs(), &id).stamp()) {
                self.reload(&id);
            }
        }
        mirrored.keys().for_each(|gone| self.reload(gone));
        self.ask(Job::Flush)
    }

    /// Queries one consistent view, which has everything recorded before this call.
    pub fn read<T>(&self, query: impl Fn(&Reader) -> rusqlite::Result<T>) -> Result<T> {
        self.ask(Job::Flush)?;
        self.read_now(query)
    }

    /// Queries one consistent view, without hurrying the writer. For readers that [`Mirror::changes`] woke.
    pub fn read_now<T>(&self, query: impl Fn(&Reader) -> rusqlite::Result<T>) -> Result<T> {
        self.database.read(&query).or_else(|failed| {
            tracing::warn!("rebuilding trace.db: {}", failed.cause);
            self.ask(|done| Job::Rebuild { generation: failed.generation, done })?;
            self.database.read(&query).map_err(|failed| failed.cause).cannot("read trace.db")
        })
    }

    /// Changes with each batch written. Its value is the cursor of [`Reader::runs_changed`].
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.changes.clone()
    }

    /// Writes what is pending, and marks the database as in step with the files.
    pub fn close(&self) -> Result<()> {
        self.ask(Job::Close)
    }

    fn ask(&self, job: impl FnOnce(mpsc::SyncSender<()>) -> Job) -> Result<()> {
        let (done, wait) = mpsc::sync_channel(1);
        let _ = self.jobs.send(job(done));
        wait.recv().map_err(|_| Error::system("the daemon is stopping"))
    }
}

fn run_ids(places: &Places) -> Result<Vec<String>> {
    let entries = fs::read_dir(places.runs()).cannot_at("list", &places.runs())?.flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    Ok(folders.filter_map(|entry| entry.file_name().into_string().ok()).filter(|name| !name.starts_with('.')).collect())
}
