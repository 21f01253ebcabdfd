//! A step's artifact, `artifacts/<id>.md`, and the other files that it leaves.

use std::{
    fs, io,
    os::unix::fs::{FileExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use super::{Action, Request, Stage};
use crate::{
    config::{Context, Result, draft, limits::RESULT_TEXT_BYTES},
    record::{AttemptOutcome, Bundle, StepResult, StepState, files},
};

pub fn stderr_file(bundle: &Bundle, step: &str) -> PathBuf {
    bundle.artifacts().join(format!("{step}.stderr"))
}

/// Where the artifact of a rejected attempt is kept.
pub fn rejected_file(bundle: &Bundle, step: &str, attempt: u32) -> PathBuf {
    bundle.artifact(&format!("{step}.a{attempt}"))
}

/// Makes room for a new attempt's artifact, so that an earlier one's can never pass for it.
pub fn clear(stage: &Stage, past: &StepState) -> Result<()> {
    let bundle = &stage.recorder.bundle;
    let artifact = bundle.artifact(past.id());
    if let Some(last) = past.attempts.last() {
        if last.outcome() == Some(AttemptOutcome::Rejected) && files::open_plain(&artifact).is_some() {
            let kept = rejected_file(bundle, past.id(), last.start.attempt);
            fs::rename(&artifact, &kept).cannot_at("create", &kept)?;
        }
        files::remove(&stderr_file(bundle, past.id()))?;
    }
    files::remove(&artifact)
}

/// A file's text, and whether that is less than the file. Of a long one, it is the start and the end.
pub fn read_bounded(path: &Path) -> Result<(String, bool)> {
    let Some(file) = files::open_plain(path) else { return Ok((String::new(), false)) };
    let read = |offset: u64, length: usize| {
        let mut bytes = vec![0; length];
        file.read_exact_at(&mut bytes, offset).map(|()| bytes).cannot_at("read", path)
    };
    let length = file.metadata().cannot_at("read", path)?.len();
    if length <= RESULT_TEXT_BYTES as u64 {
        return Ok(match String::from_utf8(read(0, length as usize)?) {
            Ok(text) => (text, false),
            Err(not_text) => (String::from_utf8_lossy(not_text.as_bytes()).into_owned(), true),
        });
    }
    let half = RESULT_TEXT_BYTES / 2;
    let (start, end) = (read(0, half)?, read(length - half as u64, half)?);
    let (start, end) = (String::from_utf8_lossy(&start), String::from_utf8_lossy(&end));
    Ok((format!("{start}\n[… {} bytes left out …]\n{end}", length - 2 * half as u64), true))
}

/// Puts the artifact into the result. What the result cannot hold is synced, since the trace will not have it.
pub fn fill(result: &mut StepResult, artifact: &Path) -> Result<()> {
    (result.text, result.abridged) = read_bounded(artifact)?;
    if let Some(file) = result.abridged.then(|| files::open_plain(artifact)).flatten() {
        file.sync_data().cannot_at("sync", artifact)?;
        artifact.parent().map_or(Ok(()), files::sync)?;
    }
    Ok(())
}

/// Writes a small artifact again if a power cut took it: only the trace was synced.
pub fn repair(bundle: &Bundle, step: &str, result: &StepResult) -> Result<()> {
    let path = bundle.artifact(step);
    let length = fs::symlink_metadata(&path).map(|file| file.len() as usize).ok();
    let lost = match length {
        _ if result.abridged => false,
        Some(length) => length < result.text.len() && result.text.starts_with(&read_bounded(&path)?.0),
        None => true,
    };
    if lost { files::write(&path, result.text.as_bytes()).map(drop) } else { Ok(()) }
}

/// After a clean pass: fills the cache, and copies what the step `produces`.
pub fn keep(stage: &Stage, request: &Request, result: &StepResult) -> Result<()> {
    let bundle = &stage.recorder.bundle;
    if let Action::Agent(call) = &request.action
        && let Some(cache) = call.cache.as_ref().filter(|_| !result.cached)
        && let Err(error) = store_in_cache(&bundle.artifact(&request.id), cache)
    {
        stage.note(&request.id, format!("the answer was not cached: {error}"), false)?;
    }
    produce(stage, request)
}

fn store_in_cache(artifact: &Path, cache: &Path) -> Result<()> {
    let folder = cache.parent().unwrap_or(cache);
    fs::create_dir_all(folder).cannot_at("create", folder)?;
    let answer = files::open_plain(artifact).ok_or(io::Error::from(io::ErrorKind::NotFound));
    draft::replace(cache, answer.cannot_at("read", artifact)?)
}

/// Paths that are missing, are no file, or lead out of the step's folder are passed over.
pub fn produce(stage: &Stage, request: &Request) -> Result<()> {
    for path in &request.produces {
        let cwd = stage.cwd(request);
        let (Ok(cwd), Ok(source)) = (cwd.canonicalize(), cwd.join(path).canonicalize()) else { continue };
        let (Ok(relative), Some(mut file)) = (source.strip_prefix(&cwd), files::open_plain(&source)) else { continue };
        let relative = if Path::new(path).components().all(is_name) { Path::new(path) } else { relative };
        let copy = files::path_inside(&stage.recorder.bundle.artifacts(), &Path::new("produced").join(relative))?;
        let mut copied = files::create(&copy)?;
        if file.metadata().is_ok_and(|source| source.mode() & 0o100 != 0) {
            copied.set_permissions(fs::Permissions::from_mode(0o700)).cannot_at("write", &copy)?;
        }
        io::copy(&mut file, &mut copied).and_then(|_| copied.sync_data()).cannot_at("write", &copy)?;
    }
    Ok(())
}

fn is_name(part: std::path::Component) -> bool {
    matches!(part, std::path::Component::Normal(_))
}
