//! The workflows that ship in the binary: each file at the top of `afd/workflows/` is one.

use rust_embed::Embed;

use super::script;
use crate::{
    config::Result,
    record::{Workflow, WorkflowKind},
};

#[derive(Embed)]
#[folder = "workflows/"]
struct Files;

pub fn file(name: &str) -> Option<String> {
    Files::get(name).map(|file| String::from_utf8_lossy(&file.data).into_owned())
}

pub fn names() -> impl Iterator<Item = String> {
    Files::iter().filter_map(|file| Some(file.strip_suffix(".star").filter(|name| !name.contains('/'))?.to_owned()))
}

pub fn workflow(name: &str) -> Option<Result<Workflow>> {
    let entry = format!("{name}.star");
    let text = file(&entry).filter(|_| !name.contains('/'))?;
    Some(script::with_loads(Workflow::single(name, WorkflowKind::Script, &entry, text)))
}
