//! A run's snapshots on disk: raw bytes under git's blob ids, in one file that only grows.
//!
//! Sharing git's ids lets the repository's own blobs stand in for files that the run never changed. One file means one
//! sync a snapshot. The file starts with the length that is known to be synced: damage before that point is an error,
//! and whatever does not check out after it is a torn tail.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom, Write},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use git2::{ObjectFormat, ObjectType, Odb, Oid};
use parking_lot::Mutex;
use prost::Message;

use super::objects;
use crate::{
    config::{Context, Error, Result},
    record::files,
};

/// The git blob id of some bytes.
pub type Id = Vec<u8>;

const PREAMBLE: u64 = 8;
/// Kind (1), id length (1), id (32), size (8) and checksum (4).
const HEADER: usize = 46;
const OBJECT: u8 = 1;
const LEDGER: u8 = 2;

#[derive(Clone, Copy)]
struct Span {
    pack: usize,
    offset: u64,
    size: u64,
}

#[derive(Default)]
struct Contents {
    spans: HashMap<Id, Span>,
    ledger: Option<(Id, Span)>,
    end: u64,
    synced: u64,
}

pub struct Store {
    pub dir: PathBuf,
    pub format: ObjectFormat,
    pub read_only: bool,
    /// Writes go to the last. A reader's last is a nameless temporary file.
    packs: Vec<File>,
    contents: Mutex<Contents>,
    repository: Odb<'static>,
}

impl Store {
    pub fn open(dir: &Path, common_dir: &Path, format: ObjectFormat, read_only: bool) -> Result<Self> {
        let path = dir.join("pack");
        let mut packs = Vec::new();
        if !read_only {
            packs.push(open_for_writing(dir, &path).cannot_at("open", &path)?);
        } else if path.exists() {
            packs.push(File::open(&path).cannot_at("open", &path)?);
        }
        let repository = objects::database(common_dir, format)?;
        let mut store = Self { dir: dir.into(), format, read_only, packs, contents: Mutex::default(), repository };
        let mut contents = if store.packs.is_empty() { Contents::default() } else { store.read_contents()? };
        if read_only {
            store.packs.push(tempfile::tempfile().cannot("create a temporary file")?);
            contents.end = 0;
        }
        store.contents = Mutex::new(contents);
        Ok(store)
    }

    fn read_contents(&self) -> Result<Contents> {
        let pack = &self.packs[0];
        let mut preamble = [0; PREAMBLE as usize];
        let synced = pack.read_exact_at(&mut preamble, 0).map_or(0, |()| u64::from_le_bytes(preamble));
        let length = pack.metadata().cannot_at("read", &self.dir)?.len();
        let mut contents = Contents { end: PREAMBLE, synced: synced.max(PREAMBLE), ..Contents::default() };
        while let Some((kind, id, span)) = read_header(pack, contents.end) {
            let end = span.offset.saturating_add(span.size);
            if end > length || (end > synced && self.read_span(&id, span).is_err()) {
                break;
            }
            contents.note(kind, id, span);
        }
        if contents.end < synced {
            return Err(self.damaged(format_args!("is unreadable at byte {}", contents.end)));
        }
        Ok(contents)
    }

    pub fn damaged(&self, how: impl std::fmt::Display) -> Error {
        Error::damaged(format!("the snapshot store {} {how}", self.dir.display()))
            .hint("this run's tree cannot be checked or restored; its files are as the last step left them")
    }

    pub fn hash(&self, bytes: &[u8]) -> Result<Id> {
        Ok(Oid::hash_object_ext(ObjectType::Blob, bytes, self.format).cannot("hash a file")?.as_bytes().into())
    }

    pub fn hash_file(&self, path: &Path) -> Result<Id> {
        Ok(Oid::hash_file_ext(ObjectType::Blob, path, self.format).cannot_at("read", path)?.as_bytes().into())
    }

    pub fn holds(&self, id: &[u8]) -> bool {
        self.contents.lock().spans.contains_key(id)
    }

    pub fn put(&self, bytes: &[u8]) -> Result<Id> {
        let id = self.hash(bytes)?;
        self.put_as(&id, bytes)?;
        Ok(id)
    }

    pub fn put_as(&self, id: &[u8], mut bytes: &[u8]) -> Result<()> {
        self.append(OBJECT, id, bytes.len() as u64, &mut bytes)
    }

    /// Keeps a file that is too big for memory. It is hashed from a private copy, in case it is still being written.
    pub fn put_large(&self, file: &mut File) -> Result<Id> {
        let folder = if self.read_only { std::env::temp_dir() } else { self.dir.clone() };
        let mut copy = tempfile::NamedTempFile::new_in(&folder).cannot_at("write in", &folder)?;
        let size = io::copy(file, copy.as_file_mut()).cannot_at("copy a file to", &folder)?;
        let id = self.hash_file(copy.path())?;
        self.append(OBJECT, &id, size, &mut copy.reopen().cannot_at("read", copy.path())?)?;
        Ok(id)
    }

    fn append(&self, kind: u8, id: &[u8], size: u64, body: &mut impl Read) -> Result<()> {
        let mut contents = self.contents.lock();
        if kind == OBJECT && contents.spans.contains_key(id) {
            return Ok(());
        }
        let span = Span { pack: self.packs.len() - 1, offset: contents.end + HEADER as u64, size };
        let mut pack = &self.packs[span.pack];
        let mut write = || {
            pack.seek(SeekFrom::Start(contents.end))?;
            pack.write_all(&header(kind, id, size))?;
            io::copy(body, &mut pack)
        };
        write().cannot_at("write to", &self.dir)?;
        if !self.read_only {
            files::write_behind(pack, contents.end, span.offset + size);
        }
        contents.note(kind, id.into(), span);
        Ok(())
    }

