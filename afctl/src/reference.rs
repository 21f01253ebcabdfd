//! Generates `docs/cli.md` from the command line, so that the two cannot drift.

use std::{env, fmt::Write, fs};

use clap::{Arg, Command};

use crate::{cli, commands::GROUPS};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/cli.md");

const INTRODUCTION: &str = "\
Results go to stdout, and the rest to stderr. Every command takes `--json`, and then prints one document, or
`{\"ok\": false, \"error\": \"...\"}`. `tail --json` prints an event a line, `list --json` an array, and a command that acts
on a run prints its receipt:

```json
{\"id\": \"20260823-101010-a1b2c3\", \"workflow\": \"plan_build\", \"state\": \"review\", \"ok\": true,
 \"reason\": \"the test suite passes\", \"dir\": \"...\", \"branch\": \"af/20260823-101010-a1b2c3\", \"worktree\": \"...\",
 \"question\": null, \"cost_usd\": 0.42,
 \"steps\": [{\"id\": \"plan\", \"why\": \"...\", \"status\": \"passed\", \"attempts\": 1, \"failure\": null}]}
```

It has more fields than these. `ok` is true only once the run has passed. A cost that is unknown is `null`.

A command starts the daemon if it needs one. Ctrl-C on a command that started or resumed a run kills that run, which
`afctl resume` can continue. On `tail` and `wait` it only detaches, with status 130. Closing the terminal never stops a
run. A command that follows a run waits a minute for a daemon that was stopped, and starts one that crashed.";

fn page() -> String {
    let mut root = cli::command();
    root.build();
    let mut page =
        String::from("# afctl\n\n<!-- Generated: UPDATE_DOCS=1 cargo test --workspace --lib reference -->\n\n");
    writeln!(page, "{}\n\n{INTRODUCTION}", cli::NOTES).unwrap();
    for (heading, names) in GROUPS {
        writeln!(page, "\n## {heading}").unwrap();
        for name in *names {
            describe(&mut page, root.find_subcommand(name).unwrap().clone());
        }
    }
    page
}

fn describe(page: &mut String, mut command: Command) {
    let usage = command.render_usage().to_string().replace("Usage: ", "").replace("\n       ", "\n    ");
    let about = command.get_long_about().or(command.get_about()).unwrap().to_string();
    let stop = if about.ends_with('.') { "" } else { "." };
    let about = about.replacen("\n\n", ". ", 1);
    writeln!(page, "\n### {}\n\n{about}{stop}\n\n    {usage}", command.get_bin_name().unwrap()).unwrap();
    let own = |arg: &&Arg| !arg.is_global_set() && arg.get_id() != "help";
    let rows: String = command.get_arguments().filter(own).map(row).collect();
    if !rows.is_empty() {
        write!(page, "\n| Argument | Meaning |\n|---|---|\n{rows}").unwrap();
    }
    for sub in command.get_subcommands().filter(|sub| sub.get_name() != "help") {
        describe(page, sub.clone());
    }
}

fn row(arg: &Arg) -> String {
    let short = arg.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default();
    let mut meaning = arg.get_help().unwrap().to_string();
    if arg.get_action().takes_values() {
        let choices: Vec<_> = arg.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())).collect();
        if !choices.is_empty() {
            write!(meaning, ": {}", choices.join(", ")).unwrap();
        }
        if let Some(default) = arg.get_default_values().first() {
            write!(meaning, " (default `{}`)", default.display()).unwrap();
        }
    }
    format!("| `{short}{arg}` | {meaning} |\n")
}

#[test]
fn the_reference_is_up_to_date() {
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, page()).unwrap();
    }
    assert!(fs::read_to_string(PAGE).unwrap() == page(), "docs/cli.md is stale; run this test with UPDATE_DOCS=1");
}
