//! A step's `checks=`: the built-in ones, and the script's own functions.

use anyhow::{anyhow, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use starlark::{
    environment::GlobalsBuilder,
    eval::Evaluator,
    starlark_module,
    values::{
        Heap, UnpackValue, Value, dict::AllocDict, float::UnpackFloat, list_or_tuple::UnpackListOrTuple, none::NoneOr,
        structs::AllocStruct, tuple::UnpackTuple,
    },
};

use super::{arguments, globals, values};
use crate::{
    drivers::script::wire::Reply,
    record::{Change, CheckItem},
    step::Check,
};

/// The field that holds a built-in check, as JSON, in the struct that stands for it.
const FIELD: &str = "built_in_check";

#[derive(Serialize, Deserialize)]
enum BuiltIn {
    Step(Check),
    /// The handoff's field of this name is a sound `steps.yaml`.
    GraphValid(String),
}

impl BuiltIn {
    fn alloc(self, heap: Heap) -> anyhow::Result<Value> {
        Ok(heap.alloc(AllocStruct([(FIELD, serde_json::to_string(&self)?)])))
    }

    fn from_value(value: Value) -> Option<Self> {
        serde_json::from_str(values::field(value, FIELD)?.unpack_str()?).ok()
    }
}

#[starlark_module]
pub fn built_in(builder: &mut GlobalsBuilder) {
    fn artifacts_exist<'v>(heap: Heap<'v>) -> anyhow::Result<Value<'v>> {
        BuiltIn::Step(Check::ArtifactsExist).alloc(heap)
    }

    fn files_not_empty<'v>(
        #[starlark(args)] paths: UnpackTuple<Value<'v>>,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        BuiltIn::Step(Check::FilesNotEmpty(paths_of(paths)?)).alloc(heap)
    }

    fn json_parses<'v>(#[starlark(args)] paths: UnpackTuple<Value<'v>>, heap: Heap<'v>) -> anyhow::Result<Value<'v>> {
        BuiltIn::Step(Check::JsonParses(paths_of(paths)?)).alloc(heap)
    }

    fn changes_match<'v>(heap: Heap<'v>) -> anyhow::Result<Value<'v>> {
        BuiltIn::Step(Check::ChangesMatch).alloc(heap)
    }

    fn verdict_agrees<'v>(heap: Heap<'v>) -> anyhow::Result<Value<'v>> {
        BuiltIn::Step(Check::VerdictAgrees).alloc(heap)
    }

    fn command_passes<'v>(
        cmd: Value<'v>,
        #[starlark(require = named, default = NoneOr::None)] timeout: NoneOr<UnpackFloat>,
        heap: Heap<'v>,
    ) -> anyhow::Result<Value<'v>> {
        let (program, timeout) = (arguments::program(cmd)?, arguments::whole("timeout", timeout)?);
        BuiltIn::Step(Check::CommandPasses { program, timeout }).alloc(heap)
    }

    fn graph_valid<'v>(#[starlark(default = "graph")] field: &str, heap: Heap<'v>) -> anyhow::Result<Value<'v>> {
        BuiltIn::GraphValid(field.to_owned()).alloc(heap)
    }
}

/// The `checks` of a script.
pub fn namespace<'v>() -> Option<Value<'v>> {
    globals().iter().find(|(name, _)| *name == "checks").map(|(_, value)| value.to_value())
}

fn paths_of(given: UnpackTuple<Value>) -> anyhow::Result<Vec<String>> {
    let each = given.items.into_iter().map(|paths| arguments::strings("a path", paths));
    Ok(each.collect::<anyhow::Result<Vec<_>>>()?.concat())
}

/// Reads the check at place `key` in a step's list. The value is what [`call`] takes, if the check is the driver's.
pub fn read<'v>(given: Value<'v>, key: u32, eval: &mut Evaluator<'v, '_, '_>) -> anyhow::Result<(Check, Value<'v>)> {
    // `checks.changes_match` means `checks.changes_match()`.
    let own_name = given.function_name().unwrap_or_default();
    let namesake = namespace().and_then(|all| all.get_attr(own_name, eval.heap()).ok().flatten());
    let check = match namesake.filter(|namesake| namesake.ptr_eq(given)) {
        Some(bare) => eval.eval_function(bare, &[], &[]).map_err(|cause| anyhow!("{}", cause.without_diagnostic()))?,
        None => given,
    };
    let name = match BuiltIn::from_value(check) {
        Some(BuiltIn::Step(built_in)) => return Ok((built_in, check)),
        Some(BuiltIn::GraphValid(_)) => "graph_valid",
        None if check.get_type() == "function" => check.function_name().unwrap_or("check"),
        None => bail!("a check is a function or one of `checks`, not a value of type `{}`", check.get_type()),
    };
    Ok((Check::Driver { name: name.to_owned(), key, class: None }, check))
}

pub fn call<'v>(
    check: Value<'v>,
    handoff: Option<&Json>,
    changes: &[Change],
    eval: &mut Evaluator<'v, '_, '_>,
) -> starlark::Result<Reply> {
    if let Some(BuiltIn::GraphValid(field)) = BuiltIn::from_value(check) {
        return Ok(match handoff.and_then(|handoff| handoff.get(&field)?.as_str()) {
            Some(text) => Reply::Plan(text.to_owned()),
            None => Reply::Items(vec![CheckItem::new(field, false, "it must be the text of a steps.yaml")]),
        });
    }
    let heap = eval.heap();
    let diff = heap.alloc(AllocDict(changes.iter().map(|change| (&change.path, change.kind.name()))));
    let found = eval.eval_function(check, &[values::optional_json(heap, handoff), diff], &[])?;
    let items = UnpackListOrTuple::<Value>::unpack_value_opt(found).and_then(|all| all.into_iter().map(item).collect());
    items.map(Reply::Items).ok_or_else(|| {
        let found = found.to_string_for_type_error();
        let problem = anyhow!("a check must return a list of (what, ok, note) with `ok` True or False, not {found}");
        starlark::Error::new_other(problem)
    })
}

fn item(value: Value) -> Option<CheckItem> {
    let (what, ok, note) = match *UnpackListOrTuple::<Value>::unpack_value_opt(value)?.items {
        [what, ok] => (what, ok, Value::new_none()),
        [what, ok, note] => (what, ok, note),
        _ => return None,
    };
    Some(CheckItem::new(what.to_str(), ok.unpack_bool()?, if note.is_none() { String::new() } else { note.to_str() }))
}
