//! A workflow as a run freezes it.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::words;

words! {
    /// Which driver runs a workflow.
    pub enum WorkflowKind { Script = "script", Graph = "graph", Team = "team", Batch = "batch" }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Workflow {
    pub name: String,
    pub kind: WorkflowKind,
    /// The absolute path of the entry file. `None` if it is built in, or was made at run time.
    pub source: Option<PathBuf>,
    /// The key of the entry file in `files`.
    pub entry: String,
    /// The text of the entry file and of all that it loads. Keys are relative paths with no `..`.
    pub files: BTreeMap<String, String>,
}

impl Workflow {
    /// A workflow of one file.
    pub fn single(name: &str, kind: WorkflowKind, entry: &str, text: String) -> Self {
        Self { name: name.into(), kind, source: None, entry: entry.into(), files: [(entry.into(), text)].into() }
    }

    pub fn text(&self) -> &str {
        self.files.get(&self.entry).map_or("", String::as_str)
    }
}

words! {
    pub enum StepKind {
        Command = "command",
        Agent = "agent",
        Question = "question",
        Commit = "commit",
        Child = "child",
        Capture = "capture",
        Adopt = "adopt",
    }
}

/// Who a step is: what the terminal and the board show before it has done anything.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heading {
    /// Unique in the run.
    pub id: String,
    pub why: String,
    pub kind: StepKind,
    /// The agent that works in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    /// The steps that it follows from.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
}
