//! `afctl review`

use af_proto::{ReviewReply, Run, Step};
use serde_json::json;

use crate::{
    Context,
    args::RunArg,
    daemon::Api,
    error::{Exit, Result},
    human::{
        self, table,
        text::{self, bold, dim, line, yellow},
    },
    json,
};

/// Show a run's change beside its evidence, and the command that merges it
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let mut review = cx.daemon.call(Api::review, args.run.reference())?;
    let run = review.run.take().unwrap_or_default();
    review.steps.retain(|step| !step.invalidated);
    let unsaid = run.warnings.iter().filter(|warning| !review.warnings.contains(warning));
    review.warnings = unsaid.chain(&review.warnings).cloned().collect();

    let step =
        |step: &Step| json::merged(json::step_in_full(step), json!({"stale": review.stale_steps.contains(&step.id)}));
    let evidence = json!({
        "steps": review.steps.iter().map(step).collect::<Vec<_>>(),
        "base_branch": review.base_branch,
        "builds_on": review.builds_on,
        "files": review.files.iter().map(json::file).collect::<Vec<_>>(),
        "commits": review.commits,
        "stale_steps": review.stale_steps,
        "stale_acceptance": review.stale_acceptance,
        "overlaps": review.overlaps,
        "merge_command": review.merge_command,
        "warnings": review.warnings,
    });
    cx.ui.show(&json::merged(json::run(&run), evidence), || page(&run, &review))?;
    cx.ui.note(&match run.state.as_str() {
        "review" => human::next::suggest([
            (format!("afctl diff {}", run.id), "read the change"),
            (format!("afctl accept {}", run.id), "approve it; this merges nothing"),
            (format!("afctl revise {} \"FEEDBACK\"", run.id), "send it back"),
            (format!("afctl reject {} \"REASON\"", run.id), "turn it down"),
        ]),
        _ => human::next::next_steps(&run, &review.steps),
    });
    Ok(Exit::Ok)
}

fn page(run: &Run, review: &ReviewReply) -> String {
    let short = |sha: &str| sha.chars().take(12).collect::<String>();
    let from = review.builds_on.as_ref().map(|run| format!("run {run}")).or(review.base_branch.clone());
    let from = from.map(|from| format!(" ({from})")).unwrap_or_default();
    let mut page = format!("{}\n{}", human::run::heading(run), human::run::outcome(run, &review.steps));
    page += &table::fields([
        ("branch", line(run.branch.as_deref().unwrap_or_default())),
        ("base", line(&run.base.as_deref().map(|base| short(base) + &from).unwrap_or_default())),
        ("worktree", line(run.worktree.as_deref().unwrap_or_default())),
    ]);
    page += &format!("\n{}\n", bold("Evidence"));
    let width = human::step::id_width(&review.steps);
    for step in &review.steps {
        page += &human::step::summary(step, width);
        page += &text::indent(&evidence(step, review.stale_steps.contains(&step.id)), "    ");
    }
    page += &format!("\n{}\n", bold("Change"));
    page.extend(
        review.commits.iter().map(|commit| format!("{} {}\n", dim(&short(&commit.sha)), line(&commit.subject))),
    );
    page += &human::diff::stat(&review.files);

    let mut warnings = review.warnings.clone();
    if review.stale_acceptance {
        warnings.push("the acceptance is stale: the tree has changed since".into());
    }
    warnings.extend(review.overlaps.iter().map(|other| {
        format!("{} is in review too, and also changes {}", other.run, text::fit(&line(&other.paths.join(", ")), 200))
    }));
    if !warnings.is_empty() {
        page += &format!("\n{}", human::run::warnings(&warnings));
    }
    if let Some(command) = &review.merge_command {
        page += &format!("\n{}\n{}\n", bold("To merge"), text::block(command));
    }
    page
}

fn evidence(step: &Step, is_stale: bool) -> String {
    let mut lines = String::new();
    if is_stale {
        lines += &format!("{}\n", yellow("stale: the tree has changed since this step judged it"));
    }
    if step.kind == "command" {
        lines += &format!("{}\n", dim(&format!("$ {}", text::fit(&line(&step.detail), 200))));
    }
    lines += &human::step::handoff(step);
    for attempt in &step.attempts {
        lines += &human::step::violations(attempt);
    }
    lines.extend(
        step.attempts.last().iter().flat_map(|last| &last.checks).map(|check| human::step::check(check, false)),
    );
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stale_evidence_is_marked_where_it_stands() {
        let step = |id: &str| Step { id: id.into(), status: "passed".into(), ..Step::default() };
        let review = ReviewReply {
            steps: vec![step("test"), step("lint")],
            stale_steps: vec!["test".into()],
            merge_command: Some("git merge af/ID".into()),
            ..ReviewReply::default()
        };
        let shown = text::block(&page(&Run::default(), &review));
        assert!(
            shown.contains("✓ test\n    stale: the tree has changed since this step judged it\n✓ lint\n\n"),
            "{shown}"
        );
        assert!(shown.ends_with("To merge\ngit merge af/ID\n"), "{shown}");
    }
}
