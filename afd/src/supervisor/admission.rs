//! Which waiting run goes next. One thread decides, and sleeps until the table changes or a time comes.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::{SignedDuration, Timestamp};
use parking_lot::MutexGuard;

use super::{
    Supervisor, log,
    schedules::Timetable,
    stint::Opened,
    table::{Active, Order, Table, order},
    view::local_time,
};
use crate::{
    config::{Config, Overlap},
    process::{Cancel, KeepAwake},
    record::{Event, RunState, Status, Wait},
};

/// While runs are at work, their checkpoints are looked after this often.
const TICK: Duration = Duration::from_secs(1);
/// The timer does not count time asleep, so the clock is read at least this often while a time is awaited.
const LONGEST_NAP: Duration = Duration::from_secs(60);
const DISK_RETRY: SignedDuration = SignedDuration::from_secs(2);

/// What keeps a queued run from starting.
pub struct Obstacle {
    pub text: String,
    /// When to look again, if no change to the table will say so.
    pub until: Option<Timestamp>,
}

impl Supervisor {
    pub(super) fn admit_forever(self: &Arc<Self>) {
        let mut timetable = Timetable::load(&self.places);
        let (mut awake, mut last_tick) = (None, Instant::now());
        loop {
            self.table.lock().stirred = false;
            let config = self.config.last_good();
            let next_schedule = timetable.fire_due(self, &config);
            let next_run = [self.wake_parked(), self.start_queued(&config)].into_iter().flatten().min();

            let mut table = self.table.lock();
            let at_work = !table.active.is_empty();
            let limited = |run: &RunState| matches!(run.wait, Some(Wait::Quota { .. }));
            if !config.keep_awake || !(at_work || table.waiting.values().any(limited)) {
                (awake, last_tick) = (None, Instant::now());
            } else if !at_work || last_tick.elapsed() >= TICK {
                // A run that is over within a tick is not worth starting an inhibitor for.
                awake.get_or_insert_with(|| KeepAwake::hold(self.env.clone()));
            }
            let recorders: Vec<_> = table.active.values().filter_map(|run| run.recorder.clone()).collect();
            MutexGuard::unlocked(&mut table, || {
                recorders.into_iter().for_each(|recorder| log(recorder.id(), recorder.checkpoint_if_due()));
            });

            let until = |at: Timestamp| Duration::try_from(Timestamp::now().duration_until(at)).unwrap_or_default();
            let naps = next_schedule.into_iter().chain(next_run).map(|at| until(at).min(LONGEST_NAP));
            let deadline = naps.chain(at_work.then_some(TICK)).min().map(|nap| Instant::now() + nap);
            while !table.stirred && deadline.is_none_or(|deadline| Instant::now() < deadline) {
                match deadline {
                    Some(deadline) => drop(self.changed.wait_until(&mut table, deadline)),
                    None => self.changed.wait(&mut table),
                }
            }
            if table.stopping {
                return;
            }
        }
    }

    /// Queues the parked runs whose wait is over, and says when the next one's is.
    fn wake_parked(&self) -> Option<Timestamp> {
        let (now, mut next, mut due) = (Timestamp::now(), None::<Timestamp>, Vec::new());
        let table = self.table.lock();
        for run in table.waiting.values().filter(|run| run.wait.is_some() && !table.claimed.contains(run.id())) {
            let until = match &run.wait {
                Some(Wait::Quota { account, .. }) if !table.holds.is_limited(account) => Some(now),
                Some(Wait::Account { account }) if !table.holds.is_login_lost(account) => Some(now),
                Some(Wait::Children { .. }) if table.nudged.contains_key(run.id()) => Some(now),
                // It is queued already, and admission tries it when there is room.
                Some(Wait::Disk) => None,
                wait => wait.as_ref().and_then(Wait::until),
            };
            match until {
                Some(until) if until <= now => due.push((run.id().to_owned(), run.seq)),
                until => next = next.into_iter().chain(until).min(),
            }
        }
        drop(table);
        for (id, seq) in due {
            let woken = self.amend(&id, |recorder| {
                let unchanged = recorder.state().run.seq == seq;
                if unchanged {
                    recorder.record(Event::RunQueued { reason: String::new(), crashed: false })
                } else {
                    Ok(())
                }
            });
            if let Err(error) = woken {
                tracing::warn!("{id}: {error}");
                // Without a pause, a bundle that cannot be written would be tried in a tight loop.
                std::thread::sleep(TICK);
            }
        }
        next
    }

    /// Starts the queued runs that may start, and says when to look again.
    fn start_queued(self: &Arc<Self>, config: &Config) -> Option<Timestamp> {
        let mut table = self.table.lock();
        let (mut next, mut from) = (None::<Timestamp>, None::<Order>);
        while table.pauses == 0 && table.slots_taken() + table.wanting_slot < config.max_runs {
            let later = from.take().map_or(std::ops::Bound::Unbounded, std::ops::Bound::Excluded);
            let mut queued = table
                .waiting
                .range((later, std::ops::Bound::Unbounded))
                .map(|(_, run)| run)
                .filter(|run| matches!(run.wait, None | Some(Wait::Disk)) && !table.claimed.contains(run.id()));
            let ready = queued.find(|run| match self.obstacle(&table, config, run) {
                Some(obstacle) => {
                    next = next.into_iter().chain(obstacle.until).min();
                    false
                }
                None => true,
            });
            let Some(run) = ready.cloned() else { break };
            from = Some(order(&run));
            self.launch(&mut table, run, None);
        }
        next
    }

