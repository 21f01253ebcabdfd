//! The top of the command line, and its help.

use std::{fmt::Write, path::Path};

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

/// What other tools call a command of ours.
const SYNONYMS: [(&[&str], &str); 7] = [
    (&["log", "logs"], "tail"),
    (&["show", "info"], "status"),
    (&["cancel", "stop", "abort"], "kill"),
    (&["approve", "merge"], "accept"),
    (&["retry", "continue"], "resume"),
    (&["ps", "runs", "jobs"], "list"),
    (&["clean", "gc", "rm"], "prune"),
];

/// Adds what was most likely meant.
pub fn with_tip(mut usage: clap::Error) -> clap::Error {
    let typed = |kind| usage.get(kind).map(ToString::to_string).unwrap_or_default();
    let (argument, command) = (typed(ContextKind::InvalidArg), typed(ContextKind::InvalidSubcommand));
    let meant = SYNONYMS.iter().find(|(words, _)| words.contains(&command.as_str()));
    let tip = match (usage.kind(), meant) {
        (ErrorKind::InvalidSubcommand, Some((_, meant))) => {
            usage.remove(ContextKind::SuggestedSubcommand);
            format!("try `afctl {meant}`")
        }
        // A word too many is nearly always the second word of a sentence.
        (ErrorKind::UnknownArgument, _) if !argument.starts_with('-') && !Path::new(&argument).is_file() => {
            "put a text of several words in quotes".into()
        }
        (ErrorKind::MissingRequiredArgument, _) if argument.contains("<RUN>") => {
            "RUN is `last`, or any unique part of an id from `afctl list`".into()
        }
        _ => return usage,
    };
    usage.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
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

    #[test]
    fn a_usage_error_points_to_what_was_meant() {
        let tip = |word| with_tip(command().try_get_matches_from(["afctl", word]).unwrap_err()).to_string();
        assert!(tip("approve").contains("afctl accept") && !tip("approve").contains("'pr'"));
        assert!(tip("status").contains("`last`"));
        assert!(SYNONYMS.iter().all(|(_, meant)| command().find_subcommand(meant).is_some()));
    }
}
