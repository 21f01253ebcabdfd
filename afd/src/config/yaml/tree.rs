//! A YAML document as a tree with spans, its aliases and merges expanded.

use std::{collections::HashMap, fmt, io, panic, thread};

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{
    DuplicateKeyPolicy, Error, ExternalMessageSource::Parser, Location, MessageFormatter, NonFiniteFloatPolicy,
    Spanned, UserMessageFormatter, budget::BudgetBreach, granit_parser::ErrorKind,
};

use super::{Report, Span};
use crate::config::{Severity, limits};

/// How many values aliases may add to a file: this many, and two for each of its bytes, up to a cap.
const ALIASED_VALUES: usize = 10_000;
const MAX_ALIASED_VALUES: usize = 100_000;
/// The parser recurses with large frames. At the nesting limit, an ordinary thread's stack is not enough.
const PARSER_STACK_BYTES: usize = 16 << 20;

#[derive(Debug)]
pub struct Node {
    /// Where it is used, which for an aliased value is the alias.
    pub span: Span,
    /// Where it is spelled out.
    pub spelled: Span,
    pub value: Value,
}

#[derive(Debug)]
pub enum Value {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(String),
    List(Vec<Node>),
    /// Keys are always `Text`.
    Map(Vec<(Node, Node)>),
}

impl Node {
    fn new(value: Value, used: Location, defined: Location) -> Self {
        Self { span: span_of(used), spelled: span_of(defined), value }
    }

    /// A scalar as the file has it, so that `off` can be a word and `1.10` a version.
    pub fn text<'a>(&'a self, source: &'a str) -> Option<&'a str> {
        match &self.value {
            Value::Text(text) => Some(text),
            Value::Bool(_) | Value::Integer(_) | Value::Float(_) => source.get(self.spelled.start..self.spelled.end),
            Value::Null | Value::List(_) | Value::Map(_) => None,
        }
    }
}

fn span_of(location: Location) -> Span {
    let start = location.span().byte_offset().unwrap_or(0) as usize;
    Span { start, end: start + location.span().byte_len().unwrap_or(0) as usize }
}

/// `None` when the text is not YAML, with the reason in `report`.
pub fn parse(source: &str, duplicates: Severity, report: &mut Report) -> Option<Node> {
    let parsed = thread::scope(|scope| {
        let parser = thread::Builder::new().stack_size(PARSER_STACK_BYTES);
        let parser = parser.spawn_scoped(scope, || parse_here(source, duplicates, report))?;
        io::Result::Ok(parser.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
    });
    parsed.unwrap_or_else(|cause| {
        report.error(Span::default(), format!("cannot start a thread to read the file: {cause}"));
        None
    })
}

fn parse_here(source: &str, duplicates: Severity, report: &mut Report) -> Option<Node> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: limits::NESTING,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_aliases: usize::MAX,
            max_anchors: usize::MAX,
            max_merge_keys: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! {
            max_total_replayed_events: (ALIASED_VALUES + 2 * source.len()).min(MAX_ALIASED_VALUES),
        },
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        emit_comments: false,
        with_snippet: false,
    };
    match serde_saphyr::from_str_with_options::<Node>(source, options) {
        Ok(mut root) => {
            settle(&mut root, source, duplicates, report);
            Some(root)
        }
        Err(error) => {
            let at = error.location().map_or(0, |location| {
                source.char_indices().nth(location.span().offset() as usize).map_or(source.len(), |(at, _)| at)
            });
            // An error at the very end is shown on the last line that has anything on it.
            let start = at.min(source.trim_end().len());
            report.error(Span { start, end: start + 1 }, describe(error.original_error()));
            None
        }
    }
}

fn describe(error: &Error) -> String {
    let message = UserMessageFormatter.format_message(error);
    let too_deep = format!("the file nests deeper than the limit of {} levels", limits::NESTING);
    match error {
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => too_deep,
        Error::ExternalMessage { source, .. } if matches!(&**source, Parser(cause) if *cause.kind() == ErrorKind::RecursionLimitExceeded) => {
            too_deep
        }
        Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => {
            "the aliases in this file expand to more data than is allowed".to_owned()
        }
        Error::MultipleDocuments { .. } => "a second YAML document starts here; the file must hold one".to_owned(),
        _ => format!("this is not valid YAML: {message}"),
    }
}

/// Drops repeated keys, and keeps as text what the parser reads more eagerly than other YAML 1.1 readers do.
fn settle(node: &mut Node, source: &str, duplicates: Severity, report: &mut Report) {
    let spelling = source.get(node.spelled.start..node.spelled.end).unwrap_or_default();
    match &mut node.value {
        Value::Bool(_) if matches!(spelling, "y" | "Y" | "n" | "N") => node.value = Value::Text(spelling.to_owned()),
        Value::Float(number) if !number.is_finite() => node.value = Value::Text(spelling.to_owned()),
        // A leading zero means octal, so `08` is no number.
        Value::Float(_) | Value::Integer(_)
            if spelling.starts_with('0') && spelling.bytes().all(|it| it.is_ascii_digit()) =>
        {
            node.value =
                i128::from_str_radix(spelling, 8).map_or_else(|_| Value::Text(spelling.to_owned()), Value::Integer);
        }
        Value::List(items) => items.iter_mut().for_each(|item| settle(item, source, duplicates, report)),
        Value::Map(entries) => {
            let mut latest = HashMap::with_capacity(entries.len());
            let mut kept = vec![true; entries.len()];
            for (at, (key, _)) in entries.iter().enumerate() {
                let name = key.text(source).unwrap_or_default();
                if let Some(earlier) = latest.insert(name, at) {
                    kept[earlier] = false;
                    report
                        .add(duplicates, key.span, format!("`{name}` is given twice"))
                        .hint("this one hides the earlier one; remove one of them");
                }
            }
            let mut kept = kept.into_iter();
            entries.retain(|_| kept.next().unwrap_or(true));
            entries.iter_mut().for_each(|(_, value)| settle(value, source, duplicates, report));
        }
        _ => {}
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Spanned::<Value>::deserialize(input).map(|node| Self::new(node.value, node.referenced, node.defined))
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a YAML value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Value, E> {
        Ok(Value::Bool(value))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Value, E> {
        Ok(Value::Integer(value.into()))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Value, E> {
        Ok(Value::Integer(value.into()))
    }

    fn visit_i128<E: de::Error>(self, value: i128) -> Result<Value, E> {
        Ok(Value::Integer(value))
    }

    fn visit_u128<E: de::Error>(self, value: u128) -> Result<Value, E> {
        Ok(value.try_into().map_or(Value::Float(value as f64), Value::Integer))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Value, E> {
        Ok(Value::Float(value))
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Value, E> {
        Ok(Value::Text(value.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| input.next_element().transpose()).collect::<Result<_, _>>().map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, value)) = input.next_entry::<Spanned<String>, Node>()? {
            entries.push((Node::new(Value::Text(key.value), key.referenced, key.defined), value));
        }
        Ok(Value::Map(entries))
    }
}
