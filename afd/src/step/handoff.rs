//! The JSON object that ends an agent's reply. One schema both instructs the agent and judges what it sends.

use serde_json::{Map, Value, json};

use crate::{
    config::{Error, Result, limits::NESTING},
    record::clip,
};

pub struct Contract {
    schema: Value,
    validator: jsonschema::Validator,
}

impl Contract {
    /// `declared` has the schemas of the workflow's own fields, which a success must have.
    pub fn new(declared: &Map<String, Value>) -> Result<Self> {
        let text = |description: &str| json!({"type": "string", "description": description});
        let paths =
            |description: &str| json!({"type": "array", "items": {"type": "string"}, "description": description});
        let mut schema = json!({
            "type": "object",
            "required": ["status", "summary"],
            "properties": {
                "status": {"enum": ["success", "failed", "question"]},
                "summary": {"type": "string", "minLength": 1, "description": "what you did or found, in a line or two"},
                "question": text("with status question: what a person must decide"),
                "artifacts": paths("files that you wrote for later steps"),
                "changed_files": paths("every file that this step created, changed or deleted"),
                "commit_message": text("for your changes"),
                "notes": {"description": "what the next step or a reviewer should know"},
            },
        });
        if !declared.is_empty() {
            schema["if"] = json!({"properties": {"status": {"const": "success"}}});
            schema["then"] = json!({"required": declared.keys().collect::<Vec<_>>(), "properties": declared});
        }
        let validator = jsonschema::validator_for(&schema)
            .map_err(|problem| Error::invalid(format!("the step's `handoff` is not a valid schema: {problem}")))?;
        Ok(Self { schema, validator })
    }

    pub fn instructions(&self) -> String {
        format!(
            "- Nobody is watching. If you cannot go on without a person's decision, use the status `question`. If the step \
             cannot be done, use `failed`: an honest failure is worth more than a false success.\n\
             - End your reply with the handoff: one JSON object, in a code fence, that fits this schema.\n\n{}\n",
            self.schema
        )
    }

    /// Whether a valid handoff is the very last thing in `reply`.
    pub fn ends(&self, reply: &str) -> bool {
        let reply = reply.trim_end().trim_end_matches('`').trim_end();
        locate(reply, "status").is_some_and(|(_, end)| end == reply.len()) && self.read(reply).is_ok()
    }

    /// The handoff in `reply`, or exactly what is wrong with it.
    pub fn read(&self, reply: &str) -> Result<Value, String> {
        let mut handoff = find(reply)?;
        // Models write `null` for an optional field that they have no use for.
        handoff.retain(|name, value| !value.is_null() || self.schema["then"]["properties"].get(name).is_some());
        let handoff = Value::Object(handoff);
        if depth(&handoff) > NESTING {
            return Err(format!("the handoff is nested more than {NESTING} levels deep"));
        }
        let problem = |error: jsonschema::ValidationError| match error.instance_path().to_string().as_str() {
            "" => clip(&error.to_string(), 300),
            path => format!("`{}`: {}", &path[1..], clip(&error.to_string(), 300)),
        };
        let problems: Vec<String> = self.validator.iter_errors(&handoff).take(20).map(problem).collect();
        if problems.is_empty() {
            Ok(handoff)
        } else {
            Err(format!("the handoff does not fit its schema: {}", problems.join("; ")))
        }
    }
}

type Found = Result<Map<String, Value>, String>;

fn find(reply: &str) -> Found {
    last_object(reply, "status").unwrap_or_else(|| {
        Err("the reply has no handoff: it must end with a JSON object that has `status` and `summary`".into())
    })
}

/// The last top-level JSON object in `text` that has the field `key`, among any prose and code fences.
///
/// If that one is malformed it is an error. Neither an earlier object nor one inside it is taken in its place.
pub fn last_object(text: &str, key: &str) -> Option<Found> {
    locate(text, key).map(|(found, _)| found)
}

/// That object, and where it ends.
fn locate(text: &str, key: &str) -> Option<(Found, usize)> {
    let quoted = format!("\"{key}\"");
    let (mut found, mut from) = (None, 0);
    while let Some(start) = text[from..].find('{').map(|at| from + at) {
        let rest = &text[start..];
        let mut objects = serde_json::Deserializer::from_str(rest).into_iter::<Map<String, Value>>();
        let length = match objects.next()? {
            Ok(object) => {
                found =
                    if object.contains_key(key) { Some((Ok(object), start + objects.byte_offset())) } else { found };
                objects.byte_offset()
            }
            Err(_) if !rest[1..].trim_start().starts_with('"') => 1,
            Err(problem) => {
                let length = extent(rest);
                if rest[..length].contains(&quoted) {
                    found =
                        Some((Err(format!("the JSON object with `{key}` is malformed: {problem}")), start + length));
                }
                length
            }
        };
        from = start + length;
    }
    found
}

