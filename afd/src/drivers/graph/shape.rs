//! `schema`: the flat shape of the JSON object that a step must give.

use std::{collections::HashSet, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    format::{FieldFile, StepFile, word},
    json,
};
use crate::{
    config::yaml::{Report, ShortOrLong, Span},
    record::CheckItem,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Type {
    String,
    Number,
    Integer,
    Boolean,
    Object,
    Array,
}

#[derive(Debug)]
struct Rule {
    kind: Type,
    among: Option<Vec<Value>>,
    optional: bool,
}

#[derive(Debug)]
pub struct Shape {
    fields: Vec<(String, Rule)>,
    /// As the file has it, for the cache key.
    pub written: Value,
}

impl Shape {
    pub fn read(step: &StepFile, report: &mut Report) -> Option<Self> {
        step.schema.get()?;
        if step.schema.all().next().is_none() {
            report.error(step.schema.span(), "`schema` needs at least one field");
        }
        let (mut fields, mut written) = (Vec::new(), Map::new());
        for (name, form, span) in step.schema.entries() {
            let read = match form {
                ShortOrLong::Short(kind) => Some((Rule { kind: *kind, among: None, optional: false }, json!(kind))),
                ShortOrLong::Long(long) => Rule::read(long, span, report),
            };
            if let Some((rule, form)) = read {
                fields.push((name.clone(), rule));
                written.insert(name.clone(), form);
            }
        }
        Some(Self { fields, written: written.into() })
    }

    /// An item for each field. If any fails, a last one gives the whole shape, since no prompt has shown it.
    pub fn check(&self, artifact: &str) -> Vec<CheckItem> {
        let whole = |note: String| vec![CheckItem::new("the output", false, note)];
        let mut items = match json::parse(artifact) {
            Ok(Value::Object(object)) => {
                self.fields.iter().map(|(name, rule)| rule.check(name, object.get(name))).collect()
            }
            Ok(other) => whole(format!("it is a JSON {}, not an object", json::type_name(&other))),
            Err(cause) => whole(format!("it is not JSON: {cause}")),
        };
        if items.iter().any(|item| !item.ok) {
            let fields: Vec<_> = self.fields.iter().map(|(name, rule)| format!("{}: {rule}", json!(name))).collect();
            let note = format!("one JSON object, with no prose or code fence around it: {{{}}}", fields.join(", "));
            items.push(CheckItem::new("the wanted shape", false, note));
        }
        items
    }
}

impl Rule {
    fn read(file: &FieldFile, span: Span, report: &mut Report) -> Option<(Self, Value)> {
        let among = file.r#enum.cloned();
        if let Some(among) = &among {
            let identity = |value: &Value| {
                value.as_f64().filter(|_| value.is_f64()).map_or(value.to_string(), |it| it.to_string())
            };
            if among.is_empty() || among.iter().map(identity).collect::<HashSet<_>>().len() < among.len() {
                report.error(file.r#enum.span(), "`enum` must list one or more values, each once");
            }
        }
        let kind = *file.r#type.require("type", "a schema field", span, report)?;
        let rule = Self { kind, among, optional: file.optional.is_given() };
        let written =
            [("type", json!(kind)), ("enum", json!(rule.among)), ("optional", json!(rule.optional.then_some(true)))];
        Some((rule, written.into_iter().filter(|(_, value)| !value.is_null()).collect()))
    }

    fn check(&self, name: &str, value: Option<&Value>) -> CheckItem {
        let (ok, note) = match value {
            None => (self.optional, "it is absent".to_owned()),
            Some(value) if self.admits(value) => (true, format!("it is a valid {}", word(self.kind))),
            Some(value) => (false, format!("it is {}, but must be {self}", json::brief(value))),
        };
        CheckItem::new(format!("field `{name}`"), ok, note)
    }

    fn admits(&self, value: &Value) -> bool {
        let has_type = match (self.kind, value) {
            (Type::Integer, Value::Number(number)) => json::is_integer(number),
            (kind, value) => word(kind) == json::type_name(value),
        };
        has_type && self.among.as_ref().is_none_or(|among| among.iter().any(|choice| json::equal(choice, value)))
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&word(self.kind))?;
        if let Some(among) = &self.among {
            write!(out, " (one of {})", json!(among))?;
        }
        if self.optional { out.write_str(" or absent") } else { Ok(()) }
    }
}
