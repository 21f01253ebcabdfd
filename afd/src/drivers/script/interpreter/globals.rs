//! The names that every script has.

use std::sync::LazyLock;

use starlark::{
    environment::{Globals, GlobalsBuilder, LibraryExtension},
    starlark_module,
    values::{Heap, Value},
};

use super::checks;
use crate::drivers::quote;

pub fn globals() -> &'static Globals {
    static GLOBALS: LazyLock<Globals> = LazyLock::new(|| {
        use LibraryExtension::{Filter, Json, Map, Partial, Print, SetType, StructType};
        let standard = GlobalsBuilder::extended_by(&[Filter, Json, Map, Partial, Print, SetType, StructType]);
        standard.with(helpers).with_namespace("checks", checks::built_in).build()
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
