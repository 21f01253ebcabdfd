//! Turns a written graph into one that can run, checking what one key alone cannot tell.

use std::{
    collections::{HashMap, HashSet},
    hash::Hash,
    path::{Component, Path},
    sync::Arc,
};

use serde_json::json;

use super::{
    advice,
    condition::Condition,
    format::{GraphFile, JudgeFile, QaFile, StepFile, Text, Thinking},
    model::{Graph, Guard, Judge, Model, Need, Prompt, Qa, Step, Work},
    prompt::{Part, Template, step_named},
    retry::Policy,
    shape::Shape,
};
use crate::{
    config::{
        Severity, limits,
        yaml::{self, Field, OneOrMany, Report, Span},
    },
    drivers::lingering::Lingering,
    record::Workflow,
    step::why_problem,
};

const WORKERS: usize = 4;
const TIMEOUT_SECONDS: u64 = 900;
const AGENT_TIMEOUT_SECONDS: u64 = 1800;

/// A run reads its graph to load it, to validate it and to start it, and a batch does so for each item. Parsing is most
/// of the cost, so the latest text that read cleanly is not parsed again.
pub fn read<'a>(file_name: &'a str, text: &'a str) -> (Arc<Field<GraphFile>>, Report<'a>) {
    static LATEST: Lingering<(Arc<str>, Arc<Field<GraphFile>>)> = Lingering::new();
    if let Some((known, root)) = LATEST.get().filter(|(known, _)| **known == *text) {
        LATEST.keep((known, root.clone()));
        return (root, Report::new(file_name, text));
    }
    let (root, report) = yaml::read::<GraphFile>(file_name, text, Severity::Advice);
    let root = Arc::new(root);
    if !report.has_errors() && report.diagnostics().is_empty() {
        LATEST.keep((text.into(), root.clone()));
    }
    (root, report)
}

/// If the report has errors, the graph is only good for showing. With no roster, any agent's name passes.
pub fn compile<'a>(workflow: &'a Workflow, file_name: &'a str, roster: Option<&[String]>) -> (Graph, Report<'a>) {
    let (root, mut report) = read(file_name, workflow.text());
    let Some(file) = root.get() else { return (Graph::default(), report) };
    let folder = workflow.source.as_deref().and_then(Path::parent);
    let mut compiler = Compiler { file, roster, folder, report: &mut report, places: HashMap::new() };
    (compiler.graph(root.span()), report)
}

struct Compiler<'a, 'r> {
    file: &'a GraphFile,
    roster: Option<&'a [String]>,
    /// Where the file is. A graph that has none was made at run time: no person wrote it, so it is held to the roster,
    /// the sandbox and the work tree.
    folder: Option<&'a Path>,
    report: &'a mut Report<'r>,
    /// The index of each id.
    places: HashMap<&'a str, usize>,
}

fn text(field: &Field<Text>) -> Option<String> {
    field.get().map(|text| text.0.clone())
}

