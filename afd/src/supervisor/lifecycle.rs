//! Starting up, pausing, and stopping.

use std::{path::PathBuf, sync::Arc};

use af_proto as proto;
use jiff::Timestamp;

use super::{Supervisor, disk, log, table::Table, view};
use crate::{
    config::{ConfigSource, Env, Places, Result},
    mirror::Mirror,
    process,
    record::files,
};

impl Supervisor {
    /// Recovers, and starts admitting runs. The caller holds the state folder's lock.
    pub fn start(places: Places, env: Env) -> Result<Arc<Self>> {
        for folder in [places.queue(), places.runs(), places.worktrees(), places.workflows()] {
            files::create_dir(&folder)?;
        }
        process::init(&places.state_dir)?;
        let stopped = process::stop_leftovers(&places.state_dir);
        if stopped > 0 {
            tracing::info!("stopped {stopped} processes that the last daemon left");
        }
        disk::make_room_to_start(&places.state_dir);
        let mirror = Mirror::open(&places)?;
        let supervisor = Arc::new(Self {
            config: ConfigSource::new(places.clone()),
            observer: Arc::new(disk::Observer::new(&places, mirror.clone())),
            table: Table { paused: pause_file(&places).exists(), ..Table::default() }.into(),
            changed: Default::default(),
            shares: Default::default(),
            keyed: Default::default(),
            started: Timestamp::now(),
            mirror,
            places,
            env,
        });
        supervisor.clear_staging()?;
        supervisor.post_leftovers();
        supervisor.recover()?;
        supervisor.watch_queue()?;
        let admitting = supervisor.clone();
        super::spawn("admission", move || admitting.admit_forever())?;
        Ok(supervisor)
    }

    /// While paused, nothing is admitted. It lasts across restarts.
    pub fn pause(&self, paused: bool) -> Result<()> {
        let file = pause_file(&self.places);
        if paused { files::replace(&file, b"") } else { files::remove(&file) }?;
        let mut table = self.table.lock();
        table.paused = paused;
        self.stir(&mut table);
        Ok(())
    }

    /// Admits nothing more.
    pub fn start_draining(&self) {
        let mut table = self.table.lock();
        table.draining = true;
        self.stir(&mut table);
    }

    pub fn wait_until_drained(&self) {
        self.changed.wait_while(&mut self.table.lock(), |table| !table.active.is_empty());
    }

    /// Stops every step, and leaves each run to go on at the next start.
    pub fn stop(&self) {
        let mut table = self.table.lock();
        table.stopping = true;
        table.active.values().for_each(|run| run.cancel.cancel());
        self.stir(&mut table);
        self.changed.wait_while(&mut table, |table| !table.claimed.is_empty());
        table.closed = true;
        drop(table);
        log("the mirror", self.mirror.close());
    }

    pub fn info(&self) -> Result<proto::InfoReply> {
        let lanes = self.mirror.read(|db| db.lane_counts())?;
        let config_problem = self.config.current().err().map(|error| error.to_string());
        let table = self.table.lock();
        Ok(proto::InfoReply {
            version: proto::VERSION.into(),
            pid: std::process::id(),
            started_ms: view::millis(self.started),
            config_dir: self.places.config_dir.display().to_string(),
            state_dir: self.places.state_dir.display().to_string(),
            config_problem,
            paused: table.paused,
            draining: table.draining,
            lanes,
            holds: table.holds.describe(),
            ..Default::default()
        })
    }
}

fn pause_file(places: &Places) -> PathBuf {
    places.state_dir.join("paused")
}
