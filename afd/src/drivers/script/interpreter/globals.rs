//! The names that every script has.

use std::sync::LazyLock;

use starlark::{
    environment::{Globals, GlobalsBuilder, LibraryExtension},
    starlark_module,
    values::{Heap, Value},
};

use super::{checks, values};
use crate::drivers::quote;

pub fn globals() -> &'static Globals {
    static GLOBALS: LazyLock<Globals> = LazyLock::new(|| {
        use LibraryExtension::{Filter, Map, Partial, Print, SetType, StructType};
        let standard = GlobalsBuilder::extended_by(&[Filter, Map, Partial, Print, SetType, StructType]);
        standard.with(helpers).with_namespace("json", json).with_namespace("checks", checks::built_in).build()
    });
    &GLOBALS
}

#[starlark_module]
fn helpers(builder: &mut GlobalsBuilder) {
    fn untrusted(source: &str, text: &str) -> anyhow::Result<String> {
        Ok(quote::untrusted(source, text))
    }

    fn sum<'v>(items: Value<'v>, start: Option<Value<'v>>, heap: Heap<'v>) -> starlark::Result<Value<'v>> {
        items.iterate(heap)?.try_fold(start.unwrap_or_else(|| heap.alloc(0)), |total, item| total.add(item, heap))
    }
}

/// In place of Starlark's own, whose `decode` panics on a number such as 1e999.
#[starlark_module]
fn json(builder: &mut GlobalsBuilder) {
    fn encode(#[starlark(require = pos)] value: Value) -> anyhow::Result<String> {
        value.to_json()
    }

    fn decode<'v>(#[starlark(require = pos)] text: &str, heap: Heap<'v>) -> anyhow::Result<Value<'v>> {
        Ok(values::json(heap, &serde_json::from_str(text)?))
    }
}
