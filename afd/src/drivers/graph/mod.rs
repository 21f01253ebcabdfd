//! Graphs: workflows written as `steps.yaml`. `docs/graphs.md` describes the format.
//!
//! The driver only decides which step is next and what to ask of it. Commands, gates, retries, judges and the cache
//! are the step primitive's work.

mod advice;
mod author;
mod cache;
mod checks;
mod compile;
mod condition;
mod describe;
mod driver;
mod format;
mod json;
mod model;
mod prompt;
mod requests;
mod retry;
mod shape;
#[cfg(test)]
mod tests;

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

pub use author::{configure, template};
pub use model::QA_STEP;

use super::{Driver, Outline, RunContext};
use crate::{
    config::{Context, Error, Result, limits, text},
    record::{Workflow, WorkflowKind, files},
};

/// The file that a folder's graph is in.
pub const FILE: &str = "steps.yaml";
/// `$INPUT`, in `$RUN`.
const INPUT_FILE: &str = "input.txt";

/// Reads a file, or the `steps.yaml` in a folder. What is wrong inside it is for [`outline`] to say.
pub fn load(path: &Path) -> Result<Workflow> {
    let file = if path.is_dir() { path.join(FILE) } else { path.to_owned() };
    let source = text::read(&file, limits::WORKFLOW_BYTES)?;
    let file = file.canonicalize().cannot_at("find", &file)?;
    let entry = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let named_after = file.parent().filter(|_| entry == FILE).unwrap_or(&file);
    let name = match compile::read(&entry, &source).0.get().and_then(|head| head.workflow.get()) {
        Some(name) => name.0.clone(),
        None => named_after.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
    };
    Ok(Workflow { source: Some(file), ..Workflow::single(&name, WorkflowKind::Graph, &entry, source) })
}

/// A graph with no source file is a plan made at run time. It must `use` the roster for every model call, and stay
/// inside the sandbox and the work tree.
pub fn outline(workflow: &Workflow, roster: &[String]) -> Result<Outline> {
    let name = file_name(workflow);
    let (graph, report) = compile::compile(workflow, &name, Some(roster));
    Ok(Outline { diagnostics: report.diagnostics(), ..describe::outline(&graph, workflow.text()) })
}

pub fn start(workflow: &Workflow, run: RunContext) -> Result<Box<dyn Driver>> {
    if run.round > 1 {
        return Err(Error::conflict("a graph has no step that could take feedback, so it cannot be revised")
            .hint("change the graph or its input, and run it again"));
    }
    let name = file_name(workflow);
    let (graph, report) = compile::compile(workflow, &name, Some(&run.agents));
    let graph = report.finish(Some(graph))?;
    if let Some(input) = &run.input_file {
        let mut copy = files::create(&run.artifacts.join(INPUT_FILE))?;
        File::open(input).and_then(|mut input| io::copy(&mut input, &mut copy)).cannot("copy the input")?;
    }
    let folder = workflow.source.as_deref().and_then(Path::parent);
    // A run in a workspace leaves nothing in the user's checkout.
    let may_cache =
        |folder: &&Path| !run.no_cache && run.workspace.as_ref().is_none_or(|it| !folder.starts_with(&it.path));
    let setting = requests::Setting {
        cwd: work_folder(graph.cwd.as_deref(), folder, &run)?,
        cache: folder.filter(may_cache).map(|folder| folder.join("cache")),
        artifacts: run.artifacts,
        input: run.input,
    };
    Ok(Box::new(driver::GraphDriver::new(graph, setting)))
}

pub fn json_schema() -> serde_json::Value {
    schemars::schema_for!(format::GraphFile).to_value()
}

fn file_name(workflow: &Workflow) -> String {
    workflow.source.as_ref().map_or_else(|| workflow.entry.clone(), |file| file.display().to_string())
}

/// Where steps run. With a workspace, a folder of the checkout stands for the same folder of the run's work tree.
fn work_folder(cwd: Option<&Path>, folder: Option<&Path>, run: &RunContext) -> Result<PathBuf> {
    let under = |base: &Path, path: &Path| base.join(path).components().collect::<PathBuf>();
    let Some(folder) = folder else { return Ok(under(&run.work_dir, cwd.unwrap_or(Path::new("")))) };
    let written = folder.join(cwd.unwrap_or(Path::new("")));
    let written = written.canonicalize().cannot_at("find", &written)?;
    let Some(workspace) = &run.workspace else { return Ok(written) };
    match (written.strip_prefix(&workspace.path), cwd) {
        (Ok(inside), _) if run.work_dir.join(inside).is_dir() => Ok(under(&run.work_dir, inside)),
        (Ok(inside), _) => {
            Err(Error::invalid(format!("the graph runs in {}, which the run's tree lacks", inside.display()))
                .hint("commit that folder, or point `cwd` at one that is committed"))
        }
        (Err(_), None) => Ok(run.work_dir.clone()),
        (Err(_), Some(_)) => {
            Err(Error::invalid(format!("`cwd` is {}, outside workspace `{}`", written.display(), workspace.name))
                .hint("remove `cwd` to run at the top of the workspace, or run without `-w`"))
        }
    }
}
