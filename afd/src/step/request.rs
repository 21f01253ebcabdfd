//! What a driver asks for. A step's digest is taken over this, so it must hold nothing that differs between replays.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    config::{Agent, Budget, Env},
    record::{Failure, FailureKind, Heading, Question, StepKind, Workflow, clip},
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// Unique in the run, and safe as a file name.
    pub id: String,
    pub why: String,
    /// The steps that it follows from. If one of them is invalidated, so is this one.
    pub needs: Vec<String>,
    pub action: Action,
    /// Seconds of work for each attempt.
    pub timeout: Option<u64>,
    /// Globs that narrow what it may change. A step that may change nothing shares the tree with others of its kind.
    pub writes: Option<Vec<String>>,
    /// Run in order after each attempt.
    pub checks: Vec<Check>,
    pub retry: Retry,
    /// Paths, from its folder, to copy to `artifacts/produced/` once it has passed.
    pub produces: Vec<String>,
    /// No two steps with the same lock run at once, in any runs.
    pub lock: Option<String>,
    /// Its folder: absolute, or from the run's work folder.
    pub cwd: Option<PathBuf>,
    /// Added to the environment of its command and of its checks' commands, but not of an agent.
    pub env: Env,
    /// Leave its commands out of the workspace's sandbox.
    pub unsandboxed: bool,
}

impl Request {
    pub fn new(id: impl Into<String>, why: impl Into<String>, action: Action) -> Self {
        Self {
            id: id.into(),
            why: why.into(),
            needs: Vec::new(),
            action,
            timeout: None,
            writes: None,
            checks: Vec::new(),
            retry: Retry::default(),
            produces: Vec::new(),
            lock: None,
            cwd: None,
            env: Env::new(),
            unsandboxed: false,
        }
    }

    /// The command, the question or the child's workflow, for people.
    pub fn detail(&self) -> String {
        let detail = match &self.action {
            Action::Command(command) => command.program.to_string(),
            Action::Question(question) => question.text.clone(),
            Action::Commit { message } => message.clone(),
            Action::Child(ChildRun { workflow: ChildWorkflow::Named(name), .. }) => name.clone(),
            Action::Child(ChildRun { workflow: ChildWorkflow::Inline(workflow), .. }) => workflow.name.clone(),
            Action::Capture { range } => range.clone().unwrap_or_default(),
            Action::Adopt { step } => step.clone(),
            Action::Agent(_) | Action::Skip { .. } | Action::Fail { .. } => String::new(),
        };
        clip(&detail, 2000)
    }

