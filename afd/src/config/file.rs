//! `config.yaml` as it is written. The comments on these types are the descriptions in its JSON Schema.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Adapter, Billing, Isolation, Missed, NoticeEvent, Overlap, SandboxMode,
    values::{Amount, Bytes, Glob, Seconds, Text, Whole},
    yaml::{Entries, Field, OneOrMany},
};

pub type List<T> = Field<Vec<Field<T>>>;

/// The settings of agentflows. Every key is optional.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "agentflows config.yaml")]
pub struct ConfigFile {
    /// The board's address, or `false` for no board. Default: 127.0.0.1:8848.
    #[schemars(extend("type" = ["string", "integer", "boolean"]))]
    pub board: Field<String>,
    /// Lets `board` be an address that other machines can reach.
    pub allow_remote_board: Field<bool>,
    /// How many runs work at once. Default: 4.
    pub max_runs: Field<Whole<1>>,
    /// The queue holds while this many runs wait for review.
    pub max_unreviewed: Field<Whole<1>>,
    /// The queue holds while the disk has less free space. Default: 1GB.
    pub min_free_disk: Field<Bytes>,
    /// Keeps the machine awake while runs are active. Default: true.
    pub keep_awake: Field<bool>,
    /// Caps on each run and each day.
    pub budgets: Field<BudgetsFile>,
    /// What every agent gets unless it says otherwise.
    pub defaults: Field<AgentFile>,
    /// Your own agents, and changes to the built-in architect, engineer, scout and code-reviewer.
    pub agents: Field<Entries<Text, AgentFile>>,
    /// The repositories that runs work on.
    pub workspaces: Field<Entries<Text, WorkspaceFile>>,
    /// Runs that start by the clock.
    pub schedules: Field<Entries<Text, ScheduleFile>>,
    /// How to tell you about runs.
    pub notices: Field<Option<Vec<Field<NoticeFile>>>>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BudgetsFile {
    /// The cap on one run. On metered billing, `usd` is 10 unless given.
    pub run: Field<BudgetFile>,
    /// The cap on all runs in one day.
    pub day: Field<BudgetFile>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BudgetFile {
    /// US dollars.
    pub usd: Field<Amount>,
    pub tokens: Field<Whole<0>>,
    /// Working time. Time asleep, queued or waiting does not count.
    pub time: Field<Seconds>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentFile {
    pub adapter: Field<Adapter>,
    /// The model, as the agent's CLI names it.
    pub model: Field<Text>,
    /// How hard the model thinks, as the agent's CLI names it.
    pub effort: Field<Text>,
    /// A Markdown file that is added to the system prompt.
    pub persona: Field<Text>,
    /// The only tools that it gets, as the agent's CLI names them.
    pub tools: List<Text>,
    /// What it may change. Default: everything for engineer, and nothing for the others.
    pub writes: List<Glob>,
    /// The program and arguments of the `command` adapter, or what to run in place of another adapter's CLI.
    pub command: List<String>,
    /// Extra arguments for the CLI.
    pub args: List<String>,
    pub billing: Field<Billing>,
    /// How long one attempt may work.
    pub timeout: Field<Seconds>,
    /// The silence after which it shows as stalled.
    pub stall_after: Field<Seconds>,
    /// The silence after which it is stopped and resumed.
    pub stall_limit: Field<Seconds>,
    /// The cap on each of its steps.
    pub budget: Field<BudgetFile>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["path"]))]
pub struct WorkspaceFile {
    /// A repository, or a folder inside one.
    pub path: Field<Text>,
    /// The agents that may work here. Default: all.
    pub agents: List<Text>,
    pub isolation: Field<Isolation>,
    /// The revision that runs start from. Default: the checkout's HEAD.
    pub base: Field<Text>,
    /// The shell command that judges a change.
    pub test: Field<Text>,
    /// A shell command that prepares each new worktree.
    pub setup: Field<Text>,
    /// What no step may change.
    pub protected: List<Glob>,
    /// Ignored files to copy into each worktree.
    pub copy: List<Glob>,
    /// The only folders to check out.
    pub sparse: List<Glob>,
    /// The submodules to populate. Default: those that the checkout has populated.
    pub submodules: List<Text>,
    /// `false` leaves Git LFS files as pointers.
    pub lfs: Field<bool>,
    pub sandbox: Field<SandboxMode>,
    /// Further paths that sandboxed steps may write.
    pub writable: List<Text>,
    /// The image for `sandbox: container`.
    pub image: Field<Text>,
    /// `false` cuts containers off from the network.
    pub network: Field<bool>,
    /// A container's memory limit.
    pub memory: Field<Bytes>,
    /// Lets the repository's own agent hooks and MCP servers run.
    pub trust: Field<bool>,
    /// How many runs work here at once.
    pub max_runs: Field<Whole<1>>,
    /// This workspace's queue holds while this many of its runs wait for review.
    pub max_unreviewed: Field<Whole<1>>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["cron", "workflow"]))]
pub struct ScheduleFile {
    /// Minute, hour, day of month, month and day of week, such as `30 2 * * mon-fri`.
    pub cron: Field<Text>,
    /// A zone such as `Europe/Paris`. Default: the machine's.
    pub timezone: Field<Text>,
    /// A workflow's name or path.
    pub workflow: Field<Text>,
    pub input: Field<String>,
    /// A workspace's name or path.
    pub workspace: Field<Text>,
    pub overlap: Field<Overlap>,
    pub missed: Field<Missed>,
}

/// One of `desktop`, `command` and `webhook`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NoticeFile {
    /// Shows a desktop notification.
    pub desktop: Field<bool>,
    /// A shell command, or a program and its arguments. It gets the run's receipt on stdin.
    pub command: Field<OneOrMany<Text>>,
    /// A URL that is sent JSON with a `text` field.
    pub webhook: Field<Text>,
    /// When to send it. Default: needs_you, review and failed.
    pub on: List<NoticeEvent>,
}
