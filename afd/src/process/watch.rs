//! Watching one child from one thread: a `poll` over its pipes, its exit and the cancel token.

use std::{
    io::PipeReader,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    time::{Duration, Instant},
};

use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, PollTimeout, poll},
};

use super::{
    Exit, Flow, Sink, Spec, Status, Stream,
    ending::{self, Ending, GRACE},
    mark::Role,
    os,
    pipes::{Inlet, Outlet, READS_TO_EMPTY},
    spawn::{Child, spawn},
};
use crate::config::{Context, Result, limits};

/// How long the pipes are read after the main process has ended, so that a `tee` behind it can finish.
const LINGER: Duration = Duration::from_millis(200);

/// What a test replaces.
#[derive(Clone, Copy)]
pub struct Gauges<'a> {
    /// Every timeout and silence is measured on this clock alone.
    pub now: &'a dyn Fn() -> Instant,
    pub output_bytes: u64,
}

impl Default for Gauges<'_> {
    fn default() -> Self {
        // `Instant` is CLOCK_MONOTONIC on Linux and CLOCK_UPTIME_RAW on macOS. Both stand still during sleep.
        Self { now: &Instant::now, output_bytes: limits::OUTPUT_BYTES }
    }
}

/// Starts `spec` and sees it to its end. `cancelled` hangs up on cancellation.
pub fn watch(spec: &Spec, role: Role, cancelled: &PipeReader, sink: &mut dyn Sink, gauges: Gauges) -> Result<Exit> {
    let (stdin, child_stdin) = Inlet::new(&spec.stdin).cannot("make a pipe")?;
    let (stdout, child_stdout) = Outlet::new(&spec.secrets).cannot("make a pipe")?;
    let (stderr, child_stderr) = Outlet::new(&spec.secrets).cannot("make a pipe")?;
    let began = (gauges.now)();
    let stdio = [child_stdin.as_ref().map(AsFd::as_fd), Some(child_stdout.as_fd()), Some(child_stderr.as_fd())];
    let child = spawn(spec, role, stdio)?;
    drop((child_stdin, child_stdout, child_stderr));

    let mut ending = None;
    let outcome = os::exit_alarm(child.pid).cannot("watch a process").and_then(|running| {
        let mut watch = Watch {
            stdin,
            outlets: [stdout, stderr],
            running: Some(running),
            waits_for_pipes: spec.waits_for_pipes,
            cancelled: Some(cancelled.as_fd()),
            sink,
            gauges,
            stop: None,
            heard_at: began,
            told_of: None,
        };
        if let Some(timeout) = spec.timeout {
            watch.stop_after(timeout, Status::TimedOut);
        }
        watch.sink.started()?;
        let status = watch.follow(&child, &mut ending)?;
        let elapsed = (gauges.now)().saturating_duration_since(began);
        watch.drain()?;
        // The last bytes can be the ones past the limit, and output that was cut must not pass for whole.
        let is_cut = status.code().is_some() && watch.outlets.iter().any(|outlet| outlet.total > gauges.output_bytes);
        Ok(Exit { status: if is_cut { Status::OutputLimit } else { status }, elapsed })
    });
    let has_leftovers = || matches!(&child.role, Role::Step(mark) if ending::may_have_leftovers(child.pid, mark));
    if ending.is_some() || outcome.is_err() || has_leftovers() {
        ending.unwrap_or_else(|| Ending::of_child(&child)).finish();
    }
    outcome
}

struct Watch<'a> {
    stdin: Inlet<'a>,
    outlets: [Outlet; 2],
    /// `None` once the main process has ended.
    running: Option<OwnedFd>,
    waits_for_pipes: bool,
    /// `None` once it has fired.
    cancelled: Option<BorrowedFd<'a>>,
    sink: &'a mut dyn Sink,
    gauges: Gauges<'a>,
    /// The earliest time at which the process is to be stopped, and why.
    stop: Option<(Instant, Status)>,
    heard_at: Instant,
    /// The longest part of the present silence that the sink has been told of.
    told_of: Option<Duration>,
}

