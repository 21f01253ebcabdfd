//! Turns a step's `handoff=` into a JSON Schema for each field.

use anyhow::{Result, anyhow, bail};
use serde_json::{Map, Value as Json, json};
use starlark::values::{UnpackValue, Value, dict::DictRef, list_or_tuple::UnpackListOrTuple};

use crate::config::limits;

/// `None` if the step asks for no handoff.
pub fn fields(declared: Value) -> Result<Option<Map<String, Json>>> {
    if declared.is_none() || declared.unpack_bool().is_some() {
        return Ok(declared.unpack_bool().unwrap_or(true).then(Map::new));
    }
    let Some(fields) = DictRef::from_value(declared) else {
        bail!("`handoff` must be a dict from field to type, such as {{\"risk\": str}}, or False for a plain reply");
    };
    let schemas = fields.iter().map(|(name, kind)| {
        let name = name.unpack_str().ok_or_else(|| anyhow!("the handoff field {name} must be named by a string"))?;
        let schema = schema(kind).map_err(|problem| anyhow!("handoff field `{name}`: {problem}"))?;
        Ok((name.to_owned(), schema))
    });
    schemas.collect::<Result<_>>().map(Some)
}

fn schema(kind: Value) -> Result<Json> {
    let schema = if DictRef::from_value(kind).is_some() {
        kind.to_json_value()?
    } else if let Some(allowed) = UnpackListOrTuple::<Value>::unpack_value_opt(kind) {
        match allowed.items.as_slice() {
            [] => bail!("the list of allowed values is empty; for any list, write `list`"),
            _ => json!({"enum": kind.to_json_value().map_err(|_| anyhow!("for a list of a type, write `list[str]`"))?}),
        }
    } else {
        // A type prints as its name, so `str` and "str" are one case.
        return named(&kind.to_str());
    };
    if is_deeper_than(&schema, limits::NESTING) {
        bail!("its schema is more than {} levels deep", limits::NESTING);
    }
    if DictRef::from_value(kind).is_some() {
        jsonschema::validator_for(&schema).map_err(|cause| anyhow!("this is not a valid JSON Schema: {cause}"))?;
        // Any dict is a valid schema, and one with no keyword would let every value pass.
        let keywords = ["type", "enum", "const", "anyOf", "oneOf", "allOf", "not", "$ref"];
        if !keywords.iter().any(|keyword| schema.get(keyword).is_some()) {
            bail!("a dict here is a JSON Schema, and needs a \"type\"");
        }
    }
    Ok(schema)
}

fn is_deeper_than(value: &Json, levels: usize) -> bool {
    match value {
        Json::Array(items) => levels == 0 || items.iter().any(|item| is_deeper_than(item, levels - 1)),
        Json::Object(fields) => levels == 0 || fields.values().any(|field| is_deeper_than(field, levels - 1)),
        _ => false,
    }
}

fn named(name: &str) -> Result<Json> {
    if let Some(item) = name.strip_prefix("list[").and_then(|rest| rest.strip_suffix(']')) {
        return Ok(json!({"type": "array", "items": plain(item)?}));
    }
    plain(name)
}

fn plain(name: &str) -> Result<Json> {
    let json_type = match name {
        "str" | "string" => "string",
        "int" | "integer" => "integer",
        "float" | "number" => "number",
        "bool" | "boolean" => "boolean",
        "list" | "array" => "array",
        "dict" | "object" => "object",
        _ => bail!(
            "`{name}` is not a type; use str, int, float, bool, list, list[str], dict, a list of allowed values or a \
             JSON Schema"
        ),
    };
    Ok(json!({"type": json_type}))
}
