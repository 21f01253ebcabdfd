//! Helping a person write workflows: listing, checking, drawing, creating, editing and testing them.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
};

use af_proto::{self as proto, graph_request::Source};

use super::{Supervisor, prepare, refusals, view, workplace};
use crate::{
    config::{self, Config, Context, Error, Result, values},
    drivers::{self, Outline, PastStep, graph, rehearsal},
    record::{Workflow, WorkflowKind},
    step::SETUP_STEP,
};

impl Supervisor {
    fn everyone(&self) -> Vec<String> {
        self.config.last_good().agents().map(|agent| agent.name.clone()).collect()
    }

    fn workflow(&self, name: &str, shell: Option<&proto::Shell>) -> Result<Workflow> {
        drivers::find(&self.places, name, view::cwd(shell).unwrap_or(&self.places.config_dir))
    }

    pub fn workflows(&self) -> Result<proto::WorkflowsReply> {
        let agents = self.everyone();
        let describe = |listed: drivers::Listed| {
            let outline = listed.workflow.and_then(|workflow| drivers::outline(&workflow, &agents));
            let first_error =
                |outline: &Outline| outline.diagnostics.iter().find(|it| it.is_error()).map(|it| it.message.clone());
            let problem = outline.as_ref().map_or_else(|error| Some(error.message.clone()), first_error);
            let Outline { description, agents, needs_workspace, .. } = outline.unwrap_or_default();
            let (name, kind, path) =
                (listed.name, listed.kind.name().into(), listed.path.map(|path| path.display().to_string()));
            proto::WorkflowInfo { name, kind, description, path, agents, needs_workspace, problem }
        };
        let workflows = drivers::list(&self.places).into_iter().map(describe).collect();
        let workspaces = self.config.last_good().workspaces().map(|workspace| workspace.name.clone()).collect();
        Ok(proto::WorkflowsReply { workflows, workspaces, agents })
    }

    pub fn validate(&self, request: &proto::ValidateRequest) -> Result<proto::ValidateReply> {
        let config = self.config.last_good();
        let check = |name: &str, kind: WorkflowKind, workflow: Result<Workflow>| {
            let (named, cwd) = (request.workspace.as_deref(), view::cwd(request.shell.as_ref()));
            let outline = workflow.and_then(|workflow| prepare::outline_in(&workflow, &config, named, cwd));
            validated(name, kind.name(), outline.map(|(outline, _)| outline), request.strict)
        };
        let mut files = Vec::new();
        let loaded = self.config.current().map(|_| Outline::default());
        if request.workflow.is_empty() || loaded.is_err() {
            files.push(validated("config.yaml", "config", loaded, false));
        }
        if request.workflow.is_empty() {
            // A built-in workflow that this workspace's roster cannot run is no mistake of the user's.
            let own = drivers::list(&self.places).into_iter().filter(|listed| listed.path.is_some());
            files.extend(own.map(|listed| check(&listed.name, listed.kind, listed.workflow)));
        } else {
            let workflow = self.workflow(&request.workflow, request.shell.as_ref())?;
            files.push(check(&workflow.name.clone(), workflow.kind, Ok(workflow)));
        }
        Ok(proto::ValidateReply { ok: files.iter().all(|file| file.ok), files })
    }

