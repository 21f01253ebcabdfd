//! Python that Starlark does not have, and what to write instead.

use starlark::codemap::{CodeMap, Span};
use starlark_syntax::lexer::Lexer;

use super::Findings;
use crate::{
    config::Severity,
    drivers::script::interpreter::modules::{DIALECT, bytes},
};

fn for_keyword(word: &str) -> Option<&'static str> {
    Some(match word {
        "while" => "loops are bounded: write `for attempt in range(5):` and `break` when done",
        "try" | "except" | "finally" => {
            "there are no exceptions: a command or a child run that fails is a result, so write `if not result.ok:`"
        }
        "import" | "from" => {
            "write `load(\"file.star\", \"name\")` to share code; `json` is built in, and run.command() does the rest"
        }
        "raise" => "write `fail(\"why\")`, or `return run.verdict(False, \"what had to hold\")`",
        "assert" => "write `if not condition: fail(\"why\")`",
        "is" => "write `== None` or `!= None`",
        "class" => "write a function that returns `struct(name = value)`, or use a dict",
        "with" | "as" => {
            "a script has no files to open: read one with `run.command(name, [\"cat\", path], ...).stdout`"
        }
        "del" => "write `items.pop(key)`",
        "global" | "nonlocal" => "return the new value, or keep it in a dict that the function is given",
        "yield" => "append to a list, and return the list",
        "async" | "await" => "ask for steps with `wait = False`, then pass them to run.wait()",
        _ => return None,
    })
}

pub fn for_name(name: &str) -> Option<&'static str> {
    Some(match name {
        "true" | "false" | "null" => "write True, False or None",
        "isinstance" => "write `type(value) == \"string\"`; the others are \"int\", \"list\", \"dict\" and \"bool\"",
        "round" => "write `int(value + 0.5)`",
        "input" => "the run's input is `run.input`, and run.question() asks a person",
        "exit" | "sys" | "Exception" | "ValueError" => "end with `return run.verdict(False, ...)` or `fail(\"why\")`",
        "open" | "os" | "subprocess" | "time" | "datetime" | "random" | "requests" => {
            "a script has no files, clock or chance of its own, so that it can be replayed; use run.command()"
        }
        "re" => "there are no regular expressions: use `in`, split() and startswith(), or run `grep` as a command",
        "__name__" => "agentflows calls `workflow(run)` itself",
        _ => return None,
    })
}

/// Reports a file that does not parse. The parser stops at one mistake, so the rest is searched for Python's keywords.
pub fn explain_syntax(file: &str, text: &str, error: &starlark::Error, findings: &mut Findings) {
    let at = error.span().map_or(Span::default(), |at| at.span);
    let codemap = CodeMap::new(file.to_owned(), text.to_owned());
    let mut explained = None;
    let mut is_explained = false;
    // After an error the lexer goes on, but an unfinished string can keep it in place.
    for refused in Lexer::new(text, &DIALECT, codemap.clone()).take(2 * text.len()).filter_map(Result::err) {
        let refused = refused.into_error();
        let Some(word) = refused.span() else { continue };
        let Some(hint) = text.get(bytes(word.span)).and_then(for_keyword) else { continue };
        let line = codemap.find_line(word.span.begin());
        is_explained |= line == codemap.find_line(at.begin());
        if explained.replace(line) != Some(line) {
            findings.error(file, word.span, format!("Starlark has no `{}`", word.source_span()), hint);
        }
    }
    if !is_explained {
        let message = error.without_diagnostic().to_string();
        let message = message.strip_prefix("Parse error: ").unwrap_or(&message);
        findings.add(Severity::Error, file, at, message, for_syntax(text, at, message).map(str::to_owned));
    }
}

fn for_syntax(text: &str, at: Span, message: &str) -> Option<&'static str> {
    let (before, rest) = text.split_at_checked(bytes(at).start)?;
    let line = &before[before.rfind('\n').map_or(0, |end| end + 1)..];
    let is_in_f_string = (line.contains("f\"") || line.contains("f'")) && line.rfind('{') > line.rfind('}');
    Some(if message.contains("tabs") {
        "indent with spaces"
    } else if rest.starts_with("for ") {
        "there are no generator expressions or set comprehensions: write a list, `[x for x in items]`"
    } else if rest.trim_start_matches(['f', 'r']).starts_with(['"', '\'']) && before.trim_end().ends_with(['"', '\'']) {
        "strings side by side are not joined: put `+` between them"
    } else if rest.starts_with(":=") {
        "assign on a line of its own"
    } else if is_in_f_string && rest.starts_with([':', '=']) {
        "an f-string takes no format, only `{value}` and `{value!r}`"
    } else if rest.starts_with("**") {
        "there is no power operator, and `a | b` merges two dicts"
    } else if rest.starts_with(['<', '>']) {
        "comparisons do not chain: write `a < b and b < c`"
    } else {
        return None;
    })
}
