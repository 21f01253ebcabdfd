//! Changes one key of a YAML file, and leaves its comments and layout alone.

use std::ops::Range;

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Parser};

use crate::config::{Error, Result, Severity};

/// Sets `key` in the map at `path`, or with `None` removes it. A part of `path` is a key, or an index in a list.
///
/// The result is read back and must differ from `source` in that key alone. An edit that would spread further, as
/// one inside an anchor does, is refused.
pub fn set(source: &str, path: &[&str], key: &str, value: Option<&Value>) -> Result<String> {
    let refusal = || {
        Error::invalid(format!("cannot change `{key}` without changing something else in the file"))
            .hint("it may be shared through a YAML anchor or merge; edit the file by hand")
    };
    let mut wanted = data(source).ok_or_else(refusal)?;
    let map = path
        .iter()
        .try_fold(&mut wanted, |parent, part| match parent {
            Value::Array(items) => items.get_mut(part.parse::<usize>().ok()?),
            other => other.get_mut(part),
        })
        .and_then(Value::as_object_mut)
        .ok_or_else(refusal)?;
    let before = match value {
        Some(value) => map.insert(key.to_owned(), value.clone()),
        None => map.remove(key),
    };
    if before.as_ref() == value {
        return Ok(source.to_owned());
    }

    let text = source.replace("\r\n", "\n");
    let (root, comments) = outline(&text).ok_or_else(refusal)?;
    let map = path.iter().try_fold(&root, |parent, part| parent.child(part)).ok_or_else(refusal)?;
    let editor = Editor { text: &text, map, comments: &comments };
    let spellings = match value {
        Some(value) => editor.spellings(key, value).into_iter().map(Some).collect(),
        None => vec![None],
    };
    let edited = spellings
        .into_iter()
        .filter_map(|entry| editor.apply(key, entry.as_deref()))
        .find(|edited| data(edited).as_ref() == Some(&wanted))
        .ok_or_else(refusal)?;
    Ok(if source.contains("\r\n") { edited.replace('\n', "\r\n") } else { edited })
}

fn data(source: &str) -> Option<Value> {
    super::read("", source, Severity::Advice).0.into_value()
}

/// A node as it is written, with no alias or merge expanded.
#[derive(Default)]
struct Written {
    range: Range<usize>,
    scalar: Option<String>,
    is_map: bool,
    /// A list's items, or a map's keys and values in turn.
    children: Vec<Written>,
}

impl Written {
    fn child(&self, part: &str) -> Option<&Self> {
        let at = if self.is_map { self.key_at(part)? + 1 } else { part.parse().ok()? };
        self.children.get(at)
    }

    fn key_at(&self, key: &str) -> Option<usize> {
        (0..self.children.len()).step_by(2).rfind(|at| self.children[*at].scalar.as_deref() == Some(key))
    }
}

/// The document's nodes and its comments.
fn outline(text: &str) -> Option<(Written, Vec<Range<usize>>)> {
    let (mut open, mut comments) = (vec![Written::default()], Vec::new());
    for event in Parser::new_from_str(text) {
        let (event, span) = event.ok()?;
        let range = span.byte_range()?;
        let node = match event {
            Event::Scalar { value, .. } => {
                // A block scalar's span takes in the blank lines after it.
                let end = range.start + text[range.clone()].trim_end().len();
                Written { range: range.start..end, scalar: Some(value.into_owned()), ..Written::default() }
            }
            Event::Alias { .. } => Written { range, ..Written::default() },
            Event::MappingStart { .. } | Event::SequenceStart { .. } => {
                let is_map = matches!(event, Event::MappingStart { .. });
                open.push(Written { range, is_map, ..Written::default() });
                continue;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                let mut node = open.pop()?;
                let last = node.children.last().map_or(range.end, |child| child.range.end);
                node.range.end = if matches!(&text[range.clone()], "}" | "]") { range.end } else { last };
                node
            }
            Event::Comment { .. } => {
                comments.push(range);
                continue;
            }
            _ => continue,
        };
        open.last_mut()?.children.push(node);
    }
    Some((open.pop()?.children.pop()?, comments))
}

struct Editor<'a> {
    text: &'a str,
    map: &'a Written,
    comments: &'a [Range<usize>],
}

