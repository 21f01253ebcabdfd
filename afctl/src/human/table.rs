//! Columns of text.

use comfy_table::{CellAlignment, Table, presets};
use console::Term;

use super::text::{self, dim};

/// Lines up cells that are already safe. A heading that starts with `>` has its column aligned to the right, and
/// headings that are all blank are left out. On a terminal, a line is cut where it would wrap.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let lines = columns(headings, rows);
    match Term::stdout().size_checked() {
        Some((_, width)) => lines.lines().map(|line| text::fit(line, width.into()) + "\n").collect(),
        None => lines,
    }
}

/// As [`table`], for cells that must be read whole.
pub fn columns(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING);
    let names: Vec<_> = headings.iter().map(|heading| dim(heading.trim_start_matches('>'))).collect();
    if names.iter().any(|name| !name.is_empty()) {
        table.set_header(names);
    }
    table.add_rows(rows);
    let widths = table.column_max_content_widths();
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if widths[index] == 0 {
            column.set_constraint(comfy_table::ColumnConstraint::Hidden);
        }
        if headings.get(index).is_some_and(|heading| heading.starts_with('>')) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.lines().map(|line| format!("{}\n", line.trim_end())).collect()
}

/// A label and its value on each line, leaving out the empty ones.
pub fn fields<'a>(pairs: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let filled = pairs.into_iter().filter(|(_, value)| !value.is_empty());
    columns(&[], filled.map(|(label, value)| vec![dim(label), value]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_and_wide_characters_keep_columns_straight() {
        let rows = [vec![text::red("ab"), "1".into()], vec!["日本語".into(), "200".into()]];
        assert_eq!(text::block(&columns(&["name", ">n"], rows)), "name      n\nab        1\n日本語  200\n");
    }
}
