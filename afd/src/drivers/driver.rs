//! What every driver is given, and what it answers.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use crate::{
    config::{Diagnostic, Result, Workspace},
    process::Cancel,
    record::{Heading, StepResult},
    step::{DriverChecks, Request},
};

/// Decides one round of a run. It starts nothing, and given the same results it asks for the same steps.
///
/// It cannot tell a replayed result from a fresh one. To park a run, the supervisor drops its driver.
pub trait Driver: Send {
    /// Takes the results that came in since the last call: none on the first call, at least one afterwards.
    /// An error is a fault in the workflow, and fails the run.
    fn advance(&mut self, finished: Vec<Finished>) -> Result<Next>;

    fn checks(&self) -> Arc<dyn DriverChecks>;

    /// Has a driver that may compute for long give up once `cancel` is set. It then asks for no steps, and its
    /// checks give errors.
    fn obey(&mut self, _cancel: &Cancel) {}

    /// The steps that are known before any has run.
    fn planned(&self) -> Vec<Heading> {
        Vec::new()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finished {
    pub id: String,
    pub result: StepResult,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Next {
    /// Start all of these now. Empty while the driver waits for steps that it asked for earlier.
    Steps(Vec<Request>),
    /// Given only when no step is outstanding.
    Verdict(Verdict),
}

/// The workflow's own judgement. The run passes only if this holds and no step failed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub ok: bool,
    /// What had to hold, such as "the test suite passes". The supervisor words the reason of a red run from it.
    pub claim: String,
}

/// What a driver knows about its run. All of it is the same on every replay of a round.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunContext {
    pub id: String,
    /// The input as text. `None` if none was given.
    pub input: Option<String>,
    /// The file with the input's exact bytes, if one was given.
    pub input_file: Option<PathBuf>,
    pub args: BTreeMap<String, String>,
    /// From 1.
    pub round: u32,
    /// Why this round was opened: a person's words, or the red verdict of the round before.
    pub feedback: Option<String>,
    /// The steps of the earlier rounds, in order.
    pub previous: Vec<PastStep>,
    pub workspace: Option<Workspace>,
    /// The names on the roster.
    pub agents: Vec<String>,
    /// Where steps run: the workspace's folder in the work tree, or else the folder that the run was started from.
    pub work_dir: PathBuf,
    pub artifacts: PathBuf,
    pub no_cache: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PastStep {
    pub heading: Heading,
    pub round: u32,
    pub result: StepResult,
}

/// What can be learned from a workflow without running it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    pub description: String,
    /// The roster's agents that it names.
    pub agents: Vec<String>,
    /// It cannot run without a workspace.
    pub needs_workspace: bool,
    /// It runs the workspace's `test` command.
    pub needs_test: bool,
    pub needs_input: bool,
    pub args: Args,
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    /// Errors and advice. The rest may be incomplete if there is an error.
    pub diagnostics: Vec<Diagnostic>,
}

/// What a workflow reads from `run.args`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Args {
    pub names: BTreeSet<String>,
    /// It may read others too, as it computes a name or uses the dict whole.
    pub is_open: bool,
    /// The names whose value is the agent of a step.
    pub agents: BTreeSet<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub id: String,
    pub kind: String,
    pub why: String,
    pub needs: Vec<String>,
    pub when: Option<String>,
    pub gate: Option<String>,
    pub agent: Option<String>,
    /// The command or the prompt.
    pub detail: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Edge {
    pub source: String,
    pub target: String,
    pub implicit: bool,
    pub conditional: bool,
    pub label: String,
}
