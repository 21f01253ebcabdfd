//! Answers about runs, from the mirror and from their bundles.

use std::{os::unix::fs::FileExt, path::Path};

use af_proto as proto;
use jiff::Timestamp;

use super::{Supervisor, review::find_step, view};
use crate::{
    config::{Context, Error, Result},
    mirror::{CostKey, EventRow, RunFilter},
    record::{RunState, Status, Wait, files},
};

const EVENTS_A_PAGE: u32 = 1000;
const FILE_PAGE_BYTES: u32 = 1 << 20;

impl Supervisor {
    /// The record's view of a run, with what only the running daemon knows: why it is queued, and what its child asks.
    pub(super) fn view(&self, run: &RunState) -> proto::Run {
        let mut shown = view::run(&self.places, run);
        if run.status == Status::Queued && matches!(run.wait, None | Some(Wait::Disk)) {
            let (config, table) = (self.config.last_good(), self.table.lock());
            let obstacle = table.waiting_run(run.id()).and_then(|run| self.obstacle(&table, &config, run));
            let otherwise = if run.wait.is_some() { run.reason.clone() } else { proto::ABOUT_TO_START.into() };
            shown.reason = obstacle.map_or(otherwise, |obstacle| obstacle.text);
        }
        if shown.question.is_none() {
            shown.question = self.asker(run).as_ref().and_then(view::question);
        }
        shown
    }

    pub fn list(&self, request: &proto::ListRunsRequest) -> Result<proto::RunList> {
        let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        if let Some(unknown) = request.states.iter().find(|state| !Status::ALL.iter().any(|it| it.name() == *state)) {
            let hint = crate::config::suggest::hint(unknown, Status::ALL.iter().map(|state| state.name()));
            return Err(Error::invalid(format!("there is no state `{unknown}`")).hint(hint));
        }
        let name_of = |given: String| match Path::new(&given).is_absolute() {
            true => self.config.last_good().workspace(&given, None).map(|workspace| workspace.name),
            false => Ok(given),
        };
        let filter = RunFilter {
            lanes: request.lanes.clone(),
            states: request.states.clone(),
            workspace: given(&request.workspace).map(name_of).transpose()?,
            workflow: given(&request.workflow),
            search: given(&request.search),
            parent: given(&request.parent).map(|name| self.find(&name)).transpose()?.map(|parent| parent.origin.id),
            updated_since: request.updated_since_ms.map(view::timestamp).transpose()?,
            before: given(&request.before),
        };
        let limit = if request.limit == 0 { 50 } else { request.limit as usize };
        let cursor = *self.mirror.changes().borrow();
        let (page, lanes) = self.mirror.read(|db| Ok((db.runs(&filter, limit)?, db.lane_counts()?)))?;
        let runs = page.runs.iter().map(|run| self.view(run)).collect();
        Ok(proto::RunList { runs, lanes, cursor, more: page.more, removed: Vec::new() })
    }

    pub fn list_changes(&self, after: u64) -> Result<proto::RunList> {
        let cursor = *self.mirror.changes().borrow();
        let (changed, lanes) = self.mirror.read_now(|db| Ok((db.runs_changed(after)?, db.lane_counts()?)))?;
        let mut list = proto::RunList { lanes, cursor, ..Default::default() };
        for (id, run) in changed {
            match run {
                Some(run) => list.runs.push(self.view(&run)),
                None => list.removed.push(id),
            }
        }
        Ok(list)
    }

    /// The id for `name`, once the mirror is known to agree with the run's trace.
    pub fn resolve(&self, name: &str) -> Result<String> {
        let run = self.find(name)?;
        if run.status.is_at_rest() {
            self.mirror.check(run.id())?;
        }
        Ok(run.origin.id)
    }

    /// What has changed in a run after `cursor`. With `only_at_rest`, nothing until then.
    pub fn update(&self, id: &str, cursor: Cursor, only_at_rest: bool) -> Result<Option<proto::RunUpdate>> {
        let read = self.mirror.read_now(|db| {
            let Some(run) = db.run(id)? else { return Ok(None) };
            if only_at_rest && !run.status.is_at_rest() {
                return Ok(Some((run, None, Vec::new())));
            }
            let events =
                cursor.events.map(|after| db.events(id, after, None, EVENTS_A_PAGE)).transpose()?.unwrap_or_default();
            let behind = events.last().is_some_and(|last| last.seq < run.seq);
            let steps = if behind { None } else { Some(db.steps(id, cursor.steps)?) };
            Ok(Some((run, steps, events)))
        })?;
        let (run, steps, events) = read.ok_or_else(|| Error::not_found(format!("run {id} has been pruned")))?;
        let mut update =
            proto::RunUpdate { cursor: events.last().map_or(run.seq, |last| last.seq), ..Default::default() };
        update.events = events.into_iter().map(event).collect::<Result<_>>()?;
        if let Some(steps) = steps {
            update.steps = steps.iter().map(|step| view::step(step, run.status)).collect();
            (update.run, update.gaps, update.rounds) = (Some(self.view(&run)), view::gaps(&run), view::rounds(&run));
        }
        Ok((update.run.is_some() || !update.events.is_empty()).then_some(update))
    }

