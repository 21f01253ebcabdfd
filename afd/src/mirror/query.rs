//! Reading runs, steps and events.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Params, Row, params, params_from_iter, types::Value};
use serde::de::DeserializeOwned;

use crate::record::{Lane, RunState, Stamp, StepState};

type Result<T> = rusqlite::Result<T>;

/// A page of events stops growing at about this size.
const PAGE_BYTES: usize = 1 << 20;

/// One consistent view of the mirror.
pub struct Reader<'a>(pub(super) &'a Connection);

#[derive(Debug, Default)]
pub struct RunFilter {
    pub lanes: Vec<String>,
    pub states: Vec<String>,
    pub workspace: Option<String>,
    pub workflow: Option<String>,
    pub search: Option<String>,
    pub parent: Option<String>,
    pub updated_since: Option<Timestamp>,
    /// The run that the previous page ended with.
    pub before: Option<String>,
}

pub struct Page {
    pub runs: Vec<RunState>,
    pub more: bool,
}

pub struct EventRow {
    pub seq: u64,
    pub line: String,
}

impl Reader<'_> {
    pub fn run(&self, id: &str) -> Result<Option<RunState>> {
        self.one("SELECT data FROM runs WHERE id = ? AND lane IS NOT NULL", [id], decoded)
    }

    /// The ids that `name` could mean: itself, or else a few that have it as a part.
    pub fn ids_matching(&self, name: &str) -> Result<Vec<String>> {
        if name == "last" {
            let newest = "SELECT id FROM runs WHERE listed = 1 AND parent IS NULL ORDER BY created DESC LIMIT 1";
            return self.all(newest, [], |row| row.get(0));
        }
        let exact = self.all("SELECT id FROM runs WHERE id = ? AND lane IS NOT NULL", [name], |row| row.get(0))?;
        if !exact.is_empty() {
            return Ok(exact);
        }
        let partial = "SELECT id FROM runs INDEXED BY runs_by_lane WHERE lane IS NOT NULL AND instr(id, ?) LIMIT 5";
        self.all(partial, [name], |row| row.get(0))
    }

    pub fn run_with_key(&self, key: &str) -> Result<Option<RunState>> {
        self.one("SELECT data FROM runs WHERE key = ?", [key], decoded)
    }

    /// Newest first.
    pub fn runs(&self, filter: &RunFilter, limit: usize) -> Result<Page> {
        let mut sql = String::from("SELECT data FROM runs WHERE lane IS NOT NULL");
        let mut values: Vec<Value> = Vec::new();
        let mut require = |condition: &str, given: Vec<Value>| {
            if !given.is_empty() {
                sql.push_str(" AND ");
                sql.push_str(&condition.replace('?', &vec!["?"; given.len()].join(", ")));
                values.extend(given);
            }
        };
        let texts = |texts: &[String]| texts.iter().cloned().map(Value::from).collect::<Vec<_>>();
        require("listed = ?", filter.parent.is_none().then_some(1.into()).into_iter().collect());
        require("parent = ?", texts(filter.parent.as_slice()));
        require("lane IN (?)", texts(&filter.lanes));
        require("state IN (?)", texts(&filter.states));
        require("workspace = ?", texts(filter.workspace.as_slice()));
        require("workflow = ?", texts(filter.workflow.as_slice()));
        require("instr(search, ?)", filter.search.iter().map(|text| text.to_lowercase().into()).collect());
        require("updated >= ?", filter.updated_since.iter().map(|at| at.as_microsecond().into()).collect());
        require("(created, id) < (SELECT created, id FROM runs WHERE id = ?)", texts(filter.before.as_slice()));
        sql.push_str(" ORDER BY created DESC, id DESC LIMIT ?");
        values.push((limit as i64).saturating_add(1).into());

        let mut runs = self.all(&sql, params_from_iter(values), decoded)?;
        let more = runs.len() > limit;
        runs.truncate(limit);
        Ok(Page { runs, more })
    }

    /// Every run in these lanes, children too, oldest first.
    pub fn runs_in(&self, lanes: &[Lane]) -> Result<Vec<RunState>> {
        let mut runs: Vec<RunState> = Vec::new();
        for lane in lanes {
            runs.extend(self.all("SELECT data FROM runs WHERE lane = ?", [lane.name()], decoded)?);
        }
        runs.sort_by_key(|run| run.created);
        Ok(runs)
    }

    pub fn workspaces_in_review(&self) -> Result<Vec<(String, Option<String>)>> {
        let sql = "SELECT id, nullif(workspace, '') FROM runs WHERE lane = 'review'";
        self.all(sql, [], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    pub fn children_of(&self, parent: &str) -> Result<Vec<String>> {
        self.all("SELECT id FROM runs WHERE parent = ?", [parent], |row| row.get(0))
    }

    /// The runs that batches after `cursor` wrote, by id. A run that is no longer listed comes without its state.
    pub fn runs_changed(&self, cursor: u64) -> Result<Vec<(String, Option<RunState>)>> {
        let sql = "SELECT data, id, listed FROM runs INDEXED BY runs_by_change WHERE change > ? ORDER BY created DESC";
        self.all(sql, [cursor as i64], |row| {
            Ok((row.get(1)?, row.get::<_, bool>(2)?.then(|| decoded(row)).transpose()?))
        })
    }

    pub fn lane_counts(&self) -> Result<BTreeMap<String, u32>> {
        let count = |lane: &Lane| {
            let count =
                self.one("SELECT count(*) FROM runs WHERE lane = ? AND listed = 1", [lane.name()], |row| row.get(0));
            Ok((lane.name().to_owned(), count?.unwrap_or(0)))
        };
        Lane::ALL.iter().map(count).collect()
    }

    /// The steps that an event after `cursor` changed, in the run's order.
    pub fn steps(&self, run: &str, cursor: u64) -> Result<Vec<StepState>> {
        let sql = "SELECT data FROM steps INDEXED BY steps_by_seq WHERE run = ? AND seq > ?";
        let mut steps: Vec<StepState> = self.all(sql, params![run, cursor as i64], decoded)?;
        steps.sort_unstable_by_key(|step| step.position);
        Ok(steps)
    }

    /// The one query behind both history and the live view.
    pub fn events(&self, run: &str, cursor: u64, step: Option<&str>, limit: u32) -> Result<Vec<EventRow>> {
        let sql = "SELECT seq, line FROM events WHERE run = ?1 AND seq > ?2 AND (?3 IS NULL OR step = ?3) ORDER BY seq LIMIT ?4";
        let mut select = self.0.prepare_cached(sql)?;
        let mut rows = select.query(params![run, cursor as i64, step, limit])?;
        let (mut events, mut bytes) = (Vec::new(), 0);
        while bytes < PAGE_BYTES
            && let Some(row) = rows.next()?
        {
            let event = EventRow { seq: row.get::<_, i64>(0)? as u64, line: row.get(1)? };
            bytes += event.line.len();
            events.push(event);
        }
        Ok(events)
    }

    pub(super) fn latest_ids(&self, count: usize) -> Result<Vec<String>> {
        self.all("SELECT id FROM runs WHERE listed = 1 ORDER BY created DESC LIMIT ?", [count as i64], |row| row.get(0))
    }

    pub(super) fn damaged_ids(&self) -> Result<Vec<String>> {
        self.all("SELECT id FROM runs WHERE state = 'damaged'", [], |row| row.get(0))
    }

    pub(super) fn stamps(&self) -> Result<HashMap<String, Stamp>> {
        let stamps = self.all("SELECT id, stamp FROM runs", [], |row| Ok((row.get(0)?, Stamp(row.get(1)?))))?;
        Ok(stamps.into_iter().collect())
    }

    pub(super) fn stamp_at_rest(&self, id: &str) -> Result<Option<Stamp>> {
        self.one("SELECT stamp FROM runs WHERE id = ? AND at_rest AND state != 'damaged'", [id], |row| {
            row.get(0).map(Stamp)
        })
    }

    pub(super) fn one<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnOnce(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.0.prepare_cached(sql)?.query_row(values, read).optional()
    }

    pub(super) fn all<T>(&self, sql: &str, values: impl Params, read: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.0.prepare_cached(sql)?.query_map(values, read)?.collect()
    }
}

/// The JSON in a row's first column.
fn decoded<T: DeserializeOwned>(row: &Row) -> Result<T> {
    serde_json::from_slice(row.get_ref(0)?.as_bytes()?)
        .map_err(|cause| rusqlite::Error::FromSqlConversionFailure(0, rusqlite::types::Type::Text, cause.into()))
}
