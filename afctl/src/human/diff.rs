//! A change: by file, and line by line.

use af_proto::FileDiff;
use console::Style;

use super::{
    table,
    text::{dim, green, line, red, visible},
    units,
};

pub fn stat(files: &[FileDiff]) -> String {
    let rows = files.iter().map(|file| {
        let from = file.old_path.as_ref().filter(|old| **old != file.path).map(|old| format!("{old} → "));
        let path = line(&visible(&format!("{}{}", from.unwrap_or_default(), file.path)));
        let (added, removed) = match file.binary {
            true => (dim("binary"), String::new()),
            false => (green(&format!("+{}", file.added)), red(&format!("-{}", file.removed))),
        };
        vec![dim(&file.status), added, removed, path]
    });
    let total = |lines: fn(&FileDiff) -> u32| files.iter().map(|file| u64::from(lines(file))).sum::<u64>();
    let (added, removed) = (total(|file| file.added), total(|file| file.removed));
    let totals = format!("{}, +{added} -{removed}", units::count(files.len(), "file"));
    format!("{}{}\n", table::columns(&["", ">", ">", ""], rows), dim(&totals))
}

pub fn patch(patch: &[u8]) -> String {
    let mut in_hunks = false;
    let patch = String::from_utf8_lossy(patch);
    let lines = patch.split_terminator('\n').map(|line| {
        in_hunks |= line.starts_with("@@");
        let style = match line.chars().next() {
            _ if !in_hunks => Style::new().bold(),
            Some('@') => Style::new().cyan(),
            Some('+') => Style::new().green(),
            Some('-') => Style::new().red(),
            _ => Style::new(),
        };
        format!("{}\n", style.force_styling(true).apply_to(visible(line)))
    });
    lines.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_hides_nothing_from_its_reviewer() {
        let shown = patch(b"--- a/x\n@@ -1 +1 @@\n--- gone\n+\tevil()\r\x1b[2Kfine()\n");
        let lines: Vec<_> = shown.lines().collect();
        assert_eq!(lines[0], "\x1b[1m--- a/x\x1b[0m");
        assert_eq!(lines[2], "\x1b[31m--- gone\x1b[0m");
        assert_eq!(lines[3], "\x1b[32m+\tevil()\\r\\u{1b}[2Kfine()\x1b[0m");
    }
}
