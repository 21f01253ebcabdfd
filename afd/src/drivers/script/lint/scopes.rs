//! What each name in a script may stand for. The order of statements plays no part.

use std::collections::{BTreeMap, HashMap};

use starlark::syntax::AstModule;
use starlark_syntax::syntax::{
    ast::{
        Argument, AssignTarget, AstArgument, AstAssignTarget, AstExpr, AstLiteral, AstNoPayload, AstStmt, Clause, DefP,
        Expr, Parameter, Stmt,
    },
    top_level_stmts::top_level_stmts,
    uniplate::Visit,
};

use crate::drivers::script::files;

/// No variable can have this name, so it stands for what a function returns.
pub const RETURNED: &str = "return";

/// A scope's place in [`Scopes`].
pub type ScopeId = usize;

#[derive(Clone, Copy)]
pub enum Binding<'a> {
    Value(ScopeId, &'a AstExpr),
    /// It is made in part of this, or is a part of it: `+=`, `append`, or a loop over it.
    Part(ScopeId, &'a AstExpr),
    /// The calls that can be seen add their arguments as values.
    Parameter,
    Function(ScopeId),
    Loaded(ScopeId, &'a str),
}

/// The top level of a file, or a function there with all that is nested in it.
pub struct Scope<'a> {
    pub file: &'a str,
    top_level: ScopeId,
    pub function: Option<&'a DefP<AstNoPayload>>,
    bindings: HashMap<&'a str, Vec<Binding<'a>>>,
    /// Every expression, in the order of evaluation.
    pub expressions: Vec<&'a AstExpr>,
    /// What it calls the run.
    run: Option<&'a str>,
}

pub struct Scopes<'a> {
    pub all: Vec<Scope<'a>>,
    top_levels: HashMap<&'a str, ScopeId>,
}

/// A call of one of `run`'s functions.
pub struct RunCall<'a> {
    pub function: &'a str,
    pub arguments: &'a [AstArgument],
}

impl<'a> RunCall<'a> {
    pub fn named(&self, name: &str) -> Option<&'a AstExpr> {
        self.arguments.iter().find(|argument| argument.name() == Some(name)).map(|argument| argument.expr())
    }

    /// An argument that may be given by its place.
    pub fn at(&self, place: usize, name: &str) -> Option<&'a AstExpr> {
        let placed = self.arguments.get(place).filter(|argument| matches!(argument.node, Argument::Positional(_)));
        placed.map(|argument| argument.expr()).or_else(|| self.named(name))
    }
}

pub fn literal(expr: &AstExpr) -> Option<&str> {
    match &expr.node {
        Expr::Literal(AstLiteral::String(text)) => Some(&text.node),
        _ => None,
    }
}

pub fn identifier(expr: &AstExpr) -> Option<&str> {
    match &expr.node {
        Expr::Identifier(name) => Some(&name.ident),
        _ => None,
    }
}

/// `owner.name`
pub fn attribute(expr: &AstExpr) -> Option<(&AstExpr, &str)> {
    match &expr.node {
        Expr::Dot(owner, name) => Some((owner, &name.node)),
        _ => None,
    }
}

impl<'a> Scopes<'a> {
    pub fn new(parsed: &'a BTreeMap<&'a str, AstModule>) -> Self {
        let top_levels = parsed.keys().enumerate().map(|(id, file)| (*file, id)).collect();
        let all = parsed.keys().enumerate().map(|(id, file)| Scope::new(file, id, None)).collect();
        let mut scopes = Self { all, top_levels };
        for (id, ast) in parsed.values().enumerate() {
            top_level_stmts(ast.statement()).into_iter().for_each(|statement| scopes.add_top_level(id, statement));
        }
        (0..scopes.all.len()).for_each(|id| scopes.bind_arguments(id));
        scopes
    }

    pub fn top_level(&self, file: &str) -> Option<ScopeId> {
        self.top_levels.get(file).copied()
    }