    /// Makes everything written so far durable. It costs nothing when nothing was written.
    pub fn sync(&self) -> Result<()> {
        let mut contents = self.contents.lock();
        if !self.read_only && contents.synced != contents.end {
            let pack = &self.packs[0];
            let sealed = pack.sync_data().and_then(|()| pack.write_all_at(&contents.end.to_le_bytes(), 0));
            sealed.cannot_at("write to", &self.dir)?;
            contents.synced = contents.end;
        }
        Ok(())
    }

    pub fn synced_length(&self) -> u64 {
        self.contents.lock().synced
    }

    pub fn get(&self, id: &[u8]) -> Result<Vec<u8>> {
        match self.span(id) {
            Some(span) => self.read_span(id, span),
            None => {
                let blob = Oid::from_bytes(id).and_then(|oid| self.repository.read(oid));
                Ok(blob.map_err(|_| self.damaged(format_args!("lacks {}", hex::encode(id))))?.data().into())
            }
        }
    }

    pub fn get_message<T: Message + Default>(&self, id: &[u8]) -> Result<T> {
        self.decode(&self.get(id)?)
    }

    pub fn decode<T: Message + Default>(&self, bytes: &[u8]) -> Result<T> {
        T::decode(bytes).map_err(|error| self.damaged(format_args!("has a bad record ({error})")))
    }

    /// The size of something kept here, not in the repository.
    pub fn size(&self, id: &[u8]) -> Option<u64> {
        self.span(id).map(|span| span.size)
    }

    pub fn copy_to(&self, id: &[u8], out: &mut File) -> Result<()> {
        match self.span(id) {
            Some(span) if span.size > objects::LARGE_BYTES => io::copy(&mut self.reader(span), out).map(drop),
            _ => out.write_all(&self.get(id)?),
        }
        .cannot("write a file")
    }

    /// The one value that is replaced, not added to.
    pub fn ledger<T: Message + Default>(&self) -> Result<T> {
        let ledger = self.contents.lock().ledger.clone();
        ledger.map_or_else(|| Ok(T::default()), |(id, span)| self.decode(&self.read_span(&id, span)?))
    }

    /// Replaces the ledger, and makes it and all that it refers to durable.
    pub fn set_ledger(&self, ledger: &impl Message) -> Result<()> {
        let bytes = ledger.encode_to_vec();
        let id = self.hash(&bytes)?;
        if self.contents.lock().ledger.as_ref().is_none_or(|(current, _)| *current != id) {
            self.append(LEDGER, &id, bytes.len() as u64, &mut bytes.as_slice())?;
        }
        self.sync()
    }

    pub fn import(&self, other: &Store) -> Result<()> {
        let spans = other.contents.lock().spans.clone();
        spans.iter().try_for_each(|(id, span)| self.append(OBJECT, id, span.size, &mut other.reader(*span)))
    }

    fn span(&self, id: &[u8]) -> Option<Span> {
        self.contents.lock().spans.get(id).copied()
    }

    fn reader(&self, span: Span) -> impl Read {
        ReadAt { file: &self.packs[span.pack], offset: span.offset }.take(span.size)
    }

    fn read_span(&self, id: &[u8], span: Span) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(span.size as usize);
        self.reader(span).read_to_end(&mut bytes).cannot_at("read", &self.dir)?;
        if self.hash(&bytes)? != id {
            return Err(self.damaged(format_args!("is corrupt at byte {}", span.offset)));
        }
        Ok(bytes)
    }
}

impl Contents {
    fn note(&mut self, kind: u8, id: Id, span: Span) {
        self.end = span.offset + span.size;
        if kind == LEDGER {
            self.ledger = Some((id, span));
        } else {
            self.spans.insert(id, span);
        }
    }
}

fn open_for_writing(dir: &Path, path: &Path) -> io::Result<File> {
    let is_new = !path.exists();
    fs::create_dir_all(dir)?;
    // It holds copies of `.env` files.
    let pack = File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)?;
    if is_new {
        dir.ancestors().take(2).try_for_each(|folder| File::open(folder)?.sync_all())?;
    }
    Ok(pack)
}

fn header(kind: u8, id: &[u8], size: u64) -> [u8; HEADER] {
    let mut header = [0; HEADER];
    header[..2].copy_from_slice(&[kind, id.len() as u8]);
    header[2..2 + id.len()].copy_from_slice(id);
    header[34..42].copy_from_slice(&size.to_le_bytes());
    let checksum = crc32fast::hash(&header[..42]);
    header[42..].copy_from_slice(&checksum.to_le_bytes());
    header
}

fn read_header(pack: &File, at: u64) -> Option<(u8, Id, Span)> {
    let mut bytes = [0; HEADER];
    pack.read_exact_at(&mut bytes, at).ok()?;
    let id = bytes[2..34].get(..usize::from(bytes[1]))?;
    let size = u64::from_le_bytes(bytes[34..42].try_into().ok()?);
    let span = Span { pack: 0, offset: at + HEADER as u64, size };
    (header(bytes[0], id, size) == bytes).then(|| (bytes[0], id.into(), span))
}

/// Reads without moving the position that writers use.
struct ReadAt<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for ReadAt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}