impl<'a> Compiler<'a, '_> {
    fn graph(&mut self, top: Span) -> Graph {
        let file = self.file;
        file.version.require("version", "a graph", top, self.report);
        file.workflow.require("workflow", "a graph", top, self.report);
        let written = file.steps.require("steps", "a graph", top, self.report).map(Vec::len);
        if written.is_some_and(|count| !(1..=limits::STEPS_PER_RUN).contains(&count)) {
            self.report
                .error(file.steps.span(), format!("`steps` must list from 1 to {} steps", limits::STEPS_PER_RUN));
        }
        if let Some(input) = file.input.get() {
            input.required.require("required", "`input`", file.input.span(), self.report);
            input.description.require("description", "`input`", file.input.span(), self.report);
        }
        self.check_agent(&file.r#use);

        for (at, (step, span)) in file.steps.items().enumerate() {
            let Some(id) = step.id.require("id", "a step", span, self.report) else { continue };
            if *self.places.entry(&id.0).or_insert(at) != at {
                self.report.error(step.id.span(), format!("an earlier step has the id `{}` too", id.0));
            }
        }
        advice::on_ids(file, self.report);
        Graph {
            workers: file.workers.get().map_or(WORKERS, |count| count.0 as usize),
            cwd: self.cwd().map(Path::to_owned),
            needs_input: file.input.get().is_some_and(|input| input.required.get() == Some(&true)),
            steps: file.steps.items().enumerate().map(|(at, (step, span))| self.step(at, step, span)).collect(),
            qa: file.qa.get().map(|qa| self.qa(qa, file.qa.span())),
        }
    }

    fn cwd(&mut self) -> Option<&'a Path> {
        let (cwd, span) = (Path::new(&self.file.cwd.get()?.0), self.file.cwd.span());
        match self.folder.map(|folder| folder.join(cwd)) {
            Some(folder) if !folder.is_dir() => {
                self.report.error(span, format!("`cwd` must be a folder, but {} is not", folder.display()));
            }
            None if cwd.components().any(|part| matches!(part, Component::RootDir | Component::ParentDir)) => {
                self.report.error(span, "the `cwd` of a plan must stay inside the work tree");
            }
            _ => {}
        }
        cwd.components().any(|part| part != Component::CurDir).then_some(cwd)
    }

    fn step(&mut self, at: usize, file: &StepFile, span: Span) -> Step {
        let id = file.id.get().map(|id| id.0.clone()).unwrap_or_default();
        let span = if file.id.is_given() { file.id.span() } else { span };
        let work = self.work(at, file, span);
        if let Some(problem) = file.why.get().and_then(|why| why_problem(&id, &why.0)) {
            self.report.error(file.why.span(), problem);
        }
        if self.folder.is_none() && file.sandbox.get() == Some(&false) {
            self.report.error(file.sandbox.span(), "a step of a plan cannot leave the sandbox");
        }
        self.check_list("retry_on", file.retry_on.get(), file.retry_on.span());
        let produces = match file.produces.get() {
            None => Vec::new(),
            Some(OneOrMany::One(path)) => vec![path.0.clone()],
            Some(OneOrMany::Many(paths)) => {
                self.check_list("produces", Some(paths), file.produces.span());
                paths.iter().filter_map(text).collect()
            }
        };
        let usual_timeout = match &work {
            Work::Prompt(prompt) if prompt.model.agent.is_some() => None,
            Work::Prompt(prompt) if prompt.is_agent => Some(AGENT_TIMEOUT_SECONDS),
            _ => Some(TIMEOUT_SECONDS),
        };
        let (needs, when) = self.links(at, file, &work);
        let step = Step {
            why: text(&file.why).map_or_else(|| derived_why(&work), |why| one_line(&why)),
            id,
            needs,
            work,
            when,
            gate: text(&file.gate),
            schema: Shape::read(file, self.report),
            timeout: file.timeout.get().map(|seconds| seconds.0).or(usual_timeout),
            retry: Policy::read(file),
            produces,
            writes: file.writes.is_given().then(|| file.writes.items().map(|(glob, _)| glob.0.clone()).collect()),
            lock: text(&file.lock),
            unsandboxed: file.sandbox.get() == Some(&false),
        };
        advice::on_step(&step, file, span, self.report);
        step
    }

    fn work(&mut self, at: usize, file: &StepFile, span: Span) -> Work {
        match (file.cmd.is_given(), file.prompt.is_given()) {
            (false, true) => return Work::Prompt(Box::new(self.prompt(at, file, span))),
            (false, false) => {
                self.report.error(span, "a step needs `cmd` or `prompt`");
            }
            (true, true) => {
                self.report.error(file.prompt.span(), "a step cannot have both `cmd` and `prompt`");
            }
            (true, false) => {
                let prompt_keys = [
                    ("use", file.r#use.place()),
                    ("model", file.model.place()),
                    ("thinking", file.thinking.place()),
                    ("system", file.system.place()),
                    ("tools", file.tools.place()),
                    ("agent", file.agent.place()),
                    ("judge", file.judge.place()),
                ];
                for (key, span) in prompt_keys.into_iter().filter_map(|(key, place)| Some((key, place?))) {
                    self.report.error(span, format!("`{key}` is for a step with a `prompt`, not a `cmd`"));
                }
            }
        }
        Work::Command { script: text(&file.cmd).unwrap_or_default(), rerun: file.rerun.cloned().unwrap_or(false) }
    }

    fn prompt(&mut self, at: usize, file: &StepFile, span: Span) -> Prompt {
        let template = Template::parse(&text(&file.prompt).unwrap_or_default(), |word| match word {
            "input" => Some(Part::Input),
            "prev" => Some(at.checked_sub(1).map_or(Part::Text(String::new()), Part::Step)),
            word => self.earlier(step_named(word)?, at, file.prompt.span()).map(Part::Step),
        });
        let is_agent = file.agent.is_given();
        let system = file.system.get().or(self.file.system.get()).filter(|_| !is_agent);
        Prompt {
            template,
            model: self.model(&file.r#use, &file.model, &file.thinking, &file.tools, span),
            system: system.map(|system| system.0.clone()).unwrap_or_default(),
            is_agent,
            judge: file.judge.get().and_then(|judge| self.judge(judge, file.judge.span())),
        }
    }

    fn judge(&mut self, file: &JudgeFile, span: Span) -> Option<Judge> {
        let model = self.model(&file.r#use, &file.model, &file.thinking, &file.tools, span);
        let prompt = file.prompt.require("prompt", "`judge`", span, self.report);
        let score = file.score.require("score", "`judge`", span, self.report)?.0.clone();
        let timeout = file.timeout.get().map(|seconds| seconds.0);
        let written = [
            ("prompt", json!(text(&file.prompt))),
            ("score", json!(score)),
            ("max_iters", json!(file.max_iters.get().map(|count| count.0))),
            ("keep_best", json!(file.keep_best.get())),
            ("model", json!(text(&file.model))),
            ("thinking", json!(file.thinking.get())),
            ("timeout", json!(timeout)),
        ];
        Some(Judge {
            template: Template::parse(&prompt?.0, |word| (word == "out").then_some(Part::Out)),
            model,
            score,
            keep_best: file.keep_best.cloned().unwrap_or(false),
            timeout: timeout.unwrap_or(TIMEOUT_SECONDS),
            written: written.into_iter().filter(|(_, value)| !value.is_null()).collect(),
        })
    }

    fn qa(&mut self, file: &QaFile, span: Span) -> Qa {
        let prompt = file.prompt.require("prompt", "`qa`", span, self.report).map_or("", |prompt| &prompt.0);
        Qa {
            template: Template::parse(prompt, |word| (word == "artifacts").then_some(Part::Artifacts)),
            model: self.model(&file.r#use, &file.model, &file.thinking, &file.tools, span),
            timeout: file.timeout.get().map_or(TIMEOUT_SECONDS, |seconds| seconds.0),
        }
    }

    fn model(
        &mut self,
        agent: &Field<Text>,
        name: &Field<Text>,
        thinking: &Field<Thinking>,
        tools: &Field<Text>,
        span: Span,
    ) -> Model {
        self.check_agent(agent);
        // The workflow's model was chosen for another CLI than the one that this agent runs on.
        let top = Some(self.file).filter(|_| !agent.is_given());
        let model = Model {
            agent: text(agent).or_else(|| text(&top?.r#use)),
            name: text(name).or_else(|| text(&top?.model)),
            thinking: thinking.cloned().or_else(|| top?.thinking.cloned()),
            tools: text(tools),
        };
        if self.folder.is_none() && model.agent.is_none() {
            self.report
                .error(span, "every prompt, judge and QA of a plan must `use` an agent from the roster")
                .hint(format!("the roster is: {}", self.roster.unwrap_or_default().join(", ")));
        } else {
            advice::on_model(&model, tools.span(), span, self.report);
        }
        model
    }

    fn check_agent(&mut self, agent: &Field<Text>) {
        if let (Some(Text(name)), Some(roster)) = (agent.get(), self.roster)
            && !roster.contains(name)
        {
            self.report.unknown(agent.span(), "agent", name, roster.iter().map(String::as_str));
        }
    }

    /// The step's dependencies and its `when`.
    fn links(&mut self, at: usize, file: &StepFile, work: &Work) -> (Vec<Need>, Option<Guard>) {
        self.check_distinct("needs", file.needs.items());
        let listed: Vec<_> = file.needs.items().filter_map(|(id, span)| self.earlier(&id.0, at, span)).collect();
        let from = file.from.get().and_then(|id| self.earlier(&id.0, at, file.from.span()));
        let mut needs: Vec<_> = listed.iter().copied().chain(from).collect();
        if let Work::Prompt(prompt) = work {
            needs.extend(prompt.template.steps());
        }
        let above = at.checked_sub(1).filter(|_| !file.needs.is_given()).map(|step| Need { step, implicit: true });
        let mut needs: Vec<_> = needs.into_iter().map(|step| Need { step, implicit: false }).chain(above).collect();
        needs.sort_unstable();
        needs.dedup_by_key(|need| need.step);

        let source = match (from, &listed[..], &needs[..]) {
            (Some(step), ..) | (_, &[step], _) | (.., &[Need { step, .. }]) => Some(step),
            _ => None,
        };
        let condition = file.when.get().and_then(|when| Condition::read(when, file.when.span(), self.report));
        (needs, condition.map(|condition| Guard { source, condition }))
    }

    /// The index of the step `id`, which must come before the step at `at`. That also rules out cycles.
    fn earlier(&mut self, id: &str, at: usize, span: Span) -> Option<usize> {
        match self.places.get(id) {
            Some(&place) if place < at => return Some(place),
            Some(&place) if place == at => {
                self.report.error(span, format!("step `{id}` cannot depend on itself"));
            }
            Some(_) => self
                .report
                .error(span, format!("step `{id}` is listed later"))
                .hint("list a step before the steps that depend on it"),
            None => {
                let earlier = self.file.steps.items().take(at).filter_map(|(step, _)| Some(&*step.id.get()?.0));
                self.report.unknown(span, "step", id, earlier);
            }
        }
        None
    }

    fn check_list<T: Eq + Hash>(&mut self, key: &str, list: Option<&Vec<Field<T>>>, span: Span) {
        if list.is_some_and(Vec::is_empty) {
            self.report.error(span, format!("`{key}` must list at least one item"));
        }
        self.check_distinct(key, list.into_iter().flatten().filter_map(|item| Some((item.get()?, item.span()))));
    }

    fn check_distinct<T: Eq + Hash>(&mut self, key: &str, items: impl Iterator<Item = (T, Span)>) {
        let mut seen = HashSet::new();
        for (item, span) in items {
            if !seen.insert(item) {
                self.report.error(span, format!("`{key}` lists this twice"));
            }
        }
    }
}

/// The first line that says something.
fn derived_why(work: &Work) -> String {
    const SHOWN_CHARS: usize = 72;
    let (verb, source) = match work {
        Work::Command { script, .. } => ("Run", script),
        Work::Prompt(prompt) => ("Ask", &prompt.template.source),
    };
    let is_preamble = |line: &str| line.is_empty() || line.starts_with("#!") || line.starts_with("set -");
    let line = one_line(source.lines().map(str::trim).find(|line| !is_preamble(line)).unwrap_or(source));
    match line.char_indices().nth(SHOWN_CHARS) {
        Some((end, _)) => format!("{verb}: {}…", &line[..end]),
        None => format!("{verb}: {line}"),
    }
}

fn one_line(text: &str) -> String {
    let words = text.split(|letter: char| letter.is_whitespace() || letter.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
