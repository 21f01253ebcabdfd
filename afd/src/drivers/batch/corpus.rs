//! Reads a batch's items: JSON Lines, CSV, a folder of files, or a file of lines.

use std::{collections::HashSet, iter, path::Path};

use csv::{Position, Reader, ReaderBuilder, StringRecord, Trim};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use walkdir::{DirEntry, WalkDir};

use crate::config::{
    Error, Result, limits, text,
    yaml::{Report, Span},
};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub id: String,
    pub content: String,
}

/// The first `limit` items.
pub fn read(path: &Path, limit: usize) -> Result<Vec<Item>> {
    // One more than a run can take shows that there are too many, without reading them all.
    let limit = limit.min(limits::STEPS_PER_RUN + 1);
    let items = if path.is_dir() { folder(path, limit)? } else { file(path, limit)? };
    let name = path.display();
    if items.is_empty() {
        return Err(Error::invalid(format!("{name} has no items")));
    }
    if items.len() > limits::STEPS_PER_RUN {
        return Err(Error::invalid(format!("{name} has more than {} items", limits::STEPS_PER_RUN))
            .hint("split it, or pass --limit"));
    }
    match items.iter().find(|item| item.content.len() > limits::INPUT_BYTES) {
        Some(Item { id, .. }) => {
            Err(Error::invalid(format!("item `{id}` of {name} is larger than {} MiB", limits::INPUT_BYTES >> 20)))
        }
        None => Ok(items),
    }
}

/// What file managers and editors leave in a folder.
fn is_litter(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy().to_lowercase();
    name.starts_with('.') || name.ends_with('~') || ["thumbs.db", "desktop.ini", "__macosx"].contains(&name.as_str())
}

fn folder(folder: &Path, limit: usize) -> Result<Vec<Item>> {
    let (mut items, mut bytes) = (Vec::new(), 0);
    let walk = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name();
    let entries = walk.into_iter().filter_entry(|entry| !is_litter(entry));
    for entry in entries.filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir())).take(limit) {
        let entry = entry.map_err(|cause| Error::invalid(format!("cannot read the corpus: {cause}")))?;
        let content = text::read(entry.path(), limits::INPUT_BYTES)
            .map_err(|error| error.hint("every file in the folder is an item, so each must be text"))?;
        bytes += content.len();
        if bytes > limits::CORPUS_BYTES {
            let (name, limit) = (folder.display(), limits::CORPUS_BYTES >> 20);
            return Err(Error::invalid(format!("{name} holds more than {limit} MiB")).hint("split it, or pass --limit"));
        }
        let id = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_string_lossy().into_owned();
        items.push(Item { id, content });
    }
    Ok(items)
}

fn file(path: &Path, limit: usize) -> Result<Vec<Item>> {
    let text = text::read(path, limits::CORPUS_BYTES)?;
    let mut lines = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty()).peekable();
    let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if ["csv", "tsv"].contains(&ending.as_str()) {
        return table(&text, limit).map_err(|error| error.about(&path.display().to_string()));
    }
    let is_item = |line: &&str| serde_json::from_str::<Value>(line).is_ok_and(|value| value.get("content").is_some());
    if !["jsonl", "ndjson", "json"].contains(&ending.as_str()) && !lines.peek().is_some_and(is_item) {
        let item = |(number, line): (u32, &str)| Item { id: number.to_string(), content: line.to_owned() };
        return Ok((1..).zip(lines).take(limit).map(item).collect());
    }
    // An export is often one array.
    let records: Vec<&str> = match serde_json::from_str::<Vec<&RawValue>>(&text) {
        Ok(array) => array.into_iter().map(RawValue::get).take(limit).collect(),
        Err(_) => lines.take(limit).collect(),
    };
    let name = path.display().to_string();
    let (mut report, mut ids, mut items) = (Report::new(&name, &text), HashSet::new(), Vec::new());
    for (number, record) in (1..).zip(records) {
        let start = record.as_ptr().addr() - text.as_ptr().addr();
        let at = Span { start, end: start + record.len() };
        match item(record, number) {
            Ok(item) if ids.insert(item.id.clone()) => items.push(item),
            Ok(item) => report.error(at, format!("an earlier item has the id {:?}", item.id)).hint("give each its own"),
            Err(problem) => report.error(at, problem).hint(r#"an item is one line: {"id": "a", "content": "..."}"#),
        }
    }
    report.finish(Some(items))
}