    pub fn events(&self, request: &proto::EventsRequest) -> Result<proto::EventsReply> {
        let run = self.find(&request.run)?;
        let limit = if request.limit == 0 { EVENTS_A_PAGE } else { request.limit.min(10 * EVENTS_A_PAGE) };
        let step = Some(request.step.as_str()).filter(|step| !step.is_empty());
        let events = self.mirror.read_now(|db| db.events(run.id(), request.after, step, limit))?;
        if let Some(step) = step.filter(|_| events.is_empty()) {
            find_step(&run, self.mirror.read(|db| db.steps(run.id(), 0))?.iter(), step)?;
        }
        Ok(proto::EventsReply { events: events.into_iter().map(event).collect::<Result<_>>()? })
    }

    pub fn read_file(&self, request: &proto::ReadFileRequest) -> Result<proto::ReadFileReply> {
        let bundle = self.bundle(self.find(&request.run)?.id());
        let name = Path::new(&request.path);
        // Snapshots and rollbacks hold raw copies of watched secrets, and the rest is the agents' own.
        let private = ["tree", "sessions", "tmp", "home"].iter().any(|folder| name.starts_with(folder))
            || request.path.contains("rolled-back");
        let file = files::open_plain(&files::path_inside(&bundle.dir, name)?).filter(|_| !private);
        let file = file.ok_or_else(|| Error::not_found(format!("run {} has no file {}", bundle.id(), request.path)))?;
        let size = file.metadata().cannot_at("read", name)?.len();
        let limit = if request.limit == 0 { FILE_PAGE_BYTES } else { request.limit.min(FILE_PAGE_BYTES) };

        // A step can write an artifact itself, unmasked. Reading past both ends finds a secret that straddles a page.
        const MARGIN: u64 = 16 * 1024;
        let (start, end) = (request.offset.min(size), request.offset.saturating_add(limit.into()).min(size));
        let from = start.saturating_sub(MARGIN);
        let mut data = vec![0; ((end + MARGIN).min(size) - from) as usize];
        file.read_exact_at(&mut data, from).cannot_at("read", name)?;
        self.blotter(bundle.id())(&mut data);
        Ok(proto::ReadFileReply { data: data[(start - from) as usize..(end - from) as usize].to_vec(), size })
    }

    pub fn cost(&self, request: &proto::CostRequest) -> Result<proto::CostReply> {
        let key = |name: &String| {
            CostKey::named(name).ok_or_else(|| {
                Error::invalid(format!("costs cannot be grouped by `{name}`"))
                    .hint("use day, workspace, workflow, agent or model")
            })
        };
        let keys = request.by.iter().map(key).collect::<Result<Vec<_>>>()?;
        let since = request.since_ms.map_or(Ok(Timestamp::UNIX_EPOCH), view::timestamp)?;
        let (rows, total) = self.mirror.read(|db| Ok((db.cost(since, &keys)?, db.cost(since, &[])?)))?;
        let shown = |row: crate::mirror::CostRow| view::cost_row(row.keys, row.spend);
        Ok(proto::CostReply { rows: rows.into_iter().map(shown).collect(), total: total.into_iter().next().map(shown) })
    }
}

/// How far a reader has got. Steps lag behind events while a long history is paged through.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cursor {
    /// `None` for a reader that wants no events.
    pub events: Option<u64>,
    pub steps: u64,
}

fn event(row: EventRow) -> Result<proto::Event> {
    #[derive(serde::Deserialize)]
    struct Head {
        at: Timestamp,
        r#type: String,
        #[serde(default)]
        step: String,
    }
    let Head { at, r#type, step } = serde_json::from_str(&row.line).cannot("read an event")?;
    Ok(proto::Event { seq: row.seq, at_ms: view::millis(at), r#type, step, json: row.line })
}
