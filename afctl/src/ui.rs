//! The only code that writes to the terminal. Results go to stdout, and the rest to stderr.

use std::io::{self, IsTerminal, Write};

use nix::{
    sys::termios::{self, LocalFlags, SetArg, Termios},
    unistd,
};
use serde::Serialize;
use serde_json::json;

use crate::{
    error::{Cannot, Error, Exit, Result},
    human::text::{self, block, red, yellow},
    json,
};

#[derive(Debug, Clone, Copy)]
pub struct Ui {
    pub json: bool,
}

impl Ui {
    /// Prints a command's result: `value` under `--json`, and else what `for_people` makes.
    pub fn show(self, value: &impl Serialize, for_people: impl FnOnce() -> String) -> Result<()> {
        if self.json { self.raw(json::line(value)?.as_bytes()) } else { self.print(&for_people()) }
    }

    /// Prints lines for people on stdout.
    pub fn print(self, lines: &str) -> Result<()> {
        self.raw(finish(lines, console::colors_enabled()).as_bytes())
    }

    /// Writes bytes to stdout as they are. They must be our own, or not bound for a terminal.
    pub fn raw(self, bytes: &[u8]) -> Result<()> {
        let mut out = io::stdout().lock();
        match out.write_all(bytes).and_then(|()| out.flush()) {
            Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => {
                Err(Error { exit: Exit::ClosedPipe, ..Error::failed("stdout was closed") })
            }
            written => written.cannot("write to stdout"),
        }
    }

    /// Prints lines that are not the result, for people only.
    pub fn note(self, lines: &str) {
        if !self.json {
            to_stderr(&finish(lines, console::colors_enabled_stderr()));
        }
    }

    pub fn warn(self, warning: &str) {
        self.note(&format!("{} {}", yellow("warning:"), block(warning)));
    }

    /// Leaves the cursor after `words`, for a person to type there.
    pub fn prompt(self, words: &str) {
        to_stderr(finish(words, console::colors_enabled_stderr()).trim_end_matches('\n'));
    }

    /// Whether a person is at the keyboard. A background job that read it would be stopped.
    pub fn can_ask(self) -> bool {
        !self.json && io::stderr().is_terminal() && unistd::tcgetpgrp(io::stdin()) == Ok(unistd::getpgrp())
    }

    /// Keeps the terminal from printing `^C`. After a redrawn line that would wrap, and the line would be left behind.
    pub fn quiet_controls(self) -> Option<QuietControls> {
        let before = termios::tcgetattr(io::stderr()).ok().filter(|_| self.can_ask())?;
        let mut quiet = before.clone();
        quiet.local_flags.remove(LocalFlags::ECHOCTL);
        termios::tcsetattr(io::stderr(), SetArg::TCSANOW, &quiet).ok().map(|()| QuietControls { ui: self, before })
    }

    /// Asks a person for a yes. Anything else is a no.
    pub fn confirm(self, question: &str) -> Result<bool> {
        self.prompt(&format!("{question} [y/N] "));
        let mut reply = String::new();
        io::stdin().read_line(&mut reply).cannot("read the answer")?;
        Ok(matches!(reply.trim().to_lowercase().as_str(), "y" | "yes"))
    }

    pub fn fail(self, error: &Error) -> Exit {
        if error.exit == Exit::ClosedPipe {
            return error.exit;
        }
        if self.json {
            let mut report = json!({"ok": false, "error": error.message});
            if let Some(hint) = &error.hint {
                report["hint"] = json!(hint);
            }
            // With stdout gone too, the exit status is all that is left to say it with.
            let _ = self.show(&report, String::new);
        }
        if error.exit == Exit::Detached {
            self.note(&format!("\n{}", block(&error.message)));
            return error.exit;
        }
        self.note(&format!("{} {}", red("error:"), block(error.message.trim_start_matches("error: "))));
        if let Some(hint) = &error.hint {
            self.note(&format!("{} {}", text::cyan("hint:"), block(hint)));
        }
        error.exit
    }

    /// Prints clap's help, version or usage error.
    pub fn usage(self, report: &clap::Error) -> Exit {
        let lines = report.render().ansi().to_string();
        if report.use_stderr() {
            self.note(&lines);
            return Exit::Usage;
        }
        self.print(&lines).map_or_else(|error| self.fail(&error), |()| Exit::Ok)
    }
}

/// Dropping it puts the terminal back.
pub struct QuietControls {
    ui: Ui,
    before: Termios,
}

impl Drop for QuietControls {
    fn drop(&mut self) {
        // A job that has moved to the background would be stopped for this, and its shell has done it already.
        if self.ui.can_ask() {
            let _ = termios::tcsetattr(io::stderr(), SetArg::TCSANOW, &self.before);
        }
    }
}

/// The last guard: whatever a renderer let through, nothing but colours reaches a terminal.
fn finish(lines: &str, colours: bool) -> String {
    let mut safe = if colours { text::coloured(lines) } else { block(lines) };
    if !safe.is_empty() && !safe.ends_with('\n') {
        safe.push('\n');
    }
    safe
}

fn to_stderr(words: &str) {
    // A terminal that has closed is no reason to fail.
    let _ = io::stderr().write_all(words.as_bytes());
}
