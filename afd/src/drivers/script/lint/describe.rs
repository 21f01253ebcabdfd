//! What a script needs and which steps it may ask for, from the code that `workflow()` can reach.

use std::collections::HashSet;

use starlark::{
    codemap::Span,
    environment::FrozenModule,
    syntax::AstModule,
    values::{UnpackValue, list_or_tuple::UnpackListOrTuple},
};
use starlark_syntax::syntax::{
    ast::{AstExpr, BinOp, Expr, Parameter, Stmt},
    top_level_stmts::top_level_stmts,
};

use super::{
    Findings, args,
    scopes::{Binding, RunCall, ScopeId, Scopes, identifier, literal},
};
use crate::{
    config::Severity,
    drivers::{
        Edge, Node, Outline,
        ids::{EITHER, Ids, WILDCARD},
    },
    record::StepKind,
};

pub fn describe(
    file: &str,
    ast: &AstModule,
    scopes: &Scopes,
    module: Option<&FrozenModule>,
    roster: &[String],
    findings: &mut Findings,
) -> Outline {
    let mut outline = Outline { description: description(ast), args: args::read(scopes), ..Outline::default() };
    let Some(top_level) = scopes.top_level(file) else { return outline };
    let settings = Settings { file, scopes, top_level, module };
    outline.agents = settings.agents(roster, findings);
    outline.needs_workspace = settings.flag("WORKSPACE", findings).unwrap_or(true);

    let mut reached = Vec::new();
    let entry = entry_point(file, scopes, top_level, findings);
    entry.into_iter().for_each(|entry| reach(scopes, entry, &mut HashSet::from([entry]), &mut reached));
    let mut steps = Steps::default();
    let mut has_verdict = false;
    for (scope, expr) in reached {
        let reads_test = scopes.workspace_field(scope, expr) == Some("test");
        outline.needs_test |= reads_test;
        outline.needs_input |= scopes.run_field(scope, expr) == Some("input");
        has_verdict |= scopes.run_field(scope, expr) == Some("verdict");
        let Some(call) = scopes.run_call(scope, expr) else { continue };
        let at = scopes.all[scope].file;
        if !outline.needs_workspace && ["commit", "capture", "adopt"].contains(&call.function) {
            let message = format!("run.{}() needs a workspace", call.function);
            findings.error(at, expr.span, message, "remove `WORKSPACE = False`");
        }
        let agent = call.at(1, "agent").filter(|_| call.function == "agent");
        if let Some((_, name)) = agent.and_then(|agent| args::look_up(scopes, scope, scopes.only_value(scope, agent))) {
            outline.args.agents.insert(name.to_owned());
        }
        if let Some((agent, span)) = agent.and_then(|agent| Some((literal(agent)?, agent.span))) {
            findings.expect_agent(at, span, agent, roster);
            if !outline.agents.iter().any(|known| known == agent) {
                outline.agents.push(agent.to_owned());
            }
        }
        steps.add(&call, &|expr| sketch(scopes.only_value(scope, expr)));
    }
    if let Some(function) = entry.and_then(|entry| scopes.all[entry].function).filter(|_| !has_verdict) {
        let hint = Some("end it with `return run.verdict(ok, \"what had to hold\")`".to_owned());
        let message = "workflow() gives no verdict, so every run would fail";
        findings.add(Severity::Advice, file, function.name.span, message, hint);
    }
    outline.needs_input = settings.flag("INPUT", findings).unwrap_or(outline.needs_input);
    outline.needs_test = settings.flag("TEST", findings).unwrap_or(outline.needs_test && outline.needs_workspace);
    Outline { nodes: steps.nodes, edges: steps.edges, ..outline }
}

/// The first paragraph of the docstring, on one line.
fn description(ast: &AstModule) -> String {
    let first = top_level_stmts(ast.statement()).into_iter().next();
    let text = first.and_then(|first| if let Stmt::Expression(expr) = &first.node { literal(expr) } else { None });
    let lines = text.unwrap_or_default().trim().lines().map(str::trim);
    lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}

fn entry_point(file: &str, scopes: &Scopes, top_level: ScopeId, findings: &mut Findings) -> Option<ScopeId> {
    if scopes.lookup(top_level, "workflow").1.is_empty() {
        let hint = "a script's work starts in `def workflow(run):`";
        findings.error(file, Span::default(), "there is no function `workflow`", hint);
    }
    let entry = scopes.function(top_level, "workflow")?;
    let function = scopes.all[entry].function?;
    let required = function.params.iter().filter(|each| matches!(each.node, Parameter::Normal(_, _, None))).count();
    if function.params.is_empty() || required > 1 {
        let (file, at) = (scopes.all[entry].file, function.signature_span());
        findings.error(file, at, "workflow() takes one argument", "write `def workflow(run):`");
    }
    Some(entry)
}

/// The expressions of a function, with those of each function that it names in the place of the first mention.
fn reach<'a>(scopes: &Scopes<'a>, scope: ScopeId, seen: &mut HashSet<ScopeId>, out: &mut Vec<(ScopeId, &'a AstExpr)>) {
    for expr in &scopes.all[scope].expressions {
        out.push((scope, expr));
        if let Some(function) = identifier(expr).and_then(|name| scopes.function(scope, name))
            && seen.insert(function)
        {
            reach(scopes, function, seen, out);
        }
    }
}