impl Editor<'_> {
    fn is_flow(&self) -> bool {
        self.text[self.map.range.start..].starts_with('{')
    }

    fn line_start(&self, at: usize) -> usize {
        self.text[..at].rfind('\n').map_or(0, |end| end + 1)
    }

    fn line_end(&self, at: usize) -> usize {
        self.text[at..].find('\n').map_or(self.text.len(), |end| at + end)
    }

    /// A line break, and the indentation of the map's keys.
    fn new_line(&self) -> String {
        let first = self.map.children.first().unwrap_or(self.map).range.start;
        format!("\n{}", " ".repeat(first - self.line_start(first)))
    }

    /// Ways to write `key: value`, the most readable first. JSON is YAML too, and fits anywhere.
    fn spellings(&self, key: &str, value: &Value) -> Vec<String> {
        let entry = Map::from_iter([(key.to_owned(), value.clone())]);
        let readable = serde_saphyr::to_string(&entry).ok().map(|yaml| {
            let new_line = self.new_line();
            yaml.trim_end().replace('\n', &new_line).replace(&format!("{new_line}\n"), "\n\n")
        });
        readable.into_iter().chain([format!("{key}: {value}"), format!("{}: {value}", Value::from(key))]).collect()
    }

    fn apply(&self, key: &str, entry: Option<&str>) -> Option<String> {
        let nodes = &self.map.children;
        let Some(at) = self.map.key_at(key) else {
            return Some(self.append(entry?));
        };
        let (key, value) = (&nodes[at], &nodes[at + 1]);
        // A key with no value still has its colon.
        let colon = key.range.end + self.text[key.range.end..].find(':')? + 1;
        let old = key.range.start..if value.range.is_empty() { colon } else { value.range.end };
        let with_line_comment = old.start..if self.is_flow() { old.end } else { self.line_end(old.end) };
        let starts_line = self.text[self.line_start(old.start)..old.start].trim().is_empty();
        let removed = match (entry, nodes.get(at + 2)) {
            (Some(entry), _) if entry.contains('\n') => with_line_comment,
            (Some(_), _) => old,
            (None, _) if starts_line && !self.is_flow() => {
                self.line_start(old.start)..(with_line_comment.end + 1).min(self.text.len())
            }
            (None, Some(next)) => old.start..next.range.start,
            (None, None) => nodes.get(at.checked_sub(1)?)?.range.end..old.end,
        };
        Some(self.replace(removed, entry.unwrap_or_default()))
    }

    fn append(&self, entry: &str) -> String {
        match self.map.children.last() {
            None => self.replace(self.map.range.start + 1..self.map.range.start + 1, entry),
            Some(last) if self.is_flow() => self.replace(last.range.end..last.range.end, &format!(", {entry}")),
            Some(last) => {
                // Comments that are indented under the last entry belong to it.
                let (new_line, mut end) = (self.new_line(), self.line_end(last.range.end));
                while self.text[end..].strip_prefix(&new_line).is_some_and(|line| line.starts_with(' ')) {
                    end = self.line_end(end + 1);
                }
                self.replace(end..end, &format!("{new_line}{entry}"))
            }
        }
    }

    /// Comments inside `range` move to lines of their own above it.
    fn replace(&self, range: Range<usize>, with: &str) -> String {
        let line = self.line_start(range.start);
        let indent = &self.text[line..self.text.len() - self.text[line..].trim_start_matches(' ').len()];
        let inside = self.comments.iter().filter(|comment| range.contains(&comment.start));
        let kept: String = inside.map(|comment| format!("{indent}{}\n", &self.text[comment.clone()])).collect();
        [&self.text[..line], &kept, &self.text[line..range.start], with, &self.text[range.end..]].concat()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn edited(source: &str, key: &str, value: Option<Value>) -> String {
        set(source, &["steps", "0"], key, value.as_ref()).unwrap()
    }

    const BLOCK: &str = "# top\nsteps:\n  - id: a # the id\n    prompt: | # long\n      one\n      two\n\n  - id: b\n";

    #[test]
    fn replaces_adds_and_removes_in_a_block_map() {
        assert_eq!(edited(BLOCK, "id", Some(json!("c"))), BLOCK.replace("id: a", "id: c"));
        assert_eq!(edited(BLOCK, "gate", Some(json!("off"))), BLOCK.replace("two\n", "two\n    gate: \"off\"\n"));
        assert_eq!(edited(BLOCK, "prompt", None), "# top\nsteps:\n  - id: a # the id\n    # long\n\n  - id: b\n");
        assert_eq!(
            edited(BLOCK, "id", None),
            "# top\nsteps:\n  # the id\n  - prompt: | # long\n      one\n      two\n\n  - id: b\n"
        );
        assert_eq!(
            edited(BLOCK, "prompt", Some(json!("x\n\ny\n"))),
            "# top\nsteps:\n  - id: a # the id\n    # long\n    prompt: |\n      x\n\n      y\n\n  - id: b\n"
        );
    }

    #[test]
    fn edits_flow_maps_and_keeps_line_endings() {
        let flow = "steps:\r\n  - {id: é, cmd: b} # note\r\n";
        assert_eq!(edited(flow, "gate", Some(json!("a, b"))), flow.replace("b}", "b, gate: \"a, b\"}"));
        assert_eq!(edited(flow, "cmd", None), flow.replace(", cmd: b", ""));
        assert_eq!(edited(flow, "id", None), flow.replace("id: é, ", ""));
    }

    #[test]
    fn refuses_an_edit_that_would_spread_through_an_anchor() {
        let shared = "steps:\n  - &first\n    id: a\n    cmd: x\n  - <<: *first\n    id: b\n";
        assert!(set(shared, &["steps", "0"], "cmd", Some(&json!("z"))).is_err());
        assert!(set(shared, &["steps", "1"], "cmd", None).is_err());
        assert_eq!(set(shared, &["steps", "1"], "cmd", Some(&json!("z"))).unwrap(), format!("{shared}    cmd: z\n"));
    }
}
