//! The daemon's handle on an evaluator: a child process under limits, so that no script can take the daemon down.
//!
//! Starting one costs more than a short run does. So one is kept for a few seconds after use, and what evaluators have
//! said about a text is remembered.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, PipeReader, Read},
    os::fd::AsFd,
    sync::{Arc, LazyLock},
    thread,
    time::Duration,
};

use nix::{
    poll::{PollFd, PollFlags, poll},
    sys::signal::Signal,
};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::{
    interpreter::{self, Allowance},
    wire::{Link, Order, Reply},
};
use crate::{
    config::{Context, Env, Error, Result, limits},
    drivers::lingering::Lingering,
    process::{self, Cancel, Piped, Spec, Status},
};

/// The first argument that makes `afd` an evaluator.
pub const ARGUMENT: &str = "evaluate";
/// Starlark parses and compiles by recursion. The stack counts toward the memory limit.
const STACK_BYTES: usize = 128 << 20;
const REMEMBERED: usize = 256;
/// How often a script that is computing is checked for a kill.
const GLANCE_MS: u8 = 50;

static SPARE: Lingering<Evaluator> = Lingering::new();

pub struct Evaluator {
    link: Link,
    cancel: Arc<Mutex<Option<Cancel>>>,
    /// `None` for one on a thread.
    process: Option<Piped>,
    is_broken: bool,
    /// It was the spare and has not answered since, so it may have been killed while it was idle.
    is_unproven: bool,
}

/// An evaluator's output, which is read only for as long as its run goes on.
struct Replies {
    pipe: PipeReader,
    cancel: Arc<Mutex<Option<Cancel>>>,
}

impl Read for Replies {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.cancel.lock().as_ref().is_some_and(Cancel::is_cancelled) {
            if poll(&mut [PollFd::new(self.pipe.as_fd(), PollFlags::POLLIN)], GLANCE_MS)? > 0 {
                return self.pipe.read(buffer);
            }
        }
        Err(io::ErrorKind::ConnectionAborted.into())
    }
}

impl Evaluator {
    pub fn take() -> Result<Self> {
        SPARE.take().map_or_else(Self::launch, |spare| Ok(Self { is_unproven: true, ..spare }))
    }

    fn launch() -> Result<Self> {
        let (pipe, output, process) = if cfg!(test) {
            // The running program is the test harness.
            let ((their_input, output), (input, their_output)) =
                io::pipe().and_then(|a| Ok((a, io::pipe()?))).cannot("make a pipe")?;
            let allowance = Allowance { cpu: Duration::from_secs(2), heap: 64 << 20, owns_process: false };
            serve_on_thread(Link::new(their_input, their_output), allowance)?;
            (input, output, None)
        } else {
            let spec = Spec::new([process::own_program()?, ARGUMENT.into()], "/", Env::new());
            let (process, output, input) = process::spawn_piped(&spec).cannot("start a script's evaluator")?;
            (input, output, Some(process))
        };
        let cancel = Arc::default();
        let link = Link::new(Replies { pipe, cancel: Arc::clone(&cancel) }, output);
        Ok(Self { link, cancel, process, is_broken: false, is_unproven: false })
    }

    /// `script` is its name in messages. Once `cancel` is set, it is not waited for, and cannot be used again.
    pub fn ask(&mut self, script: &str, order: &Order, cancel: Option<&Cancel>) -> Result<Reply> {
        *self.cancel.lock() = cancel.cloned();
        let mut reply = self.link.send(order).and_then(|()| self.link.reply());
        while let Ok(Reply::Printed(text)) = &reply {
            tracing::info!("{script} printed {text:?}");
            reply = self.link.reply();
        }
        let is_unproven = std::mem::take(&mut self.is_unproven);
        reply.or_else(|cause| {
            self.is_broken = true;
            if cancel.is_some_and(Cancel::is_cancelled) {
                self.process = None;
                return Err(Error::conflict(format!("{script} was stopped")));
            }
            match self.last_words(cause) {
                Ok(problem) => Err(Error::invalid(format!("{script} {problem}"))),
                Err(_) if is_unproven => {
                    *self = Self::launch()?;
                    self.ask(script, order, cancel)
                }
                Err(problem) => Err(Error::system(format!("the evaluator of {script} {problem}"))),
            }
        })
    }

