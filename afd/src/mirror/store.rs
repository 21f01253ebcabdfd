//! Puts a run's folded state into rows.

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;

use crate::record::{Bundle, Changes, Event, Origin, RunState, Stamp, Status, StepState};

type Result<T> = rusqlite::Result<T>;

/// Writes within one batch, whose number is `change`.
pub struct Store<'a> {
    pub db: &'a Connection,
    pub change: u64,
}

impl Store<'_> {
    /// Adds what a recorder wrote. If the mirror has missed some of the run, it reads all of it instead.
    pub fn add(&self, bundle: &Bundle, changes: &Changes) -> Result<()> {
        let id = bundle.id();
        let mut select = self.db.prepare_cached("SELECT seq FROM runs WHERE id = ?")?;
        let mirrored = select.query_row([id], |row| row.get::<_, i64>(0)).optional()?.unwrap_or(0) as u64;
        if changes.lines.first().is_some_and(|first| first.seq > mirrored + 1) {
            return self.reload(bundle);
        }
        if changes.run.seq <= mirrored {
            return Ok(());
        }
        for line in changes.lines.iter().filter(|line| line.seq > mirrored) {
            self.put_event(id, line.seq, line.step.as_deref(), &line.text)?;
        }
        changes.steps.iter().try_for_each(|step| self.put_step(&changes.run, step))?;
        self.put_run(&changes.run, &changes.stamp)
    }

    /// Replaces all that is known of a run with what its files say.
    pub fn reload(&self, bundle: &Bundle) -> Result<()> {
        let id = bundle.id();
        for table in ["steps", "attempts", "events"] {
            self.db.prepare_cached(&format!("DELETE FROM {table} WHERE run = ?"))?.execute([id])?;
        }
        if !bundle.dir.exists() {
            // The row stays until the next start, to tell those who watch the list.
            let forget = "UPDATE runs SET lane = NULL, listed = 0, parent = NULL, key = NULL, data = NULL, change = ? WHERE id = ?";
            return self.db.execute(forget, params![self.change as i64, id]).map(drop);
        }
        let stamp = bundle.stamp();
        let (mut first, mut stored) = (None, Ok(()));
        let folded = bundle.frozen().and_then(|_| {
            bundle.fold(|line, _| {
                if let Event::RunCreated(origin) = &line.entry.event {
                    first = Some((line.entry.at, (**origin).clone()));
                }
                if stored.is_ok() {
                    stored = self.put_event(id, line.entry.seq, line.entry.step.as_deref(), line.text);
                }
                Ok(())
            })
        });
        stored?;
        match folded {
            Ok((state, _)) => {
                state.steps.values().try_for_each(|step| self.put_step(&state.run, step))?;
                self.put_run(&state.run, &stamp)
            }
            Err(damage) => {
                self.db.execute("DELETE FROM events WHERE run = ?", [id])?;
                let (created, origin) = first.unwrap_or_else(|| (created_by_name(id), Origin::default()));
                let origin = Origin { id: id.to_owned(), ..origin };
                let (status, reason) = (Status::Damaged, damage.message);
                self.put_run(
                    &RunState { origin, status, reason, created, updated: created, ..RunState::default() },
                    &stamp,
                )
            }
        }
    }

    fn put_run(&self, run: &RunState, stamp: &Stamp) -> Result<()> {
        let origin = &run.origin;
        let workspace = origin.workspace.as_deref().unwrap_or_default();
        let search = [run.id(), &origin.workflow, workspace, &origin.title, &run.why].join("\n").to_lowercase();
        let insert = "INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        self.db.prepare_cached(insert)?.execute(params![
            run.id(),
            run.created.as_microsecond(),
            run.updated.as_microsecond(),
            run.status.name(),
            run.status.lane().name(),
            run.is_listed(),
            run.status.is_at_rest(),
            origin.parent.as_ref().map(|parent| &parent.run),
            origin.workflow,
            workspace,
            origin.key,
            search,
            run.seq as i64,
            stamp.0,
            self.change as i64,
            json(run)?,
        ])?;
        Ok(())
    }

    fn put_step(&self, run: &RunState, step: &StepState) -> Result<()> {
        let mut insert = self.db.prepare_cached("INSERT OR REPLACE INTO steps VALUES (?, ?, ?, ?)")?;
        insert.execute(params![run.id(), step.position, step.seq as i64, json(step)?])?;
        // A fork did not pay for what it took over.
        for attempt in step.attempts.iter().filter(|_| !step.reused) {
            let insert = "INSERT OR REPLACE INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
            self.db.prepare_cached(insert)?.execute(params![
                run.id(),
                step.position,
                attempt.start.attempt,
                run.origin.root(),
                attempt.started.as_microsecond(),
                run.origin.workspace,
                run.origin.workflow,
                step.heading.agent,
                attempt.model,
                attempt.start.metered,
                attempt.usage.tokens() as i64,
                attempt.usage.cost.map(|cost| cost.0),
                attempt.is_unpriced() && attempt.end.is_some(),
                attempt.end.as_ref().map_or(0, |end| end.work_ms as i64),
            ])?;
        }
        Ok(())
    }

    fn put_event(&self, run: &str, seq: u64, step: Option<&str>, line: &str) -> Result<()> {
        let mut insert = self.db.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?)")?;
        insert.execute(params![run, seq as i64, step.unwrap_or_default(), line]).map(drop)
    }
}

fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))
}

/// When a run was made, going by its id alone.
fn created_by_name(id: &str) -> Timestamp {
    let local = jiff::civil::DateTime::strptime("%Y%m%d-%H%M%S", id.get(..15).unwrap_or_default());
    local.and_then(|local| jiff::tz::TimeZone::system().to_timestamp(local)).unwrap_or_default()
}
