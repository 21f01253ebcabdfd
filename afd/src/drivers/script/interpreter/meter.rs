//! Stops a script that loops or eats memory.
//!
//! Starlark looks at the meter every thousand instructions, which gives an error with a place. One long call into a
//! built-in function gets past that, and meets the limits of the process instead.

use std::{cell::Cell, time::Duration};

use nix::time::{ClockId, clock_gettime};

use crate::process;

#[derive(Debug, Clone, Copy)]
pub struct Allowance {
    /// Processor time between two orders.
    pub cpu: Duration,
    /// The bytes of a script's values.
    pub heap: usize,
    /// The evaluator has its process to itself, so the kernel may end that once the time is well past.
    pub owns_process: bool,
}

pub struct Meter {
    allowance: Allowance,
    deadline: Cell<Duration>,
    /// The whole second of the deadline for which the kernel's limit was set.
    kernel_deadline: Cell<u64>,
    exceeded: Cell<Option<String>>,
}

impl Meter {
    pub fn new(allowance: Allowance) -> Self {
        Self { allowance, deadline: Cell::default(), kernel_deadline: Cell::default(), exceeded: Cell::default() }
    }

    /// Grants the processor time for one more order.
    pub fn restart(&self) {
        let deadline = processor_time() + self.allowance.cpu;
        self.deadline.set(deadline);
        self.exceeded.set(None);
        let seconds = deadline.as_secs();
        if self.allowance.owns_process && self.kernel_deadline.replace(seconds) != seconds {
            // Without it the meter still stops all but a built-in function.
            let _ = process::allow_cpu(self.allowance.cpu.as_secs() + 2);
        }
    }

    /// True only once: Starlark asks again as it unwinds, and would swap the error for one with no place.
    pub fn should_stop(&self, heap_bytes: usize) -> bool {
        if let Some(earlier) = self.exceeded.take() {
            self.exceeded.set(Some(earlier));
            return false;
        }
        let cause = if heap_bytes > self.allowance.heap {
            format!("the script's values take more than {} MiB of memory", self.allowance.heap >> 20)
        } else if processor_time() > self.deadline.get() {
            format!("the script computed for more than {} s without asking for a step", self.allowance.cpu.as_secs())
        } else {
            return false;
        };
        self.exceeded.set(Some(cause));
        true
    }

    /// Why the script was stopped, if it was.
    pub fn take_cause(&self) -> Option<String> {
        self.exceeded.take()
    }
}

fn processor_time() -> Duration {
    clock_gettime(ClockId::CLOCK_THREAD_CPUTIME_ID).map(Duration::from).unwrap_or_default()
}