/// Spreadsheets part cells with a comma, a semicolon or a tab. The right one is that which gives a `content` column.
/// With only that column there is none, which NUL stands for, as a text has no NUL.
fn table(text: &str, limit: usize) -> Result<Vec<Item>> {
    let column = |header: &StringRecord, name| header.iter().position(|cell| cell.eq_ignore_ascii_case(name));
    let open = |delimiter| {
        let mut reader =
            ReaderBuilder::new().delimiter(delimiter).trim(Trim::All).flexible(true).from_reader(text.as_bytes());
        let header = reader.headers().ok()?;
        Some((column(header, "content")?, column(header, "id"), header.len(), reader))
    };
    let (content, id, width, mut reader) = [0, b',', b';', b'\t'].into_iter().find_map(open).ok_or_else(|| {
        Error::invalid("its first row names no `content` column")
            .hint("head the inputs `content`, and any ids `id`; or end its name in .txt to make each line an item")
    })?;
    let rows = iter::from_fn(|| next_row(&mut reader, text).transpose())
        .filter(|row| !row.as_ref().is_ok_and(|row| row.iter().all(str::is_empty)));
    let mut ids = HashSet::new();
    let item = |(number, row): (u32, Result<StringRecord>)| {
        let row = row?;
        if row.len() != width {
            let (line, cells) = (line_of(&row, text), row.len());
            return Err(Error::invalid(format!("line {line} has {cells} cells, and the first row has {width}"))
                .hint("put quotes around a cell that holds the separator"));
        }
        let id = id.map(|at| &row[at]).filter(|id| !id.is_empty()).map_or_else(|| number.to_string(), Into::into);
        if !ids.insert(id.clone()) {
            return Err(Error::invalid(format!("two rows have the id {id:?}")).hint("give each its own"));
        }
        Ok(Item { id, content: row[content].to_owned() })
    };
    (1..).zip(rows).take(limit).map(item).collect()
}

/// The reader lets a quote that is never closed swallow the rows below it.
fn next_row(reader: &mut Reader<&[u8]>, text: &str) -> Result<Option<StringRecord>> {
    let (mut row, start) = (StringRecord::new(), reader.position().byte() as usize);
    let found = reader.read_record(&mut row).map_err(|cause| Error::invalid(cause.to_string()))?;
    let raw = &text.as_bytes()[start..reader.position().byte() as usize];
    if row.as_slice().contains(['\n', '\r']) && memchr::memchr_iter(b'"', raw).count() % 2 == 1 {
        return Err(Error::invalid(format!(
            "the row at line {} opens a quote that it does not close",
            line_of(&row, text)
        ))
        .hint("close it, and double each quote inside a quoted cell"));
    }
    Ok(found.then_some(row))
}

/// The reader's own count lags after CRLF and blank lines, as a row's position is where the row before it ended.
fn line_of(row: &StringRecord, text: &str) -> usize {
    let rest = text[row.position().map_or(0, Position::byte) as usize..].trim_start_matches(['\r', '\n']);
    text::with_line_feeds(&text[..text.len() - rest.len()]).matches('\n').count() + 1
}