    pub fn heading(&self) -> Heading {
        let (kind, agent) = match &self.action {
            Action::Agent(call) => (StepKind::Agent, Some(call.agent.name().to_owned())),
            Action::Command(_) => (StepKind::Command, None),
            Action::Question(_) => (StepKind::Question, None),
            Action::Commit { .. } => (StepKind::Commit, None),
            Action::Child(_) => (StepKind::Child, None),
            Action::Capture { .. } => (StepKind::Capture, None),
            Action::Adopt { .. } => (StepKind::Adopt, None),
            Action::Skip { kind, .. } | Action::Fail { kind, .. } => (*kind, None),
        };
        Heading { id: self.id.clone(), why: self.why.clone(), kind, agent, needs: self.needs.clone() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Command(Command),
    Agent(AgentCall),
    Question(Question),
    Commit {
        message: String,
    },
    Child(ChildRun),
    /// Brings the checkout's uncommitted change, or else a range of commits, into the worktree. Its text is the patch.
    Capture {
        range: Option<String>,
    },
    /// Brings the changes of the child that `step` ran into this run's tree.
    Adopt {
        step: String,
    },
    /// Records a step that is not to run.
    Skip {
        kind: StepKind,
        reason: String,
    },
    /// Records a step that fails with no attempt.
    Fail {
        kind: StepKind,
        failure: Failure,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Program {
    /// For `bash -c`.
    Shell(String),
    Argv(Vec<String>),
}

impl fmt::Display for Program {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Shell(script) => out.write_str(script),
            Self::Argv(argv) => {
                out.write_str(&shlex::try_join(argv.iter().map(String::as_str)).unwrap_or_else(|_| argv.join(" ")))
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Command {
    pub program: Program,
    pub stdin: Option<String>,
    /// A non-zero exit fails the step.
    pub check: bool,
    /// Running it twice is safe, so it runs again by itself after a crash.
    pub rerun: bool,
    /// As in `steps.yaml`: what it writes to `artifacts/<id>.md` itself wins over stdout, blank stdout is empty, and
    /// it lasts until its background children have let go of its output.
    pub writes_artifact: bool,
}

impl Command {
    pub fn new(program: Program) -> Self {
        Self { program, stdin: None, check: false, rerun: false, writes_artifact: false }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentRef {
    /// One of the roster, with `model` and `effort` in place of its own if they are given.
    Named { name: String, model: Option<String>, effort: Option<String> },
    /// Described by the workflow itself.
    Inline(Box<Agent>),
}

impl AgentRef {
    pub fn named(name: impl Into<String>) -> Self {
        Self::Named { name: name.into(), model: None, effort: None }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Named { name, .. } => name,
            Self::Inline(agent) => &agent.name,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentCall {
    pub agent: AgentRef,
    pub prompt: String,
    /// JSON Schemas of the fields that the handoff must have besides the usual ones. `None` asks for no handoff: the
    /// reply is the result.
    pub handoff: Option<Map<String, Value>>,
    /// The earlier step whose session to continue.
    pub session: Option<String>,
    /// Keep no session: each attempt is a call of its own, and a retry sends the prompt again with the failure.
    pub isolated: Option<Isolated>,
    /// A file that answers in place of the model if it exists and passes the gates. It is written on a clean pass.
    pub cache: Option<PathBuf>,
    /// In place of the agent's own cap.
    pub budget: Budget,
}

impl AgentCall {
    pub fn new(agent: AgentRef, prompt: impl Into<String>) -> Self {
        let budget = Budget::default();
        Self { agent, prompt: prompt.into(), handoff: None, session: None, isolated: None, cache: None, budget }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Isolated {
    /// In place of the CLI's system prompt.
    pub system: Option<String>,
    /// Read the project's instruction files.
    pub context_files: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChildWorkflow {
    Named(String),
    Inline(Workflow),
}

/// Another run, in the same workspace and a worktree of its own, from this run's tree as it is now.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChildRun {
    pub workflow: ChildWorkflow,
    pub input: Option<String>,
    pub args: BTreeMap<String, String>,
    /// For every agent of the child.
    pub model: Option<String>,
    /// The step whose artifact becomes this step's. By default, the last that passed.
    pub output_step: Option<String>,
    /// A child that does not pass fails the step, and resuming the step resumes the child.
    pub check: bool,
    /// The child stops at `review` itself, instead of ending `done` for its parent to adopt.
    pub reviewed: bool,
}

impl ChildRun {
    pub fn new(workflow: ChildWorkflow, input: Option<String>) -> Self {
        Self { workflow, input, args: BTreeMap::new(), model: None, output_step: None, check: false, reviewed: false }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    /// Each path in the handoff's `artifacts` exists.
    ArtifactsExist,
    /// These files are not empty. With none, the handoff's `artifacts`.
    FilesNotEmpty(Vec<String>),
    /// These files hold JSON. With none, the `.json` files among the artifacts and changes.
    JsonParses(Vec<String>),
    /// The handoff's `changed_files` and the diff agree, both ways.
    ChangesMatch,
    /// The handoff's `verdict` (`approve` or `request_changes`) agrees with the `severity` of its `findings`
    /// (`blocker` and `major` stand in the way; `minor` and `nit` do not).
    VerdictAgrees,
    /// The command exits 0.
    CommandPasses { program: Program, timeout: Option<u64> },
    /// As `CommandPasses`, for `steps.yaml`: it may rewrite the artifact, and its failure ends the checking.
    Gate(String),
    /// A model scores the artifact. Its failure ends the checking.
    Judge(Box<Judge>),
    /// The driver's own, reached through [`super::DriverChecks`]. With a `class`, its failure ends the checking.
    Driver { name: String, key: u32, class: Option<FailureKind> },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Judge {
    pub agent: AgentRef,
    /// Joined with the candidate between each two.
    pub prompt_parts: Vec<String>,
    pub score: serde_json::Number,
    /// A step that would fail passes with its best-scored candidate.
    pub keep_best: bool,
    pub timeout: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Retry {
    /// Further attempts after a rejected one: a script's `corrections`, a graph's `retries`.
    pub times: u32,
    /// The classes that are worth one. A boundary violation never is.
    pub on: Vec<FailureKind>,
    /// Milliseconds to pause after each rejected attempt. The last one repeats.
    pub pauses_ms: Vec<u64>,
}

impl Retry {
    /// Sends a reply that does not parse, or fails a check, back to the same session.
    pub fn corrections(times: u32) -> Self {
        Self { times, on: vec![FailureKind::BadHandoff, FailureKind::CheckFailed], pauses_ms: Vec::new() }
    }
}
