//! The files of a script: where a `load()` leads, and freezing them all.

use std::{collections::BTreeMap, path::Path};

use super::{
    evaluator,
    wire::{Order, Reply},
};
use crate::{
    config::{Error, Result, limits, text},
    drivers::built_in,
    record::Workflow,
};

/// How a `load()` names a file that ships with agentflows.
pub const BUILT_IN: &str = "@builtin/";

/// The key in `Workflow::files` of what the file `from` means by `load(target)`.
pub fn resolve(from: &str, target: &str) -> Result<String, String> {
    if target.starts_with('/') {
        return Err(format!("`{target}` is an absolute path; load() takes a path from the file that it is in"));
    }
    let mut parts: Vec<&str> = if target.starts_with(BUILT_IN) { Vec::new() } else { from.split('/').collect() };
    parts.pop();
    for part in target.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop().ok_or_else(|| {
                format!("`{target}` is outside the workflow's folder; move it there, or make a symbolic link to it")
            })?),
            _ => parts.push(part),
        }
    }
    Ok(parts.join("/"))
}

/// The name of a file in messages.
pub fn shown(workflow: &Workflow, key: &str) -> String {
    match workflow.source.as_deref().and_then(Path::parent) {
        Some(folder) if !key.starts_with(BUILT_IN) => folder.join(key).display().to_string(),
        _ => key.to_owned(),
    }
}

/// Adds all that the entry file loads. A file that does not exist is left out, for `outline` to report with its place.
pub fn with_loads(mut workflow: Workflow) -> Result<Workflow> {
    let folder = workflow.source.as_deref().and_then(Path::parent).map(Path::to_owned);
    let mut unread = vec![workflow.entry.clone()];
    let mut bytes = workflow.text().len();
    while let Some(from) = unread.pop() {
        for key in targets(&workflow.files, &from)?.iter().filter_map(|target| resolve(&from, target).ok()) {
            if workflow.files.contains_key(&key) {
                continue;
            }
            let Some(text) = read(folder.as_deref(), &key)? else { continue };
            bytes += text.len();
            if bytes > limits::WORKFLOW_BYTES {
                let (name, limit) = (&workflow.name, limits::WORKFLOW_BYTES >> 20);
                return Err(Error::invalid(format!(
                    "`{name}` and the files that it loads are larger than {limit} MiB"
                ))
                .hint("keep data in files that its steps read"));
            }
            workflow.files.insert(key.clone(), text);
            unread.push(key);
        }
    }
    Ok(workflow)
}

fn read(folder: Option<&Path>, key: &str) -> Result<Option<String>> {
    if let Some(name) = key.strip_prefix(BUILT_IN) {
        return Ok(built_in::file(name));
    }
    let path = folder.map(|folder| folder.join(key)).filter(|path| path.is_file());
    path.as_deref().map(read_source).transpose()
}

pub fn read_source(path: &Path) -> Result<String> {
    text::read(path, limits::WORKFLOW_BYTES).map(|source| text::with_line_feeds(&source))
}

fn targets(files: &BTreeMap<String, String>, key: &str) -> Result<Vec<String>> {
    let Some(text) = files.get(key).filter(|text| text.contains("load")) else { return Ok(Vec::new()) };
    match evaluator::consult(key, &Order::Loads(text.clone()))? {
        Reply::Loads(targets) => Ok(targets),
        other => Err(evaluator::unexpected(other)),
    }
}

#[cfg(test)]
mod tests {
    use super::resolve;

    #[test]
    fn a_load_is_relative_to_its_file_and_stays_in_the_folder() {
        assert_eq!(resolve("main.star", "./lib/a.star").unwrap(), "lib/a.star");
        assert_eq!(resolve("lib/a.star", "../b.star").unwrap(), "b.star");
        assert_eq!(resolve("lib/a.star", "@builtin/lib/c.star").unwrap(), "@builtin/lib/c.star");
        assert_eq!(resolve("@builtin/lib/c.star", "d.star").unwrap(), "@builtin/lib/d.star");
        assert!(resolve("main.star", "../b.star").unwrap_err().contains("outside"));
        assert!(resolve("main.star", "/etc/b.star").unwrap_err().contains("absolute"));
    }
}
