//! `afctl test`

use af_proto::{RunRef, TestWorkflowRequest, WorkflowTests};

use crate::{
    Context,
    args::{self, complete},
    daemon::Api,
    error::{Exit, Result},
    human::{text, units},
    json,
};

/// Test a workflow against stubbed step results, with no model
///
/// The cases are in a file beside the workflow. No step is run.
#[derive(clap::Args)]
pub struct Args {
    /// A workflow's name or path; by default, every workflow that has tests
    #[arg(add = complete::workflows())]
    workflow: Option<String>,
    /// Add a case to the test file from this real run
    #[arg(long, value_name = "RUN", conflicts_with = "workflow", value_parser = args::not_blank, add = complete::runs())]
    from: Option<String>,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    if let Some(run) = args.from {
        let file = cx.daemon.call(Api::record_test, RunRef { run })?;
        cx.ui.show(&json::ok(&file), || format!("Added a case to {}", text::line(&file.path)))?;
        return Ok(Exit::Ok);
    }
    let request = TestWorkflowRequest { workflow: args.workflow.unwrap_or_default(), shell: args::shell()? };
    let tested = cx.daemon.call(Api::test_workflow, request)?;
    cx.ui.show(&tested, || {
        let cases = || tested.workflows.iter().flat_map(|workflow| &workflow.cases);
        let total = units::count(cases().count(), "case");
        let results: String = tested.workflows.iter().map(results).collect();
        format!("{results}\n{} of {total} passed", cases().filter(|case| case.ok).count())
    })?;
    Ok(Exit::passed(tested.ok))
}

fn results(tests: &WorkflowTests) -> String {
    let mut lines = format!("{}\n", text::bold(&tests.workflow));
    for case in &tests.cases {
        lines += &format!("  {} {}\n", text::mark(case.ok), text::line(&case.name));
        lines += &text::indent(&text::block(&case.problems.join("\n")), "      ");
    }
    if !tests.unreached.is_empty() {
        lines += &format!("  {} {}\n", text::yellow("no case reaches:"), text::line(&tests.unreached.join(", ")));
    }
    lines
}
