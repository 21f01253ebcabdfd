//! Finds workflows by their files. There is no registry.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use super::{batch, built_in, graph, script};
use crate::{
    config::{Error, Places, Result, suggest},
    record::{Workflow, WorkflowKind},
};

/// What follows a workflow's name in the workflows folder, in the order tried.
const ENDINGS: [&str; 4] = [".star", ".yaml", ".yml", "/steps.yaml"];

/// A workflow that can be run by its name.
#[derive(Debug)]
pub struct Listed {
    pub name: String,
    pub kind: WorkflowKind,
    /// `None` for a built-in one.
    pub path: Option<PathBuf>,
    pub workflow: Result<Workflow>,
}

/// A name is looked for in the workflows folder, then among the built-in ones. Anything else is a path from `cwd`.
///
/// Names come first, so that a file in the repository at hand cannot stand in for a workflow that the user trusts.
pub fn find(places: &Places, name_or_path: &str, cwd: &Path) -> Result<Workflow> {
    let is_name = !name_or_path.contains('/') && !name_or_path.starts_with('.');
    if is_name {
        if let Some(path) = own_file(places, name_or_path) {
            return load(&path).map(|workflow| Workflow { name: name_or_path.to_owned(), ..workflow });
        }
        if let Some(workflow) = built_in::workflow(name_or_path) {
            return workflow;
        }
    }
    let path = cwd.join(name_or_path);
    if !name_or_path.is_empty() && path.exists() {
        return load(&path);
    }
    if !is_name {
        return Err(Error::not_found(format!("{} does not exist", path.display())));
    }
    let names = names(places);
    let stem = ENDINGS.iter().find_map(|ending| name_or_path.strip_suffix(ending)).unwrap_or(name_or_path);
    let as_python = places.workflows().join(format!("{stem}.py"));
    let hint = if as_python.is_file() {
        format!("a script's name ends in .star, so rename {}", as_python.display())
    } else if stem.trim().contains(' ') {
        "name a workflow before the request, as in: afctl run plan_build \"REQUEST\"".to_owned()
    } else {
        suggest::hint(stem, names.keys().map(String::as_str))
    };
    Err(Error::not_found(format!("there is no workflow `{name_or_path}`")).hint(hint))
}

/// Every workflow that has a name, in order of name. One of the user's hides a built-in one.
pub fn list(places: &Places) -> Vec<Listed> {
    let each = names(places).into_iter().map(|(name, path)| {
        let kind = path.as_deref().map_or(WorkflowKind::Script, kind_of);
        Listed { workflow: find(places, &name, &places.workflows()), name, kind, path }
    });
    let mut listed: Vec<Listed> = each.collect();
    // A file that is there to be loaded is no broken workflow.
    let workflows = || listed.iter().filter_map(|each| each.workflow.as_ref().ok());
    let is_loaded = |key: &String| workflows().any(|other| other.entry != *key && other.files.contains_key(key));
    let libraries = workflows().filter(|each| !each.text().contains("def workflow") && is_loaded(&each.entry));
    let libraries: Vec<String> = libraries.map(|library| library.name.clone()).collect();
    listed.retain(|each| !libraries.contains(&each.name));
    listed
}

/// The workflow as its source has it now. One that was made at run time has no other source than itself.
pub fn reload(workflow: &Workflow) -> Result<Workflow> {
    match (&workflow.source, workflow.kind) {
        (Some(source), WorkflowKind::Script | WorkflowKind::Graph) => {
            load(source).map(|current| Workflow { name: workflow.name.clone(), ..current })
        }
        (None, WorkflowKind::Script) => built_in::workflow(&workflow.name).unwrap_or_else(|| Ok(workflow.clone())),
        (_, WorkflowKind::Batch) => batch::reload(workflow),
        _ => Ok(workflow.clone()),
    }
}

fn load(path: &Path) -> Result<Workflow> {
    if kind_of(path) == WorkflowKind::Script { script::load(path) } else { graph::load(path) }
}

fn kind_of(path: &Path) -> WorkflowKind {
    let is_script = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("star"));
    if is_script { WorkflowKind::Script } else { WorkflowKind::Graph }
}

fn own_file(places: &Places, name: &str) -> Option<PathBuf> {
    let folder = Some(places.workflows()).filter(|_| !name.is_empty())?;
    ENDINGS.iter().map(|ending| folder.join(format!("{name}{ending}"))).find(|path| path.is_file())
}

/// Each name with its file. Hidden files, those that start with `_` and test files are left out.
fn names(places: &Places) -> BTreeMap<String, Option<PathBuf>> {
    let entries = fs::read_dir(places.workflows()).into_iter().flatten().flatten();
    let own = entries.filter_map(|entry| {
        let file = entry.file_name().into_string().ok()?;
        let name = ENDINGS.iter().find_map(|ending| file.strip_suffix(ending)).unwrap_or(&file);
        let path = own_file(places, name).filter(|_| !name.starts_with(['.', '_']) && !name.ends_with(".test"))?;
        Some((name.to_owned(), Some(path)))
    });
    built_in::names().map(|name| (name, None)).chain(own).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::ErrorKind;

    const SCRIPT: &str = "def workflow(run):\n    return run.verdict(True, \"it ran\")\n";

    fn home(files: &[(&str, &str)]) -> (tempfile::TempDir, Places) {
        let dir = tempfile::tempdir().unwrap();
        let places = Places::under(dir.path());
        for (name, text) in files {
            let path = dir.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        (dir, places)
    }

    #[test]
    fn the_users_file_comes_first_then_the_built_in_one_then_a_path() {
        let (dir, places) = home(&[("workflows/ask.star", SCRIPT), ("plan_build", "x"), ("here.star", SCRIPT)]);
        let source = |name| find(&places, name, dir.path()).unwrap().source;
        assert_eq!(source("ask"), Some(places.workflows().join("ask.star")));
        assert_eq!(source("plan_build"), None);
        assert_eq!(source("here.star"), Some(dir.path().join("here.star")));

        let error = find(&places, "plan-build", dir.path()).unwrap_err();
        assert_eq!((error.kind, error.hint.as_deref()), (ErrorKind::NotFound, Some("did you mean `plan_build`?")));
    }

    #[test]
    fn the_list_leaves_out_libraries_and_test_files() {
        let main = format!("load(\"shared.star\", \"X\")\n{SCRIPT}");
        let (_dir, places) = home(&[
            ("workflows/main.star", &main),
            ("workflows/main.test.yaml", "cases: []"),
            ("workflows/shared.star", "X = 1"),
            ("workflows/typo.star", "def workflw(run): pass"),
            ("workflows/nightly/steps.yaml", "steps: []"),
            ("workflows/notes.txt", ""),
        ]);
        let own: Vec<_> = list(&places).into_iter().filter(|each| each.path.is_some()).map(|each| each.name).collect();
        assert_eq!(own, ["main", "nightly", "typo"]);
    }

    #[test]
    fn reloading_sees_a_change_in_a_loaded_file() {
        let main = format!("load(\"lib/a.star\", \"X\")\n{SCRIPT}");
        let (dir, places) = home(&[("workflows/main.star", &main), ("workflows/lib/a.star", "X = 1")]);
        let frozen = find(&places, "main", dir.path()).unwrap();
        assert_eq!(reload(&frozen).unwrap(), frozen);
        fs::write(places.workflows().join("lib/a.star"), "X = 2").unwrap();
        assert_eq!(reload(&frozen).unwrap().files["lib/a.star"], "X = 2");
    }
}
