//! `when`: a condition on the JSON that an earlier step gave.

use std::{cmp::Ordering, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    format::{ConditionFile, word},
    json,
};
use crate::config::yaml::{OneOrMany, Report, Span};

const MAX_GROUP_DEPTH: usize = 8;
const MAX_GROUP_SIZE: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    Exists,
    Missing,
    Equals,
    NotEquals,
    LessThan,
    LessThanOrEqual,
    GreaterThan,
    GreaterThanOrEqual,
    Contains,
    In,
    TypeIs,
    All,
    Any,
    Not,
}

impl Op {
    /// For a comparison of numbers, the orders that satisfy it.
    fn accepts(self) -> Option<fn(Ordering) -> bool> {
        match self {
            Self::LessThan => Some(Ordering::is_lt),
            Self::LessThanOrEqual => Some(Ordering::is_le),
            Self::GreaterThan => Some(Ordering::is_gt),
            Self::GreaterThanOrEqual => Some(Ordering::is_ge),
            _ => None,
        }
    }

    fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Exists | Self::Missing => &["path"],
            Self::All | Self::Any | Self::Not => &["of"],
            _ => &["path", "value"],
        }
    }
}

#[derive(Debug)]
pub enum Condition {
    Test { op: Op, path: String, value: Value },
    Group { op: Op, of: Vec<Condition> },
}

impl Condition {
    /// A wrong shape is an error. A wrong operand is advice, because the format lets it run and fail its step.
    pub fn read(file: &ConditionFile, span: Span, report: &mut Report) -> Option<Self> {
        let condition = Self::read_part(file, span, report)?;
        if let Err(problem) = condition.check_depth() {
            report.advice(span, format!("this step will fail: {problem}"));
        }
        Some(condition)
    }

    fn read_part(file: &ConditionFile, span: Span, report: &mut Report) -> Option<Self> {
        let op = *file.op.require("op", "a condition", span, report)?;
        let given = [
            ("path", file.path.is_given(), file.path.span()),
            ("value", file.value.is_given(), file.value.span()),
            ("of", file.of.is_given(), file.of.span()),
        ];
        for (key, is_given, place) in given {
            match (op.keys().contains(&key), is_given) {
                (true, false) => report.error(file.op.span(), format!("`{}` needs `{key}`", word(op))),
                (false, true) => report.error(place, format!("`{}` takes no `{key}`", word(op))),
                _ => continue,
            };
        }
        if matches!(op, Op::All | Op::Any | Op::Not) {
            return Self::read_group(op, file, report);
        }
        let path = file.path.get()?.0.clone();
        if !path.starts_with('/') {
            report.error(file.path.span(), "`path` must start with `/`").hint("for example `/items/0/name`");
        }
        let value = match file.value.cloned() {
            Some(Value::Null) if op == Op::TypeIs => "null".into(),
            value => value.unwrap_or_default(),
        };
        if let Some(problem) = bad_operand(op, &value).filter(|_| file.value.is_given()) {
            report.advice(file.value.span(), format!("this step may fail: {problem}"));
        }
        Some(Self::Test { op, path, value })
    }

    fn read_group(op: Op, file: &ConditionFile, report: &mut Report) -> Option<Self> {
        let span = file.of.span();
        let of: Vec<_> = match (op, file.of.get()?) {
            (Op::Not, OneOrMany::One(one)) => vec![Self::read_part(one, span, report)],
            (Op::All | Op::Any, OneOrMany::Many(many)) if (1..=MAX_GROUP_SIZE).contains(&many.len()) => {
                many.iter().map(|part| Self::read_part(part.get()?, part.span(), report)).collect()
            }
            (Op::Not, _) => {
                report.error(span, "the `of` of `not` must be one condition, not a list");
                return None;
            }
            _ => {
                report.error(span, format!("`of` must be a list of 1 to {MAX_GROUP_SIZE} conditions"));
                return None;
            }
        };
        Some(Self::Group { op, of: of.into_iter().collect::<Option<_>>()? })
    }

