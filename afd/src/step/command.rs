//! An attempt at a command step.

use std::{fs, time::Duration};

use super::{
    Action, Check, Command, Program, artifact,
    attempt::{Attempt, Role, Tried},
    budget,
    execute::Cut,
    output::Capture,
};
use crate::{
    config::{Context, Result},
    process::{Spec, Status},
    record::{AttemptOutcome, Failure, FailureKind, StepResult, clip, files},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(3600);

/// How much of a failed command's output goes into its failure text.
pub const FAILURE_OUTPUT_BYTES: usize = 2000;

/// The end of a failed command's output, after its start: many tools give the cause first, and then their usage.
pub fn excerpt(output: &str) -> String {
    const START_BYTES: usize = 500;
    let (start, end) = output.split_at(output.floor_char_boundary(output.len().saturating_sub(FAILURE_OUTPUT_BYTES)));
    if start.len() <= START_BYTES { output.to_owned() } else { format!("{}\n…{end}", clip(start, START_BYTES)) }
}

/// What to start for one of the step's commands: its own, or a check's.
pub fn spec(attempt: &Attempt, program: &Program, timeout: Option<u64>) -> Result<Spec> {
    let (stage, request) = (attempt.stage, attempt.request);
    let argv = match program {
        Program::Shell(script) => vec!["bash".into(), "-c".into(), script.clone()],
        Program::Argv(argv) => argv.clone(),
    };
    let mut env = stage.env.clone();
    env.extend(request.env.clone());
    let mut spec = stage.spec(&request.id, argv, stage.cwd(request), env);
    spec.timeout = Some(timeout.map_or(DEFAULT_TIMEOUT, Duration::from_secs));
    spec.waits_for_pipes = matches!(&request.action, Action::Command(command) if command.writes_artifact)
        || request.checks.iter().any(|check| matches!(check, Check::Gate(_)));
    if !request.unsandboxed {
        spec.sandbox = stage.sandbox(None, &spec.cwd)?;
    }
    Ok(spec)
}

pub fn attempt(attempt: &mut Attempt, command: &Command) -> Result<Tried> {
    let (stage, request, id) = (attempt.stage, attempt.request, attempt.id());
    let time_left = match budget::for_command(stage)? {
        Ok(time_left) => time_left,
        Err(parking) => return Ok(Tried::Parked(AttemptOutcome::OverBudget, parking)),
    };
    let mut spec = spec(attempt, &command.program, request.timeout)?;
    spec.stdin = command.stdin.clone().unwrap_or_default().into_bytes();
    let limit = spec.timeout.unwrap_or_default();
    let over_time = time_left.filter(|(left, _)| *left < limit);
    spec.timeout = over_time.as_ref().map(|(left, _)| *left).or(spec.timeout);

    let bundle = &stage.recorder.bundle;
    let (artifact, stderr) = (attempt.artifact(), artifact::stderr_file(bundle, id));
    let stdout =
        if command.writes_artifact { bundle.artifacts().join(format!(".{id}.stdout")) } else { artifact.clone() };
    let mut capture = Capture::new(stage, id, stdout, Some(stderr.clone()));
    // A graph's later step may read the stderr file without asking whether anything was said.
    capture.eager = command.writes_artifact;
    let start = attempt.start(spec.sandbox.protection().as_str());
    let ran = attempt.run(Role::Main(start), request.writes.iter().cloned().collect(), &spec, &mut capture)?;
    let status = ran.as_ref().ok().map(|exit| exit.status);

    let mut result = StepResult { exit_code: status.and_then(Status::code), ..StepResult::passed() };
    let failed = status.is_some_and(|status| !status.success());
    let printed = if failed { artifact::read_bounded(&capture.stdout.path)?.0 } else { String::new() };
    if capture.stderr.as_ref().is_some_and(|stderr| !stderr.is_empty()) {
        result.stderr = artifact::read_bounded(&stderr)?.0;
    }
    if attempt.has_begun() {
        settle_artifact(attempt, command, &capture, result.exit_code.is_some())?;
    }
    let said = if failed { format!("{printed}{}", result.stderr) } else { String::new() };
    if spec.sandbox.lacks_private_home(&said) {
        stage.open_private_home(id)?;
        if command.rerun && ran.is_ok() {
            let failure = Failure::new(FailureKind::CommandExit, "it could not make a folder in HOME, and runs again");
            return Ok(Tried::CutOff(Cut::NeedsHome, failure));
        }
    }
    let hint = spec.sandbox.hint(&said);
    if let Some(hint) = &hint {
        stage.note(id, hint.clone(), true)?;
    }
    let failure = match (ran.map(|exit| exit.status), over_time) {
        (Err(tried), _) => return Ok(tried),
        (Ok(Status::Cancelled), _) => return Ok(Tried::Stopped),
        (Ok(Status::TimedOut), Some((_, parking))) => return Ok(Tried::Parked(AttemptOutcome::OverBudget, parking)),
        (Ok(Status::TimedOut), None) => {
            Failure::new(FailureKind::CommandTimeout, format!("the command timed out after {} s", limit.as_secs()))
        }
        (Ok(Status::Code(_) | Status::Signal(_)), _) if !(failed && command.check) => return Ok(Tried::Made(result)),
        (Ok(status), _) => {
            let kind = if status.code().is_some() { FailureKind::CommandExit } else { FailureKind::Internal };
            let parts = [format!("the command {status}"), excerpt(&said).trim().to_owned(), hint.unwrap_or_default()];
            Failure::new(kind, parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n"))
        }
    };
    Ok(Tried::Rejected(failure, result))
}

/// Leaves the artifact where it belongs, and no stdout beside it.
fn settle_artifact(attempt: &Attempt, command: &Command, capture: &Capture, exited: bool) -> Result<()> {
    let (artifact, stdout) = (attempt.artifact(), &capture.stdout);
    if !command.writes_artifact {
        return if stdout.exists() { Ok(()) } else { files::create(&artifact).map(drop) };
    }
    let stands = !exited || fs::symlink_metadata(&artifact).is_ok_and(|own| own.is_file() && own.len() > 0);
    if !stands && (!capture.blank || stdout.is_empty()) {
        return fs::rename(&stdout.path, &artifact).cannot_at("write", &artifact);
    }
    if !stands {
        files::create(&artifact)?;
    }
    if stdout.exists() { files::remove(&stdout.path) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_has_the_first_and_the_last_words() {
        let output = format!("no lock file\n{}exit", "usage é\n".repeat(1000));
        let excerpt = excerpt(&output);
        assert!(excerpt.starts_with("no lock file\n") && excerpt.ends_with("usage é\nexit") && excerpt.len() < 2600);
        assert_eq!(super::excerpt(&"é".repeat(1200)), "é".repeat(1200));
    }
}
