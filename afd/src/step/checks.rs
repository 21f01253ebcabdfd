//! Judging what an attempt made, item by item.

use std::{
    collections::BTreeSet,
    fs,
    io::BufReader,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{
    Action, AgentCall, Check, Program, artifact,
    attempt::{Attempt, Role, Tried},
    command, judge,
    output::Capture,
};
use crate::{
    config::{Error, Result},
    process::Status,
    record::{Cause, Change, ChangeKind, CheckItem, CheckReport, Failure, FailureKind, StepResult, clip, files},
};

const GATE_SECONDS: u64 = 300;

/// What an attempt produced, as a check sees it.
pub struct Candidate<'a> {
    pub step: &'a str,
    pub handoff: Option<&'a Value>,
    /// What the step has changed so far.
    pub changes: &'a [Change],
    /// The file that holds the reply or the output.
    pub artifact: &'a Path,
}

/// Runs the checks that a driver defines. Steps that run side by side call it from their own threads.
pub trait DriverChecks: Send + Sync {
    /// An error means that the check itself is broken, which fails the step with no correction.
    fn check(&self, key: u32, candidate: &Candidate) -> Result<Vec<CheckItem>>;
}

/// For a driver that defines none.
pub struct NoChecks;

impl DriverChecks for NoChecks {
    fn check(&self, key: u32, _: &Candidate) -> Result<Vec<CheckItem>> {
        Err(Error::system(format!("check {key} is not defined")))
    }
}

/// Runs the step's checks, and completes the result.
pub(super) fn run(attempt: &mut Attempt, driver: &dyn DriverChecks, mut result: StepResult) -> Result<Tried> {
    result.changes = attempt.changes()?;
    let artifact = attempt.artifact();
    let candidate = Candidate {
        step: attempt.id(),
        handoff: result.handoff.as_ref(),
        changes: &result.changes,
        artifact: &artifact,
    };
    let mut kind = FailureKind::CheckFailed;
    for check in &attempt.request.checks {
        let items = match items(attempt, check, driver, &candidate)? {
            Ok(items) => items,
            Err(tried) => return Ok(tried),
        };
        let (name, class) = describe(check);
        let failed = items.iter().any(|item| !item.ok);
        attempt.reports.push(CheckReport { name: name.to_owned(), items });
        if let (true, Some(class)) = (failed, class) {
            kind = class;
            break;
        }
    }
    artifact::fill(&mut result, &artifact)?;

    let failures = attempt.reports.iter().flat_map(|report| {
        report.failures().map(|item| format!("{} failed: {}: {}", report.name, item.what, item.note))
    });
    let text = failures.collect::<Vec<_>>().join("\n");
    Ok(if text.is_empty() {
        Tried::Made(result)
    } else {
        Tried::Rejected(Failure::new(kind, clip(&text, 16_000)), result)
    })
}

/// Its name in the record and, if its failure ends the checking, that failure's class.
fn describe(check: &Check) -> (&str, Option<FailureKind>) {
    match check {
        Check::ArtifactsExist => ("artifacts_exist", None),
        Check::FilesNotEmpty(_) => ("files_not_empty", None),
        Check::JsonParses(_) => ("json_parses", None),
        Check::ChangesMatch => ("changes_match", None),
        Check::VerdictAgrees => ("verdict_agrees", None),
        Check::CommandPasses { .. } => ("command_passes", None),
        Check::Gate(_) => ("gate", Some(FailureKind::GateFailed)),
        Check::Judge(_) => ("judge", Some(FailureKind::JudgeBelowTarget)),
        Check::Driver { name, class, .. } => (name, *class),
    }
}

