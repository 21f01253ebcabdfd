//! Refusing a workflow that is not valid, or that does not go with its workspace, its input or its arguments.

use crate::{
    config::{Error, Result, Workspace, limits, suggest, text},
    drivers::{self, Args, Outline},
    record::{Workflow, WorkflowKind},
};

pub fn refuse_errors(workflow: &Workflow, outline: &Outline, strict: bool) -> Result<()> {
    let fatal: Vec<_> = outline.diagnostics.iter().filter(|it| strict || it.is_error()).cloned().collect();
    if fatal.is_empty() {
        return Ok(());
    }
    Err(Error::invalid(format!("workflow `{}` is not valid", workflow.name)).with_diagnostics(fatal))
}

pub fn check(workflow: &Workflow, outline: &Outline, workspace: Option<&Workspace>, strict: bool) -> Result<()> {
    refuse_errors(workflow, outline, strict)?;
    let name = &workflow.name;
    match workspace {
        None if outline.needs_workspace && workflow.kind == WorkflowKind::Graph => {
            Err(Error::invalid(format!("workflow `{name}` has `writes`, which only a workspace can enforce"))
                .hint("name one with `-w`; `-w .` is the repository around you"))
        }
        None if outline.needs_workspace => Err(Error::invalid(format!("workflow `{name}` needs a workspace"))
            .hint("run it inside a git repository, or name one with `-w`")),
        Some(workspace) if outline.needs_test && workspace.test.is_none() => Err(Error::invalid(format!(
            "workflow `{name}` runs the tests, and workspace `{}` has no `test` command",
            workspace.name
        ))
        .hint("set `test:` for it in config.yaml, or run `afctl init --test COMMAND` in the repository")),
        _ => Ok(()),
    }
}

pub fn check_input(workflow: &Workflow, outline: &Outline, input: Option<&[u8]>) -> Result<()> {
    let lacking = |how: &str| Error::invalid(format!("workflow `{}` needs an input{how}", workflow.name));
    let Some(input) = input else {
        let hint = "give it after the workflow's name, with `--input-file`, or as `input` in a request or a schedule";
        return if outline.needs_input { Err(lacking("").hint(hint)) } else { Ok(()) };
    };
    check_size("the input", input.len())?;
    // A graph's commands read the exact bytes. For the rest it is text, which must not be garbled unnoticed.
    let is_blank = workflow.kind != WorkflowKind::Graph && text::decode(input, "the input")?.trim().is_empty();
    // An unset shell variable or an empty file would otherwise set agents to work on nothing.
    if is_blank && outline.needs_input {
        let hint = "give it some text; a script that can do without says `INPUT = False`";
        return Err(lacking(", and the one given is empty").hint(hint));
    }
    Ok(())
}

pub fn check_size(what: &str, bytes: usize) -> Result<()> {
    if bytes <= limits::INPUT_BYTES {
        return Ok(());
    }
    let limit = bytesize::ByteSize(limits::INPUT_BYTES as u64);
    Err(Error::invalid(format!("{what} is larger than {limit}")).hint("put it in a file, and give the file's path"))
}

/// An argument that the workflow never reads would be dropped unseen.
pub fn check_args<'a>(
    workflow: &Workflow,
    read: &Args,
    given: impl Iterator<Item = (&'a String, &'a String)>,
    roster: &[String],
) -> Result<()> {
    for (key, value) in given {
        if !read.is_open && !read.names.contains(key) {
            let hint = match read.names.is_empty() {
                true => "only a script that reads `run.args` takes any".into(),
                false => suggest::hint(key, read.names.iter().map(String::as_str)),
            };
            return Err(Error::invalid(format!("workflow `{}` takes no argument `{key}`", workflow.name)).hint(hint));
        }
        if read.agents.contains(key) {
            drivers::script::on_roster(value, roster)?;
        }
    }
    Ok(())
}
