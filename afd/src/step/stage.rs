//! What the steps of one run share, and what they need from the supervisor.

use std::{
    borrow::Cow,
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, atomic::AtomicBool},
};

use jiff::Timestamp;
use parking_lot::Mutex;

use super::{AgentRef, Allowance, ChildRun, Request, SharedTree, Shares, Spender};
use crate::{
    config::{Agent, Env, Error, Places, Result},
    process::{Cancel, Owner, Sandbox, Secrets, Spec},
    record::{Event, Recorder, Settings, StepResult, StepState, Wait, files},
    tree::Checkout,
};

/// How far a step got.
#[derive(Debug)]
pub enum Progress {
    Finished(Box<StepResult>),
    /// It stays open, and goes on when it is asked for again.
    Parked(Parking),
    /// The run was killed, or the daemon is stopping.
    Stopped,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Parking {
    pub wait: Wait,
    pub reason: String,
}

/// Why an account cannot be used.
pub enum Hold {
    RateLimit { until: Option<Timestamp> },
    LoginLost { why: String, mend: String },
}

pub struct ChildAsk<'a> {
    pub step: &'a StepState,
    pub child: &'a ChildRun,
    /// Gives the commit that a new child starts from, if this run has a tree.
    pub base: &'a dyn Fn() -> Result<Option<String>>,
}

/// What reaches beyond one run.
pub trait Host: Send + Sync {
    /// Why `account` may not be used now.
    fn hold_on(&self, account: &str) -> Option<Parking>;

    /// Holds `account` for every run, and says how this one waits.
    fn hold(&self, account: &str, hold: Hold) -> Parking;

    fn account_answered(&self, account: &str);

    /// For every run, a subscription's turns count as metered until its limit resets.
    fn meter(&self, account: &str, until: Option<Timestamp>);

    fn is_metered(&self, account: &str) -> bool;

    /// What is left of the run's and the day's budgets.
    fn allowance(&self, spender: Spender) -> Result<Allowance>;

    fn shares(&self) -> &Shares;

    /// Starts the step's child or finds it again, and waits until it has ended or parked. Writes the step's artifact.
    fn run_child(&self, ask: &ChildAsk) -> Result<Progress>;

    fn checkout_of(&self, run: &str) -> Result<Checkout>;
}

pub struct Stage {
    pub recorder: Arc<Recorder>,
    pub places: Places,
    pub settings: Settings,
    /// For every agent, in place of its own.
    pub model: Option<String>,
    pub env: Env,
    pub secrets: Secrets,
    pub work_dir: PathBuf,
    /// `None` for a run with no workspace.
    pub tree: Option<SharedTree>,
    /// With no workspace, agents get a sandbox and an empty folder. A graph's work in its own folder instead.
    pub confine_agents: bool,
    pub cancel: Cancel,
    pub host: Box<dyn Host>,
    /// The steps under way were not started as the run's only one.
    pub side_by_side: AtomicBool,
    /// By agent, with the commands' under the empty name.
    pub sandboxes: Mutex<HashMap<String, Sandbox>>,
}

impl Stage {
    pub(super) fn record(&self, step: &str, event: Event) -> Result<()> {
        self.recorder.record_step(step, [event])
    }

    pub(super) fn note(&self, step: &str, text: String, warning: bool) -> Result<()> {
        self.record(step, Event::Note { text, warning })
    }

    pub(super) fn step(&self, id: &str) -> StepState {
        self.recorder.step(id).unwrap_or_default()
    }

    pub(super) fn agent<'a>(&'a self, agent: &'a AgentRef) -> Result<Cow<'a, Agent>> {
        let (agent, model, effort) = match agent {
            AgentRef::Inline(agent) => (&**agent, &None, &None),
            AgentRef::Named { name, model, effort } => {
                let roster = self.settings.agents.keys().map(String::as_str);
                let missing = || {
                    let roster = roster.collect::<Vec<_>>().join(", ");
                    Error::invalid(format!("agent `{name}` is not on the roster ({roster})"))
                };
                (self.settings.agents.get(name).ok_or_else(missing)?, model, effort)
            }
        };
        if [&self.model, model, effort].iter().all(|given| given.is_none()) {
            return Ok(Cow::Borrowed(agent));
        }
        let model = model.clone().or_else(|| self.model.clone()).or_else(|| agent.model.clone());
        Ok(Cow::Owned(Agent { model, effort: effort.clone().or_else(|| agent.effort.clone()), ..agent.clone() }))
    }

    /// The folder that a step's commands run in.
    pub(super) fn cwd(&self, request: &Request) -> PathBuf {
        request.cwd.as_ref().map_or_else(|| self.work_dir.clone(), |cwd| self.work_dir.join(cwd))
    }

    pub(super) fn agent_cwd(&self, request: &Request) -> Result<PathBuf> {
        if self.tree.is_some() || !self.confine_agents {
            return Ok(self.cwd(request));
        }
        let empty = self.recorder.bundle.dir.join("scratch");
        files::create_dir(&empty).map(|()| empty)
    }

    /// Where adapters keep the files of the run's sessions.
    pub(super) fn session_folder(&self) -> Result<PathBuf> {
        let folder = self.recorder.bundle.dir.join("sessions");
        files::create_dir(&folder).map(|()| folder)
    }

    /// A process of `step`, as yet with no input, timeout or sandbox.
    pub(super) fn spec(&self, step: &str, argv: Vec<String>, cwd: PathBuf, mut env: Env) -> Spec {
        let (state_dir, run) = (self.places.state_dir.clone(), self.recorder.id().to_owned());
        env.insert("AF_STEP".into(), step.into());
        // The variable names the caller's folder, and a shell would believe it.
        env.insert("PWD".into(), cwd.to_string_lossy().into_owned());
        if self.tree.is_some() {
            // Where git does not ignore `__pycache__`, running the tests would fail a read-only step, or be committed.
            env.entry("PYTHONDONTWRITEBYTECODE".into()).or_insert_with(|| "1".into());
        }
        let owner = Some(Owner { state_dir, run, step: step.to_owned() });
        Spec { owner, secrets: self.secrets.clone(), ..Spec::new(argv, cwd, env) }
    }
}