fn items(
    attempt: &mut Attempt,
    check: &Check,
    driver: &dyn DriverChecks,
    candidate: &Candidate,
) -> Result<Result<Vec<CheckItem>, Tried>> {
    let handoff = candidate.handoff.unwrap_or(&Value::Null);
    let artifacts = || paths(handoff, "artifacts").unwrap_or_default();
    let or_else = |given: &[String], fallback: Vec<String>| if given.is_empty() { fallback } else { given.to_vec() };
    let each_file = |paths: Vec<String>, judge: fn(&Path) -> Result<String, String>| -> Result<Vec<CheckItem>> {
        let folders = [attempt.stage.agent_cwd(attempt.request)?, attempt.stage.recorder.bundle.artifacts()];
        let item = |path: String| {
            let found = folders.iter().map(|folder| folder.join(&path)).find(|path| path.exists());
            let verdict = found.as_deref().map_or(Err("it does not exist".into()), judge);
            CheckItem::new(path, verdict.is_ok(), verdict.unwrap_or_else(|problem| problem))
        };
        Ok(paths.into_iter().map(item).collect())
    };
    Ok(Ok(match check {
        Check::ArtifactsExist => each_file(artifacts(), |_| Ok("it exists".into()))?,
        Check::FilesNotEmpty(given) => each_file(or_else(given, artifacts()), not_empty)?,
        Check::JsonParses(given) => {
            let changed = candidate.changes.iter().filter(|change| change.kind != ChangeKind::Deleted);
            let all: BTreeSet<String> = changed.map(|change| change.path.clone()).chain(artifacts()).collect();
            each_file(or_else(given, all.into_iter().filter(|path| path.ends_with(".json")).collect()), holds_json)?
        }
        Check::ChangesMatch if attempt.stage.tree.is_none() => Vec::new(),
        Check::ChangesMatch => changes_match(handoff, candidate.changes, &attempt.stage.work_dir),
        Check::VerdictAgrees => verdict_agrees(handoff),
        Check::CommandPasses { program, timeout } => return command_passes(attempt, program, *timeout).map(one),
        Check::Gate(gate) => {
            return command_passes(attempt, &Program::Shell(gate.clone()), Some(GATE_SECONDS)).map(one);
        }
        Check::Judge(judge) => return judge::score(attempt, judge).map(one),
        Check::Driver { key, .. } => match driver.check(*key, candidate) {
            Err(_) if attempt.stage.cancel.is_cancelled() => return Ok(Err(Tried::Stopped)),
            items => items?,
        },
    }))
}

fn one<E>(found: Result<CheckItem, E>) -> Result<Vec<CheckItem>, E> {
    found.map(|item| vec![item])
}

fn paths(handoff: &Value, field: &str) -> Option<Vec<String>> {
    Some(handoff.get(field)?.as_array()?.iter().filter_map(Value::as_str).map(str::to_owned).collect())
}

fn not_empty(path: &Path) -> Result<String, String> {
    match fs::metadata(path).map_err(|cause| cause.to_string())? {
        file if !file.is_file() => Err("it is not a file".into()),
        file if file.len() == 0 => Err("it is empty".into()),
        file => Ok(format!("{} bytes", file.len())),
    }
}

fn holds_json(path: &Path) -> Result<String, String> {
    let file = path.canonicalize().ok().and_then(|path| files::open_plain(&path)).ok_or("it is not a file")?;
    let parsed = serde_json::from_reader::<_, serde::de::IgnoredAny>(BufReader::new(file));
    parsed.map(|_| "it parses".into()).map_err(|cause| cause.to_string())
}

/// A handoff that claims nothing verifies nothing.
fn changes_match(handoff: &Value, changes: &[Change], work_dir: &Path) -> Vec<CheckItem> {
    let Some(claimed) = paths(handoff, "changed_files") else { return Vec::new() };
    let plain = |path: &String| {
        let path = Path::new(path).strip_prefix(work_dir).unwrap_or(Path::new(path));
        path.strip_prefix(".").unwrap_or(path).to_owned()
    };
    let claimed: BTreeSet<PathBuf> = claimed.iter().map(plain).collect();
    let changed: BTreeSet<PathBuf> = changes.iter().map(|change| change.path.clone().into()).collect();
    let item = |path: &PathBuf| {
        let (ok, note) = match (claimed.contains(path), changed.contains(path)) {
            (true, true) => (true, "claimed and changed"),
            (true, false) => (false, "it is in `changed_files`, but this step did not change it"),
            (false, _) => (false, "this step changed it, but it is not in `changed_files`"),
        };
        CheckItem::new(path.to_string_lossy(), ok, note)
    };
    claimed.union(&changed).map(item).collect()
}

