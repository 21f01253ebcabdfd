//! The receiver of a running process's output.

use std::time::Duration;

use crate::config::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// What a sink wants done with the process.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// Nothing new. It does not take back an earlier request.
    Continue,
    Stop,
    /// Stop it unless it ends by itself within this time. The earliest request holds.
    StopAfter(Duration),
}

/// An error from a sink ends the process, and is what `run` returns.
pub trait Sink {
    /// The process exists. What is done here costs no time, as it is busy starting up.
    fn started(&mut self) -> Result<()> {
        Ok(())
    }

    /// The next masked bytes, which may end inside a line or a character. They keep coming while the process is stopped.
    fn output(&mut self, stream: Stream, chunk: &[u8]) -> Result<Flow>;

    /// The length of silence at which to call [`Sink::silent`]. It is asked again after each call, so a sink can name a
    /// longer one to be told a second time.
    fn patience(&self) -> Option<Duration> {
        None
    }

    /// Neither stream has had a byte for `length`, not counting time asleep.
    fn silent(&mut self, _length: Duration) -> Result<Flow> {
        Ok(Flow::Continue)
    }
}
