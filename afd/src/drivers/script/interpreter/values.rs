//! The values that a script is given: step results, the workspace, and JSON.

use std::path::Path;

use serde_json::Value as Json;
use starlark::values::{
    Heap, Value,
    dict::AllocDict,
    list::AllocList,
    structs::{AllocStruct, StructRef},
};

use crate::{
    config::{Isolation, Workspace},
    drivers::ids::name_of,
    record::{Heading, StepKind, StepResult},
};

pub const WORKSPACE_FIELDS: [&str; 7] = ["name", "path", "checkout", "test", "setup", "protected", "in_place"];

pub fn json<'v>(heap: Heap<'v>, value: &Json) -> Value<'v> {
    match value {
        Json::Array(items) => heap.alloc(AllocList(items.iter().map(|item| json(heap, item)))),
        Json::Object(fields) => heap.alloc(AllocDict(fields.iter().map(|(key, field)| (key, json(heap, field))))),
        // Starlark panics on a number such as 1e999.
        Json::Number(number) if number.as_f64().is_none() => heap.alloc(number.to_string().parse().unwrap_or(f64::NAN)),
        plain => heap.alloc(plain),
    }
}

pub fn optional_json<'v>(heap: Heap<'v>, value: Option<&Json>) -> Value<'v> {
    value.map_or(Value::new_none(), |value| json(heap, value))
}

pub fn optional<'v>(heap: Heap<'v>, text: Option<&str>) -> Value<'v> {
    text.map_or(Value::new_none(), |text| heap.alloc(text))
}

pub fn path<'v>(heap: Heap<'v>, path: &Path) -> Value<'v> {
    heap.alloc(path.to_string_lossy().as_ref())
}

/// A field of a struct.
pub fn field<'v>(value: Value<'v>, name: &str) -> Option<Value<'v>> {
    StructRef::from_value(value)?.iter().find(|(key, _)| key.as_str() == name).map(|(_, field)| field)
}

pub fn workspace<'v>(heap: Heap<'v>, workspace: &Workspace, work_dir: &Path) -> Value<'v> {
    let values: [Value; WORKSPACE_FIELDS.len()] = [
        heap.alloc(&workspace.name),
        path(heap, work_dir),
        path(heap, &workspace.path),
        optional(heap, workspace.test.as_deref()),
        optional(heap, workspace.setup.as_deref()),
        heap.alloc(AllocList(&workspace.protected)),
        Value::new_bool(workspace.isolation == Isolation::InPlace),
    ];
    heap.alloc(AllocStruct(WORKSPACE_FIELDS.into_iter().zip(values)))
}

/// For a child step, what the child changed in its own tree.
pub fn changed_files(result: &StepResult) -> Vec<&str> {
    match &result.child {
        Some(child) => child.changed_files.iter().map(String::as_str).collect(),
        None => result.changes.iter().map(|change| change.path.as_str()).collect(),
    }
}

pub fn result<'v>(heap: Heap<'v>, heading: &Heading, round: u32, result: &StepResult, artifacts: &Path) -> Value<'v> {
    let id = heading.id.as_str();
    let ok = result.is_passed()
        && (heading.kind != StepKind::Command || result.exit_code == Some(0))
        && result.child.as_ref().is_none_or(|child| child.ok);
    let text = heap.alloc(&result.text);
    let mut fields = vec![
        ("id", heap.alloc(id)),
        ("name", heap.alloc(name_of(id))),
        ("kind", heap.alloc(heading.kind.name())),
        ("agent", optional(heap, heading.agent.as_deref())),
        ("round", heap.alloc(round)),
        ("ok", Value::new_bool(ok)),
        ("text", text),
        ("abridged", Value::new_bool(result.abridged)),
        ("path", path(heap, &artifacts.join(format!("{id}.md")))),
        ("changed_files", heap.alloc(AllocList(changed_files(result)))),
        ("cost_usd", result.usage.cost.map_or(Value::new_none(), |cost| heap.alloc(cost.0))),
        ("tokens", heap.alloc(result.usage.tokens())),
    ];
    match heading.kind {
        StepKind::Agent => fields.extend([("reply", text), ("handoff", optional_json(heap, result.handoff.as_ref()))]),
        StepKind::Command => fields.extend([
            ("exit_code", result.exit_code.map_or(Value::new_none(), |code| heap.alloc(code))),
            ("stdout", text),
            ("stderr", heap.alloc(&result.stderr)),
        ]),
        StepKind::Question => fields.push(("answer", optional(heap, result.answer.as_deref()))),
        StepKind::Commit => fields.push(("sha", optional(heap, result.commit.as_deref()))),
        StepKind::Capture => fields.push(("patch", text)),
        StepKind::Adopt => {}
        StepKind::Child => {
            let child = result.child.clone().unwrap_or_default();
            fields.extend([
                ("run_id", heap.alloc(child.id)),
                ("state", heap.alloc(child.state.name())),
                ("reason", heap.alloc(child.reason)),
                ("branch", optional(heap, child.branch.as_deref())),
                ("worktree", optional(heap, child.worktree.as_deref())),
                ("base", optional(heap, child.base.as_deref())),
                ("handoff", optional_json(heap, child.handoff.as_ref())),
            ]);
        }
    }
    heap.alloc(AllocStruct(fields))
}