/// How far a malformed object reaches: to its closing brace, or else to the end of its code fence or of the text.
fn extent(object: &str) -> usize {
    let mut depth = 0usize;
    for (at, byte) in object.bytes().enumerate() {
        match byte {
            b'{' => depth += 1,
            b'}' if depth == 1 => return at + 1,
            b'}' => depth -= 1,
            b'\n' if object[at..].starts_with("\n```") => return at,
            _ => {}
        }
    }
    object.len()
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = r#"{"status": "success", "summary": "Added {it}"}"#;

    fn read(reply: &str) -> Result<Value, String> {
        Contract::new(&Map::new()).unwrap().read(reply)
    }

    #[test]
    fn prose_fences_and_other_objects_around_the_handoff_are_fine() {
        let example = r#"{"status": "failed", "summary": "an example"}"#;
        for reply in [
            GOOD.to_owned(),
            format!("Done.\r\n```json\r\n{GOOD}\r\n```\r\nAnything else?"),
            format!("fn main() {{ if x {{ y }}\nIt returns {example}.\n{GOOD}"),
            format!("{GOOD}\nThe config is now {{\"port\": 1}}."),
            format!("```js\nconst a = {{\"port\": port,\n```\n{GOOD}"),
        ] {
            assert_eq!(read(&reply), Ok(json!({"status": "success", "summary": "Added {it}"})), "{reply}");
        }
    }

    #[test]
    fn a_malformed_handoff_is_not_replaced_by_an_earlier_or_inner_one() {
        for reply in [
            format!("{GOOD}\n{{\"status\": \"failed\", \"summary\": \"no\",}}"),
            format!("{{\"status\": \"failed\" \"notes\": {GOOD}}}"),
            format!("{GOOD}\n{{\"status\": \"fai"),
        ] {
            assert!(read(&reply).unwrap_err().contains("is malformed"), "{reply}");
        }
    }

    #[test]
    fn every_problem_is_named() {
        assert!(read("All done!").unwrap_err().contains("no handoff"));
        let problem = read(r#"{"status": "ok", "changed_files": "a.rs", "question": null}"#).unwrap_err();
        for part in ["`status`", "`changed_files`", "\"summary\" is a required"] {
            assert!(problem.contains(part), "{problem}");
        }
        assert!(!problem.contains("`question`"), "{problem}");
    }

    #[test]
    fn only_a_success_needs_the_declared_fields() {
        let contract = Contract::new(json!({"risk": {"type": "integer"}}).as_object().unwrap()).unwrap();
        assert!(contract.read(GOOD).unwrap_err().contains("risk"));
        assert!(contract.read(r#"{"status": "question", "summary": "Which?"}"#).is_ok());
        assert!(contract.instructions().contains(r#""risk":{"type":"integer"}"#));
    }

    #[test]
    fn deep_nesting_is_refused() {
        let deep =
            format!(r#"{{"status": "success", "summary": "x", "notes": {}{}}}"#, "[".repeat(100), "]".repeat(100));
        assert!(read(&deep).unwrap_err().contains("nested"));
    }

    #[test]
    fn mutated_replies_never_panic_or_pass_without_a_summary() {
        let contract = Contract::new(&Map::new()).unwrap();
        let cases = std::env::var("AF_FUZZ_CASES").map_or(5_000, |cases| cases.parse().unwrap());
        let pieces = ["{", "}", "\"", "\\", "\n```", "é", "[", ",", ":", "\"status\"", "1e999", "\u{feff}", GOOD];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..cases {
            let mut reply = format!("Done.\n```json\n{GOOD}\n```\n");
            for _ in 0..random.usize(1..6) {
                let at = reply.floor_char_boundary(random.usize(..=reply.len()));
                let end = reply.floor_char_boundary(at + random.usize(..4));
                reply.replace_range(at..end, pieces[random.usize(..pieces.len())]);
            }
            if let Ok(handoff) = contract.read(&reply) {
                assert!(handoff["summary"].is_string(), "{reply}");
            }
        }
    }
}