    /// An error says why the condition has no answer.
    pub fn holds(&self, document: &Value) -> Result<bool, String> {
        self.check_depth()?;
        self.evaluate(document)
    }

    fn check_depth(&self) -> Result<(), String> {
        match self.depth() > MAX_GROUP_DEPTH {
            true => Err(format!("`when` nests more than {MAX_GROUP_DEPTH} groups")),
            false => Ok(()),
        }
    }

    fn depth(&self) -> usize {
        match self {
            Self::Test { .. } => 0,
            Self::Group { of, .. } => 1 + of.iter().map(Self::depth).max().unwrap_or(0),
        }
    }

    fn evaluate(&self, document: &Value) -> Result<bool, String> {
        match self {
            Self::Test { op, path, value } => match resolve(document, path) {
                Some(data) => test(*op, data, value),
                None => Ok(*op == Op::Missing),
            },
            Self::Group { op, of } => {
                let decisive = *op != Op::All;
                for part in of {
                    if part.evaluate(document)? == decisive {
                        return Ok(*op == Op::Any);
                    }
                }
                Ok(*op != Op::Any)
            }
        }
    }
}

fn resolve<'a>(document: &'a Value, path: &str) -> Option<&'a Value> {
    if path == "/" {
        return Some(document);
    }
    path.split('/').skip(1).try_fold(document, |parent, part| match parent {
        Value::Object(fields) => fields.get(&part.replace("~1", "/").replace("~0", "~")),
        Value::Array(items) => match part.parse::<isize>().ok()? {
            index if index < 0 => items.get(items.len().checked_add_signed(index)?),
            index => items.get(index as usize),
        },
        _ => None,
    })
}

fn bad_operand(op: Op, value: &Value) -> Option<String> {
    let wanted = match op {
        Op::In if !value.is_array() => "a list".to_owned(),
        Op::TypeIs if !json::TYPE_NAMES.iter().any(|name| value == name) => {
            format!("one of {}", json::TYPE_NAMES.join(", "))
        }
        _ if op.accepts().is_some() && !value.is_number() => "a number".to_owned(),
        _ => return None,
    };
    Some(format!("the `value` of `{}` must be {wanted}, not {}", word(op), json::brief(value)))
}

/// Tests data that is present.
fn test(op: Op, data: &Value, value: &Value) -> Result<bool, String> {
    if op.accepts().is_some() && !data.is_number() {
        return Ok(false);
    }
    if let Some(problem) = bad_operand(op, value) {
        return Err(problem);
    }
    let is_among = |items: &[Value], wanted| items.iter().any(|item| json::equal(item, wanted));
    Ok(match (op, data, value) {
        (Op::Exists, ..) => true,
        (Op::Equals, ..) => json::equal(data, value),
        (Op::NotEquals, ..) => !json::equal(data, value),
        (Op::Contains, Value::String(text), Value::String(part)) => text.contains(part),
        (Op::Contains, Value::String(text), part) => text.contains(&part.to_string()),
        (Op::Contains, Value::Array(items), _) => is_among(items, value),
        (Op::In, _, Value::Array(items)) => is_among(items, data),
        (Op::TypeIs, ..) => value == json::type_name(data),
        (_, Value::Number(data), Value::Number(bound)) => {
            op.accepts().zip(json::compare(data, bound)).is_some_and(|(accepts, order)| accepts(order))
        }
        _ => false,
    })
}

