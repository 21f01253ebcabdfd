//! Finds a script's mistakes without running a step, and describes it. It runs in the evaluator.

mod args;
mod calls;
mod describe;
mod habits;
mod scopes;
mod shell;

use std::collections::{BTreeMap, HashMap, HashSet};

use starlark::{
    ErrorKind, PrintHandler,
    analysis::AstModuleLint,
    codemap::Span,
    syntax::AstModule,
    typing::{AstModuleTypecheck, Interface},
};

use self::scopes::Scopes;
use super::{
    files,
    interpreter::{
        Meter, globals,
        modules::{self, DIALECT, Modules},
    },
};
use crate::{
    config::{
        Diagnostic, Error, Result, Severity, suggest,
        yaml::{self, Report},
    },
    drivers::Outline,
    record::Workflow,
};

/// The type checker's findings that hold whatever it has inferred.
const CERTAIN: [&str; 3] = ["Missing required parameter", "Unexpected parameter", "Too many positional"];

/// What is wrong so far, in each file by its key.
struct Findings<'a>(BTreeMap<&'a str, Report<'a>>);

impl Findings<'_> {
    fn add(&mut self, severity: Severity, file: &str, at: Span, message: impl Into<String>, hint: Option<String>) {
        let bytes = modules::bytes(at);
        let Some(report) = self.0.get_mut(file) else { return };
        let note = report.add(severity, yaml::Span { start: bytes.start, end: bytes.end }, message);
        hint.into_iter().for_each(|hint| note.hint(hint));
    }

    fn error(&mut self, file: &str, at: Span, message: impl Into<String>, hint: impl Into<String>) {
        self.add(Severity::Error, file, at, message, Some(hint.into()));
    }

    /// Reports `typed` unless it is among the `known` names.
    fn expect_among(&mut self, file: &str, at: Span, what: &str, typed: &str, known: &[&str]) {
        if !known.contains(&typed) {
            self.error(file, at, format!("{what} `{typed}`"), suggest::hint(typed, known.iter().copied()));
        }
    }

    fn expect_agent(&mut self, file: &str, at: Span, agent: &str, roster: &[String]) {
        if let Err(error) = on_roster(agent, roster) {
            self.add(Severity::Error, file, at, error.message, error.hint);
        }
    }
}

pub fn on_roster(agent: &str, roster: &[String]) -> Result<()> {
    if roster.iter().any(|name| name == agent) {
        return Ok(());
    }
    let choices = suggest::hint(agent, roster.iter().map(String::as_str));
    Err(Error::invalid(format!("agent `{agent}` is not on the roster"))
        .hint(format!("config.yaml defines agents, and a workspace's `agents` admits them; {choices}")))
}

/// What `text` passes to `load()`. Nothing if it does not parse, which `outline` reports.
pub fn loads(text: &str) -> Vec<String> {
    let ast = AstModule::parse("", text.to_owned(), &DIALECT);
    ast.map(|ast| ast.loads().iter().map(|load| load.module_id.to_owned()).collect()).unwrap_or_default()
}

pub fn outline(workflow: &Workflow, roster: &[String], meter: &Meter) -> Outline {
    let shown: Vec<String> = workflow.files.keys().map(|key| files::shown(workflow, key)).collect();
    let reports = workflow.files.iter().zip(&shown).map(|((key, text), name)| (key.as_str(), Report::new(name, text)));
    let mut findings = Findings(reports.collect());

    let mut parsed = BTreeMap::new();
    for (key, text) in &workflow.files {
        match AstModule::parse(key, text.clone(), &DIALECT) {
            Ok(ast) => drop(parsed.insert(key.as_str(), ast)),
            Err(error) => habits::explain_syntax(key, text, &error, &mut findings),
        }
    }
    let mut interfaces = HashMap::new();
    for key in parsed.keys() {
        typecheck(key, &parsed, &mut interfaces, &mut findings);
    }
    let scopes = Scopes::new(&parsed);
    check_names(&parsed, &scopes, &mut findings);
    check_loads(workflow, &parsed, &scopes, &mut findings);
    calls::check(&scopes, &mut findings);

    // The top level computes the settings. With mistakes known, evaluating it would only repeat one of them.
    let is_sound = !findings.0.values().any(Report::has_errors);
    let evaluated = is_sound.then(|| Modules::new(workflow, meter, &Silence).entry()).transpose();
    let module = evaluated.as_ref().ok().and_then(Option::as_ref);
    let entry = workflow.entry.as_str();
    let described = parsed.get(entry).map(|ast| describe::describe(entry, ast, &scopes, module, roster, &mut findings));

    let mut diagnostics: Vec<Diagnostic> = findings.0.values().flat_map(Report::diagnostics).collect();
    if let Err(error) = evaluated {
        let fault = modules::fault(&error, meter);
        let name = files::shown(workflow, entry);
        let unplaced = || Diagnostic::new(Severity::Error, &name, workflow.text(), 0..0, &fault.message, None);
        diagnostics.push(fault.place.as_deref().cloned().unwrap_or_else(unplaced));
    }
    Outline { diagnostics, ..described.unwrap_or_default() }
}

