//! `afctl compare`

use std::collections::HashMap;

use af_proto::{Run, Step, receipt::StepReceipt};
use serde_json::json;

use crate::{
    Context,
    args::{self, complete},
    error::{Exit, Result},
    human::{self, table, text, units},
    json,
};

/// Set two runs side by side, step by step
#[derive(clap::Args)]
pub struct Args {
    /// The first run
    #[arg(value_parser = args::not_blank, add = complete::runs())]
    a: String,
    /// The second run
    #[arg(value_parser = args::not_blank, add = complete::runs())]
    b: String,
}

type Pair<'a> = (&'a str, [Option<&'a Step>; 2]);

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let ((a, a_steps), (b, b_steps)) = (cx.daemon.get(&args.a)?, cx.daemon.get(&args.b)?);
    let pairs = paired([&a_steps, &b_steps]);
    let steps =
        pairs.iter().map(|(id, [a, b])| json!({"id": id, "a": a.map(StepReceipt::new), "b": b.map(StepReceipt::new)}));
    let report = json!({"ok": true, "a": json::run(&a), "b": json::run(&b), "steps": steps.collect::<Vec<_>>()});
    cx.ui.show(&report, || {
        let absent = || vec![text::dim("-"), String::new(), String::new(), String::new(), String::new()];
        let row = |name, [a, b]: [Vec<String>; 2]| [vec![name], a, vec![text::dim("│")], b].concat();
        let rows = pairs
            .iter()
            .map(|(id, both)| row(text::line(id), both.map(|step| step.map_or_else(absent, human::step::figures))));
        let totals = row(text::bold("total"), [totals(&a, &a_steps), totals(&b, &b_steps)]);
        let figures = [">attempts", ">time", ">tokens", ">cost"];
        let headings = [&["step", "A"], &figures[..], &["│", "B"], &figures[..]].concat();
        let table = table::columns(&headings, rows.chain([totals]));
        format!("A  {}\nB  {}\n\n{table}", human::run::heading(&a), human::run::heading(&b))
    })?;
    Ok(Exit::Ok)
}

/// Steps by id: the first run's in order, then those that only the second has.
fn paired(runs: [&[Step]; 2]) -> Vec<Pair<'_>> {
    let mut pairs: Vec<Pair> = Vec::new();
    let mut places = HashMap::new();
    for (side, steps) in runs.into_iter().enumerate() {
        for step in steps {
            let place = *places.entry(&step.id).or_insert_with(|| {
                pairs.push((&step.id, [None, None]));
                pairs.len() - 1
            });
            pairs[place].1[side] = Some(step);
        }
    }
    pairs
}

fn totals(run: &Run, steps: &[Step]) -> Vec<String> {
    let attempts: usize = steps.iter().map(|step| step.attempts.len()).sum();
    let tokens = units::tokens(run.usage.unwrap_or_default().tokens());
    vec![human::run::state(&run.state), attempts.to_string(), human::run::elapsed(run), tokens, human::run::cost(run)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_that_one_run_lacks_is_kept() {
        let steps = |ids: [&str; 2]| ids.map(|id| Step { id: id.into(), ..Step::default() });
        let (a, b) = (steps(["test", "fix"]), steps(["lint", "test"]));
        let found: Vec<_> =
            paired([&a, &b]).into_iter().map(|(id, both)| (id, both.map(|step| step.is_some()))).collect();
        assert_eq!(found, [("test", [true, true]), ("fix", [true, false]), ("lint", [false, true])]);
    }
}
