//! A run: its state and its particulars.

use af_proto::{Question, Run, Step};
use console::Term;

use super::{
    step, table,
    text::{self, block, bold, cyan, dim, green, line, red, yellow},
    units,
};

/// Each lane's name in the API and for people, the most pressing first.
pub const LANES: [(&str, &str); 6] = [
    ("needs_you", "Needs you"),
    ("review", "Review"),
    ("running", "Running"),
    ("stalled", "Stalled"),
    ("queued", "Queued"),
    ("finished", "Finished"),
];

pub fn state(state: &str) -> String {
    match state {
        "done" | "review" | "accepted" => green(state),
        "failed" | "killed" | "rejected" | "damaged" => red(state),
        "running" => cyan(state),
        "queued" => dim(state),
        _ => yellow(state),
    }
}

pub fn cost(run: &Run) -> String {
    let cost = units::cost(run.usage);
    if run.cost_partial && cost.starts_with('$') { format!("at least {cost}") } else { cost }
}

/// Its time at work, without its waits.
pub fn elapsed(run: &Run) -> String {
    let since =
        if ["running", "stalled"].contains(&run.state.as_str()) { units::now_ms() - run.updated_ms } else { 0.0 };
    run.worked_ms.map(|worked| units::duration(worked + since)).unwrap_or_default()
}

/// The verdict or the failure, or what the run waits for and until when.
pub fn reason(run: &Run) -> String {
    // The other reasons to wait name their own time.
    let resumes_ms = run.resumes_ms.filter(|_| run.waits_for == "budget");
    let until = resumes_ms.map(|ms| format!(" (until {})", units::moment(ms))).unwrap_or_default();
    // It passed, and the verdict alone would read as if there were work to show for it.
    let is_idle = run.state == "done" && run.branch.is_some() && run.parent.is_none() && run.kind == "script";
    let aside = if is_idle { " (no file changed)".into() } else { until };
    if run.reason == run.state { aside } else { block(run.reason.trim_end()) + &aside }
}

/// What matters most about a run now, in a line.
fn gist(run: &Run) -> String {
    match &run.question {
        Some(question) => line(&question.text),
        None if run.state == "running" && run.waits_for.is_empty() && !run.why.is_empty() => line(&run.why),
        None => line(reason(run).lines().next().unwrap_or_default()),
    }
}

/// Below this many columns, a list gives only the end of each id, to leave room for what the runs are about.
const WIDE_TERMINAL: u16 = 140;

/// Runs in columns that line up across the groups, each group under its heading.
pub fn groups(groups: &[(String, Vec<&Run>)]) -> String {
    let runs = || groups.iter().flat_map(|(_, runs)| runs);
    let is_mixed = runs().any(|run| Some(&run.workspace) != runs().next().map(|first| &first.workspace));
    let is_narrow = Term::stdout().size_checked().is_some_and(|(_, width)| width < WIDE_TERMINAL);
    let row = |run: &&Run| {
        let id = run.id.rsplit('-').next().filter(|_| is_narrow).unwrap_or(&run.id);
        let workspace = if is_mixed { text::fit(&line(&run.workspace), 20) } else { String::new() };
        let about = units::joined([&text::fit(&line(&run.title), 40), &dim(&text::fit(&gist(run), 200))]);
        let age = dim(&units::ago(run.created_ms));
        vec![line(id), state(&run.state), workspace, line(&run.workflow), age, cost(run), about]
    };
    let table = table::table(&["", "", "", "", ">", ">", ""], runs().map(row));
    let mut lines = table.split_inclusive('\n');
    let shown = groups
        .iter()
        .map(|(heading, runs)| format!("{heading}\n{}", lines.by_ref().take(runs.len()).collect::<String>()));
    shown.collect::<Vec<_>>().join("\n")
}

pub fn question(question: &Question) -> String {
    let mut lines =
        format!("{}\n{}", yellow(&format!("{} asks:", question.step)), text::indent(&block(&question.text), "  "));
    for (index, choice) in question.choices.iter().enumerate() {
        lines += &format!("  {} {}\n", dim(&format!("{}.", index + 1)), line(choice));
    }
    lines
}

pub fn heading(run: &Run) -> String {
    format!("{} {}  {}", bold(&run.workflow), line(&run.id), dim(&text::fit(&line(&run.title), 60))).trim_end().into()
}

