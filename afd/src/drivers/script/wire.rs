//! What the daemon and an evaluator say to each other: a line of JSON a message, each in one write.

use std::io::{self, BufRead, BufReader, Read, Write};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    config::{Diagnostic, Error, limits},
    drivers::{Outline, RunContext, Verdict},
    record::{Change, CheckItem, StepResult, Workflow},
    step::Request,
};

/// What a script may ask for at once.
const REPLY_BYTES: u64 = 4 * limits::REQUEST_BYTES as u64;

/// From the daemon. Each gets one [`Reply`], except for `Stop`.
#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// Name the files that this text loads.
    Loads(String),
    Outline {
        workflow: Workflow,
        roster: Vec<String>,
    },
    Start {
        workflow: Workflow,
        context: Box<RunContext>,
    },
    /// The results of the last `Steps`, in the order asked for.
    Results(Vec<StepResult>),
    /// Call one of the script's own checks.
    Check {
        step: String,
        key: u32,
        handoff: Option<Value>,
        changes: Vec<Change>,
    },
    /// Give up the script, if one is waiting for results.
    Stop,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Reply {
    Loads(Vec<String>),
    Outline(Outline),
    /// A group, of which at most `workers` are to run at once.
    Steps {
        requests: Vec<Request>,
        workers: usize,
    },
    Verdict(Verdict),
    Items(Vec<CheckItem>),
    /// In place of `Items`: the check is the validation of this `steps.yaml`.
    Plan(String),
    Fault(Fault),
    /// A `print()`. The reply proper is still to come.
    Printed(String),
}

/// A mistake in a script.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fault {
    pub message: String,
    pub place: Option<Box<Diagnostic>>,
}

impl Fault {
    pub fn unplaced(message: impl Into<String>) -> Self {
        Self { message: message.into(), place: None }
    }
}

impl From<Diagnostic> for Fault {
    fn from(place: Diagnostic) -> Self {
        Self { message: format!("{}:{}: {}", place.file, place.line, place.message), place: Some(Box::new(place)) }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Error::invalid(fault.message).with_diagnostics(fault.place.into_iter().map(|place| *place).collect())
    }
}

/// One end of the connection.
pub struct Link {
    input: BufReader<Box<dyn Read + Send>>,
    output: Box<dyn Write + Send>,
}

impl Link {
    pub fn new(input: impl Read + Send + 'static, output: impl Write + Send + 'static) -> Self {
        Self { input: BufReader::with_capacity(64 * 1024, Box::new(input)), output: Box::new(output) }
    }

    pub fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.output.write_all(&line)?;
        self.output.flush()
    }

    pub fn order(&mut self) -> io::Result<Order> {
        self.receive(u64::MAX)
    }

    pub fn reply(&mut self) -> io::Result<Reply> {
        self.receive(REPLY_BYTES)
    }

    fn receive<T: DeserializeOwned>(&mut self, limit: u64) -> io::Result<T> {
        let mut line = Vec::new();
        let length = self.input.by_ref().take(limit).read_until(b'\n', &mut line)?;
        if line.ends_with(b"\n") {
            Ok(serde_json::from_slice(&line)?)
        } else if length as u64 == limit {
            let cause = format!("the steps that it asks for at once are larger than {} MiB", limit >> 20);
            Err(io::Error::new(io::ErrorKind::InvalidData, cause))
        } else {
            Err(io::ErrorKind::UnexpectedEof.into())
        }
    }
}
