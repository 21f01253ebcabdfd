//! The benchmarks. Every figure is the median of a whole command, beside a baseline from the same run.

mod engine;
mod growth;
mod history;
mod report;
mod timing;
mod trees;

use clap::Parser;
use report::Report;

#[derive(Parser)]
struct Arguments {
    /// Only these groups: engine, trees, history, growth.
    groups: Vec<String>,
    /// Also time DBOS and LangGraph, installed from PyPI into .cache/peers.
    #[arg(long)]
    peers: bool,
}

fn main() {
    let Arguments { groups, peers } = Arguments::parse();
    let wanted =
        |group: &str| groups.iter().any(|name| name == group) || (groups.is_empty() && (!peers || group == "engine"));
    let mut report = Report::default();
    if wanted("engine") {
        engine::measure(&mut report, peers);
    }
    if wanted("trees") {
        trees::measure(&mut report);
    }
    if wanted("history") {
        history::measure(&mut report);
    }
    if wanted("growth") {
        growth::measure(&mut report);
    }
    println!("{report}");
}
