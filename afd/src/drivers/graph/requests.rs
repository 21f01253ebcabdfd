//! What to ask of the step primitive for a step whose turn has come.

use std::{borrow::Cow, path::PathBuf};

use serde_json::Value;

use super::{
    advice, cache,
    checks::{self, read_artifact},
    format::word,
    json,
    model::{self, Graph, Guard, Model, Prompt, Qa, Step, Work},
    prompt::{self, Fence, Part},
};
use crate::{
    config::{Adapter, Agent, Env, Error, Result},
    record::{Failure, FailureKind, Heading, Outcome, StepResult},
    step::{Action, AgentCall, AgentRef, Check, Command, Isolated, Judge, Program, Request},
};

/// Where a run's steps work, and what they were given.
pub struct Setting {
    /// `$RUN`.
    pub artifacts: PathBuf,
    pub cwd: PathBuf,
    pub cache: Option<PathBuf>,
    pub input: Option<String>,
}

#[derive(Clone)]
struct Ended {
    outcome: Outcome,
    /// The artifact, if the result had all of it and a later step reads it.
    text: Option<String>,
}

pub struct Requests {
    setting: Setting,
    ended: Vec<Option<Ended>>,
    is_read: Vec<bool>,
    /// The last source of a `when`. The branches below one step come one after another.
    parsed: Option<(usize, Result<Value>)>,
}

impl Requests {
    pub fn new(graph: &Graph, setting: Setting) -> Self {
        let mut is_read = vec![graph.qa.is_some(); graph.steps.len()];
        for step in &graph.steps {
            let quoted = step.prompt().into_iter().flat_map(|prompt| prompt.template.steps());
            quoted.chain(step.when.as_ref().and_then(|when| when.source)).for_each(|at| is_read[at] = true);
        }
        Self { setting, ended: vec![None; graph.steps.len()], is_read, parsed: None }
    }

    pub fn record(&mut self, at: usize, result: StepResult) {
        let text = (self.is_read[at] && !result.abridged).then_some(result.text);
        self.ended[at] = Some(Ended { outcome: result.outcome, text });
    }

    /// Every dependency of the step at `at` has ended.
    pub fn step(&mut self, graph: &Graph, at: usize) -> Request {
        let (step, heading) = (&graph.steps[at], graph.heading(at));
        match self.reason_to_skip(graph, step) {
            Ok(Some(reason)) => request(&heading, Action::Skip { kind: heading.kind, reason }),
            Ok(None) => self.attempted(graph, at, &heading).unwrap_or_else(|cause| unattempted(&heading, cause)),
            Err(cause) => unattempted(&heading, cause),
        }
    }

    pub fn qa(&self, graph: &Graph, qa: &Qa, has_failure: bool) -> Request {
        let heading = graph.qa_heading(qa);
        if has_failure {
            return request(&heading, Action::Skip { kind: heading.kind, reason: "a step failed".into() });
        }
        let call = || {
            let call = AgentCall::new(agent(&qa.model, false)?, self.render(graph, &qa.template.parts)?);
            Ok(Request {
                timeout: Some(qa.timeout),
                writes: Some(Vec::new()),
                checks: vec![Check::Driver { name: "qa".to_owned(), key: checks::VERDICT, class: None }],
                cwd: Some(self.setting.cwd.clone()),
                ..request(&heading, Action::Agent(AgentCall { isolated: Some(Isolated::default()), ..call }))
            })
        };
        call().unwrap_or_else(|cause| unattempted(&heading, cause))
    }

    fn outcome(&self, at: usize) -> Option<Outcome> {
        self.ended[at].as_ref().map(|ended| ended.outcome)
    }

    fn reason_to_skip(&mut self, graph: &Graph, step: &Step) -> Result<Option<String>> {
        if let Some(need) = step.needs.iter().find(|need| self.outcome(need.step) != Some(Outcome::Passed)) {
            let fate = if self.outcome(need.step) == Some(Outcome::Skipped) { "was skipped" } else { "failed" };
            return Ok(Some(format!("step `{}` {fate}", graph.steps[need.step].id)));
        }
        let Some(Guard { source, condition }) = &step.when else { return Ok(None) };
        let source = source.ok_or_else(|| Error::invalid(advice::NO_SOURCE).hint(advice::NO_SOURCE_HINT))?;
        let id = &graph.steps[source].id;
        let parsed = self.parsed.take().filter(|(last, _)| *last == source).unwrap_or_else(|| {
            let not_json = |cause| Error::invalid(format!("`when` needs JSON from step `{id}`: {cause}"));
            (source, self.artifact(graph, source).and_then(|text| json::parse(&text).map_err(not_json)))
        });
        let document = self.parsed.insert(parsed).1.as_ref().map_err(Error::clone)?;
        let holds = condition.holds(document).map_err(Error::invalid)?;
        Ok((!holds).then(|| format!("its `when` is false for step `{id}`: {condition}")))
    }

    fn attempted(&self, graph: &Graph, at: usize, heading: &Heading) -> Result<Request> {
        let step = &graph.steps[at];
        let mut checks: Vec<_> = step.gate.iter().cloned().map(Check::Gate).collect();
        if step.schema.is_some() {
            let class = Some(FailureKind::SchemaFailed);
            checks.push(Check::Driver { name: "schema".to_owned(), key: at as u32, class });
        }
        let action = match &step.work {
            Work::Command { script, rerun } => {
                let command = Command::new(Program::Shell(script.clone()));
                Action::Command(Command { check: true, rerun: *rerun, writes_artifact: true, ..command })
            }
            Work::Prompt(prompt) => {
                checks.extend(prompt.judge.as_ref().map(|judge| self.judge(graph, judge)).transpose()?);
                Action::Agent(self.call(graph, step, prompt)?)
            }
        };
        Ok(Request {
            timeout: step.timeout,
            writes: step.writes.clone(),
            checks,
            retry: step.retry.for_step(&step.id),
            produces: step.produces.clone(),
            lock: step.lock.clone(),
            cwd: Some(self.setting.cwd.clone()),
            env: self.env(&step.id),
            unsandboxed: step.unsandboxed,
            ..request(heading, action)
        })
    }