    /// Takes in a new run. If it can start at once, its bundle need not be closed and read again.
    pub(super) fn enqueue(self: &Arc<Self>, opened: Opened, config: &Config) -> RunState {
        let run = opened.recorder.state().run.clone();
        let mut table = self.table.lock();
        let others_first = table.stirred && !table.waiting.is_empty();
        if others_first || self.obstacle(&table, config, &run).is_some() {
            opened.recorder.close();
            table.claimed.remove(run.id());
            table.file(run.clone());
        } else {
            self.launch(&mut table, run.clone(), Some(opened));
        }
        self.stir(&mut table);
        run
    }

    fn launch(self: &Arc<Self>, table: &mut Table, run: RunState, opened: Option<Opened>) {
        let (id, cancel) = (run.id().to_owned(), Cancel::new());
        let (supervisor, stint_run, stint_cancel) = (self.clone(), run.clone(), cancel.clone());
        if let Err(error) = super::spawn("run", move || supervisor.stint(stint_run, opened, stint_cancel)) {
            tracing::error!("{id}: {error}");
            table.claimed.remove(&id);
            return table.file(run);
        }
        table.waiting.remove(&order(&run));
        table.unsettled.insert(id.clone(), order(&run));
        table.claimed.insert(id.clone());
        table.nudged.remove(&id);
        let active =
            Active { origin: run.origin, recorder: None, cancel, killed: false, has_slot: true, leaving: false };
        table.active.insert(id, active);
    }

    pub(super) fn obstacle(&self, table: &Table, config: &Config, run: &RunState) -> Option<Obstacle> {
        let (origin, now) = (&run.origin, Timestamp::now());
        let because = |text: String| Some(Obstacle { text, until: None });
        if let Some(at) = origin.not_before.filter(|at| *at > now) {
            return Some(Obstacle { text: format!("starts at {}", local_time(at)), until: Some(at) });
        }
        if let Some(earlier) = origin.after.as_ref().filter(|_| run.started.is_none()) {
            if table.unsettled.contains_key(earlier) {
                return because(format!("waiting for run {earlier} to pass"));
            }
            let status = self.mirror.read(|db| db.run(earlier)).ok().flatten().map(|earlier| earlier.status);
            if !status.is_some_and(|status| status.has_passed()) {
                let remedy = if status == Some(Status::Rejected) { "revise" } else { "resume" };
                let status = status.map_or("gone", |status| status.name());
                return because(format!(
                    "waiting for run {earlier} to pass, but it is {status}; {remedy} that, or kill this"
                ));
            }
        }
        if table.paused {
            return because("the queue is paused; `afctl unpause` goes on".into());
        }
        if table.draining || table.stopping {
            return because("the daemon is stopping".into());
        }
        if let Some(text) = self.observer.shortage(config.min_free_disk) {
            return Some(Obstacle { text, until: Some(now + DISK_RETRY) });
        }
        self.other_suspect(table, run).or_else(|| turn_obstacle(table, config, run)).and_then(because)
    }
}

/// The other runs that `run` has to wait for.
fn turn_obstacle(table: &Table, config: &Config, run: &RunState) -> Option<String> {
    let origin = &run.origin;
    let under_way = || {
        let parked = table.waiting.values().filter(|other| other.started.is_some()).map(|other| &other.origin);
        let parked = parked.take_while(|_| run.started.is_none());
        table.active.values().map(|other| &other.origin).chain(parked).filter(|other| other.id != origin.id)
    };
    if origin.in_place.is_some()
        && let Some(holder) = under_way().find(|other| other.in_place == origin.in_place)
    {
        return Some(format!("waiting for run {}, which is working in the same checkout", holder.id));
    }
    let queues = |name: &String| config.schedules.iter().any(|it| it.name == *name && it.overlap == Overlap::Queue);
    if origin.schedule.as_ref().is_some_and(queues)
        && let Some(earlier) = under_way().find(|other| other.schedule == origin.schedule)
    {
        return Some(format!("waiting for run {}, of the same schedule", earlier.id));
    }

    let workspace = config.workspaces().find(|listed| Some(&listed.name) == origin.workspace.as_ref());
    if run.started.is_none()
        && origin.workspace.is_some()
        && origin.parent.as_ref().is_none_or(|parent| parent.reviewed)
    {
        let here = table.in_review.values().filter(|other| **other == origin.workspace).count();
        let piles =
            [(table.in_review.len(), config.max_unreviewed), (here, workspace.and_then(|it| it.max_unreviewed))];
        if let Some((pile, _)) = piles.into_iter().find(|(pile, most)| most.is_some_and(|most| *pile >= most)) {
            return Some(format!("waiting for the review pile to shrink: it holds {pile} (max_unreviewed)"));
        }
    }
    if let Some((name, most)) = workspace.and_then(|it| Some((&it.name, it.max_runs?)))
        && table.active.values().filter(|other| other.has_slot && other.origin.workspace == origin.workspace).count()
            >= most
    {
        return Some(format!("waiting for a slot: workspace {name} runs {most} at a time (max_runs)"));
    }
    (table.slots_taken() + table.wanting_slot >= config.max_runs)
        .then(|| format!("waiting for a slot: {} at a time may run (max_runs)", config.max_runs))
}
