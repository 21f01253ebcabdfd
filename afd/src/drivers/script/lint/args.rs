//! Which of `run.args` a script reads. Where that is in doubt, it may read any.

use std::ptr;

use starlark_syntax::syntax::ast::{AstExpr, BinOp, Expr};

use super::scopes::{Binding, ScopeId, Scopes, attribute, identifier, literal};
use crate::drivers::Args;

pub fn read(scopes: &Scopes) -> Args {
    let all = || scopes.all.iter().enumerate().flat_map(|(id, it)| it.expressions.iter().map(move |expr| (id, *expr)));
    let mut args = Args::default();
    // The mentions of the dict that are accounted for: a look-up by name, or the value of a variable that is followed.
    let mut explained = Vec::new();
    for (scope, expr) in all() {
        if let Some((dict, name)) = look_up(scopes, scope, expr) {
            args.names.insert(name.to_owned());
            explained.push(dict);
        } else if identifier(expr).is_some() && is_args(scopes, scope, expr) {
            explained.push(scopes.only_value(scope, expr));
        }
    }
    args.is_open = all().any(|(scope, expr)| {
        let is_unexplained = is_args(scopes, scope, expr) && !explained.iter().any(|known| ptr::eq(*known, expr));
        is_unexplained || identifier(expr) == Some("getattr")
    });
    args
}

/// The dict and the name of `run.args["name"]`, `run.args.get("name")` or `"name" in run.args`.
pub fn look_up<'a>(scopes: &Scopes<'a>, scope: ScopeId, expr: &'a AstExpr) -> Option<(&'a AstExpr, &'a str)> {
    let (dict, key) = match &expr.node {
        Expr::Index(parts) => (&parts.0, &parts.1),
        Expr::Op(key, BinOp::In | BinOp::NotIn, dict) => (&**dict, &**key),
        Expr::Call(callee, call) => {
            (attribute(callee).filter(|(_, method)| *method == "get")?.0, call.args.first()?.expr())
        }
        _ => return None,
    };
    // Not every call of a function can be seen, so a parameter may be any name.
    let key = match identifier(key).map(|name| scopes.lookup(scope, name).1) {
        Some([Binding::Value(_, value)]) => value,
        _ => key,
    };
    Some((dict, literal(key)?)).filter(|_| is_args(scopes, scope, dict))
}

/// Whoever's field it is: a helper may call the run anything.
fn is_args<'a>(scopes: &Scopes<'a>, scope: ScopeId, expr: &'a AstExpr) -> bool {
    attribute(scopes.only_value(scope, expr)).is_some_and(|(_, field)| field == "args")
}