fn verdict_agrees(handoff: &Value) -> Vec<CheckItem> {
    let findings = handoff["findings"].as_array().map_or(&[][..], Vec::as_slice);
    let serious = findings.iter().filter(|it| matches!(it["severity"].as_str(), Some("blocker" | "major"))).count();
    let (ok, note) = match (handoff["verdict"].as_str(), serious) {
        (Some("approve"), 0) => (true, "it approves, and no finding is a blocker or major".into()),
        (Some("approve"), _) => (false, format!("it approves in spite of {serious} blocker or major finding(s)")),
        (Some("request_changes"), 0) => (false, "it requests changes, but no finding is a blocker or major".into()),
        (Some("request_changes"), _) => {
            (true, format!("it requests changes for {serious} blocker or major finding(s)"))
        }
        _ => (false, "it must be `approve` or `request_changes`".into()),
    };
    vec![CheckItem::new("verdict", ok, note)]
}

fn command_passes(attempt: &mut Attempt, program: &Program, timeout: Option<u64>) -> Result<Result<CheckItem, Tried>> {
    let spec = command::spec(attempt, program, timeout)?;
    let log = attempt.file(&format!("check{}.log", attempt.reports.len() + 1));
    let mut capture = Capture::new(attempt.stage, attempt.id(), log, None);
    let status = match attempt.run(Role::Check, Vec::new(), &spec, &mut capture)? {
        Ok(exit) if exit.status == Status::Cancelled => return Ok(Err(Tried::Stopped)),
        Ok(exit) => exit.status,
        Err(tried) => return Ok(Err(tried)),
    };
    let mut note = format!("it {status}");
    if !status.success() && capture.stdout.exists() {
        let output = artifact::read_bounded(&capture.stdout.path)?.0;
        let hint = spec.sandbox.hint(&output).map(|hint| format!("\n{hint}")).unwrap_or_default();
        note = format!("{note}\n{}{hint}", command::excerpt(output.trim()));
    }
    Ok(Ok(CheckItem::new(program.to_string(), status.success(), note)))
}

/// A stored answer stands if it passes the step's gates, which may depend on things that have changed since.
pub(super) fn answer_from_cache(attempt: &mut Attempt) -> Result<Option<StepResult>> {
    let (stage, request) = (attempt.stage, attempt.request);
    let Action::Agent(AgentCall { cache: Some(cache), .. }) = &request.action else { return Ok(None) };
    let Some(answer) = (attempt.cause == Cause::First).then(|| fs::read(cache).ok()).flatten() else { return Ok(None) };
    files::write(&attempt.artifact(), &answer)?;
    for check in &request.checks {
        if let Check::Gate(gate) = check
            && !command_passes(attempt, &Program::Shell(gate.clone()), Some(GATE_SECONDS))?.is_ok_and(|item| item.ok)
        {
            return stage
                .note(&request.id, "the cached answer fails its gate, so it is asked afresh".into(), false)
                .map(|()| None);
        }
    }
    let mut result = StepResult { cached: true, ..StepResult::passed() };
    artifact::fill(&mut result, &attempt.artifact())?;
    artifact::keep(stage, request, &result).map(|()| Some(result))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn failed(items: &[CheckItem]) -> Vec<&str> {
        items.iter().filter(|item| !item.ok).map(|item| item.what.as_str()).collect()
    }

    #[test]
    fn claimed_changes_must_match_both_ways() {
        let changes = ["a.rs", "b.rs", "c.rs"].map(|path| Change { path: path.into(), kind: ChangeKind::Modified });
        let claimed = json!({"changed_files": ["./a.rs", "/tree/b.rs", "d.rs"]});
        assert_eq!(failed(&changes_match(&claimed, &changes, Path::new("/tree"))), ["c.rs", "d.rs"]);
        assert_eq!(changes_match(&json!({}), &changes, Path::new("/tree")), []);
    }

    #[test]
    fn a_verdict_must_agree_with_its_findings() {
        for (verdict, severity, agrees) in [
            ("approve", "nit", true),
            ("approve", "major", false),
            ("request_changes", "blocker", true),
            ("request_changes", "minor", false),
            ("fine", "nit", false),
        ] {
            let review = json!({"verdict": verdict, "findings": [{"severity": severity}]});
            assert_eq!(verdict_agrees(&review)[0].ok, agrees, "{review}");
        }
    }
}
