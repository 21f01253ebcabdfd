//! The threads on which a run's steps work side by side. They are used again, as starting one is dear next to a
//! short step.

use std::{
    sync::{Arc, mpsc},
    thread::{self, Scope},
};

use parking_lot::Mutex;

use crate::config::{Context, Result};

type Job<'scope> = Box<dyn FnOnce() + Send + 'scope>;

/// Dropping it lets its threads end, once their jobs have.
pub struct Crew<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    jobs: mpsc::Sender<Job<'scope>>,
    inbox: Arc<Mutex<mpsc::Receiver<Job<'scope>>>>,
    threads: usize,
}

impl<'scope, 'env> Crew<'scope, 'env> {
    pub fn new(scope: &'scope Scope<'scope, 'env>) -> Self {
        let (jobs, inbox) = mpsc::channel();
        Self { scope, jobs, inbox: Arc::new(Mutex::new(inbox)), threads: 0 }
    }

    /// Starts `job` without waiting for another to end. `unfinished` counts the jobs under way, this one included.
    pub fn start(&mut self, unfinished: usize, job: impl FnOnce() + Send + 'scope) -> Result<()> {
        if self.threads < unfinished {
            let inbox = self.inbox.clone();
            let next = move || inbox.lock().recv().ok();
            let work = move || std::iter::from_fn(next).for_each(|job| job());
            thread::Builder::new().name("step".into()).spawn_scoped(self.scope, work).cannot("start a thread")?;
            self.threads += 1;
        }
        // We hold the receiver too, so this cannot fail.
        let _ = self.jobs.send(Box::new(job));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::{collections::HashSet, sync::Barrier};

    use super::*;

    #[test]
    fn jobs_run_together_on_threads_that_are_used_again() {
        let (all_three, (report, reports)) = (Barrier::new(3), mpsc::channel());
        let mut threads = HashSet::new();
        thread::scope(|scope| {
            let mut crew = Crew::new(scope);
            for _ in 0..5 {
                for unfinished in 1..=3 {
                    let job = || report.send((all_three.wait(), thread::current().id())).unwrap();
                    crew.start(unfinished, job).unwrap();
                }
                threads.extend(reports.iter().take(3).map(|(_, thread)| thread));
            }
        });
        assert_eq!(threads.len(), 3);
    }
}
