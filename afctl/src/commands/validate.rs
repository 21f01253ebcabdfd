//! `afctl validate`

use af_proto::{Diagnostic, ValidateReply, ValidateRequest};
use serde_json::{Value, json};

use crate::{
    Context,
    args::{self, complete},
    daemon::Api,
    error::{Exit, Result},
    human,
};

/// Find the mistakes in a workflow, or in the config and every workflow, without running anything
///
/// It exits with 2 if it finds any.
#[derive(clap::Args)]
pub struct Args {
    /// A workflow's name or path
    #[arg(add = complete::workflows())]
    workflow: Option<String>,
    /// Count advice as errors
    #[arg(long)]
    strict: bool,
    /// Check the agents against this workspace's roster
    #[arg(short, long)]
    workspace: Option<String>,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let (workflow, strict) = (args.workflow.unwrap_or_default(), args.strict);
    let request = ValidateRequest { workflow, strict, workspace: args.workspace, shell: args::shell()? };
    let found = cx.daemon.call(Api::validate, request)?;
    cx.ui.show(&report(&found, strict), || found.files.iter().map(human::validation::file).collect())?;
    Ok(if found.ok { Exit::Ok } else { Exit::Usage })
}

fn report(found: &ValidateReply, strict: bool) -> Value {
    let listed = |found: &Diagnostic| crate::json::merged(json!({"path": found.file}), json!(found));
    let errors: Vec<_> = found.files.iter().flat_map(|file| &file.errors).collect();
    let advice = found.files.iter().flat_map(|file| &file.advice);
    let workflows: Vec<_> = found.files.iter().filter(|file| file.kind != "config").collect();
    let only = workflows.first().filter(|_| workflows.len() == 1);
    let mut report = json!({
        "ok": found.ok,
        "workflow": only.map(|file| &file.name),
        "steps": only.and_then(|file| file.steps),
        "strict": strict,
        "errors": errors.iter().copied().map(listed).collect::<Vec<_>>(),
        "advice": advice.map(listed).collect::<Vec<_>>(),
        "files": found.files,
    });
    if !found.ok {
        // Like any other refusal, it says why in `error`.
        let causes = errors.iter().map(|error| format!("{}:{}: {}", error.file, error.line, error.message));
        let causes = causes.collect::<Vec<_>>().join("\n");
        report["error"] = json!(if causes.is_empty() { "--strict counts the advice as errors" } else { &causes });
    }
    report
}

#[cfg(test)]
mod tests {
    use af_proto::Validated;

    use super::*;

    #[test]
    fn a_graph_has_its_findings_at_the_top() {
        let error = Diagnostic { file: "steps.yaml".into(), line: 3, message: "no id".into(), ..Diagnostic::default() };
        let graph = Validated { name: "lint".into(), steps: Some(2), errors: vec![error], ..Validated::default() };
        let report = report(&ValidateReply { ok: false, files: vec![graph] }, true);
        let top = ["ok", "workflow", "steps", "strict", "advice", "error"].map(|key| report[key].clone());
        assert_eq!(json!(top), json!([false, "lint", 2, true, [], "steps.yaml:3: no id"]));
        assert_eq!(report["errors"][0]["path"], "steps.yaml");
    }
}