struct Silence;

impl PrintHandler for Silence {
    fn println(&self, _: &str) -> starlark::Result<()> {
        Ok(())
    }
}

fn check_loads(workflow: &Workflow, parsed: &BTreeMap<&str, AstModule>, scopes: &Scopes, findings: &mut Findings) {
    for (key, ast) in parsed {
        for load in ast.loads() {
            let at = load.span.span;
            let target = match files::resolve(key, load.module_id) {
                Ok(target) => target,
                Err(problem) => {
                    findings.add(Severity::Error, key, at, problem, None);
                    continue;
                }
            };
            if !workflow.files.contains_key(&target) {
                let hint = format!("a path is relative to this file, unless it starts with `{}`", files::BUILT_IN);
                findings.error(key, at, format!("there is no file `{}` to load", load.module_id), hint);
            } else if let Some(defined) = scopes.top_level_names(&target) {
                let what = format!("`{}` does not define", load.module_id);
                load.symbols.values().for_each(|name| findings.expect_among(key, at, &what, name, &defined));
            }
        }
    }
}

fn check_names(parsed: &BTreeMap<&str, AstModule>, scopes: &Scopes, findings: &mut Findings) {
    let built_in: HashSet<String> = globals().iter().map(|(name, _)| name.to_owned()).collect();
    for (key, ast) in parsed {
        let mut known: Vec<&str> = scopes.names_in(key).chain(built_in.iter().map(String::as_str)).collect();
        known.sort_unstable();
        let undefined = ast.lint(Some(&built_in)).into_iter().filter(|lint| lint.short_name == "using-undefined");
        for at in undefined.map(|lint| lint.location) {
            let name = at.source_span();
            let guess = || suggest::closest(name, known.iter().copied().filter(|other| *other != name));
            let hint = habits::for_name(name).map(str::to_owned);
            let hint = hint.or_else(|| guess().map(|other| format!("did you mean `{other}`?")));
            findings.add(Severity::Error, key, at.span, format!("`{name}` is not defined"), hint);
        }
    }
}

/// Finds wrong calls of the script's own functions and Starlark's. Loaded files go first.
fn typecheck(
    key: &str,
    parsed: &BTreeMap<&str, AstModule>,
    done: &mut HashMap<String, Option<Interface>>,
    findings: &mut Findings,
) -> Option<Interface> {
    if let Some(interface) = done.get(key) {
        return interface.clone();
    }
    let ast = parsed.get(key)?;
    done.insert(key.to_owned(), None);
    let loads = ast.loads().into_iter().filter_map(|load| {
        let target = files::resolve(key, load.module_id).ok()?;
        Some((load.module_id.to_owned(), typecheck(&target, parsed, done, findings)?))
    });
    let loads = loads.collect();
    let (errors, _, interface, _) = ast.clone().typecheck(globals(), &loads);
    for error in errors.iter().filter(|error| !matches!(error.kind(), ErrorKind::Internal(_))) {
        let Some(at) = error.span() else { continue };
        let message = error.without_diagnostic().to_string();
        // Undefined names and unknown checks are reported elsewhere, with better hints.
        if !message.starts_with("Variable `") && !message.contains("type `namespace(artifacts_exist") {
            let is_certain = CERTAIN.iter().any(|start| message.starts_with(start));
            findings.add(if is_certain { Severity::Error } else { Severity::Advice }, key, at.span, message, None);
        }
    }
    done.insert(key.to_owned(), Some(interface.clone()));
    Some(interface)
}
