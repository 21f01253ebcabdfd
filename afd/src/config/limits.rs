//! Every stated limit. `docs/limits.md` explains them to users.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// A run's input, and an answer or feedback.
pub const INPUT_BYTES: usize = af_proto::INPUT_BYTES;
/// A request file: the input with room for JSON's escapes.
pub const REQUEST_BYTES: usize = 2 * INPUT_BYTES;
/// `config.yaml`, the `env` file and a persona.
pub const CONFIG_BYTES: usize = MIB;
/// A workflow with all the files it loads.
pub const WORKFLOW_BYTES: usize = 8 * MIB;
/// Levels of nesting in YAML, and in JSON that reaches a workflow.
pub const NESTING: usize = 64;
/// Steps in one run, over all its rounds. Also the items in a batch.
pub const STEPS_PER_RUN: usize = 100_000;
/// Steps of one run that execute at once.
pub const PARALLEL_STEPS: usize = 32;
/// Levels of child runs below the run that a person started.
pub const CHILD_DEPTH: u32 = 5;
/// One line of an agent's stream.
pub const STREAM_LINE_BYTES: usize = 32 * MIB;
/// What one process may print on stdout, and on stderr.
pub const OUTPUT_BYTES: u64 = 4 * 1024 * MIB as u64;
/// How much of each stream a workflow sees in a command's result. The file has all of it.
pub const RESULT_TEXT_BYTES: usize = 64 * KIB;
/// How much of an attempt's output is copied into the trace for live readers.
pub const TRACED_OUTPUT_BYTES: usize = 256 * KIB;
/// The memory of a script's evaluator.
pub const SCRIPT_MEMORY_BYTES: usize = 1024 * MIB;
/// The processor time that a script may use between two steps.
pub const SCRIPT_CPU_SECONDS: u64 = 10;
/// All the items of a batch together.
pub const CORPUS_BYTES: usize = 256 * MIB;
/// The turns of a team, in one round.
pub const TEAM_TURNS: u32 = 1000;
