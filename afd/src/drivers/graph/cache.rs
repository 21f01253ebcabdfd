//! The names of cached answers. They are the names that piw gives them, so a cache folder can serve both.

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{
    format::word,
    model::{Prompt, Step},
};

/// `None` if the answer or its judge could depend on files, or if giving it could change them.
pub fn file_name(step: &Step, prompt: &Prompt, rendered: &str) -> Option<String> {
    let judge = prompt.judge.as_ref();
    if prompt.is_agent || !prompt.model.has_no_tools() || judge.is_some_and(|judge| !judge.model.has_no_tools()) {
        return None;
    }
    let (no_tools, not_an_agent) = ("", "False");
    let parts = [
        prompt.model.name.as_deref()?,
        &word(prompt.model.thinking.unwrap_or_default()),
        &prompt.system,
        no_tools,
        not_an_agent,
        rendered,
        &canonical(judge.map_or(&Value::Null, |judge| &judge.written)),
        &canonical(step.schema.as_ref().map_or(&Value::Null, |shape| &shape.written)),
    ];
    Some(format!("{}.md", hex::encode(Sha256::digest(parts.join("\x1f")))))
}

/// JSON as Python's `json.dumps(value, sort_keys=True)` writes it.
fn canonical(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(canonical).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(key, _)| *key);
            let field =
                |(key, value): (&String, _)| format!("{}: {}", canonical(&key.as_str().into()), canonical(value));
            format!("{{{}}}", fields.into_iter().map(field).collect::<Vec<_>>().join(", "))
        }
        scalar => (scalar.to_string().encode_utf16())
            .map(|unit| if unit < 0x7f { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") })
            .collect(),
    }
}