impl fmt::Display for Condition {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Test { op: Op::Exists, path, .. } => write!(out, "{path} exists"),
            Self::Test { op: Op::Missing, path, .. } => write!(out, "{path} is missing"),
            Self::Test { op, path, value } => {
                let relation = match op {
                    Op::Equals => "==".to_owned(),
                    Op::NotEquals => "!=".to_owned(),
                    Op::LessThan => "<".to_owned(),
                    Op::LessThanOrEqual => "<=".to_owned(),
                    Op::GreaterThan => ">".to_owned(),
                    Op::GreaterThanOrEqual => ">=".to_owned(),
                    other => word(other).replace('_', " "),
                };
                write!(out, "{path} {relation} {}", json::brief(value))
            }
            Self::Group { op, of } => {
                let part = |part: &Self| match (op, part) {
                    (Op::Not, _) => format!("not ({part})"),
                    (_, Self::Group { op: Op::All | Op::Any, .. }) => format!("({part})"),
                    _ => part.to_string(),
                };
                out.write_str(&of.iter().map(part).collect::<Vec<_>>().join(if *op == Op::All {
                    " and "
                } else {
                    " or "
                }))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Severity, yaml};

    fn condition(source: &str) -> Condition {
        let (file, mut report) = yaml::read::<ConditionFile>("when", source, Severity::Error);
        let condition = Condition::read(file.get().unwrap(), file.span(), &mut report);
        report.finish(condition).unwrap()
    }

    fn holds(source: &str) -> Result<bool, String> {
        let document = r#"{"n": 2.0, "t": true, "s": "is true 7", "z": null, "id": 9007199254740993, "big": 1e999,
                           "a": [1, {"x": 1, "y": [2]}]}"#;
        condition(source).holds(&json::parse(document).unwrap())
    }

    #[test]
    fn compares_as_json_does() {
        for (source, wanted) in [
            ("{op: equals, path: /n, value: 2}", true),
            ("{op: equals, path: /n, value: '2'}", false),
            ("{op: equals, path: /t, value: 1}", false),
            ("{op: equals, path: /id, value: 9007199254740992}", false),
            ("{op: not_equals, path: /z, value: false}", true),
            ("{op: greater_than, path: /big, value: 1}", true),
            ("{op: contains, path: /s, value: true}", true),
            ("{op: contains, path: /s, value: 7}", true),
            ("{op: contains, path: /a, value: {y: [2.0], x: 1}}", true),
            ("{op: contains, path: /a, value: true}", false),
            ("{op: contains, path: /a/1, value: x}", false),
            ("{op: contains, path: /n, value: 2}", false),
            ("{op: in, path: /n, value: [1, 2]}", true),
            ("{op: type_is, path: /z, value: null}", true),
            ("{op: exists, path: /a/-2}", true),
            ("{op: exists, path: /a/-3}", false),
            ("{op: missing, path: /n}", false),
        ] {
            assert_eq!(holds(source), Ok(wanted), "{source}");
        }
    }

    #[test]
    fn a_bad_operand_matters_only_once_it_is_reached() {
        let bad = "{op: in, path: /n, value: 1}";
        assert_eq!(holds(bad).unwrap_err(), "the `value` of `in` must be a list, not 1");
        assert_eq!(holds(&bad.replace("/n", "/absent")), Ok(false));
        assert_eq!(holds(&format!("{{op: any, of: [{{op: exists, path: /n}}, {bad}]}}")), Ok(true));
        assert_eq!(holds("{op: less_than, path: /s, value: x}"), Ok(false));
    }

    #[test]
    fn groups_nest_eight_deep() {
        let nested = |depth| format!("{}{{op: exists, path: /n}}{}", "{op: not, of: ".repeat(depth), "}".repeat(depth));
        assert_eq!(holds(&nested(8)), Ok(true));
        assert_eq!(holds(&nested(9)).unwrap_err(), "`when` nests more than 8 groups");
    }

    #[test]
    fn reads_as_a_phrase() {
        let any = "{op: any, of: [{op: missing, path: /b}, {op: less_than, path: /b, value: 2}]}";
        let source = format!("{{op: all, of: [{{op: not, of: {{op: equals, path: /a, value: x}}}}, {any}]}}");
        assert_eq!(condition(&source).to_string(), r#"not (/a == "x") and (/b is missing or /b < 2)"#);
    }
}
