//! The one YAML reader. It finds all of a file's mistakes in one pass, each with its place.
//!
//! The text becomes a tree with spans, and the tree is deserialized into ordinary serde types, which also generate
//! the JSON Schema. Unknown keys never stop the reading. A wrong value stops it only up to the nearest [`Field`],
//! so a type whose parts are all `Field`s is always read to the end, and its own checks can add to the same [`Report`].

mod de;
pub mod edit;
mod field;
mod report;
#[cfg(test)]
mod tests;
mod tree;

use std::cell::RefCell;

pub use field::{Entries, Field, OneOrMany, ShortOrLong};
pub use report::{Report, Span};
use serde::de::DeserializeOwned;

use super::{Result, Severity};

/// Reads a file that needs no checks beyond its types. `file` is its name in messages.
pub fn parse<T: DeserializeOwned>(file: &str, source: &str) -> Result<T> {
    let (root, report) = read::<T>(file, source, Severity::Error);
    report.finish(root.into_value())
}

/// Reads as much as can be read. A repeated key is reported with the severity `duplicates`, and its last value wins.
pub fn read<'a, T: DeserializeOwned>(file: &'a str, source: &'a str, duplicates: Severity) -> (Field<T>, Report<'a>) {
    let mut report = Report::new(file, source);
    let Some(root) = tree::parse(source, duplicates, &mut report) else {
        return (Field::default(), report);
    };
    let report = RefCell::new(report);
    let root = de::Reader::root(&root, source, &report).field();
    (root, report.into_inner())
}
