//! Parses and evaluates the frozen files of a workflow, and turns Starlark's errors into ours.

use std::{cell::RefCell, collections::HashMap, ops::Range};

use anyhow::anyhow;
use starlark::{
    PrintHandler,
    codemap::{FileSpan, Span},
    environment::{FrozenModule, Module},
    eval::{Evaluator, FileLoader},
    syntax::{AstModule, Dialect, DialectTypes},
};

use super::{Meter, globals};
use crate::{
    config::{Diagnostic, Severity},
    drivers::script::{files, wire::Fault},
    record::Workflow,
};

pub const DIALECT: Dialect = Dialect {
    enable_keyword_only_arguments: true,
    enable_positional_only_arguments: true,
    enable_top_level_stmt: true,
    enable_f_strings: true,
    enable_load_reexport: false,
    enable_types: DialectTypes::Enable,
    ..Dialect::Standard
};

/// Evaluates each file at most once. It never looks at the disk.
pub struct Modules<'a> {
    workflow: &'a Workflow,
    meter: &'a Meter,
    printer: &'a dyn PrintHandler,
    done: RefCell<HashMap<String, FrozenModule>>,
    /// The files being evaluated, each of which loads the next.
    open: RefCell<Vec<String>>,
}

impl<'a> Modules<'a> {
    pub fn new(workflow: &'a Workflow, meter: &'a Meter, printer: &'a dyn PrintHandler) -> Self {
        Self { workflow, meter, printer, done: RefCell::default(), open: RefCell::default() }
    }

    pub fn entry(&self) -> starlark::Result<FrozenModule> {
        self.load(&self.workflow.entry)
    }

    /// An evaluator that the meter can stop.
    pub fn evaluator<'v, 'e>(&'a self, module: &'a Module<'v>) -> Evaluator<'v, 'a, 'e> {
        let mut eval = Evaluator::new(module);
        eval.set_loader(self);
        eval.set_print_handler(self.printer);
        eval.set_check_cancelled(Box::new(|| self.meter.should_stop(module.heap().allocated_bytes())));
        eval
    }

    fn evaluate(&self, key: &str, text: &str) -> starlark::Result<FrozenModule> {
        let ast = AstModule::parse(&files::shown(self.workflow, key), text.to_owned(), &DIALECT)?;
        Module::with_temp_heap(|module| {
            self.evaluator(&module).eval_module(ast, globals())?;
            Ok(module.freeze()?)
        })
    }
}

impl FileLoader for Modules<'_> {
    fn load(&self, target: &str) -> starlark::Result<FrozenModule> {
        let refuse = |problem: String| starlark::Error::new_other(anyhow!(problem));
        let key = files::resolve(self.open.borrow().last().map_or("", String::as_str), target).map_err(refuse)?;
        if let Some(module) = self.done.borrow().get(&key) {
            return Ok(module.clone());
        }
        if self.open.borrow().contains(&key) {
            let circle = self.open.borrow().join(" loads ");
            return Err(refuse(format!("files load each other in a circle: {circle} loads {key}")));
        }
        let text = self.workflow.files.get(&key).ok_or_else(|| refuse(format!("there is no file `{key}` to load")))?;
        self.open.borrow_mut().push(key.clone());
        let module = self.evaluate(&key, text);
        self.open.borrow_mut().pop();
        module.inspect(|module| drop(self.done.borrow_mut().insert(key, module.clone())))
    }
}

pub fn bytes(span: Span) -> Range<usize> {
    span.begin().get() as usize..span.end().get() as usize
}

pub fn diagnostic(severity: Severity, at: &FileSpan, message: impl Into<String>, hint: Option<String>) -> Diagnostic {
    Diagnostic::new(severity, at.filename(), at.file.source(), bytes(at.span), message, hint)
}

/// Places `error` where it arose, and names the calls that led there.
pub fn fault(error: &starlark::Error, meter: &Meter) -> Fault {
    let message = meter.take_cause().unwrap_or_else(|| error.without_diagnostic().to_string());
    let Some(at) = error.span() else { return Fault::unplaced(message) };
    let calls = error.call_stack().frames.iter().rev().filter_map(|frame| frame.location.as_ref());
    let mut callers: Vec<String> =
        calls.filter(|call| *call != at).map(|call| call.resolve().begin_file_line().to_string()).collect();
    callers.dedup();
    let hint = (!callers.is_empty()).then(|| format!("called from {}", callers.join(", from ")));
    diagnostic(Severity::Error, at, message, hint).into()
}