    pub fn graph(&self, request: &proto::GraphRequest) -> Result<proto::GraphReply> {
        let mut roster = self.everyone();
        let workflow = match &request.source {
            Some(Source::Workflow(name)) => self.workflow(name, request.shell.as_ref())?,
            Some(Source::Text(text)) => Workflow::single("plan", WorkflowKind::Graph, "steps.yaml", text.clone()),
            Some(Source::Run(name)) => {
                let frozen = self.bundle(self.find(name)?.id()).frozen()?;
                roster.extend(frozen.settings.agents.into_keys());
                frozen.workflow
            }
            None => return Err(Error::invalid("name a workflow to draw")),
        };
        let outline = drivers::outline(&workflow, &roster)?;
        refusals::refuse_errors(&workflow, &outline, false)?;
        let node = |drivers::Node { id, kind, why, needs, when, gate, agent, detail }| proto::Node {
            id,
            kind,
            why,
            needs,
            when,
            gate,
            agent,
            detail,
        };
        let edge = |drivers::Edge { source, target, implicit, conditional, label }| proto::Edge {
            id: format!("{source}->{target}"),
            source,
            target,
            implicit,
            conditional,
            label,
        };
        Ok(proto::GraphReply {
            workflow: workflow.name,
            kind: workflow.kind.name().into(),
            nodes: outline.nodes.into_iter().map(node).collect(),
            edges: outline.edges.into_iter().map(edge).collect(),
        })
    }

    pub fn schema(&self, name: &str) -> Result<proto::SchemaReply> {
        let schema = match name.trim_end_matches(".yaml") {
            "steps" => graph::json_schema(),
            "config" => Config::json_schema(),
            _ => return Err(Error::invalid(format!("there is no schema `{name}`")).hint("ask for `steps` or `config`")),
        };
        Ok(proto::SchemaReply { json: format!("{schema:#}") })
    }

    pub fn create_workflow(&self, request: &proto::CreateRequest) -> Result<proto::FileReply> {
        let name = checked_name(&request.name)?;
        let dir = request.dir.as_ref().map(|dir| view::cwd(request.shell.as_ref()).unwrap_or(Path::new("/")).join(dir));
        if dir.is_none() {
            self.check_free(name)?;
        }
        if request.template == "script" {
            return write_new(
                dir.unwrap_or_else(|| self.places.workflows()).join(format!("{name}.star")),
                drivers::script::TEMPLATE,
            );
        }
        let text = graph::template(name, &request.template, request.model.as_deref())?;
        write_new(dir.unwrap_or_else(|| self.places.workflows().join(name)).join("steps.yaml"), &text)
    }

    pub fn configure(&self, request: &proto::ConfigureRequest) -> Result<proto::ConfigureReply> {
        let mut workflow = self.workflow(&request.workflow, request.shell.as_ref())?;
        let Some(path) = workflow.source.clone().filter(|_| workflow.kind == WorkflowKind::Graph) else {
            return Err(Error::invalid(format!("`{}` is a script, and only a graph has keys to set", workflow.name))
                .hint("edit its file"));
        };
        let (text, changed) = graph::configure(&workflow, &request.step, &request.set)?;
        workflow.files.insert(workflow.entry.clone(), text);
        let outline = drivers::outline(&workflow, &self.everyone())?;
        refusals::refuse_errors(&workflow, &outline, false).map_err(|error| error.about("the edit was not saved"))?;
        config::text::write(&path, workflow.text())?;
        let validation = Some(validated(&workflow.name, "graph", Ok(outline), false));
        Ok(proto::ConfigureReply { path: path.display().to_string(), id: request.step.clone(), changed, validation })
    }

    /// Keeps the last plan that a run put to a person.
    pub fn save_plan(&self, run: &str, name: &str) -> Result<proto::FileReply> {
        let (name, run) = (checked_name(name)?, self.find(run)?);
        let steps = self.mirror.read_now(|db| db.steps(run.id(), 0))?;
        let plan = steps.into_iter().rev().find_map(|step| step.question?.plan).ok_or_else(|| {
            Error::not_found(format!("run {} proposed no plan", run.id())).hint("`afctl run plan_graph TASK` makes one")
        })?;
        self.check_free(name)?;
        write_new(self.places.workflows().join(name).join("steps.yaml"), &plan)
    }

    /// A script and a graph of one name are different files, but one would hide the other.
    fn check_free(&self, name: &str) -> Result<()> {
        let listed = drivers::list(&self.places).into_iter().find(|listed| listed.name == name);
        listed.and_then(|listed| listed.path).map_or(Ok(()), |path| Err(taken(&path)))
    }

