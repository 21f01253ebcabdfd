//! The top of the command line, and its help.

use std::fmt::Write;

use clap::{
    CommandFactory, Parser,
    builder::styling::{Style, Styles},
    error::{ContextKind, ContextValue, ErrorKind},
};

use crate::commands::{Command, GROUPS};

/// Leave coding agents working on a repository, and review what they did
#[derive(Parser)]
#[command(name = "afctl", version, max_term_width = 110)]
pub struct Cli {
    /// Print the result as JSON
    #[arg(long, global = true, display_order = 900)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

pub const NOTES: &str = "\
RUN is a run's id, any unique part of one, or `last`.
Exit status: 0 for done, review or accepted; 1 for a run that did not pass; 2 for bad usage or input, with nothing \
started; 3 for a run that needs you.";

pub fn command() -> clap::Command {
    let bold = Style::new().bold();
    let command = Cli::command().styles(Styles::plain().header(bold).usage(bold).literal(bold));
    // clap lists subcommands under one heading, which is too long a list to read.
    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (heading, names) in GROUPS {
        let _ = writeln!(template, "\n{bold}{heading}:{bold:#}");
        for sub in names.iter().filter_map(|name| command.find_subcommand(name)) {
            let _ = writeln!(template, "  {:<13}{}", sub.get_name(), sub.get_about().unwrap_or_default());
        }
    }
    let _ = write!(template, "\n{bold}Options:{bold:#}\n{{options}}{{after-help}}");
    command.help_template(template).after_help(NOTES)
}

/// A word too many is nearly always the second word of a sentence.
pub fn with_quoting_tip(mut usage: clap::Error) -> clap::Error {
    let is_word = usage.get(ContextKind::InvalidArg).is_some_and(|stray| !stray.to_string().starts_with('-'));
    if usage.kind() == ErrorKind::UnknownArgument && is_word {
        let tip = "put a text of several words in quotes".into();
        usage.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip]));
    }
    usage
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;

    #[test]
    fn the_definition_is_consistent() {
        command().debug_assert();
    }

    #[test]
    fn the_help_describes_every_command() {
        let help = command().render_help().to_string();
        for sub in command().get_subcommands() {
            assert!(help.contains(&format!("  {:<13}{}", sub.get_name(), sub.get_about().unwrap())), "{help}");
        }
    }

    #[test]
    fn a_usage_error_is_one_line() {
        let usage = command().try_get_matches_from(["afctl", "reject", "last", "--json"]).unwrap_err();
        assert_eq!(Error::from(usage).message, "the following required arguments were not provided: <REASON>");
    }
}
