//! `run`: all that a script can read, and the steps that it can ask for. `docs/script-api.md` is its reference.

// A Starlark function has a parameter for each of its keywords.
#![allow(clippy::too_many_arguments)]

use std::sync::LazyLock;

use anyhow::{anyhow, bail};
use starlark::{
    environment::{Globals, GlobalsBuilder},
    eval::Evaluator,
    starlark_module,
    values::{
        Heap, UnpackValue, Value,
        dict::AllocDict,
        float::UnpackFloat,
        list::AllocList,
        list_or_tuple::UnpackListOrTuple,
        none::{NoneOr, NoneType},
        structs::AllocStruct,
    },
};

use super::{
    arguments::{self, Table},
    host::Host,
    values,
};
use crate::{
    config::{Budget, Usd},
    drivers::{RunContext, Verdict, script::on_roster},
    record::{StepKind, Workflow, WorkflowKind},
    step::{Action, AgentCall, AgentRef, ChildRun, ChildWorkflow, Command, Question, Request, Retry},
};

/// What `run` has besides its functions.
pub const DATA_FIELDS: [&str; 9] =
    ["id", "input", "args", "round", "feedback", "previous", "workspace", "agents", "artifacts"];

/// Tells a verdict from a step's result, which has an `ok` too.
const CLAIM: &str = "claim";

pub fn functions() -> &'static Globals {
    static FUNCTIONS: LazyLock<Globals> = LazyLock::new(|| GlobalsBuilder::new().with(run_functions).build());
    &FUNCTIONS
}

pub fn run_value<'v>(heap: Heap<'v>, run: &RunContext) -> Value<'v> {
    let previous =
        run.previous.iter().map(|past| values::result(heap, &past.heading, past.round, &past.result, &run.artifacts));
    let data: [Value; DATA_FIELDS.len()] = [
        heap.alloc(&run.id),
        heap.alloc(run.input.as_deref().unwrap_or_default()),
        heap.alloc(AllocDict(&run.args)),
        heap.alloc(run.round),
        values::optional(heap, run.feedback.as_deref()),
        heap.alloc(AllocList(previous)),
        run.workspace.as_ref().map_or(Value::new_none(), |workspace| values::workspace(heap, workspace, &run.work_dir)),
        heap.alloc(AllocList(&run.agents)),
        values::path(heap, &run.artifacts),
    ];
    let functions = functions().iter().map(|(name, function)| (name, function.to_value()));
    heap.alloc(AllocStruct(DATA_FIELDS.into_iter().zip(data).chain(functions)))
}

pub fn verdict_of(value: Value) -> Option<Verdict> {
    let claim = values::field(value, CLAIM)?.unpack_str()?.to_owned();
    Some(Verdict { ok: values::field(value, "ok")?.unpack_bool()?, claim })
}

fn listed<T>(given: NoneOr<UnpackListOrTuple<T>>) -> Vec<T> {
    given.into_option().map(|list| list.items).unwrap_or_default()
}

fn session_of(host: &Host, given: Value, agent: &str) -> anyhow::Result<Option<String>> {
    if given.is_none() {
        return Ok(None);
    }
    let step = host.earlier("`session`", given)?;
    match step.agent {
        Some(owner) if owner == agent => Ok(Some(step.id)),
        Some(owner) => bail!("the session of step `{}` is `{owner}`'s, so `{agent}` cannot continue it", step.id),
        None => bail!("step `{}` is a {} step, which has no session", step.id, step.kind),
    }
}

