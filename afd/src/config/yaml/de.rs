//! Deserializes the tree, phrasing each mismatch for the person who wrote the file.

use std::{cell::RefCell, fmt, slice};

use serde::de::{
    self, Deserialize, DeserializeSeed, Deserializer, Expected, IntoDeserializer, MapAccess, SeqAccess, Unexpected,
    Visitor, value::SeqDeserializer,
};

use super::{
    Field, Report, Span,
    tree::{Node, Value},
};
use crate::config::suggest;

/// Newtype names by which a type asks for a [`Head`] and then the value. Under the first, a value that cannot be read
/// is reported and comes as `None`.
pub const RECOVERING: &str = "$field";
pub const PEEKING: &str = "$peek";

/// A node's start, end and shape.
pub type Head = (usize, usize, usize);
pub const SCALAR: usize = 0;
pub const LIST: usize = 1;
pub const MAP: usize = 2;

/// Why a value was refused. Until it has a place, the message is a predicate, such as "must be a list".
#[derive(Debug)]
pub struct Problem {
    message: String,
    hint: Option<String>,
    place: Option<Span>,
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}

impl de::Error for Problem {
    /// A second line of the message is the hint.
    fn custom<T: fmt::Display>(message: T) -> Self {
        let message = message.to_string();
        let (message, hint) = message.split_once('\n').map_or((&*message, None), |(first, rest)| (first, Some(rest)));
        Self { message: message.to_owned(), hint: hint.map(str::to_owned), place: None }
    }

    fn invalid_type(found: Unexpected, wanted: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Unit => "empty",
            Unexpected::Bool(_) => "a boolean",
            Unexpected::Str(_) => "text",
            Unexpected::Seq => "a list",
            Unexpected::Map => "a map",
            _ => "a number",
        };
        Self::custom(format_args!("must be {wanted}, but is {found}"))
    }

    fn invalid_value(_: Unexpected, _: &dyn Expected) -> Self {
        Self::custom("is out of range")
    }

    fn unknown_variant(found: &str, known: &'static [&'static str]) -> Self {
        let hint = suggest::hint(found, known.iter().copied());
        Self::custom(format_args!("cannot be `{}`\n{hint}", found.escape_debug()))
    }

    fn missing_field(name: &'static str) -> Self {
        Self::custom(format_args!("needs `{name}`"))
    }
}

/// What a message calls a value.
#[derive(Clone, Copy)]
enum Label<'a> {
    File,
    Key(&'a str),
    Item(&'a str),
    Name(&'a str),
}

#[derive(Clone, Copy)]
pub struct Reader<'a, 'r> {
    node: &'a Node,
    /// Where a message about the value as a whole points.
    place: Span,
    label: Label<'a>,
    source: &'a str,
    report: &'a RefCell<Report<'r>>,
}

impl<'a, 'r> Reader<'a, 'r> {
    pub fn root(node: &'a Node, source: &'a str, report: &'a RefCell<Report<'r>>) -> Self {
        Self { node, place: node.span, label: Label::File, source, report }
    }

    pub fn field<T: Deserialize<'a>>(self) -> Field<T> {
        Field::deserialize(self).unwrap_or_default()
    }

    fn read<S: DeserializeSeed<'a>>(self, seed: S) -> Result<S::Value, Problem> {
        seed.deserialize(self).map_err(|mut problem| {
            if problem.place.is_none() {
                problem.place = Some(self.place);
                problem.message = match self.label {
                    Label::File => format!("the file {problem}"),
                    Label::Key(key) => format!("`{key}` {problem}"),
                    Label::Item(key) => format!("an item of `{key}` {problem}"),
                    Label::Name(name) => format!("the name `{name}` {problem}"),
                };
            }
            problem
        })
    }

    fn mismatch(self, wanted: &str) -> Problem {
        let found = match &self.node.value {
            Value::Null => Unexpected::Unit,
            Value::Bool(value) => Unexpected::Bool(*value),
            Value::Integer(_) | Value::Float(_) => Unexpected::Other("number"),
            Value::Text(text) => Unexpected::Str(text),
            Value::List(_) => Unexpected::Seq,
            Value::Map(_) => Unexpected::Map,
        };
        de::Error::invalid_type(found, &wanted)
    }

    fn entries(self, known: Option<&'static [&'static str]>) -> Result<Entries<'a, 'r>, Problem> {
        let entries = match &self.node.value {
            Value::Map(entries) => entries.as_slice(),
            // A section whose lines are all commented out.
            Value::Null => &[],
            _ => return Err(self.mismatch("a map of keys and values")),
        };
        Ok(Entries { parent: self, entries: entries.iter(), known, value: None })
    }

    fn integer<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.node.value {
            Value::Integer(_) => self.deserialize_any(visitor),
            Value::Float(number) if number.fract() == 0.0 => visitor.visit_i64(number as i64),
            Value::Float(_) => Err(de::Error::custom("must be a whole number")),
            _ => Err(self.mismatch("a whole number")),
        }
    }
}

macro_rules! forward {
    ($target:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
            self.$target(visitor)
        }
    )*};
}

