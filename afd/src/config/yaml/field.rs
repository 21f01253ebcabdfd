//! Building blocks for the types that describe a file.

use std::{borrow::Cow, fmt, marker::PhantomData};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{
    Report, Span,
    de::{Head, LIST, MAP, PEEKING, RECOVERING},
};

/// A value with its place. It is absent, valid, or given but wrong, in which case the mistake is already reported.
#[derive(Debug, Clone)]
pub struct Field<T> {
    span: Option<Span>,
    value: Option<T>,
}

impl<T> Default for Field<T> {
    fn default() -> Self {
        Self { span: None, value: None }
    }
}

impl<T> Field<T> {
    /// Whether the file has it at all, right or wrong.
    pub fn is_given(&self) -> bool {
        self.span.is_some()
    }

    /// Where it is, if it is given.
    pub fn place(&self) -> Option<Span> {
        self.span
    }

    pub fn span(&self) -> Span {
        self.span.unwrap_or_default()
    }

    pub fn get(&self) -> Option<&T> {
        self.value.as_ref()
    }

    pub fn into_value(self) -> Option<T> {
        self.value
    }

    /// The value, reporting at `owner` that "`what` needs `key`" if it is absent.
    pub fn require(&self, key: &str, what: &str, owner: Span, report: &mut Report) -> Option<&T> {
        if !self.is_given() {
            report.error(owner, format!("{what} needs `{key}`"));
        }
        self.get()
    }
}

impl<T: Clone> Field<T> {
    pub fn cloned(&self) -> Option<T> {
        self.value.clone()
    }
}

impl<T> Field<Vec<Field<T>>> {
    /// The valid items of a list, with their places.
    pub fn items(&self) -> impl Iterator<Item = (&T, Span)> + Clone {
        self.value.iter().flatten().filter_map(|item| Some((item.get()?, item.span())))
    }
}

impl<K, V> Field<Entries<K, V>> {
    /// The entries of a map whose key and value are valid, each with the place of its key.
    pub fn entries(&self) -> impl Iterator<Item = (&K, &V, Span)> + Clone {
        self.all().filter_map(|(key, value)| Some((key.get()?, value.get()?, key.span())))
    }

    pub fn all(&self) -> impl Iterator<Item = &(Field<K>, Field<V>)> + Clone {
        self.value.iter().flat_map(|entries| &entries.0)
    }
}

/// A map with keys of the user's choice, in the order of the file.
#[derive(Debug, Clone)]
pub struct Entries<K, V>(Vec<(Field<K>, Field<V>)>);

/// A value, or a list of them.
#[derive(Debug, Clone, JsonSchema)]
#[schemars(untagged, inline, description = "")]
pub enum OneOrMany<T> {
    One(T),
    Many(Vec<Field<T>>),
}

/// A scalar, or a map that says more.
#[derive(Debug, Clone, JsonSchema)]
#[schemars(untagged, inline, description = "")]
pub enum ShortOrLong<S, L> {
    Short(S),
    Long(L),
}

/// A type that looks at a node's place or shape before it reads the value.
trait Peeking<'de>: Sized {
    fn read<A: SeqAccess<'de>>(head: Head, value: A) -> Result<Option<Self>, A::Error>;
}

struct Peek<T>(PhantomData<T>);

impl<'de, T: Peeking<'de>> Visitor<'de> for Peek<T> {
    type Value = T;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a value from the YAML reader")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<T, A::Error> {
        let head = input.next_element()?.ok_or_else(|| de::Error::invalid_length(0, &self))?;
        T::read(head, input)?.ok_or_else(|| de::Error::invalid_length(1, &self))
    }
}

impl<'de, T: Deserialize<'de>> Peeking<'de> for Field<T> {
    fn read<A: SeqAccess<'de>>((start, end, _): Head, mut value: A) -> Result<Option<Self>, A::Error> {
        Ok(Some(Self { span: Some(Span { start, end }), value: value.next_element()? }))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Field<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_newtype_struct(RECOVERING, Peek(PhantomData))
    }
}

impl<'de, T: Deserialize<'de>> Peeking<'de> for OneOrMany<T> {
    fn read<A: SeqAccess<'de>>((_, _, shape): Head, mut value: A) -> Result<Option<Self>, A::Error> {
        Ok(if shape == LIST { value.next_element()?.map(Self::Many) } else { value.next_element()?.map(Self::One) })
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_newtype_struct(PEEKING, Peek(PhantomData))
    }
}

impl<'de, S: Deserialize<'de>, L: Deserialize<'de>> Peeking<'de> for ShortOrLong<S, L> {
    fn read<A: SeqAccess<'de>>((_, _, shape): Head, mut value: A) -> Result<Option<Self>, A::Error> {
        Ok(if shape == MAP { value.next_element()?.map(Self::Long) } else { value.next_element()?.map(Self::Short) })
    }
}

impl<'de, S: Deserialize<'de>, L: Deserialize<'de>> Deserialize<'de> for ShortOrLong<S, L> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_newtype_struct(PEEKING, Peek(PhantomData))
    }
}

impl<'de, K: Deserialize<'de>, V: Deserialize<'de>> Deserialize<'de> for Entries<K, V> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Entries(Vec::new()))
    }
}

impl<'de, K: Deserialize<'de>, V: Deserialize<'de>> Visitor<'de> for Entries<K, V> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a map of keys and values")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut input: A) -> Result<Self, A::Error> {
        while let Some(entry) = input.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

impl<T: JsonSchema> JsonSchema for Field<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn schema_id() -> Cow<'static, str> {
        format!("Field<{}>", T::schema_id()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

impl<K: JsonSchema, V: JsonSchema> JsonSchema for Entries<K, V> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Entries<{}, {}>", K::schema_id(), V::schema_id()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "object",
            "propertyNames": generator.subschema_for::<K>(),
            "additionalProperties": generator.subschema_for::<V>(),
        })
    }
}