    /// What the script did to end its evaluator, or else what happened to the evaluator.
    fn last_words(&mut self, cause: io::Error) -> Result<String, String> {
        if cause.kind() == io::ErrorKind::InvalidData {
            return Ok(format!("cannot go on: {cause}"));
        }
        let Some(mut process) = self.process.take() else { return Err(format!("is gone: {cause}")) };
        let mut words = Vec::new();
        let _ = (&mut process.stderr).take(4096).read_to_end(&mut words);
        let words = String::from_utf8_lossy(&words).to_lowercase();
        let status = process.wait().map_err(|error| error.message)?;
        if status == Status::Signal(Signal::SIGXCPU as i32) {
            Ok(format!("computed for more than {} s without asking for a step", limits::SCRIPT_CPU_SECONDS))
        } else if words.contains("overflowed its stack") {
            Ok("overflowed the stack: an expression or a value in it is nested too deeply".to_owned())
        } else if ["memory", "capacity overflow", "too large"].iter().any(|sign| words.contains(sign)) {
            Ok(format!("needs more than {} MiB of memory", limits::SCRIPT_MEMORY_BYTES >> 20))
        } else {
            Err(format!("{status} {}", words.trim()).trim_end().to_owned())
        }
    }

    /// Ends its script, and keeps it as the spare.
    pub fn release(mut self) {
        if !self.is_broken && self.link.send(&Order::Stop).is_ok() {
            SPARE.keep(self);
        }
    }
}

/// Asks a question whose answer follows from the order alone.
pub fn consult(script: &str, order: &Order) -> Result<Reply> {
    static ANSWERS: LazyLock<Mutex<HashMap<[u8; 32], Reply>>> = LazyLock::new(Mutex::default);
    let key = Sha256::digest(serde_json::to_vec(order).cannot(format_args!("read {script}"))?).into();
    if let Some(reply) = ANSWERS.lock().get(&key) {
        return Ok(reply.clone());
    }
    let mut evaluator = Evaluator::take()?;
    let reply = evaluator.ask(script, order, None)?;
    evaluator.release();
    let mut answers = ANSWERS.lock();
    if answers.len() >= REMEMBERED {
        answers.clear();
    }
    answers.insert(key, reply.clone());
    Ok(reply)
}

/// The error in a reply that is not the one expected.
pub fn unexpected(reply: Reply) -> Error {
    match reply {
        Reply::Fault(fault) => fault.into(),
        _ => Error::system("a script's evaluator answered out of turn"),
    }
}

fn serve_on_thread(link: Link, allowance: Allowance) -> Result<thread::JoinHandle<io::Result<()>>> {
    let thread = thread::Builder::new().name("script".into()).stack_size(STACK_BYTES);
    thread.spawn(move || interpreter::serve(link, allowance)).cannot("start a thread")
}

/// The whole of `afd evaluate`.
pub fn evaluator_main() -> ! {
    let serve = || {
        process::confine_self(limits::SCRIPT_MEMORY_BYTES as u64)?;
        // Rust's stdout would cut a message into lines and buffers.
        let output = File::from(io::stdout().as_fd().try_clone_to_owned().cannot("open stdout")?);
        let cpu = Duration::from_secs(limits::SCRIPT_CPU_SECONDS);
        // Well under the hard limit, since a heap grows by doubling: this one can name the line.
        let allowance = Allowance { cpu, heap: limits::SCRIPT_MEMORY_BYTES / 4, owns_process: true };
        Ok::<_, Error>(serve_on_thread(Link::new(io::stdin(), output), allowance)?.join().is_ok())
    };
    let ended_well = serve().inspect_err(|error| eprintln!("{error}")).unwrap_or(false);
    std::process::exit(i32::from(!ended_well))
}
