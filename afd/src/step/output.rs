//! Takes a command's output to its files, and the first part of it into the trace for those who watch.

use std::{fs::File, io::Write, path::PathBuf};

use super::Stage;
use crate::{
    config::{Context, Result, limits::TRACED_OUTPUT_BYTES},
    process::{Flow, Sink, Stream},
    record::{Event, files},
};

/// A file that exists only once it is needed.
pub struct LazyFile {
    pub path: PathBuf,
    file: Option<File>,
    length: u64,
}

impl LazyFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: None, length: 0 }
    }

    pub fn exists(&self) -> bool {
        self.file.is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    fn create(&mut self) -> Result<&File> {
        Ok(match &mut self.file {
            Some(file) => file,
            none => none.insert(files::create(&self.path)?),
        })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let (before, after) = (self.length, self.length + bytes.len() as u64);
        self.length = after;
        let mut file = self.create()?;
        let written = file.write_all(bytes);
        files::write_behind(file, before, after);
        written.cannot_at("write", &self.path)
    }
}

/// Copies output into the trace, up to a limit.
pub struct Tracer<'a> {
    stage: &'a Stage,
    step: &'a str,
    room: usize,
    /// One for each stream, as a chunk may end inside a character.
    decoders: [encoding_rs::Decoder; 2],
}

impl<'a> Tracer<'a> {
    pub fn new(stage: &'a Stage, step: &'a str) -> Self {
        let decoders = [(); 2].map(|()| encoding_rs::UTF_8.new_decoder_without_bom_handling());
        Self { stage, step, room: TRACED_OUTPUT_BYTES, decoders }
    }

    pub fn trace(&mut self, stream: Stream, chunk: &[u8]) -> Result<()> {
        if self.room == 0 {
            return Ok(());
        }
        let (stderr, chunk) = (stream == Stream::Stderr, &chunk[..chunk.len().min(self.room)]);
        self.room -= chunk.len();
        let decoder = &mut self.decoders[usize::from(stderr)];
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length(chunk.len()).unwrap_or_default());
        let _ = decoder.decode_to_string(chunk, &mut text, false);
        self.stage.record(self.step, Event::Output { stderr, text })?;
        if self.room == 0 {
            self.stage.note(self.step, "further output is only in the step's files".into(), false)?;
        }
        Ok(())
    }
}

pub struct Capture<'a> {
    pub stdout: LazyFile,
    /// `None` sends stderr to the same file.
    pub stderr: Option<LazyFile>,
    /// Stdout has had nothing but white space.
    pub blank: bool,
    /// Both files are made even if nothing is said.
    pub eager: bool,
    tracer: Tracer<'a>,
}

impl<'a> Capture<'a> {
    pub fn new(stage: &'a Stage, step: &'a str, stdout: PathBuf, stderr: Option<PathBuf>) -> Self {
        let (stdout, stderr) = (LazyFile::new(stdout), stderr.map(LazyFile::new));
        Self { stdout, stderr, blank: true, eager: false, tracer: Tracer::new(stage, step) }
    }
}

impl Sink for Capture<'_> {
    fn started(&mut self) -> Result<()> {
        let wanted = self.stderr.iter_mut().chain([&mut self.stdout]).filter(|_| self.eager);
        wanted.map(LazyFile::create).try_for_each(|created| created.map(drop))
    }

    fn output(&mut self, stream: Stream, chunk: &[u8]) -> Result<Flow> {
        match (stream, &mut self.stderr) {
            (Stream::Stderr, Some(stderr)) => stderr.write(chunk)?,
            _ => {
                self.blank = self.blank && chunk.trim_ascii().is_empty();
                self.stdout.write(chunk)?;
            }
        }
        self.tracer.trace(stream, chunk).map(|()| Flow::Continue)
    }
}