fn item(record: &str, number: u32) -> Result<Item, String> {
    let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let record: Value = serde_json::from_str(record).map_err(|cause| format!("this is not JSON: {cause}"))?;
    let field = |name| record.get(name).filter(|value| !value.is_null()).map(as_text);
    let content = field("content").or_else(|| record.as_str().map(str::to_owned));
    Ok(Item {
        id: field("id").unwrap_or_else(|| number.to_string()),
        content: content.ok_or("this item has no `content`")?,
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn read_as(name: &str, bytes: &[u8]) -> Result<Vec<String>> {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join(name), bytes).unwrap();
        Ok(shown(read(&dir.path().join(name), usize::MAX)?))
    }

    fn shown(items: Vec<Item>) -> Vec<String> {
        items.into_iter().map(|item| format!("{}={}", item.id, item.content)).collect()
    }

    #[test]
    fn the_forms_that_people_save_give_the_same_items() {
        let utf16: Vec<u8> = "\u{feff}café\r\nb\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for (name, bytes) in [
            ("a.txt", "café\nb".as_bytes()),
            ("a.txt", "\u{feff}café \r\n\r\n  \r\nb\r\n".as_bytes()),
            ("a", "café\rb\r".as_bytes()),
            ("a.txt", &utf16),
            ("a.csv", "\u{feff}Content\r\ncafé\r\n\r\nb\r\n".as_bytes()),
            ("a.CSV", "note;id;content\nx, y;1;café\n;;\n;;\"b\"\n".as_bytes()),
            ("a.csv", "id, content\n1, café\n  \n2, b".as_bytes()),
            ("a.tsv", "id\tcontent\n1\tcafé\n2\tb".as_bytes()),
            ("a.JSONL", "\u{feff}{\"content\": \"café\"}\r\n\r\n\"b\"\r\n".as_bytes()),
            ("a.txt", "{\"content\": \"café\", \"id\": 1}\n{\"content\": \"b\", \"id\": null}".as_bytes()),
            ("a.json", "[\n {\"content\": \"café\"},\n {\"id\": \"2\",\n \"content\": \"b\"}\n]".as_bytes()),
        ] {
            assert_eq!(read_as(name, bytes).unwrap(), ["1=café", "2=b"], "{name}");
        }
        assert_eq!(read_as("a.jsonl", br#"{"id": "x", "content": {"n": 1}}"#).unwrap(), [r#"x={"n":1}"#]);
    }

    #[test]
    fn every_bad_line_is_reported() {
        let corpus =
            b"{\"id\": 1, \"content\": \"a\"}\n{oops\n\n{\"text\": \"b\"}\n{\"id\": \"1\", \"content\": \"c\"}\n";
        let error = read_as("a.jsonl", corpus).unwrap_err();
        assert_eq!(error.diagnostics.iter().map(|found| found.line).collect::<Vec<_>>(), [2, 4, 5]);
        assert!(read_as("a.txt", b"\n \n").unwrap_err().message.ends_with("has no items"));
        let too_many = "x\n".repeat(limits::STEPS_PER_RUN + 1);
        assert!(read_as("a.txt", too_many.as_bytes()).unwrap_err().message.contains("more than"));
    }

    #[test]
    fn a_folder_gives_its_files_in_order_without_litter() {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join("c")).unwrap();
        for name in ["b.md", "a b.TXT", "c/d.txt", ".DS_Store", "Thumbs.db", "b.md~"] {
            fs::write(dir.path().join(name), "\u{feff}x").unwrap();
        }
        assert_eq!(shown(read(dir.path(), usize::MAX).unwrap()), ["a b.TXT=x", "b.md=x", "c/d.txt=x"]);
        fs::write(dir.path().join("z.png"), b"\x89PNG\0").unwrap();
        assert!(read(dir.path(), usize::MAX).unwrap_err().message.contains("z.png"));
        assert_eq!(read(dir.path(), 2).unwrap().len(), 2);
    }

    #[test]
    fn a_table_keeps_its_cells_whole_and_is_never_guessed_at() {
        assert_eq!(read_as("a.csv", b"id,content\nx,\"one, and\ntwo\"\n").unwrap(), ["x=one, and\ntwo"]);
        assert_eq!(read_as("a.csv", b"content\na, b; c\n\"d, e\"\n").unwrap(), ["1=a, b; c", "2=d, e"]);
        for (table, problem) in [
            ("title,body\na,b\n", "no `content` column"),
            ("id,content\nx,one, and two\n", "line 2 has 3 cells"),
            ("id,content\nx,a\ny,\"b\nz,c\n", "line 3 opens a quote"),
            ("id,content\nx,\"a\ny,\"b\"\n", "line 2 opens a quote"),
            ("id,content\r\nx,é\r\ny,\"b\r\nz,c\r\n", "line 3 opens a quote"),
            ("id,content\r\n\r\nx,one, and two\r\n", "line 3 has 3 cells"),
            ("id,content\rx,a\ry,one, and two\r", "line 3 has 3 cells"),
            ("id,content\nx,a\nx,b\n", "two rows have the id"),
        ] {
            let error = read_as("a.csv", table.as_bytes()).unwrap_err();
            assert!(error.message.contains(problem), "{error}");
        }
    }
}