#[starlark_module]
fn run_functions(builder: &mut GlobalsBuilder) {
    fn agent<'v>(
        name: &str,
        agent: &str,
        #[starlark(require = named)] why: &str,
        #[starlark(require = named)] prompt: &str,
        #[starlark(require = named, default = NoneType)] handoff: Value<'v>,
        #[starlark(require = named, default = NoneOr::None)] checks: NoneOr<UnpackListOrTuple<Value<'v>>>,
        #[starlark(require = named, default = NoneType)] session: Value<'v>,
        #[starlark(require = named, default = NoneType)] writes: Value<'v>,
        #[starlark(require = named, default = 2)] corrections: i32,
        #[starlark(require = named, default = NoneOr::None)] timeout: NoneOr<UnpackFloat>,
        #[starlark(require = named, default = NoneOr::None)] model: NoneOr<String>,
        #[starlark(require = named, default = NoneOr::None)] effort: NoneOr<String>,
        #[starlark(require = named, default = NoneOr::None)] budget_usd: NoneOr<UnpackFloat>,
        #[starlark(require = named, default = NoneOr::None)] budget_tokens: NoneOr<UnpackFloat>,
        #[starlark(require = named, default = NoneOr::None)] budget_seconds: NoneOr<UnpackFloat>,
        #[starlark(require = named, default = NoneOr::None)] lock: NoneOr<String>,
        #[starlark(require = named, default = true)] wait: bool,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        let host = Host::of(eval)?;
        if let Err(error) = on_roster(agent, &host.context.agents) {
            bail!("{}; {}", error.message, error.hint.unwrap_or_default());
        }
        let who = AgentRef::Named { name: agent.to_owned(), model: model.into_option(), effort: effort.into_option() };
        let call = AgentCall {
            handoff: super::handoff::fields(handoff)?,
            session: session_of(host, session, agent)?,
            budget: Budget {
                usd: arguments::positive("budget_usd", budget_usd)?.map(Usd),
                tokens: arguments::whole("budget_tokens", budget_tokens)?,
                seconds: arguments::whole("budget_seconds", budget_seconds)?,
            },
            ..AgentCall::new(who, prompt)
        };
        let request = Request {
            timeout: arguments::whole("timeout", timeout)?,
            writes: host.writes(writes)?,
            retry: Retry::corrections(corrections.try_into().map_err(|_| anyhow!("`corrections` cannot be negative"))?),
            lock: lock.into_option(),
            ..Request::new(name, why, Action::Agent(call))
        };
        host.step(request, listed(checks), wait, eval)
    }

    fn command<'v>(
        name: &str,
        cmd: Value<'v>,
        #[starlark(require = named)] why: &str,
        #[starlark(require = named, default = NoneOr::None)] env: Table<'v>,
        #[starlark(require = named, default = NoneOr::None)] stdin: NoneOr<String>,
        #[starlark(require = named, default = NoneOr::None)] cwd: NoneOr<String>,
        #[starlark(require = named, default = NoneOr::None)] timeout: NoneOr<UnpackFloat>,
        #[starlark(require = named, default = false)] check: bool,
        #[starlark(require = named, default = NoneOr::None)] checks: NoneOr<UnpackListOrTuple<Value<'v>>>,
        #[starlark(require = named, default = false)] rerun: bool,
        #[starlark(require = named, default = NoneType)] writes: Value<'v>,
        #[starlark(require = named, default = true)] sandbox: bool,
        #[starlark(require = named, default = NoneOr::None)] lock: NoneOr<String>,
        #[starlark(require = named, default = true)] wait: bool,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        let host = Host::of(eval)?;
        let command = Command { stdin: stdin.into_option(), check, rerun, ..Command::new(arguments::program(cmd)?) };
        let request = Request {
            timeout: arguments::whole("timeout", timeout)?,
            writes: host.writes(writes)?,
            lock: lock.into_option(),
            cwd: cwd.into_option().map(Into::into),
            env: arguments::environment(env)?,
            unsandboxed: !sandbox,
            ..Request::new(name, why, Action::Command(command))
        };
        host.step(request, listed(checks), wait, eval)
    }

    fn question<'v>(
        name: &str,
        text: String,
        #[starlark(require = named)] why: &str,
        #[starlark(require = named, default = NoneOr::None)] choices: NoneOr<UnpackListOrTuple<String>>,
        #[starlark(require = named, default = NoneOr::None)] graph: NoneOr<String>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        let question = Question { text, choices: listed(choices), plan: graph.into_option() };
        Host::of(eval)?.step(Request::new(name, why, Action::Question(question)), Vec::new(), true, eval)
    }

    fn commit<'v>(
        name: &str,
        #[starlark(require = named)] why: &str,
        #[starlark(require = named)] message: String,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        Host::of(eval)?.step(Request::new(name, why, Action::Commit { message }), Vec::new(), true, eval)
    }

    fn capture<'v>(
        name: &str,
        #[starlark(require = named)] why: &str,
        #[starlark(require = named, default = NoneOr::None)] range: NoneOr<String>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        let capture = Action::Capture { range: range.into_option() };
        Host::of(eval)?.step(Request::new(name, why, capture), Vec::new(), true, eval)
    }

    fn child<'v>(
        name: &str,
        #[starlark(default = NoneOr::None)] workflow: NoneOr<String>,
        #[starlark(require = named)] why: &str,
        #[starlark(require = named, default = NoneOr::None)] graph: NoneOr<String>,
        #[starlark(require = named, default = NoneOr::None)] input: NoneOr<String>,
        #[starlark(require = named, default = NoneOr::None)] args: Table<'v>,
        #[starlark(require = named, default = NoneOr::None)] model: NoneOr<String>,
        #[starlark(require = named, default = NoneOr::None)] output_step: NoneOr<String>,
        #[starlark(require = named, default = false)] check: bool,
        #[starlark(require = named, default = false)] review: bool,
        #[starlark(require = named, default = true)] wait: bool,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        let workflow = match (workflow.into_option(), graph.into_option()) {
            (Some(named), None) => ChildWorkflow::Named(named),
            (None, Some(text)) => {
                ChildWorkflow::Inline(Workflow::single(name, WorkflowKind::Graph, "steps.yaml", text))
            }
            _ => bail!("run.child() takes either the name of a workflow or `graph=`, the text of a steps.yaml"),
        };
        let child = ChildRun {
            args: arguments::table("args", args)?,
            model: model.into_option(),
            output_step: output_step.into_option(),
            check,
            reviewed: review,
            ..ChildRun::new(workflow, input.into_option())
        };
        Host::of(eval)?.step(Request::new(name, why, Action::Child(child)), Vec::new(), wait, eval)
    }

    fn adopt<'v>(
        name: &str,
        child: Value<'v>,
        #[starlark(require = named)] why: &str,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        let host = Host::of(eval)?;
        let step = host.earlier("the child", child)?;
        if step.kind != StepKind::Child {
            bail!("step `{}` is a {} step; run.adopt() takes the result of run.child()", step.id, step.kind);
        }
        host.step(Request::new(name, why, Action::Adopt { step: step.id }), Vec::new(), true, eval)
    }

    fn wait<'v>(
        steps: Value<'v>,
        #[starlark(require = named, default = NoneOr::None)] workers: NoneOr<UnpackFloat>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<Value<'v>> {
        let workers = arguments::whole("workers", workers)?.map_or(usize::MAX, |workers| workers as usize);
        let host = Host::of(eval)?;
        let Some(several) = UnpackListOrTuple::<Value>::unpack_value_opt(steps) else {
            return host.wait(steps, workers, eval);
        };
        let results: anyhow::Result<Vec<Value>> =
            several.into_iter().map(|step| host.wait(step, workers, eval)).collect();
        Ok(eval.heap().alloc(results?))
    }

    // `ok` must be a bool: a step's result is always true, so passing one by mistake would make every run green.
    fn verdict<'v>(ok: bool, claim: &str, heap: Heap<'v>) -> anyhow::Result<Value<'v>> {
        if claim.trim().is_empty() {
            bail!("the claim is empty; say what had to hold, such as \"the test suite passes\"");
        }
        Ok(heap.alloc(AllocStruct([("ok", Value::new_bool(ok)), (CLAIM, heap.alloc(claim))])))
    }
}
