//! The database file and its connections.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use parking_lot::{Mutex, RwLock};
use rusqlite::{Connection, OpenFlags, ffi};

use super::Reader;
use crate::{
    config::{Context, Result},
    record::files,
};

/// A database of any other version is rebuilt, so the schema needs no migrations.
const VERSION: i32 = 2;

const SCHEMA: &str = "
    CREATE TABLE runs (
        id TEXT PRIMARY KEY, created INTEGER, updated INTEGER, state TEXT, lane TEXT, listed INTEGER, at_rest INTEGER,
        parent TEXT, workflow TEXT, workspace TEXT, key TEXT, search TEXT,
        seq INTEGER, stamp TEXT, change INTEGER, data TEXT
    );
    CREATE INDEX runs_by_time ON runs (listed, created, id);
    CREATE INDEX runs_by_lane ON runs (lane, listed, created, id);
    CREATE INDEX runs_by_change ON runs (change);
    CREATE INDEX runs_by_parent ON runs (parent, created) WHERE parent IS NOT NULL;
    CREATE INDEX runs_damaged ON runs (id) WHERE state = 'damaged';
    CREATE INDEX runs_by_key ON runs (key) WHERE key IS NOT NULL;

    CREATE TABLE steps (run TEXT, position INTEGER, seq INTEGER, data TEXT, PRIMARY KEY (run, position));
    CREATE INDEX steps_by_seq ON steps (run, seq);

    CREATE TABLE attempts (
        run TEXT, position INTEGER, number INTEGER, root TEXT, started INTEGER, workspace TEXT, workflow TEXT,
        agent TEXT, model TEXT, metered INTEGER, tokens INTEGER, cost REAL, unpriced INTEGER, work_ms INTEGER,
        PRIMARY KEY (run, position, number)
    ) WITHOUT ROWID;
    CREATE INDEX attempts_by_root ON attempts (root);
    CREATE INDEX attempts_by_time ON attempts (started);

    CREATE TABLE events (run TEXT, seq INTEGER, step TEXT, line TEXT);
    CREATE UNIQUE INDEX events_by_seq ON events (run, seq, step);
";

const IDLE_READERS: usize = 2;

pub struct Database {
    path: PathBuf,
    /// Readers hold this shared. Replacing the file takes it alone, so that no connection outlives its file.
    file: RwLock<Identity>,
    idle: Mutex<Vec<Connection>>,
}

#[derive(Default)]
struct Identity {
    inode: Option<u64>,
    generation: u64,
}

pub struct ReadFailed {
    pub cause: rusqlite::Error,
    /// Lets one rebuild answer every reader that met the same broken file.
    pub generation: u64,
}

impl Database {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: RwLock::default(), idle: Mutex::default() }
    }

    pub fn generation(&self) -> u64 {
        self.file.read().generation
    }

    /// Connects to the file as it is, if it is a database of this version.
    pub fn connect_writer(&self) -> Option<Connection> {
        let writer = connect(&self.path, OpenFlags::SQLITE_OPEN_READ_WRITE).ok()?;
        let version: i32 = writer.pragma_query_value(None, "user_version", |row| row.get(0)).ok()?;
        self.file.write().inode = inode(&self.path);
        (version == VERSION).then_some(writer)
    }

    /// Replaces the file with a new one, which `fill` fills before any reader sees it.
    pub fn recreate(&self, fill: impl FnOnce(&mut Connection) -> Result<()>) -> Result<Connection> {
        let mut file = self.file.write();
        self.idle.lock().clear();
        for ending in ["-wal", "-shm"] {
            files::remove(Path::new(&format!("{}{ending}", self.path.display())))?;
        }
        drop(files::create(&self.path)?);
        // Until it is filled, readers do not take it for the database.
        *file = Identity { inode: None, generation: file.generation + 1 };
        let mut writer = connect(&self.path, OpenFlags::SQLITE_OPEN_READ_WRITE).cannot_at("open", &self.path)?;
        let schema = format!("PRAGMA journal_mode = WAL; BEGIN; {SCHEMA} PRAGMA user_version = {VERSION}; COMMIT");
        writer.execute_batch(&schema).cannot_at("create", &self.path)?;
        fill(&mut writer)?;
        file.inode = inode(&self.path);
        Ok(writer)
    }

    pub fn read<T>(&self, query: impl Fn(&Reader) -> rusqlite::Result<T>) -> Result<T, ReadFailed> {
        let file = self.file.read();
        let read = || {
            if inode(&self.path) != file.inode {
                let gone = ffi::Error::new(ffi::SQLITE_CANTOPEN);
                return Err(rusqlite::Error::SqliteFailure(gone, Some("the file was deleted or replaced".into())));
            }
            let idle = self.idle.lock().pop();
            let mut connection = idle.map_or_else(|| connect(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY), Ok)?;
            let answer = query(&Reader(&*connection.transaction()?))?;
            let mut idle = self.idle.lock();
            if idle.len() < IDLE_READERS {
                idle.push(connection);
            }
            Ok(answer)
        };
        read().map_err(|cause| ReadFailed { cause, generation: file.generation })
    }
}

fn connect(path: &Path, mode: OpenFlags) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, mode | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(Duration::from_secs(10))?;
    connection.set_prepared_statement_cache_capacity(32);
    // The files are the record. What a power cut takes from here is read from them again.
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608")?;
    Ok(connection)
}

fn inode(path: &Path) -> Option<u64> {
    fs::metadata(path).ok().map(|file| file.ino())
}
