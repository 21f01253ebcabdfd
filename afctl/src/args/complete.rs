//! What Tab offers. It never starts the daemon, since that would resume runs that a person had stopped.

use std::{collections::BTreeSet, ffi::OsStr, fs, path::Path};

use af_proto::{ListRunsRequest, places::Places};
use clap_complete::{ArgValueCompleter, CompleteEnv, CompletionCandidate, PathCompleter, engine::ValueCompleter};
use rust_embed::Embed;

use crate::{
    cli,
    daemon::{Api, Daemon},
    human::text,
};

/// The variable by which a shell's completion function calls back.
pub const VARIABLE: &str = "AFCTL_COMPLETE";

/// The files that `afd` has inside it, by name only.
#[derive(Embed)]
#[folder = "../afd/workflows/"]
#[metadata_only = true]
struct BuiltIn;

const MOST_RUNS: u32 = 30;

/// Prints the candidates and exits, if a shell is asking for them.
pub fn answer_shell() {
    CompleteEnv::with_factory(cli::command).var(VARIABLE).complete();
}

pub fn runs() -> ArgValueCompleter {
    ArgValueCompleter::new(|typed: &OsStr| {
        let (Ok(places), Some(typed)) = (Places::from_env(), typed.to_str()) else { return Vec::new() };
        let last = "last".starts_with(typed).then(|| CompletionCandidate::new("last"));
        let found = listed_runs(&places, typed).unwrap_or_else(|| {
            let ids = names_in(&places.runs()).into_iter().rev().filter(|id| id.starts_with(typed));
            ids.take(MOST_RUNS as usize).map(CompletionCandidate::new).collect()
        });
        last.into_iter().chain(found).collect()
    })
}

fn listed_runs(places: &Places, typed: &str) -> Option<Vec<CompletionCandidate>> {
    let daemon = Daemon::at(places.clone()).ok().filter(Daemon::is_up)?;
    let request = ListRunsRequest { limit: MOST_RUNS, search: typed.into(), ..ListRunsRequest::default() };
    let runs = daemon.call(Api::list_runs, request).ok()?.runs.into_iter().filter(|run| run.id.starts_with(typed));
    let candidates = runs.map(|run| {
        let about = text::line(&format!("{} {} {}", run.state, run.workflow, run.title));
        CompletionCandidate::new(run.id).help(Some(about.into()))
    });
    Some(candidates.collect())
}

pub fn workflows() -> ArgValueCompleter {
    ArgValueCompleter::new(|typed: &OsStr| {
        let start = typed.to_string_lossy();
        let mut names: BTreeSet<_> = built_in().collect();
        names.extend(Places::from_env().iter().flat_map(|places| workflows_in(&places.workflows())));
        let names: Vec<_> =
            names.iter().filter(|name| name.starts_with(&*start)).map(CompletionCandidate::new).collect();
        if names.is_empty() { PathCompleter::any().complete(typed) } else { names }
    })
}

fn built_in() -> impl Iterator<Item = String> {
    BuiltIn::iter().filter_map(|file| Some(file.strip_suffix(".star").filter(|name| !name.contains('/'))?.to_owned()))
}

fn workflows_in(folder: &Path) -> Vec<String> {
    let workflow = |file: String| match file.rsplit_once('.') {
        Some((name, "star" | "yaml" | "yml")) if !name.contains('.') && !name.starts_with('_') => Some(name.into()),
        _ => folder.join(&file).join("steps.yaml").is_file().then_some(file),
    };
    names_in(folder).into_iter().filter_map(workflow).collect()
}

fn names_in(folder: &Path) -> BTreeSet<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    names.filter(|name| !name.starts_with('.') && !name.contains(text::is_control)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_workflow_is_offered() {
        let shipped = workflows_in(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../afd/workflows")));
        assert_eq!(shipped, built_in().collect::<Vec<_>>());
    }

    #[test]
    fn only_workflows_are_offered() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("nightly")).unwrap();
        for file in ["fix.star", "fix.test.yaml", "lint.yaml", "notes.md", ".swap.star", "nightly/steps.yaml"] {
            fs::write(folder.path().join(file), "").unwrap();
        }
        assert_eq!(workflows_in(folder.path()), ["fix", "lint", "nightly"]);
    }
}
