//! The thread that writes the mirror.

use std::{
    collections::BTreeSet,
    fs,
    path::PathBuf,
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use rusqlite::{Connection, ErrorCode};
use tokio::sync::watch;

use super::{Database, run_ids, store::Store};
use crate::{
    config::{Context, Places, Result},
    record::{Bundle, Recorder, Stamp, files, reserve},
};

/// How long changes that nobody has asked for are gathered into one batch.
const GATHER: Duration = Duration::from_millis(30);

type Done = mpsc::SyncSender<()>;

pub enum Job {
    Changes { recorder: Arc<Recorder>, urgent: bool },
    Reload(String),
    Flush(Done),
    Rebuild { generation: u64, done: Done },
    Close(Done),
}

pub struct Writer {
    places: Places,
    database: Arc<Database>,
    connection: Option<Connection>,
    change: watch::Sender<u64>,
    /// Runs whose changes a failed batch lost.
    behind: BTreeSet<String>,
    /// The file as this thread last left it. Nothing else of ours writes to it.
    left: Stamp,
}

impl Writer {
    /// Also says whether the last daemon closed this very file cleanly.
    pub fn open(places: &Places, database: Arc<Database>) -> Result<(Self, watch::Receiver<u64>, bool)> {
        let connection = database.connect_writer();
        let mark = fs::read_to_string(clean_mark(places)).ok().and_then(|mark| mark.parse::<i32>().ok());
        files::remove(&clean_mark(places))?;
        // If a power cut brought the mark back, the runs that it cut off would not be recovered.
        files::sync(&places.state_dir)?;
        let own_mark = connection.as_ref().and_then(|db| {
            let mark = db.pragma_query_value(None, "application_id", |row| row.get::<_, i32>(0));
            db.execute("DELETE FROM runs WHERE lane IS NULL", []).and(mark).ok()
        });
        // Starting from the clock keeps the numbers above those of every earlier daemon.
        let (change, changes) = watch::channel(jiff::Timestamp::now().as_microsecond() as u64);
        let (behind, left) = (BTreeSet::new(), stamp(places));
        let mut writer = Self { places: places.clone(), database, connection, change, behind, left };
        if own_mark.is_none() {
            writer.rebuild()?;
        }
        Ok((writer, changes, own_mark.is_none() || own_mark == mark))
    }

    pub fn serve(mut self, inbox: &mpsc::Receiver<Job>) {
        while let Ok(first) = inbox.recv() {
            let jobs = gather(first, inbox);
            if self.connection.is_none() || self.left != stamp(&self.places) {
                tracing::warn!("rebuilding trace.db: it is incomplete, or something else has changed it");
                log(self.rebuild());
            }
            self.write(&jobs);
            for job in jobs {
                let done = match job {
                    Job::Changes { .. } | Job::Reload(_) => continue,
                    Job::Flush(done) => done,
                    Job::Rebuild { generation, done } => {
                        if generation == self.database.generation() {
                            log(self.rebuild());
                        }
                        done
                    }
                    Job::Close(done) => {
                        log(self.mark_clean());
                        done
                    }
                };
                let _ = done.send(());
            }
        }
    }

    fn write(&mut self, jobs: &[Job]) {
        let mut changed = Vec::new();
        for job in jobs {
            match job {
                Job::Changes { recorder, .. } => {
                    changed.extend(recorder.take_changes().map(|it| (&recorder.bundle, it)))
                }
                Job::Reload(id) => drop(self.behind.insert(id.clone())),
                _ => {}
            }
        }
        if changed.is_empty() && self.behind.is_empty() {
            return;
        }
        let change = *self.change.borrow() + 1;
        let mut write = || {
            self.connection.as_mut().ok_or(rusqlite::Error::InvalidQuery).and_then(|connection| {
                let batch = connection.transaction()?;
                let store = Store { db: &batch, change };
                changed.iter().try_for_each(|(bundle, changes)| store.add(bundle, changes))?;
                self.behind.iter().try_for_each(|id| store.reload(&Bundle::new(&self.places.runs(), id)))?;
                batch.commit()
            })
        };
        let mut written = write();
        let is_full = |cause: &rusqlite::Error| cause.sqlite_error_code() == Some(ErrorCode::DiskFull);
        while written.as_ref().is_err_and(is_full) && reserve::draw(&self.places.state_dir) {
            written = write();
        }
        self.left = stamp(&self.places);
        match written {
            Ok(()) => {
                self.behind.clear();
                self.change.send_replace(change);
            }
            Err(cause) => {
                tracing::warn!("cannot write trace.db: {cause}");
                self.behind.extend(changed.iter().map(|(bundle, _)| bundle.id().to_owned()));
                // A new file would not fit where the old one does not; the next batch tries again.
                let no_room = [ErrorCode::DiskFull, ErrorCode::SystemIoFailure, ErrorCode::DatabaseBusy];
                if !cause.sqlite_error_code().is_some_and(|code| no_room.contains(&code)) {
                    log(self.rebuild());
                }
            }
        }
    }

    fn rebuild(&mut self) -> Result<()> {
        self.connection = None;
        let change = *self.change.borrow() + 1;
        self.connection = Some(self.database.recreate(|connection| {
            for ids in run_ids(&self.places)?.chunks(1000) {
                let batch = connection.transaction().cannot("rebuild trace.db")?;
                let store = Store { db: &batch, change };
                let reloaded = ids.iter().try_for_each(|id| store.reload(&Bundle::new(&self.places.runs(), id)));
                reloaded.and_then(|()| batch.commit()).cannot("rebuild trace.db")?;
            }
            Ok(())
        })?);
        self.left = stamp(&self.places);
        self.behind.clear();
        self.change.send_replace(change);
        Ok(())
    }

    /// Writes one random number into the database and beside it. A restored copy of either will not match.
    fn mark_clean(&mut self) -> Result<()> {
        let Some(connection) = self.connection.as_ref().filter(|_| self.behind.is_empty()) else { return Ok(()) };
        let mark = fastrand::i32(1..);
        let sql = format!("PRAGMA application_id = {mark}; PRAGMA wal_checkpoint(TRUNCATE)");
        connection.execute_batch(&sql).cannot("close trace.db")?;
        self.left = stamp(&self.places);
        files::replace(&clean_mark(&self.places), mark.to_string().as_bytes())
    }
}

fn gather(first: Job, inbox: &mpsc::Receiver<Job>) -> Vec<Job> {
    let deadline = Instant::now() + GATHER;
    let mut jobs = vec![first];
    while matches!(jobs.last(), Some(Job::Changes { urgent: false, .. })) {
        match inbox.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(job) => jobs.push(job),
            Err(_) => break,
        }
    }
    jobs.extend(inbox.try_iter().take(1000));
    jobs
}

fn stamp(places: &Places) -> Stamp {
    Stamp::of(fs::metadata(places.database()))
}

fn clean_mark(places: &Places) -> PathBuf {
    places.state_dir.join(".trace.db-closed")
}

fn log(result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!("{error}");
    }
}
