//! Our ends of a child's three pipes.

use std::{
    borrow::Cow,
    io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write},
    os::fd::{AsFd, BorrowedFd},
};

use nix::fcntl::{FcntlArg, OFlag, fcntl};

use super::{Masker, Secrets, os};

/// Most commands print little. One that fills the first buffer gets the second, and a pipe to match.
const FIRST_BUFFER_BYTES: usize = 8 * 1024;
const WIDE_BUFFER_BYTES: usize = 256 * 1024;
/// Enough reads to empty a pipe that its writer has widened to 1 MiB, the usual most.
pub const READS_TO_EMPTY: usize = 1 + 1024 * 1024 / WIDE_BUFFER_BYTES;

/// Feeds stdin without ever blocking, since the child may be waiting for us to read its output.
pub struct Inlet<'a> {
    pipe: Option<PipeWriter>,
    rest: &'a [u8],
}

impl<'a> Inlet<'a> {
    /// With the child's end, unless there is nothing to feed.
    pub fn new(input: &'a [u8]) -> io::Result<(Self, Option<PipeReader>)> {
        if input.is_empty() {
            return Ok((Self { pipe: None, rest: input }, None));
        }
        let (reader, writer) = io::pipe()?;
        fcntl(&writer, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok((Self { pipe: Some(writer), rest: input }, Some(reader)))
    }

    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.pipe.as_ref().map(AsFd::as_fd)
    }

    pub fn feed(&mut self) {
        let Some(pipe) = &mut self.pipe else { return };
        match pipe.write(self.rest) {
            Ok(written) if written < self.rest.len() => self.rest = &self.rest[written..],
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            // All is written, or the child has closed its end, as it is free to.
            Ok(_) | Err(_) => self.pipe = None,
        }
    }
}

/// Reads and masks stdout or stderr.
pub struct Outlet {
    pipe: Option<PipeReader>,
    buffer: Vec<u8>,
    masker: Masker,
    /// Bytes read so far.
    pub total: u64,
}

impl Outlet {
    /// With the child's end.
    pub fn new(secrets: &Secrets) -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = io::pipe()?;
        Ok((Self { pipe: Some(reader), buffer: Vec::new(), masker: secrets.masker(), total: 0 }, writer))
    }

    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.pipe.as_ref().map(AsFd::as_fd)
    }

    /// Blocks unless `poll` has found the pipe readable.
    pub fn read(&mut self) -> io::Result<Cow<'_, [u8]>> {
        let Some(pipe) = &mut self.pipe else { return Ok(Cow::default()) };
        if self.buffer.is_empty() {
            self.buffer = vec![0; FIRST_BUFFER_BYTES];
        } else if self.buffer.len() < WIDE_BUFFER_BYTES && self.total >= FIRST_BUFFER_BYTES as u64 {
            os::widen(pipe, WIDE_BUFFER_BYTES);
            self.buffer = vec![0; WIDE_BUFFER_BYTES];
        }
        let length = pipe.read(&mut self.buffer)?;
        if length == 0 {
            return Ok(self.close());
        }
        self.total += length as u64;
        Ok(self.masker.push(&self.buffer[..length]))
    }

    /// Gives what the masker still held.
    pub fn close(&mut self) -> Cow<'static, [u8]> {
        self.pipe = None;
        self.masker.finish().into()
    }
}