    pub fn top_level_names(&self, file: &str) -> Option<Vec<&'a str>> {
        let mut names: Vec<&str> = self.all[self.top_level(file)?].bindings.keys().copied().collect();
        names.sort_unstable();
        Some(names)
    }

    /// Every variable and function of a file.
    pub fn names_in(&self, file: &str) -> impl Iterator<Item = &'a str> {
        let scopes = self.all.iter().filter(move |scope| scope.file == file);
        scopes.flat_map(|scope| scope.bindings.keys().copied()).filter(|name| *name != RETURNED)
    }

    /// The scope that has `name` as `scope` sees it, and all that it is bound to there.
    pub fn lookup(&self, scope: ScopeId, name: &str) -> (ScopeId, &[Binding<'a>]) {
        let owner = if self.all[scope].bindings.contains_key(name) { scope } else { self.all[scope].top_level };
        (owner, self.all[owner].bindings.get(name).map_or(&[], Vec::as_slice))
    }

    /// The top-level function that `name` stands for, in this file or a loaded one.
    pub fn function(&self, scope: ScopeId, name: &str) -> Option<ScopeId> {
        let binding = match *self.lookup(scope, name).1.last()? {
            Binding::Loaded(file, name) => *self.lookup(file, name).1.last()?,
            own => own,
        };
        if let Binding::Function(function) = binding { Some(function) } else { None }
    }

    /// For a variable or a parameter that is only ever given one value, that value. Otherwise `expr` itself.
    pub fn only_value(&self, scope: ScopeId, expr: &'a AstExpr) -> &'a AstExpr {
        match identifier(expr).map(|name| self.lookup(scope, name).1) {
            Some([Binding::Value(_, value)] | [Binding::Parameter, Binding::Value(_, value)]) => value,
            _ => expr,
        }
    }

    /// The `name` of `run.name`.
    pub fn run_field(&self, scope: ScopeId, expr: &'a AstExpr) -> Option<&'a str> {
        attribute(expr)
            .filter(|(owner, _)| identifier(owner).is_some_and(|name| self.all[scope].run == Some(name)))
            .map(|(_, name)| name)
    }

    /// The `name` of `run.workspace.name`, also by way of a variable.
    pub fn workspace_field(&self, scope: ScopeId, expr: &'a AstExpr) -> Option<&'a str> {
        let (owner, name) = attribute(expr)?;
        let is_workspace = |binding: &Binding<'a>| matches!(*binding, Binding::Value(scope, value) if self.run_field(scope, value) == Some("workspace"));
        let bindings = identifier(owner).map_or(&[][..], |variable| self.lookup(scope, variable).1);
        (is_workspace(&Binding::Value(scope, owner)) || bindings.iter().any(is_workspace)).then_some(name)
    }

    pub fn run_call(&self, scope: ScopeId, expr: &'a AstExpr) -> Option<RunCall<'a>> {
        let Expr::Call(callee, call) = &expr.node else { return None };
        Some(RunCall { function: self.run_field(scope, callee)?, arguments: &call.args })
    }

    fn add_top_level(&mut self, id: ScopeId, statement: &'a AstStmt) {
        let file = self.all[id].file;
        match &statement.node {
            Stmt::Def(def) => {
                let function = self.all.len();
                self.all[id].bind(&def.name.ident, Binding::Function(function));
                let mut scope = Scope::new(file, id, Some(def));
                scope.bind_parameters(function, def.params.iter().map(|parameter| &parameter.node));
                scope.walk(function, Visit::Stmt(&def.body));
                let first = def.params.first().and_then(|first| first.ident()).filter(|_| def.name.ident == "workflow");
                let run = first.map_or("run", |first| &first.ident);
                let is_parameter = |binding: &Binding| matches!(binding, Binding::Parameter);
                scope.run = scope.bindings.get(run).filter(|all| all.iter().all(is_parameter)).map(|_| run);
                self.all.push(scope);
            }
            Stmt::Load(load) => {
                let target = files::resolve(file, &load.module).ok().and_then(|target| self.top_level(&target));
                for name in &load.args {
                    let binding = target.map_or(Binding::Parameter, |target| Binding::Loaded(target, &name.their.node));
                    self.all[id].bind(&name.local.ident, binding);
                }
            }
            _ => self.all[id].walk(id, Visit::Stmt(statement)),
        }
    }

    fn bind_arguments(&mut self, caller: ScopeId) {
        for expr in self.all[caller].expressions.clone() {
            let Expr::Call(callee, call) = &expr.node else { continue };
            let Some(function) = identifier(callee).and_then(|name| self.function(caller, name)) else { continue };
            let parameters = self.all[function].function.map_or(&[][..], |def| &def.params);
            for (place, argument) in call.args.iter().enumerate() {
                let parameter = match argument.name() {
                    Some(name) => parameters.iter().filter_map(|each| each.ident()).find(|each| each.ident == name),
                    None => parameters.get(place).and_then(|parameter| parameter.ident()),
                };
                if let Some(parameter) = parameter {
                    self.all[function].bind(&parameter.ident, Binding::Value(caller, argument.expr()));
                }
            }
        }
    }
}

impl<'a> Scope<'a> {
    fn new(file: &'a str, top_level: ScopeId, function: Option<&'a DefP<AstNoPayload>>) -> Self {
        Self { file, top_level, function, bindings: HashMap::new(), expressions: Vec::new(), run: None }
    }

    fn bind(&mut self, name: &'a str, binding: Binding<'a>) {
        self.bindings.entry(name).or_default().push(binding);
    }

    /// Adds to a variable of this scope, without making a global one local.
    fn extend(&mut self, variable: &'a AstExpr, part: Binding<'a>) {
        if let Some(bindings) = identifier(variable).and_then(|name| self.bindings.get_mut(name)) {
            bindings.push(part);
        }
    }

    fn bind_parameters(&mut self, id: ScopeId, parameters: impl Iterator<Item = &'a Parameter>) {
        for parameter in parameters {
            parameter.ident().into_iter().for_each(|name| self.bind(&name.ident, Binding::Parameter));
            if let Parameter::Normal(name, _, Some(default)) = parameter {
                self.bind(&name.ident, Binding::Value(id, default));
            }
        }
    }

    fn bind_parts(&mut self, id: ScopeId, target: &'a AstAssignTarget, whole: &'a AstExpr) {
        match &target.node {
            AssignTarget::Index(indexed) => self.extend(&indexed.0, Binding::Part(id, whole)),
            _ => target.visit_lvalue(|name| self.bind(&name.ident, Binding::Part(id, whole))),
        }
    }

    fn walk(&mut self, id: ScopeId, node: Visit<'a, AstNoPayload>) {
        node.visit_children(|child| self.walk(id, child));
        match node {
            Visit::Stmt(statement) => match &statement.node {
                Stmt::Assign(assign) => match &assign.lhs.node {
                    AssignTarget::Identifier(name) => self.bind(&name.ident, Binding::Value(id, &assign.rhs)),
                    _ => self.bind_parts(id, &assign.lhs, &assign.rhs),
                },
                Stmt::AssignModify(target, _, value) => self.bind_parts(id, target, value),
                Stmt::For(each) => self.bind_parts(id, &each.var, &each.over),
                Stmt::Return(Some(value)) => self.bind(RETURNED, Binding::Value(id, value)),
                Stmt::Def(def) => {
                    self.bind(&def.name.ident, Binding::Parameter);
                    self.bind_parameters(id, def.params.iter().map(|parameter| &parameter.node));
                }
                _ => {}
            },
            Visit::Expr(expr) => {
                self.expressions.push(expr);
                self.bind_within(id, expr);
            }
        }
    }

    fn bind_within(&mut self, id: ScopeId, expr: &'a AstExpr) {
        match &expr.node {
            Expr::ListComprehension(_, first, rest) | Expr::DictComprehension(_, first, rest) => {
                let rest =
                    rest.iter().filter_map(|clause| if let Clause::For(each) = clause { Some(each) } else { None });
                rest.chain([&**first]).for_each(|each| self.bind_parts(id, &each.var, &each.over));
            }
            Expr::Lambda(lambda) => self.bind_parameters(id, lambda.params.iter().map(|parameter| &parameter.node)),
            Expr::Call(callee, call) => {
                if let Some((list, "append" | "extend" | "insert" | "update")) = attribute(callee) {
                    call.args.iter().for_each(|argument| self.extend(list, Binding::Part(id, argument.expr())));
                }
            }
            _ => {}
        }
    }
}