/// Where a run stands, with its time and cost, and its question if it has one. It does not repeat the detail of a
/// failure that stands under one of the steps `above` it.
pub fn outcome(run: &Run, above: &[Step]) -> String {
    let facts = dim(&units::joined([&elapsed(run), &cost(run)]));
    let reason = if run.question.is_some() { String::new() } else { reason(run) };
    let (first, rest) = reason.split_once('\n').unwrap_or((&reason, ""));
    let says = |failure: &String| failure.lines().next().is_some_and(|start| first.ends_with(&block(start)));
    let is_said = above.iter().any(|step| step.status == "failed" && step.failure.as_ref().is_some_and(says));
    let rest = if is_said { "" } else { rest };
    let separator = if first.is_empty() { "" } else { ": " };
    let asked = run.question.as_ref().map(question).unwrap_or_default();
    let head = format!("{}{separator}{first}  {facts}", state(&run.state));
    format!("{}\n{}{asked}", head.trim_end(), text::indent(rest, "  "))
}

pub fn overview(run: &Run, steps: &[Step]) -> String {
    let sections = [format!("{}\n{}", heading(run), particulars(run)), step::list(steps), outcome(run, steps)];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
}

pub fn particulars(run: &Run) -> String {
    let optional = |value: &Option<String>| line(value.as_deref().unwrap_or_default());
    let fields = table::fields([
        ("workspace", line(&run.workspace)),
        ("branch", optional(&run.branch)),
        ("worktree", optional(&run.worktree)),
        ("parent", optional(&run.parent)),
        ("forked from", optional(&run.forked_from)),
        ("round", if run.round > 1 { run.round.to_string() } else { String::new() }),
        ("record", line(&run.dir)),
    ]);
    fields + &warnings(&run.warnings)
}

pub fn warnings(warnings: &[String]) -> String {
    warnings.iter().map(|warning| format!("{} {}\n", yellow("warning:"), block(warning))).collect()
}

#[cfg(test)]
mod tests {
    use af_proto::Usage;

    use super::*;
    use crate::human::next::next_steps;

    fn run(state: &str) -> Run {
        Run { id: "ID".into(), state: state.into(), at_rest: true, ..Run::default() }
    }

    #[test]
    fn an_outcome_has_the_verdict_time_and_cost() {
        let passed = Run {
            reason: "the test suite passes".into(),
            started_ms: Some(0.0),
            ended_ms: Some(9_000_000.0),
            worked_ms: Some(125_000.0),
            usage: Some(Usage { cost_usd: Some(0.42), ..Usage::default() }),
            cost_partial: true,
            ..run("review")
        };
        assert_eq!(block(&outcome(&passed, &[])), "review: the test suite passes  2m05s · at least $0.42\n");
    }

    #[test]
    fn a_waiting_run_shows_its_question_and_how_to_answer() {
        let question = Question { step: "ask".into(), text: "Ship?".into(), choices: vec!["yes".into()], plan: None };
        let waiting = Run { question: Some(question), waits_for: "question".into(), ..run("needs_you") };
        assert_eq!(block(&outcome(&waiting, &[])), "needs_you\nask asks:\n  Ship?\n  1. yes\n");
        assert!(next_steps(&waiting, &[]).contains("afctl answer ID \"TEXT\""));
        assert_eq!(next_steps(&run("accepted"), &[]), "");
    }

    #[test]
    fn a_failure_is_spelled_out_once() {
        let failure = "the command exited with code 1\nno lock file";
        let failed = Run { reason: format!("step `a` failed: {failure}"), ..run("failed") };
        let step = Step { status: "failed".into(), failure: Some(failure.into()), ..Step::default() };
        assert_eq!(overview(&failed, &[step]).matches("no lock file").count(), 1);
        assert!(outcome(&failed, &[]).contains("no lock file"));
    }

    #[test]
    fn a_list_names_workspaces_only_to_tell_them_apart() {
        let [app, lib] = ["app", "lib"].map(|name| Run { workspace: name.into(), ..run("review") });
        assert!(groups(&[("A".into(), vec![&app]), ("B".into(), vec![&lib])]).contains("lib"));
        assert!(!groups(&[("B".into(), vec![&lib, &lib])]).contains("lib"));
    }
}
