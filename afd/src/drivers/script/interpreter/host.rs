//! One round of a script: it numbers the steps, sends them to the daemon, and waits for their results.

// SAFETY: the only unsafe code is what starlark derives for `ProvidesStaticType`, on a type with no lifetimes.
#![allow(unsafe_code)]

use std::{
    cell::{Cell, RefCell},
    collections::{HashMap, HashSet},
    io, mem,
    rc::Rc,
};

use anyhow::{Result, anyhow, bail};
use starlark::{
    PrintHandler,
    any::ProvidesStaticType,
    environment::Module,
    eval::Evaluator,
    values::{Value, dict::AllocDict, structs::AllocStruct},
};

use super::{
    Meter, api, arguments, checks,
    modules::{self, Modules},
    values,
};
use crate::{
    config::limits,
    drivers::{
        RunContext, Verdict,
        ids::Ids,
        script::wire::{Fault, Link, Order, Reply},
    },
    record::{Heading, StepResult, Workflow},
    step::{Request, why_problem},
    tree::escape_glob,
};

/// The field that holds the id in what `wait = False` gives.
const STARTED: &str = "started_step";

/// The evaluator's connection to the daemon. Each order that comes in restarts the meter.
pub struct Line {
    link: RefCell<Link>,
    pub meter: Meter,
}

impl Line {
    pub fn new(link: Link, meter: Meter) -> Self {
        Self { link: RefCell::new(link), meter }
    }

    pub fn send(&self, reply: &Reply) -> io::Result<()> {
        self.link.borrow_mut().send(reply)
    }

    pub fn receive(&self) -> io::Result<Order> {
        self.link.borrow_mut().order().inspect(|_| self.meter.restart())
    }
}

impl PrintHandler for Line {
    fn println(&self, text: &str) -> starlark::Result<()> {
        let text = &text[..text.floor_char_boundary(limits::RESULT_TEXT_BYTES)];
        self.send(&Reply::Printed(text.to_owned())).map_err(starlark::Error::new_other)
    }
}

#[derive(ProvidesStaticType)]
pub struct Host {
    pub context: RunContext,
    line: Rc<Line>,
    steps: RefCell<Steps>,
    /// The script's turn is over until the daemon answers. Only its checks run meanwhile.
    waiting: Cell<bool>,
    stopped: Cell<bool>,
}

#[derive(Default)]
struct Steps {
    /// Of this round and the earlier ones.
    headings: HashMap<String, Heading>,
    ids: Ids,
    /// Asked for, and not yet sent.
    group: Vec<Request>,
    /// The ids of the group before.
    before: Vec<String>,
    results: HashMap<String, StepResult>,
    /// Every path that a step has changed.
    changed: HashSet<String>,
}

/// Calls `workflow(run)`. `None` if the daemon stopped it.
pub fn run(workflow: &Workflow, context: RunContext, line: Rc<Line>) -> Option<Result<Verdict, Fault>> {
    let mut steps = Steps { ids: Ids::after(&context.previous), ..Steps::default() };
    for past in &context.previous {
        steps.headings.insert(past.heading.id.clone(), past.heading.clone());
        steps.changed.extend(values::changed_files(&past.result).into_iter().map(str::to_owned));
    }
    let host = Host { context, line, steps: steps.into(), waiting: false.into(), stopped: false.into() };
    let outcome = host.call_workflow(workflow);
    (!host.stopped.get()).then_some(outcome)
}