/// The constants at the top of the entry file.
struct Settings<'s, 'a> {
    file: &'s str,
    scopes: &'s Scopes<'a>,
    top_level: ScopeId,
    /// `None` if the file has mistakes. Then only literals are read.
    module: Option<&'s FrozenModule>,
}

impl<'a> Settings<'_, 'a> {
    fn source(&self, name: &str) -> Option<&'a AstExpr> {
        let mut bindings = self.scopes.lookup(self.top_level, name).1.iter();
        bindings.find_map(|binding| if let Binding::Value(_, value) = binding { Some(*value) } else { None })
    }

    fn flag(&self, name: &str, findings: &mut Findings) -> Option<bool> {
        let source = self.source(name)?;
        let Some(module) = self.module else { return identifier(source).map(|word| word != "False") };
        let flag = module.get(name).ok()?.value().unpack_bool();
        // A script may well keep a command in a constant called TEST, but a workspace's name here would be ignored.
        if flag.is_none() && name == "WORKSPACE" {
            findings.error(self.file, source.span, "`WORKSPACE` must be True or False", "`-w` names a run's workspace");
        }
        flag
    }

    fn agents(&self, roster: &[String], findings: &mut Findings) -> Vec<String> {
        let Some(source) = self.source("AGENTS") else { return Vec::new() };
        let mut written: Vec<(&str, Span)> = Vec::new();
        source.visit_expr(|item| written.extend(literal(item).map(|name| (name, item.span))));
        let agents = match self.module.and_then(|module| module.get("AGENTS").ok()) {
            None => written.iter().map(|(name, _)| (*name).to_owned()).collect(),
            Some(value) => UnpackListOrTuple::<String>::unpack_value_opt(value.value()).map_or_else(
                || {
                    let hint = "write `AGENTS = [\"engineer\"]`";
                    findings.error(self.file, source.span, "`AGENTS` must be a list of names", hint);
                    Vec::new()
                },
                |names| names.items,
            ),
        };
        for agent in &agents {
            let at = written.iter().find(|(name, _)| name == agent).map_or(source.span, |(_, at)| *at);
            findings.expect_agent(self.file, at, agent, roster);
        }
        agents
    }
}

#[derive(Default)]
struct Steps {
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    ids: Ids,
    before: Vec<String>,
    group: Vec<String>,
}

impl Steps {
    fn add<'a>(&mut self, call: &RunCall<'a>, sketch: &dyn Fn(&'a AstExpr) -> String) {
        if StepKind::ALL.iter().any(|kind| kind.name() == call.function) {
            self.add_node(call, sketch);
        }
        if call.named("wait").and_then(identifier) != Some("False") && !self.group.is_empty() {
            self.before = std::mem::take(&mut self.group);
        }
    }

    fn add_node<'a>(&mut self, call: &RunCall<'a>, sketch: &dyn Fn(&'a AstExpr) -> String) {
        let id = self.ids.next(&call.at(0, "name").map_or(WILDCARD.into(), sketch));
        let (agent, detail) = match call.function {
            "agent" => (call.at(1, "agent"), call.named("prompt")),
            "command" => (None, call.at(1, "cmd")),
            "question" => (None, call.at(1, "text")),
            "child" => (None, call.at(1, "workflow").or(call.named("graph"))),
            _ => (None, None),
        };
        // Text is shown with its holes, and a list as it is written. What only a run can tell is left out.
        let known = |expr| Some(sketch(expr)).filter(|text| text.chars().any(|letter| letter != WILDCARD));
        let source = |expr: &'a AstExpr| match &expr.node {
            Expr::List(_) | Expr::Dot(..) => Some(expr.node.to_string()),
            _ => known(expr),
        };
        let why = |expr: &'a AstExpr| match &expr.node {
            Expr::If(parts) => [sketch(&parts.1), sketch(&parts.2)].join(EITHER),
            _ => sketch(expr),
        };
        self.edges.extend(self.before.iter().map(|before| Edge {
            source: before.clone(),
            target: id.clone(),
            implicit: true,
            ..Edge::default()
        }));
        self.group.push(id.clone());
        self.nodes.push(Node {
            id,
            kind: call.function.to_owned(),
            why: call.named("why").map(why).unwrap_or_default(),
            needs: self.before.clone(),
            agent: agent.map(sketch).filter(|agent| !agent.contains(WILDCARD)),
            detail: detail.and_then(source).unwrap_or_default(),
            ..Node::default()
        });
    }
}

/// A string with a wildcard for each part that is computed.
fn sketch(expr: &AstExpr) -> String {
    let filled = |format: &str, holes: &[&str]| {
        holes.iter().fold(format.to_owned(), |text, hole| text.replace(hole, &WILDCARD.to_string()))
    };
    match &expr.node {
        Expr::Op(left, BinOp::Add, right) => sketch(left) + &sketch(right),
        Expr::Op(format, BinOp::Percent, _) => filled(&sketch(format), &["%s", "%d", "%r"]),
        Expr::Call(function, _) => match &function.node {
            Expr::Dot(format, method) if method.node == "format" => filled(&sketch(format), &["{}", "{!r}"]),
            _ => WILDCARD.into(),
        },
        Expr::FString(text) => filled(&text.format, &["{}", "{!r}"]),
        _ => literal(expr).map_or(WILDCARD.into(), str::to_owned),
    }
}