impl<'a> Deserializer<'a> for Reader<'a, '_> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        match &self.node.value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(*value),
            Value::Integer(value) => match (u64::try_from(*value), i64::try_from(*value)) {
                (Ok(value), _) => visitor.visit_u64(value),
                (_, Ok(value)) => visitor.visit_i64(value),
                _ => visitor.visit_i128(*value),
            },
            Value::Float(value) => visitor.visit_f64(*value),
            Value::Text(text) => visitor.visit_borrowed_str(text),
            Value::List(items) => visitor.visit_seq(Items { parent: self, items: items.iter() }),
            Value::Map(_) => visitor.visit_map(self.entries(None)?),
        }
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.node.value {
            Value::Bool(value) => visitor.visit_bool(value),
            _ => Err(self.mismatch("true or false")),
        }
    }

    fn deserialize_f64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.node.value {
            Value::Integer(value) => visitor.visit_f64(value as f64),
            Value::Float(value) => visitor.visit_f64(value),
            _ => Err(self.mismatch("a number")),
        }
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_borrowed_str(self.node.text(self.source).ok_or_else(|| self.mismatch("text"))?)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        if matches!(self.node.value, Value::Null) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.node.value {
            Value::List(_) => self.deserialize_any(visitor),
            Value::Map(_) => Err(self.mismatch("a list")),
            _ => Err(Problem { hint: Some("write it in brackets: `[a, b]`".to_owned()), ..self.mismatch("a list") }),
        }
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_map(self.entries(None)?)
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        visitor.visit_map(self.entries(Some(fields))?)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        match (self.node.text(self.source), &self.node.value) {
            (Some(word), _) => visitor.visit_enum(word.into_deserializer()),
            (None, Value::Map(entries)) if entries.len() == 1 => {
                visitor.visit_enum(de::value::MapAccessDeserializer::new(self.entries(None)?))
            }
            (None, _) => Err(self.mismatch(&format!("one of `{}`", variants.join("`, `")))),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, name: &'static str, visitor: V) -> Result<V::Value, Problem> {
        match name {
            RECOVERING | PEEKING => {
                visitor.visit_seq(HeadThenValue { reader: self, recover: name == RECOVERING, head_read: false })
            }
            _ => visitor.visit_newtype_struct(self),
        }
    }

    forward!(integer: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_i8 deserialize_i16
        deserialize_i32 deserialize_i64);
    forward!(deserialize_f64: deserialize_f32);
    forward!(deserialize_str: deserialize_string deserialize_char deserialize_identifier);
    serde::forward_to_deserialize_any!(<W: Visitor<'a>> bytes byte_buf unit unit_struct tuple tuple_struct ignored_any);
}

struct Items<'a, 'r> {
    parent: Reader<'a, 'r>,
    items: slice::Iter<'a, Node>,
}

impl<'a> SeqAccess<'a> for Items<'a, '_> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Problem> {
        let label = match self.parent.label {
            Label::Key(key) | Label::Item(key) | Label::Name(key) => Label::Item(key),
            Label::File => Label::Item("the file"),
        };
        self.items.next().map(|node| Reader { node, place: node.span, label, ..self.parent }.read(seed)).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.items.len())
    }
}

struct Entries<'a, 'r> {
    parent: Reader<'a, 'r>,
    entries: slice::Iter<'a, (Node, Node)>,
    /// A struct's fields. Any other key is reported and passed over.
    known: Option<&'static [&'static str]>,
    value: Option<Reader<'a, 'r>>,
}

impl<'a> MapAccess<'a> for Entries<'a, '_> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Problem> {
        for (key, node) in self.entries.by_ref() {
            let name = key.text(self.parent.source).unwrap_or_default();
            if let Some(known) = self.known.filter(|known| !known.contains(&name)) {
                self.parent.report.borrow_mut().unknown(key.span, "key", name, known.iter().copied());
                continue;
            }
            let place = if node.text(self.parent.source).is_some() { node.span } else { key.span };
            self.value = Some(Reader { node, place, label: Label::Key(name), ..self.parent });
            return Reader { node: key, place: key.span, label: Label::Name(name), ..self.parent }.read(seed).map(Some);
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, Problem> {
        self.value.take().ok_or_else(|| de::Error::custom("has a value with no key"))?.read(seed)
    }
}

struct HeadThenValue<'a, 'r> {
    reader: Reader<'a, 'r>,
    recover: bool,
    head_read: bool,
}

impl<'a> SeqAccess<'a> for HeadThenValue<'a, '_> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Problem> {
        let Reader { node, place, report, .. } = self.reader;
        if !std::mem::replace(&mut self.head_read, true) {
            let shape = match node.value {
                Value::List(_) => LIST,
                Value::Map(_) => MAP,
                _ => SCALAR,
            };
            return seed.deserialize(SeqDeserializer::new([place.start, place.end, shape].into_iter())).map(Some);
        }
        match self.reader.read(seed) {
            Err(problem) if self.recover => {
                let mut report = report.borrow_mut();
                let note = report.error(problem.place.unwrap_or(place), problem.message);
                problem.hint.into_iter().for_each(|hint| note.hint(hint));
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}
