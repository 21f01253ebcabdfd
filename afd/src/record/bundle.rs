//! The folder of one run: its layout, and what is frozen in it.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufRead, BufReader, Seek, SeekFrom},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use super::{Event, State, StepResult, StepState, Workflow, WorkflowKind, files, trace};
use crate::config::{Agent, Context, Error, Result, Workspace};

/// The version of everything in a bundle.
pub const FORMAT: u32 = 1;

const INPUT: &str = "input.txt";
const SAVED: &str = "rolled-back";

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The settings that a run uses, personas included.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub workspace: Option<Workspace>,
    /// The roster.
    pub agents: BTreeMap<String, Agent>,
}

/// What a run is asked to do. Later changes to the user's files do not reach it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Frozen {
    pub workflow: Workflow,
    pub settings: Settings,
    pub input: Option<Vec<u8>>,
    /// From 1. Forcing a changed workflow on the run makes the next one, and keeps the files of the earlier ones.
    pub revision: u32,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    id: String,
    workflow: String,
    kind: WorkflowKind,
    source: Option<PathBuf>,
    entry: String,
    revision: u32,
    /// The hash of each frozen file, by its path in the bundle.
    sha256: BTreeMap<String, String>,
}

/// Tells whether a file has changed, without reading it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Stamp(pub String);

