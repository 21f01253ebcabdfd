//! Imports only go down.

use std::{fs, path::Path};

const ROWS: [&[&str]; 7] = [
    &["api"],
    &["supervisor"],
    &["drivers"],
    &["step"],
    &["agents", "tree", "mirror"],
    &["process", "record"],
    &["config"],
];

/// The top modules that `source` reaches through `crate::`, alone or in a braced list.
fn imports(source: &str) -> Vec<&str> {
    let mut found = Vec::new();
    for path in source.split("crate::").skip(1) {
        let (mut depth, mut starts) = (0, vec![0]);
        for (at, byte) in path.bytes().enumerate().take_while(|_| path.starts_with('{')) {
            depth += i32::from(byte == b'{') - i32::from(byte == b'}');
            match (depth, byte) {
                (0, _) => break,
                (1, b'{' | b',') => starts.push(at + 1),
                _ => {}
            }
        }
        found.extend(
            starts.iter().filter_map(|&at| path[at..].trim_start().split(|c: char| !c.is_alphanumeric()).next()),
        );
    }
    found.retain(|name| !name.is_empty());
    found
}

#[test]
fn braced_imports_are_seen() {
    assert_eq!(imports("use crate::{\n api::{A, b},\n step,\n};\ncrate::tree::f(a, b)"), ["api", "step", "tree"]);
}

#[test]
fn a_module_imports_only_from_the_rows_below_it() {
    let mut upward = Vec::new();
    for (row, modules) in ROWS.iter().enumerate() {
        let barred = ROWS[..=row].concat();
        for module in *modules {
            for file in walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module)) {
                let path = file.unwrap().into_path();
                let source = fs::read_to_string(&path).unwrap_or_default();
                let wrong = imports(&source).into_iter().filter(|name| name != module && barred.contains(name));
                upward.extend(wrong.map(|name| format!("{} imports {name}", path.display())));
            }
        }
    }
    assert_eq!(upward, [""; 0]);
}