impl Watch<'_> {
    fn has_open_pipe(&self) -> bool {
        self.outlets.iter().any(|outlet| outlet.fd().is_some())
    }

    fn is_going(&self) -> bool {
        self.running.is_some() || (self.waits_for_pipes && self.has_open_pipe())
    }

    /// Returns when the process has ended, or has had its grace after being told to.
    fn follow<'c>(&mut self, child: &'c Child, ending: &mut Option<Ending<'c>>) -> Result<Status> {
        while self.is_going() {
            let now = (self.gauges.now)();
            if let Some((_, why)) = self.stop.filter(|&(at, _)| at <= now) {
                ending.insert(Ending::of_child(child)).signal();
                self.pump_while(GRACE, Self::is_going)?;
                return Ok(why);
            }
            let patience = self.sink.patience().filter(|&length| Some(length) > self.told_of);
            let tell_at = patience.and_then(|length| self.heard_at.checked_add(length));
            let wake_at = tell_at.into_iter().chain(self.stop.map(|(at, _)| at)).min();
            let was_idle = !self.pump(wake_at.map(|at| at.saturating_duration_since(now)))?;
            let now = (self.gauges.now)();
            if was_idle && tell_at.is_some_and(|at| at <= now) {
                self.told_of = patience;
                let flow = self.sink.silent(now.saturating_duration_since(self.heard_at))?;
                self.obey(flow);
            }
        }
        os::await_exit(Some(child.pid)).cannot("learn how a process ended")
    }

    /// Reads what is left, without waiting long for a background child that holds the pipes.
    fn drain(&mut self) -> Result<()> {
        self.pump_while(LINGER, Self::has_open_pipe)?;
        // A slow sink may have used up the time, and what the main process wrote must not be lost to that.
        for _ in 0..READS_TO_EMPTY {
            if !self.has_open_pipe() || !self.pump(Some(Duration::ZERO))? {
                break;
            }
        }
        self.deliver(Stream::Stdout, false)?;
        self.deliver(Stream::Stderr, false)
    }

    fn pump_while(&mut self, longest: Duration, condition: impl Fn(&Self) -> bool) -> Result<()> {
        let until = Instant::now() + longest;
        while condition(self)
            && let Some(left) = until.checked_duration_since(Instant::now())
        {
            self.pump(Some(left))?;
        }
        Ok(())
    }

    /// Waits for something to happen, and handles it. False if nothing did.
    fn pump(&mut self, longest: Option<Duration>) -> Result<bool> {
        let [stdin, stdout, stderr, exited, cancelled] = poll_some(
            [
                (self.stdin.fd(), PollFlags::POLLOUT),
                (self.outlets[0].fd(), PollFlags::POLLIN),
                (self.outlets[1].fd(), PollFlags::POLLIN),
                (self.running.as_ref().map(AsFd::as_fd), PollFlags::POLLIN),
                (self.cancelled, PollFlags::POLLIN),
            ],
            longest,
        )?;
        if !stdin.is_empty() {
            self.stdin.feed();
        }
        for (stream, events) in [(Stream::Stdout, stdout), (Stream::Stderr, stderr)] {
            if !events.is_empty() {
                self.deliver(stream, events.contains(PollFlags::POLLIN))?;
            }
        }
        if !exited.is_empty() {
            self.running = None;
        }
        if !cancelled.is_empty() {
            self.cancelled = None;
            self.stop_after(Duration::ZERO, Status::Cancelled);
        }
        Ok(!(stdin | stdout | stderr | exited | cancelled).is_empty())
    }

    /// Hands the sink the next chunk of a stream that is `readable`, and otherwise its last.
    fn deliver(&mut self, stream: Stream, readable: bool) -> Result<()> {
        let outlet = &mut self.outlets[stream as usize];
        let chunk = if readable { outlet.read().cannot("read a process's output")? } else { outlet.close() };
        let flow = if chunk.is_empty() { Flow::Continue } else { self.sink.output(stream, &chunk)? };
        if outlet.total > self.gauges.output_bytes {
            outlet.close();
            self.stop_after(Duration::ZERO, Status::OutputLimit);
        }
        if readable {
            (self.heard_at, self.told_of) = ((self.gauges.now)(), None);
        }
        self.obey(flow);
        Ok(())
    }

    fn obey(&mut self, flow: Flow) {
        match flow {
            Flow::Continue => {}
            Flow::Stop => self.stop_after(Duration::ZERO, Status::Stopped),
            Flow::StopAfter(grace) => self.stop_after(grace, Status::Stopped),
        }
    }

    fn stop_after(&mut self, wait: Duration, why: Status) {
        if let Some(at) = (self.gauges.now)().checked_add(wait)
            && self.stop.is_none_or(|(earlier, _)| at < earlier)
        {
            self.stop = Some((at, why));
        }
    }
}

/// `poll` over those of the descriptors that are present.
fn poll_some<const N: usize>(
    wanted: [(Option<BorrowedFd>, PollFlags); N],
    longest: Option<Duration>,
) -> Result<[PollFlags; N]> {
    let mut fds: Vec<PollFd> = wanted.iter().filter_map(|&(fd, events)| Some(PollFd::new(fd?, events))).collect();
    // Rounded up, or the last millisecond would be spent spinning.
    let millis = longest.map(|longest| longest.as_nanos().div_ceil(1_000_000));
    let timeout = millis.map_or(PollTimeout::NONE, |millis| millis.try_into().unwrap_or(PollTimeout::MAX));
    while let Err(cause) = poll(&mut fds, timeout) {
        if cause != Errno::EINTR {
            return Err(cause).cannot("wait for a process");
        }
    }
    let mut events = fds.iter().map(PollFd::revents);
    Ok(wanted.map(|(fd, _)| fd.and_then(|_| events.next()?).unwrap_or(PollFlags::empty())))
}
