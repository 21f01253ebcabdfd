//! A graph with every default filled in and every name resolved.

use std::path::PathBuf;

use serde_json::{Number, Value};

use super::{condition::Condition, format::Thinking, prompt::Template, retry::Policy, shape::Shape};
use crate::record::{Heading, StepKind};

/// No step can take this id, since a name starts with a letter or digit.
pub const QA_STEP: &str = "__qa__";
pub const QA_WHY: &str = "Have a model judge the run as a whole";

/// The name that isolated calls go by in the record.
pub const PI: &str = "pi";

#[derive(Debug, Default)]
pub struct Graph {
    pub workers: usize,
    /// `cwd` as written, unless that is the default.
    pub cwd: Option<PathBuf>,
    pub needs_input: bool,
    pub steps: Vec<Step>,
    pub qa: Option<Qa>,
}

#[derive(Debug)]
pub struct Step {
    pub id: String,
    pub why: String,
    /// In file order, each once, and all earlier than this step.
    pub needs: Vec<Need>,
    pub work: Work,
    pub when: Option<Guard>,
    pub gate: Option<String>,
    pub schema: Option<Shape>,
    pub timeout: Option<u64>,
    pub retry: Policy,
    pub produces: Vec<String>,
    pub writes: Option<Vec<String>>,
    pub lock: Option<String>,
    pub unsandboxed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need {
    pub step: usize,
    /// Nothing names it: it is only the step above.
    pub implicit: bool,
}

#[derive(Debug)]
pub struct Guard {
    /// `None` when no one step is meant, which fails the step.
    pub source: Option<usize>,
    pub condition: Condition,
}

#[derive(Debug)]
pub enum Work {
    Command { script: String, rerun: bool },
    Prompt(Box<Prompt>),
}

#[derive(Debug)]
pub struct Prompt {
    pub template: Template,
    pub model: Model,
    /// Empty for none.
    pub system: String,
    /// `agent: true`.
    pub is_agent: bool,
    pub judge: Option<Judge>,
}

/// Who answers a prompt.
#[derive(Debug, Clone, Default)]
pub struct Model {
    /// `use`. Without it, the call goes to pi.
    pub agent: Option<String>,
    pub name: Option<String>,
    pub thinking: Option<Thinking>,
    pub tools: Option<String>,
}

impl Model {
    pub fn agent_name(&self) -> &str {
        self.agent.as_deref().unwrap_or(PI)
    }

    /// It can look at nothing but its prompt, unless the step says `agent`.
    pub fn has_no_tools(&self) -> bool {
        self.agent.is_none() && self.tools.is_none()
    }
}

#[derive(Debug)]
pub struct Judge {
    pub template: Template,
    pub model: Model,
    pub score: Number,
    pub keep_best: bool,
    pub timeout: u64,
    /// Its keys as the file has them, for the cache key.
    pub written: Value,
}

#[derive(Debug)]
pub struct Qa {
    pub template: Template,
    pub model: Model,
    pub timeout: u64,
}

impl Step {
    pub fn prompt(&self) -> Option<&Prompt> {
        match &self.work {
            Work::Command { .. } => None,
            Work::Prompt(prompt) => Some(prompt),
        }
    }
}

impl Graph {
    /// The heading of each step, and then of QA.
    pub fn headings(&self) -> impl Iterator<Item = Heading> {
        (0..self.steps.len()).map(|at| self.heading(at)).chain(self.qa.as_ref().map(|qa| self.qa_heading(qa)))
    }

    pub fn heading(&self, at: usize) -> Heading {
        let step = &self.steps[at];
        let agent = step.prompt().map(|prompt| prompt.model.agent_name().to_owned());
        Heading {
            id: step.id.clone(),
            why: step.why.clone(),
            kind: if agent.is_some() { StepKind::Agent } else { StepKind::Command },
            agent,
            needs: step.needs.iter().map(|need| self.steps[need.step].id.clone()).collect(),
        }
    }

    /// QA follows from the steps that no other follows from, and so from all.
    pub fn qa_heading(&self, qa: &Qa) -> Heading {
        let mut is_last = vec![true; self.steps.len()];
        self.steps.iter().flat_map(|step| &step.needs).for_each(|need| is_last[need.step] = false);
        Heading {
            id: QA_STEP.to_owned(),
            why: QA_WHY.to_owned(),
            kind: StepKind::Agent,
            agent: Some(qa.model.agent_name().to_owned()),
            needs: self.steps.iter().zip(is_last).filter(|(_, last)| *last).map(|(step, _)| step.id.clone()).collect(),
        }
    }
}