    pub fn test_workflows(&self, request: &proto::TestWorkflowRequest) -> Result<proto::TestWorkflowReply> {
        let roster = self.everyone();
        let mut workflows = Vec::new();
        if request.workflow.is_empty() {
            for listed in drivers::list(&self.places) {
                workflows.extend(rehearsal::test(&self.places, &listed.workflow?, &roster)?);
            }
        } else {
            let workflow = self.workflow(&request.workflow, request.shell.as_ref())?;
            let untested = || Error::not_found(format!("`{}` has no test file beside it", workflow.name));
            workflows.push(
                rehearsal::test(&self.places, &workflow, &roster)?
                    .ok_or_else(|| untested().hint("`afctl test --from RUN` writes one"))?,
            );
        }
        Ok(proto::TestWorkflowReply {
            ok: workflows.iter().flat_map(|tests| &tests.cases).all(|case| case.ok),
            workflows,
        })
    }

    /// Writes a test case from a run's first round.
    pub fn record_test(&self, name: &str) -> Result<proto::FileReply> {
        let run = self.find(name)?;
        if !run.status.is_settled() {
            return Err(Error::conflict(format!(
                "run {} is {}, and a test needs one that has ended",
                run.id(),
                run.status
            )));
        }
        let bundle = self.bundle(run.id());
        let (frozen, mut passed) = (bundle.frozen()?, false);
        let (state, _) = bundle.fold(|_, state| {
            if state.run.round() == 1 && state.run.ended == Some(state.run.updated) {
                passed = state.run.status.has_passed();
            }
            Ok(())
        })?;
        let mut steps = Vec::new();
        for step in state.steps.values().filter(|step| step.round == 1 && step.id() != SETUP_STEP) {
            steps.extend(bundle.result(step)?.map(|result| PastStep {
                heading: step.heading.clone(),
                round: 1,
                result,
            }));
        }
        let context = workplace::context(&bundle, &state, &frozen, 1)?;
        let path = rehearsal::record(&self.places, &frozen.workflow, &context, &steps, passed)?;
        Ok(proto::FileReply { path: path.display().to_string() })
    }
}

fn validated(name: &str, kind: &str, outline: Result<Outline>, strict: bool) -> proto::Validated {
    let mut file = proto::Validated { name: name.into(), kind: kind.into(), ..Default::default() };
    let diagnostics = match outline {
        Ok(outline) => {
            file.steps = (kind == "graph").then_some(outline.nodes.len() as u32);
            outline.diagnostics
        }
        Err(error) if error.diagnostics.is_empty() => {
            let (rendered, Error { message, hint, .. }) = (format!("error: {error}"), error);
            file.errors.push(proto::Diagnostic { file: name.into(), message, hint, rendered, ..Default::default() });
            Vec::new()
        }
        Err(error) => error.diagnostics,
    };
    for diagnostic in diagnostics {
        if diagnostic.is_error() { &mut file.errors } else { &mut file.advice }.push(view::diagnostic(diagnostic));
    }
    file.ok = file.errors.is_empty() && (!strict || file.advice.is_empty());
    file
}

fn checked_name(name: &str) -> Result<&str> {
    let invalid =
        || Error::invalid(format!("`{name}` cannot name a workflow")).hint("use letters, digits, `_` and `-`");
    values::is_name(name).then_some(name).ok_or_else(invalid)
}

fn taken(path: &Path) -> Error {
    Error::conflict(format!("{} exists already", path.display())).hint("choose another name")
}

fn write_new(path: PathBuf, text: &str) -> Result<proto::FileReply> {
    if path.exists() {
        return Err(taken(&path));
    }
    let created = fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| fs::File::create_new(&path));
    created.and_then(|mut file| file.write_all(text.as_bytes())).cannot_at("write", &path)?;
    Ok(proto::FileReply { path: path.display().to_string() })
}
