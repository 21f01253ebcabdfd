//! Checks what a script reads from `run`, and its calls of `run`'s functions against their real signatures.

use starlark::{
    docs::{DocItem, DocMember, DocParam, DocParams},
    values::Value,
};
use starlark_syntax::syntax::ast::{Argument, AstExpr, AstLiteral, Expr};

use super::{
    Findings,
    scopes::{RunCall, ScopeId, Scopes, attribute, identifier, literal},
    shell,
};
use crate::{
    config::Severity,
    drivers::script::interpreter::{DATA_FIELDS, WORKSPACE_FIELDS, arguments::name_problem, checks, functions},
    step::why_problem,
};

pub fn check(scopes: &Scopes, findings: &mut Findings) {
    let run_fields: Vec<&str> = functions().iter().map(|(name, _)| name).chain(DATA_FIELDS).collect();
    let signatures: Vec<_> =
        functions().iter().filter_map(|(name, function)| Some((name, parameters(function.to_value())?))).collect();
    let check_names = checks::namespace().map(Value::dir_attr).unwrap_or_default();
    let check_names: Vec<&str> = check_names.iter().map(String::as_str).collect();

    for (id, scope) in scopes.all.iter().enumerate() {
        let file = scope.file;
        for expr in &scope.expressions {
            if let Some(field) = scopes.run_field(id, expr) {
                findings.expect_among(file, expr.span, "`run` has no", field, &run_fields);
            } else if let Some(field) = scopes.workspace_field(id, expr) {
                findings.expect_among(file, expr.span, "`run.workspace` has no", field, &WORKSPACE_FIELDS);
            } else if let Some(name) = built_in_check(scopes, id, expr) {
                findings.expect_among(file, expr.span, "there is no built-in check", name, &check_names);
            } else if let Some(call) = scopes.run_call(id, expr)
                && let Some((_, signature)) = signatures.iter().find(|(name, _)| *name == call.function)
            {
                check_arguments(file, expr, &call, signature, findings);
                check_intent(file, &call, findings);
            }
            if let Some(cmd) = command_of(scopes, id, expr).filter(|cmd| shell::is_assembled(scopes, id, cmd)) {
                findings.error(
                    file,
                    cmd.span,
                    "this shell string is assembled from values, so a quote or `$(...)` in one would run as code",
                    "pass values with `env = {\"NAME\": value}` and write \"$NAME\", or give an argv: [\"echo\", value]",
                );
            }
        }
    }
}

fn parameters(function: Value) -> Option<DocParams> {
    match function.documentation() {
        DocItem::Member(DocMember::Function(function)) => Some(function.params),
        _ => None,
    }
}

/// The `name` of `checks.name`, unless the script has a `checks` of its own.
fn built_in_check<'a>(scopes: &Scopes, scope: ScopeId, expr: &'a AstExpr) -> Option<&'a str> {
    let (owner, name) = attribute(expr)?;
    (identifier(owner) == Some("checks") && scopes.lookup(scope, "checks").1.is_empty()).then_some(name)
}

fn command_of<'a>(scopes: &Scopes<'a>, scope: ScopeId, expr: &'a AstExpr) -> Option<&'a AstExpr> {
    let Expr::Call(callee, call) = &expr.node else { return None };
    let function = built_in_check(scopes, scope, callee).or_else(|| scopes.run_field(scope, callee))?;
    let place = ["command_passes", "command"].iter().position(|name| *name == function)?;
    RunCall { function, arguments: &call.args }.at(place, "cmd")
}

fn check_arguments(file: &str, expr: &AstExpr, call: &RunCall, signature: &DocParams, findings: &mut Findings) {
    let function = call.function;
    let names: Vec<&str> = signature.regular_params().map(|parameter| parameter.name.as_str()).collect();
    let mut given: Vec<&str> = Vec::new();
    // After `*args`, `**kwargs` or a stray argument, nobody can say what is missing.
    let mut is_complete = true;
    for (place, argument) in call.arguments.iter().enumerate() {
        let parameter = match &argument.node {
            Argument::Positional(_) => signature.pos_or_named.get(place).or_else(|| {
                let by_place = names[..signature.pos_or_named.len()].join(", ");
                let hint = format!("only ({by_place}) go by their place; name the rest, as in `why = \"...\"`");
                findings.error(file, argument.span, format!("too many arguments for run.{function}()"), hint);
                None
            }),
            Argument::Named(name, _) => {
                findings.expect_among(file, name.span, &format!("run.{function}() has no argument"), name, &names);
                signature.regular_params().find(|parameter| parameter.name == name.node)
            }
            Argument::Args(_) | Argument::KwArgs(_) => None,
        };
        let Some(parameter) = parameter else {
            is_complete = false;
            continue;
        };
        let name = parameter.name.as_str();
        if given.contains(&name) {
            findings.add(Severity::Error, file, argument.span, format!("`{name}` is given twice"), None);
        } else if let Some(found) = literal_type(argument.expr()).filter(|found| !accepts(parameter, found)) {
            let message = format!("`{name}` of run.{function}() must be {}, not {found}", parameter.typ);
            findings.add(Severity::Error, file, argument.span, message, None);
        }
        given.push(name);
    }
    let required = signature.regular_params().filter(|parameter| is_complete && parameter.default_value.is_none());
    for name in required.map(|parameter| parameter.name.as_str()).filter(|name| !given.contains(name)) {
        let hint = (name == "why").then(|| "say in one line what the step is for: `why = \"...\"`".to_owned());
        findings.add(Severity::Error, file, expr.span, format!("run.{function}() needs `{name}`"), hint);
    }
}

fn literal_type(expr: &AstExpr) -> Option<&'static str> {
    Some(match &expr.node {
        Expr::Literal(AstLiteral::String(_)) | Expr::FString(_) => "str",
        Expr::Literal(AstLiteral::Int(_)) => "int",
        Expr::Literal(AstLiteral::Float(_)) => "float",
        Expr::List(_) | Expr::ListComprehension(..) => "list",
        Expr::Dict(_) | Expr::DictComprehension(..) => "dict",
        _ => match identifier(expr)? {
            "True" | "False" => "bool",
            "None" => "None",
            _ => return None,
        },
    })
}

fn accepts(parameter: &DocParam, found: &str) -> bool {
    let mut choices = parameter.typ.iter_union().iter().map(ToString::to_string);
    choices.any(|choice| choice == "typing.Any" || choice.starts_with(found))
}

fn check_intent(file: &str, call: &RunCall, findings: &mut Findings) {
    let Some(why) = call.named("why") else { return };
    let Some(name) = call.at(0, "name") else { return };
    if let Some(problem) = literal(name).and_then(name_problem) {
        findings.add(Severity::Error, file, name.span, problem, None);
    }
    if let Some(problem) = literal(why).and_then(|why| why_problem(literal(name).unwrap_or("..."), why)) {
        findings.add(Severity::Error, file, why.span, problem, None);
    }
}
