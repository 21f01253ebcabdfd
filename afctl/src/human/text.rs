//! Makes untrusted text safe for a terminal, and styles it.

use console::{AnsiCodeIterator, Style};

/// A character that a terminal acts on, or that reorders the text around it.
pub fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn is_kept(character: char) -> bool {
    matches!(character, '\n' | '\t') || !is_control(character)
}

/// Plain lines, without escape sequences or control characters.
pub fn block(text: &str) -> String {
    console::strip_ansi_codes(text).chars().filter(|character| is_kept(*character)).collect()
}

/// Plain text on one line.
pub fn line(text: &str) -> String {
    block(text).trim_end_matches('\n').replace(['\n', '\t'], " ")
}

/// As [`block`], but with its colours.
pub fn coloured(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for (part, is_escape) in AnsiCodeIterator::new(text) {
        if !is_escape {
            safe.extend(part.chars().filter(|character| is_kept(*character)));
        } else if is_colour(part) {
            safe.push_str(part);
        }
    }
    safe
}

/// Whether an escape sequence only sets colours and weight. Blinking and hiding text are not colours.
fn is_colour(escape: &str) -> bool {
    let Some(codes) = escape.strip_prefix("\x1b[").and_then(|rest| rest.strip_suffix('m')) else { return false };
    let is_numeric = codes.bytes().all(|byte| byte.is_ascii_digit() || byte == b';');
    let mut codes = codes.split(';').map(|code| code.parse::<u32>().unwrap_or(0));
    while let Some(code) = codes.next() {
        match code {
            5 | 6 | 8 => return false,
            38 | 48 | 58 => {
                let channels = if codes.next() == Some(2) { 3 } else { 1 };
                codes.nth(channels - 1);
            }
            _ => {}
        }
    }
    is_numeric
}

/// Spells control characters out, for text under review, where dropping them would hide something.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_kept(character) {
            shown.push(character);
        } else {
            shown.extend(character.escape_default());
        }
    }
    shown
}

/// Puts `margin` before each line of text that is already safe, and a newline after.
pub fn indent(text: &str, margin: &str) -> String {
    text.lines().map(|line| format!("{}\n", format!("{margin}{line}").trim_end())).collect()
}

/// At most `most` lines as a [`block`], with a count of the rest. Tools put the cause first or last, so both ends stay.
pub fn excerpt(text: &str, most: usize) -> String {
    let text = block(text);
    let lines: Vec<_> = text.trim().lines().collect();
    let (left_out, first) = (lines.len().saturating_sub(most), most.div_ceil(2));
    if left_out < 2 {
        return lines.join("\n");
    }
    [&lines[..first], &[&dim(&format!("… {left_out} more lines"))], &lines[first + left_out..]].concat().join("\n")
}

/// Cuts text that is already safe to a width.
pub fn fit(text: &str, width: usize) -> String {
    console::truncate_str(text, width, "…").into_owned()
}

/// A word as a shell must be given it.
pub fn quoted(word: &str) -> String {
    let word = line(word);
    shlex::try_quote(&word).map(String::from).unwrap_or_default()
}

/// Styles are always applied here. The `Ui` takes them off for a stream that has no colours.
fn styled(text: &str, style: Style) -> String {
    if text.is_empty() { String::new() } else { style.force_styling(true).apply_to(line(text)).to_string() }
}

pub fn bold(text: &str) -> String {
    styled(text, Style::new().bold())
}

pub fn dim(text: &str) -> String {
    styled(text, Style::new().dim())
}

pub fn green(text: &str) -> String {
    styled(text, Style::new().green())
}

pub fn red(text: &str) -> String {
    styled(text, Style::new().red())
}

pub fn yellow(text: &str) -> String {
    styled(text, Style::new().yellow())
}

pub fn cyan(text: &str) -> String {
    styled(text, Style::new().cyan())
}

pub fn mark(ok: bool) -> String {
    if ok { green("✓") } else { red("✗") }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a\x1b]52;c;ZXZpbA==\x07b\x1b[2J\x1b[1Ac\rd\x08\u{9b}2J\u{202e}\x1bc\x1b[8m\x1b[>4;2m\x1b";

    #[test]
    fn no_control_character_survives() {
        for safe in [block(HOSTILE), line(HOSTILE), coloured(HOSTILE), visible(HOSTILE)] {
            assert!(!safe.contains(is_control), "{safe:?}");
        }
        assert_eq!(line("one\r\ntwo\tthree é\n"), "one two three é");
        assert_eq!(visible("a\x1b[2J\r"), "a\\u{1b}[2J\\r");
    }

    #[test]
    fn only_command_output_keeps_colours() {
        let output = "\x1b[1;31mFAIL\x1b[0m \x1b[38;5;8mslow\x1b[m \x1b[48;2;5;6;8mx";
        assert_eq!(coloured(output), output);
        assert_eq!(block(output), "FAIL slow x");
        assert_eq!(coloured("\x1b[38;5;1;8mhidden"), "hidden");
        assert_eq!(bold("\x1b[31ma"), "\x1b[1ma\x1b[0m");
    }

    #[test]
    fn an_excerpt_counts_what_it_leaves_out() {
        assert_eq!(block(&excerpt("a\nb\nc\nd\n", 2)), "a\n… 2 more lines\nd");
        assert_eq!(excerpt("a\nb\nc\n", 2), "a\nb\nc");
    }
}
