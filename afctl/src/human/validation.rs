//! What validating a file found.

use af_proto::Validated;

use super::{
    text::{self, block, dim, line},
    units,
};

pub fn file(file: &Validated) -> String {
    let reports =
        file.errors.iter().chain(&file.advice).map(|found| format!("{}\n\n", block(found.rendered.trim_end())));
    let some = |number: usize, noun| if number > 0 { units::count(number, noun) } else { String::new() };
    let facts = units::joined([
        &file.kind,
        &some(file.steps.unwrap_or(0) as usize, "step"),
        &some(file.errors.len(), "error"),
        &some(file.advice.len(), "suggestion"),
    ]);
    format!("{}{} {}  {}\n", reports.collect::<String>(), text::mark(file.ok), line(&file.name), dim(&facts))
}
