//! Finds a shell command that is put together from values, where a quote or `$(...)` in one would run as code.

use std::collections::HashSet;

use starlark_syntax::syntax::ast::{AstExpr, BinOp, Expr};

use super::scopes::{Binding, RETURNED, ScopeId, Scopes, attribute, identifier, literal};

const SHELLS: [&str; 4] = ["sh", "bash", "zsh", "dash"];

/// Whether the command `cmd`, a string or a shell's argv, has values in its text.
pub fn is_assembled<'a>(scopes: &Scopes<'a>, scope: ScopeId, cmd: &'a AstExpr) -> bool {
    Search::new(scopes).assembled(scope, cmd)
}

/// Answers one question. It follows each variable once, so circles end.
struct Search<'s, 'a> {
    scopes: &'s Scopes<'a>,
    followed: HashSet<(ScopeId, &'a str)>,
}

impl<'s, 'a> Search<'s, 'a> {
    fn new(scopes: &'s Scopes<'a>) -> Self {
        Self { scopes, followed: HashSet::new() }
    }

    fn afresh(&self) -> Self {
        Self::new(self.scopes)
    }

    /// What a variable, or a call of one of the script's functions, may be. Nothing, if it has been followed already.
    fn follow(&mut self, scope: ScopeId, expr: &'a AstExpr) -> Option<&'s [Binding<'a>]> {
        let (scope, name) = match &expr.node {
            Expr::Call(callee, _) => (self.scopes.function(scope, identifier(callee)?)?, RETURNED),
            _ => (scope, identifier(expr)?),
        };
        let (mut owner, mut bindings) = self.scopes.lookup(scope, name);
        if let [Binding::Loaded(file, name)] = *bindings {
            (owner, bindings) = self.scopes.lookup(file, name);
        }
        Some(if self.followed.insert((owner, name)) { bindings } else { &[] })
    }

    fn assembled(&mut self, scope: ScopeId, expr: &'a AstExpr) -> bool {
        if let Some(bindings) = self.follow(scope, expr) {
            let is_text = self.afresh().text(scope, expr);
            return bindings.iter().any(|binding| match *binding {
                Binding::Value(scope, value) => self.assembled(scope, value),
                Binding::Part(scope, part) => is_text && !self.afresh().fixed(scope, part),
                _ => false,
            });
        }
        match &expr.node {
            Expr::If(parts) => self.assembled(scope, &parts.1) || self.assembled(scope, &parts.2),
            Expr::Op(left, BinOp::Or | BinOp::And, right) => {
                self.assembled(scope, left) || self.assembled(scope, right)
            }
            Expr::List(words) | Expr::Tuple(words) => shell_text(words).is_some_and(|text| self.assembled(scope, text)),
            _ => self.afresh().text(scope, expr) && !self.afresh().fixed(scope, expr),
        }
    }

    /// Whether it is seen to be a string, since `+` joins argv lists too.
    fn text(&mut self, scope: ScopeId, expr: &'a AstExpr) -> bool {
        if let Some(bindings) = self.follow(scope, expr) {
            return bindings
                .iter()
                .any(|each| matches!(*each, Binding::Value(scope, value) if self.text(scope, value)));
        }
        match &expr.node {
            Expr::FString(_) | Expr::Op(_, BinOp::Percent, _) => true,
            Expr::Op(left, BinOp::Add, right) => self.text(scope, left) || self.text(scope, right),
            Expr::Call(callee, _) => matches!(attribute(callee), Some((_, "format" | "join" | "replace"))),
            _ => literal(expr).is_some() || self.is_configured(scope, expr),
        }
    }

    /// Whether it is made only of numbers, and of what the script's author or the config wrote.
    fn fixed(&mut self, scope: ScopeId, expr: &'a AstExpr) -> bool {
        if let Some(bindings) = self.follow(scope, expr) {
            let is_unknown = !bindings.is_empty() && bindings.iter().all(|each| matches!(each, Binding::Parameter));
            return !is_unknown
                && bindings.iter().all(|binding| match *binding {
                    Binding::Value(scope, value) | Binding::Part(scope, value) => self.fixed(scope, value),
                    _ => true,
                });
        }
        match &expr.node {
            Expr::If(parts) => self.fixed(scope, &parts.1) && self.fixed(scope, &parts.2),
            Expr::Index(parts) => self.fixed(scope, &parts.0),
            Expr::Call(callee, _) if matches!(identifier(callee), Some("range" | "len" | "int")) => true,
            Expr::Dot(_, name) if name.node == "exit_code" => true,
            _ if self.is_configured(scope, expr) => true,
            _ if matches!(self.scopes.run_field(scope, expr), Some("id" | "round")) => true,
            _ => {
                let mut all = true;
                expr.visit_expr(|part| all &= self.fixed(scope, part));
                all
            }
        }
    }

    fn is_configured(&self, scope: ScopeId, expr: &'a AstExpr) -> bool {
        matches!(self.scopes.workspace_field(scope, expr), Some("test" | "setup"))
    }
}

/// The `text` of `["bash", "-c", text, ...]`.
fn shell_text(words: &[AstExpr]) -> Option<&AstExpr> {
    literal(words.first()?)?.rsplit('/').next().filter(|program| SHELLS.contains(program))?;
    let is_command_flag = |word: &str| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
    words.get(words.iter().position(|word| literal(word).is_some_and(is_command_flag))? + 1)
}