impl Host {
    pub fn of<'a>(eval: &Evaluator<'_, 'a, '_>) -> Result<&'a Self> {
        eval.extra.and_then(|extra| extra.downcast_ref()).ok_or_else(|| anyhow!("there is no run here"))
    }

    fn call_workflow(&self, workflow: &Workflow) -> Result<Verdict, Fault> {
        let fault = |error: starlark::Error| modules::fault(&error, &self.line.meter);
        let modules = Modules::new(workflow, &self.line.meter, &*self.line);
        let entry = modules.entry().map_err(fault)?;
        let file = &workflow.entry;
        let function =
            entry.get("workflow").map_err(|_| Fault::unplaced(format!("{file} has no `def workflow(run)`")))?;
        Module::with_temp_heap(|module| {
            let heap = module.heap();
            // The checks of each step, by its id. They are the script's values, so they live on its heap.
            module.set_extra_value(heap.alloc(AllocDict::EMPTY));
            let mut eval = modules.evaluator(&module);
            eval.extra = Some(self);
            let function = heap.access_owned_frozen_value(&function);
            let returned = eval.eval_function(function, &[api::run_value(heap, &self.context)], &[]).map_err(fault)?;
            self.finish_group(usize::MAX, &mut eval).map_err(|cause| Fault::unplaced(cause.to_string()))?;
            api::verdict_of(returned).ok_or_else(|| {
                let returned = returned.to_string_for_type_error();
                Fault::unplaced(format!(
                    "{file}: workflow() returned no verdict but {returned}; end every path with \
                     `return run.verdict(ok, claim)`"
                ))
            })
        })
    }

    /// Takes a request whose id is still the step's name. Gives its result, or with `wait` false what stands for it.
    pub fn step<'v>(
        &self,
        mut request: Request,
        checks: Vec<Value<'v>>,
        wait: bool,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> Result<Value<'v>> {
        if self.waiting.get() {
            bail!("a check cannot start a step; to run a command, use `checks.command_passes`");
        }
        if let Some(problem) = arguments::name_problem(&request.id).or_else(|| why_problem(&request.id, &request.why)) {
            bail!(problem);
        }
        let (heap, id) = (eval.heap(), self.steps.borrow_mut().next_id(&request.id)?);
        if !checks.is_empty() {
            let read = (0..).zip(checks).map(|(key, check)| checks::read(check, key, eval));
            let (listed, callable): (_, Vec<Value>) = read.collect::<Result<_>>()?;
            request.checks = listed;
            checks_by_step(eval)?
                .set_at(heap.alloc(&id), heap.alloc(callable))
                .map_err(starlark::Error::into_anyhow)?;
        }
        request.id.clone_from(&id);
        self.steps.borrow_mut().add(request);
        if !wait {
            return Ok(heap.alloc(AllocStruct([(STARTED, id)])));
        }
        self.finish_group(usize::MAX, eval)?;
        self.result(&id, eval).inspect(|_| drop(self.steps.borrow_mut().results.remove(&id)))
    }

    /// The result of a step that was asked for with `wait = False`.
    pub fn wait<'v>(&self, started: Value<'v>, workers: usize, eval: &mut Evaluator<'v, '_, '_>) -> Result<Value<'v>> {
        let Some(id) = values::field(started, STARTED).and_then(Value::unpack_str) else {
            bail!("run.wait() takes steps that were asked for with `wait = False`");
        };
        self.finish_group(workers, eval)?;
        self.result(id, eval)
    }

    fn result<'v>(&self, id: &str, eval: &Evaluator<'v, '_, '_>) -> Result<Value<'v>> {
        let steps = self.steps.borrow();
        let found = steps.headings.get(id).zip(steps.results.get(id));
        let (heading, result) = found.ok_or_else(|| anyhow!("step `{id}` has no result yet"))?;
        Ok(values::result(eval.heap(), heading, self.context.round, result, &self.context.artifacts))
    }

    /// The finished step that `given`, a result or an id, stands for.
    pub fn earlier(&self, what: &str, given: Value) -> Result<Heading> {
        let steps = self.steps.borrow();
        let id = values::field(given, "id").unwrap_or(given).unpack_str();
        let id = id.filter(|id| steps.group.iter().all(|unsent| unsent.id != *id));
        let heading = id.and_then(|id| steps.headings.get(id)).cloned();
        heading.ok_or_else(|| anyhow!("{what} must be the result of a step that has finished"))
    }

    /// The globs of a `writes=`. A path that a step has changed stands for itself, whatever characters it has.
    pub fn writes(&self, given: Value) -> Result<Option<Vec<String>>> {
        if given.is_none() {
            return Ok(None);
        }
        let changed = &self.steps.borrow().changed;
        let globs = arguments::strings("`writes`", given)?.into_iter();
        Ok(Some(globs.map(|glob| if changed.contains(&glob) { escape_glob(&glob) } else { glob }).collect()))
    }

    /// Sends the steps asked for so far, and answers their checks until their results come.
    fn finish_group(&self, workers: usize, eval: &mut Evaluator) -> Result<()> {
        let group = mem::take(&mut self.steps.borrow_mut().group);
        if group.is_empty() {
            return Ok(());
        }
        let ids: Vec<String> = group.iter().map(|request| request.id.clone()).collect();
        let mut reply = Reply::Steps { requests: group, workers };
        self.waiting.set(true);
        let results = loop {
            match self.line.send(&reply).and_then(|()| self.line.receive()) {
                Ok(Order::Results(results)) => break results,
                Ok(Order::Check { step, key, handoff, changes }) => {
                    let (heap, by_step) = (eval.heap(), checks_by_step(eval)?);
                    let check = by_step.at(heap.alloc(step), heap).and_then(|list| list.at(heap.alloc(key), heap));
                    reply = check
                        .and_then(|check| checks::call(check, handoff.as_ref(), &changes, eval))
                        .unwrap_or_else(|error| Reply::Fault(modules::fault(&error, &self.line.meter)));
                }
                _ => {
                    self.stopped.set(true);
                    bail!("the run was stopped");
                }
            }
        };
        self.waiting.set(false);
        let mut steps = self.steps.borrow_mut();
        steps.changed.extend(results.iter().flat_map(values::changed_files).map(str::to_owned));
        steps.results.extend(ids.iter().cloned().zip(results));
        steps.before = ids;
        Ok(())
    }
}

fn checks_by_step<'v>(eval: &Evaluator<'v, '_, '_>) -> Result<Value<'v>> {
    eval.module().extra_value().ok_or_else(|| anyhow!("there is no run here"))
}

impl Steps {
    fn next_id(&mut self, name: &str) -> Result<String> {
        if self.headings.len() >= limits::STEPS_PER_RUN {
            bail!("a run has at most {} steps; hand parts of the work to child runs", limits::STEPS_PER_RUN);
        }
        Ok(self.ids.next(name))
    }

    fn add(&mut self, mut request: Request) {
        self.headings.insert(request.id.clone(), request.heading());
        request.needs.clone_from(&self.before);
        self.group.push(request);
    }
}
