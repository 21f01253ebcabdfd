//! The agentflows command line: a thin client that reads from `afd` and hands it a person's decisions.
//!
//! Each file in `commands` is one command. It talks through `daemon`, and gives `ui` its result in two forms:
//! `json` for programs and `human` for people.

#![deny(clippy::print_stdout, clippy::print_stderr)]

mod args;
mod cli;
mod commands;
mod daemon;
mod error;
mod follow;
mod human;
mod json;
mod printed;
#[cfg(test)]
mod reference;
mod ui;

use std::{env, ffi::OsString, process::ExitCode};

use af_proto::places::Places;
use clap::{FromArgMatches, error::ErrorKind};

use crate::{
    cli::Cli,
    daemon::Daemon,
    error::{Cannot, Error, Exit, Result},
    ui::Ui,
};

/// What every command works with.
struct Context {
    ui: Ui,
    daemon: Daemon,
}

pub fn main() -> ExitCode {
    args::complete::answer_shell();
    let words: Vec<OsString> = env::args_os().collect();
    // Found before parsing, so that a usage error is JSON too.
    let ui = Ui { json: words.iter().take_while(|word| *word != "--").any(|word| word == "--json") };
    let exit = match cli::command().try_get_matches_from(words).and_then(|found| Cli::from_arg_matches(&found)) {
        Ok(cli) => run(cli),
        Err(usage) if ui.json && !matches!(usage.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion) => {
            ui.fail(&Error::from(usage))
        }
        Err(usage) => ui.usage(&cli::with_tip(usage)),
    };
    ExitCode::from(exit as u8)
}

fn run(cli: Cli) -> Exit {
    let ui = Ui { json: cli.json };
    let attempt = || -> Result<Exit> {
        let places = Places::from_env().cannot("find the agentflows folders")?;
        cli.command.run(&Context { ui, daemon: Daemon::at(places)? })
    };
    attempt().unwrap_or_else(|error| ui.fail(&error))
}