impl Stamp {
    pub fn of(file: io::Result<fs::Metadata>) -> Self {
        Self(file.map_or_else(|_| String::new(), |it| format!("{}@{}.{}", it.len(), it.ctime(), it.ctime_nsec())))
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Bundle {
    pub dir: PathBuf,
}

impl Bundle {
    pub fn new(runs: &Path, id: &str) -> Self {
        Self { dir: runs.join(id) }
    }

    pub fn id(&self) -> &str {
        self.dir.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    pub fn trace(&self) -> PathBuf {
        self.dir.join("trace.jsonl")
    }

    pub fn stamp(&self) -> Stamp {
        Stamp::of(fs::metadata(self.trace()))
    }

    pub fn state_file(&self) -> PathBuf {
        self.dir.join("state.json")
    }

    pub fn input(&self) -> PathBuf {
        self.dir.join(INPUT)
    }

    /// The request that made the run.
    pub fn request(&self) -> PathBuf {
        self.dir.join("request.json")
    }

    /// The only part that steps may write.
    pub fn artifacts(&self) -> PathBuf {
        self.dir.join("artifacts")
    }

    pub fn artifact(&self, step: &str) -> PathBuf {
        self.dir.join(Self::artifact_name(step))
    }

    pub fn artifact_name(step: &str) -> String {
        format!("artifacts/{step}.md")
    }

    pub fn attempts(&self) -> PathBuf {
        self.dir.join("attempts")
    }

    /// One of an attempt's own files: `prompt.md`, `reply.md`, `stream.jsonl` and so on.
    pub fn attempt_file(&self, step: &str, attempt: u32, name: &str) -> PathBuf {
        self.dir.join(Self::attempt_file_name(step, attempt, name))
    }

    pub fn attempt_file_name(step: &str, attempt: u32, name: &str) -> String {
        format!("attempts/{step}/{attempt}.{name}")
    }

    /// What a rollback removed from the work tree.
    pub fn saved(&self, step: &str, attempt: u32) -> PathBuf {
        self.attempt_file(step, attempt, SAVED)
    }

    /// The most recent rollback of any of `steps`.
    pub fn latest_saved(&self, steps: &[&str]) -> Option<PathBuf> {
        let files = steps.iter().flat_map(|step| fs::read_dir(self.attempts().join(step))).flatten().flatten();
        let saved = files.map(|file| file.path()).filter(|path| path.extension().is_some_and(|ending| ending == SAVED));
        saved.max_by_key(|path| path.metadata().and_then(|folder| folder.modified()).ok())
    }

    /// The steps' TMPDIR, where the usual one cannot be granted.
    pub fn private_tmp(&self) -> PathBuf {
        self.dir.join("tmp")
    }

    /// The snapshots of the work tree.
    pub fn tree_store(&self) -> PathBuf {
        self.dir.join("tree")
    }

    /// Writes the frozen files and, for the caller to put in place once they are synced, gives the manifest.
    pub(super) fn write_frozen(&self, frozen: &Frozen, written: &mut Vec<File>) -> Result<Vec<u8>> {
        let Frozen { workflow, settings, input, revision } = frozen;
        let (folder, settings_file) = revision_names(*revision);
        let settings = serde_json::to_vec_pretty(settings).cannot("encode the settings")?;
        let sources = workflow.files.iter().map(|(name, text)| (format!("{folder}{name}"), text.as_bytes()));
        let input = input.as_deref().map(|input| (INPUT.to_owned(), input));

        let (mut hashes, mut folders) = (BTreeMap::new(), std::collections::BTreeSet::new());
        for (name, bytes) in sources.chain([(settings_file, &settings[..])]).chain(input) {
            if name != INPUT || *revision == 1 {
                written.push(files::write(&self.dir.join(&name), bytes)?);
            }
            folders.extend(Path::new(&name).ancestors().skip(1).map(|folder| self.dir.join(folder)));
            hashes.insert(name, sha256(bytes));
        }
        for folder in folders {
            written.push(File::open(&folder).cannot_at("open", &folder)?);
        }
        let manifest = Manifest {
            format: FORMAT,
            id: self.id().to_owned(),
            workflow: workflow.name.clone(),
            kind: workflow.kind,
            source: workflow.source.clone(),
            entry: workflow.entry.clone(),
            revision: *revision,
            sha256: hashes,
        };
        serde_json::to_vec_pretty(&manifest).cannot("encode the manifest")
    }

    pub(super) fn manifest(&self) -> PathBuf {
        self.dir.join("manifest.json")
    }

    /// Reads what is frozen, and checks it against its hashes.
    pub fn frozen(&self) -> Result<Frozen> {
        self.read_json::<Version>(&self.manifest())?.check()?;
        let Manifest { id, workflow: name, kind, source, entry, revision, sha256: hashes, .. } =
            self.read_json(&self.manifest())?;
        if id != self.id() {
            return Err(Error::damaged(format!("manifest.json: it belongs to run {id}")));
        }
        let (folder, settings_file) = revision_names(revision);
        let workflow = Workflow { name, kind, source, entry, files: BTreeMap::new() };
        let mut frozen = Frozen { workflow, revision, ..Frozen::default() };
        for (name, hash) in &hashes {
            let bytes = fs::read(self.dir.join(name)).map_err(|cause| Error::damaged(format!("{name}: {cause}")))?;
            if sha256(&bytes) != *hash {
                return Err(Error::damaged(format!("{name}: it has changed since it was frozen")));
            }
            match name.strip_prefix(&folder) {
                Some(key) => drop(frozen.workflow.files.insert(key.into(), String::from_utf8_lossy(&bytes).into())),
                None if name == INPUT => frozen.input = Some(bytes),
                None => frozen.settings = self.read_json(&self.dir.join(name))?,
            }
        }
        if !hashes.contains_key(&settings_file) || !frozen.workflow.files.contains_key(&frozen.workflow.entry) {
            return Err(Error::damaged("manifest.json: it leaves out a frozen file"));
        }
        Ok(frozen)
    }

    /// The `seq` up to which the trace must be whole.
    pub fn committed(&self) -> Result<u64> {
        let version: Version = self.read_json(&self.state_file())?;
        version.check()?;
        Ok(version.seq.max(1))
    }

    /// Folds the trace, showing `each` every line and the state after it. Also gives the length of the valid lines.
    pub fn fold(&self, mut each: impl FnMut(&trace::Line, &State) -> Result<()>) -> Result<(State, u64)> {
        let committed = self.committed()?;
        let file = File::open(self.trace()).map_err(|cause| Error::damaged(format!("trace.jsonl: {cause}")))?;
        let mut state = State::default();
        let length = trace::scan(BufReader::with_capacity(1 << 16, file), committed, |line| {
            state.apply(&line.entry, line.offset, &mut |_| {});
            each(&line, &state)
        })?;
        if state.run.id() != self.id() {
            return Err(Error::damaged(format!("trace.jsonl line 1: it belongs to run {}", state.run.id())));
        }
        Ok((state, length))
    }

    /// The result of a finished step, as its workflow saw it.
    pub fn result(&self, step: &StepState) -> Result<Option<StepResult>> {
        let Some(offset) = step.result_at else { return Ok(None) };
        let mut line = Vec::new();
        let mut trace = BufReader::new(File::open(self.trace()).cannot("open the trace")?);
        trace
            .seek(SeekFrom::Start(offset))
            .and_then(|_| trace.read_until(b'\n', &mut line))
            .cannot("read the trace")?;
        match trace::decode(&line).map(|entry| entry.event) {
            Ok(Event::StepFinished { result, .. }) => Ok(Some(*result)),
            _ => Err(Error::damaged(format!("trace.jsonl (byte {offset}): the result of step {} is gone", step.id()))),
        }
    }

    pub(super) fn read_json<T: DeserializeOwned>(&self, path: &Path) -> Result<T> {
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::damaged(format!("{}: {cause}", path.strip_prefix(&self.dir).unwrap_or(path).display()))
        };
        serde_json::from_slice(&fs::read(path).map_err(|cause| damaged(&cause))?).map_err(|cause| damaged(&cause))
    }
}

/// The workflow's folder and the settings' file.
fn revision_names(revision: u32) -> (String, String) {
    let suffix = if revision == 1 { String::new() } else { format!(".{revision}") };
    (format!("workflow{suffix}/"), format!("settings{suffix}.json"))
}

/// The part of `manifest.json` and `state.json` that every format has.
#[derive(Deserialize)]
struct Version {
    format: u32,
    #[serde(default)]
    seq: u64,
}

impl Version {
    fn check(&self) -> Result<()> {
        if self.format == FORMAT {
            return Ok(());
        }
        let message = format!("the bundle has format {}, and this afd reads format {FORMAT}", self.format);
        Err(Error::damaged(message).hint("install the release that wrote it, or a later one"))
    }
}