    fn call(&self, graph: &Graph, step: &Step, prompt: &Prompt) -> Result<AgentCall> {
        let (agent, text) = (agent(&prompt.model, prompt.is_agent)?, self.render(graph, &prompt.template.parts)?);
        let system = Some(prompt.system.clone()).filter(|system| !system.is_empty());
        if prompt.model.agent.is_some() {
            // Its persona is its system prompt.
            return Ok(AgentCall::new(agent, system.map(|system| system + "\n\n").unwrap_or_default() + &text));
        }
        Ok(AgentCall {
            isolated: Some(Isolated { system, context_files: prompt.is_agent }),
            cache: self.setting.cache.as_ref().and_then(|dir| Some(dir.join(cache::file_name(step, prompt, &text)?))),
            ..AgentCall::new(agent, text)
        })
    }

    fn judge(&self, graph: &Graph, judge: &model::Judge) -> Result<Check> {
        let between = judge.template.parts.split(|part| *part == Part::Out);
        let mut parts = between.map(|parts| self.render(graph, parts)).collect::<Result<Vec<_>>>()?;
        for after in 1..parts.len() {
            parts[after - 1] += &Fence::OUTPUT.open();
            parts[after].insert_str(0, &Fence::OUTPUT.close());
        }
        Ok(Check::Judge(Box::new(Judge {
            agent: agent(&judge.model, false).map_err(|cause| cause.about("its judge"))?,
            prompt_parts: parts,
            score: judge.score.clone(),
            keep_best: judge.keep_best,
            timeout: judge.timeout,
        })))
    }

    fn render(&self, graph: &Graph, parts: &[Part]) -> Result<String> {
        prompt::join(parts.iter().map(|part| {
            Ok(match part {
                Part::Text(text) => text.clone(),
                Part::Run => self.setting.artifacts.display().to_string(),
                Part::Input => Fence::INPUT.around(self.setting.input.as_deref().ok_or_else(|| {
                    Error::invalid("the prompt has {input}, but the run was given none").hint("pass `--input`")
                })?),
                Part::Step(at) => Fence::OUTPUT.around(&self.artifact(graph, *at)?),
                Part::Artifacts => Fence::OUTPUT.around(&self.all_artifacts(graph)?),
                // The step primitive puts it in, once there is one.
                Part::Out => String::new(),
            })
        }))
    }

    fn all_artifacts(&self, graph: &Graph) -> Result<String> {
        prompt::join(graph.steps.iter().enumerate().map(|(at, step)| {
            let passed = self.outcome(at) == Some(Outcome::Passed);
            let artifact = if passed { self.artifact(graph, at)? } else { "(missing artifact)".into() };
            Ok(format!("{}### step: {}\n{artifact}", if at == 0 { "" } else { "\n\n" }, step.id))
        }))
    }

    /// The recorded text comes before the file, which a later step may have changed: a replay must see the same.
    fn artifact(&self, graph: &Graph, at: usize) -> Result<Cow<'_, str>> {
        match self.ended[at].as_ref().and_then(|ended| ended.text.as_deref()) {
            Some(text) => Ok(text.into()),
            None => read_artifact(&self.artifact_file(&graph.steps[at].id)).map(Cow::from),
        }
    }

    fn artifact_file(&self, id: &str) -> PathBuf {
        self.setting.artifacts.join(format!("{id}.md"))
    }

    fn env(&self, id: &str) -> Env {
        let Setting { artifacts, cwd, .. } = &self.setting;
        let (out, input) = (self.artifact_file(id), artifacts.join(super::INPUT_FILE));
        [("RUN", artifacts), ("OUT", &out), ("INPUT", &input), ("PI_GRAPH_INPUT", &input), ("WORKFLOW_DIR", cwd)]
            .into_iter()
            .map(|(name, path)| (name.to_owned(), path.display().to_string()))
            .chain([("STEP".to_owned(), id.to_owned())])
            .collect()
    }
}

fn request(heading: &Heading, action: Action) -> Request {
    Request { needs: heading.needs.clone(), ..Request::new(&heading.id, &heading.why, action) }
}

fn unattempted(heading: &Heading, cause: Error) -> Request {
    request(
        heading,
        Action::Fail { kind: heading.kind, failure: Failure::new(FailureKind::Internal, cause.to_string()) },
    )
}

fn agent(model: &Model, is_agent: bool) -> Result<AgentRef> {
    if let Some(name) = &model.agent {
        return Ok(AgentRef::Named { name: name.clone(), model: model.name.clone(), effort: model.thinking.map(word) });
    }
    let name = model.name.clone().ok_or_else(|| Error::invalid(advice::NO_MODEL).hint(advice::NO_MODEL_HINT))?;
    let listed = |tools: &String| tools.split(',').map(str::trim).filter(|it| !it.is_empty()).map(Into::into).collect();
    let has_tools = is_agent || model.tools.is_some();
    Ok(AgentRef::Inline(Box::new(Agent {
        name: model::PI.to_owned(),
        adapter: Adapter::Pi,
        model: Some(name),
        effort: Some(word(model.thinking.unwrap_or_default())),
        tools: model.tools.as_ref().map(listed).or((!is_agent).then(Vec::new)),
        writes: if has_tools { vec!["**".to_owned()] } else { Vec::new() },
        ..Agent::default()
    })))
}
