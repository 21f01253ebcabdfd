//! The user's text files, read as people save them.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

use bytesize::ByteSize;
use encoding_rs::{Encoding, UTF_8};

use super::{Error, ErrorKind, Result, draft};

/// The text of the file, which must exist and hold at most `limit` bytes. Line endings stay as they are.
pub fn read(path: &Path, limit: usize) -> Result<String> {
    decode(&read_bytes(path, limit)?, &path.display().to_string())
}

/// With CRLF and a lone CR as LF, for the parsers that know only that.
pub fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

pub fn read_if_present(path: &Path, limit: usize) -> Result<Option<String>> {
    match read(path, limit) {
        Err(cause) if cause.kind == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

pub fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let name = path.display();
    let unreadable = |cause: io::Error| Error::invalid(format!("cannot read {name}: {cause}"));
    let metadata = match fs::metadata(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            return Err(Error::not_found(format!("{name} does not exist")));
        }
        other => other.map_err(unreadable)?,
    };
    // Opening a pipe would wait for ever.
    if !metadata.is_file() {
        return Err(Error::invalid(format!("{name} is not a regular file")));
    }
    let mut bytes = Vec::with_capacity(metadata.len().min(limit as u64) as usize + 1);
    File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes)).map_err(unreadable)?;
    if bytes.len() > limit {
        return Err(Error::invalid(format!("{name} is larger than the limit of {}", ByteSize(limit as u64))));
    }
    Ok(bytes)
}

/// Decodes UTF-8, or UTF-16 that starts with a byte order mark. `name` is for the error.
pub fn decode(bytes: &[u8], name: &str) -> Result<String> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let (text, malformed) = encoding.decode_without_bom_handling(&bytes[mark..]);
    let (at, fault) = match text.find('\0') {
        Some(at) => (at, "a NUL byte"),
        None if malformed => (text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0), "bytes of another encoding"),
        None => return Ok(text.into_owned()),
    };
    let line = text[..at].matches('\n').count() + 1;
    Err(Error::invalid(format!("{name} is not {} text: line {line} has {fault}", encoding.name()))
        .hint("save it as UTF-8"))
}

/// Replaces the file in one step, so that no reader sees half of it. A link to it, and its mode, are kept.
pub fn write(path: &Path, text: &str) -> Result<()> {
    draft::replace(&path.canonicalize().unwrap_or_else(|_| path.to_owned()), text.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_choose_the_encoding() {
        assert_eq!(decode(b"\xEF\xBB\xBFcl\xC3\xA9\r\n", "f").unwrap(), "clé\r\n");
        assert_eq!(decode(b"\xFF\xFEa\0\xE9\0", "f").unwrap(), "aé");
        assert_eq!(decode(b"\xFE\xFF\0a\0\xE9", "f").unwrap(), "aé");
    }

    #[test]
    fn other_bytes_are_refused_with_their_line() {
        let message = |bytes| decode(bytes, "f").unwrap_err().message;
        assert_eq!(message(b"a\ncl\xE9\n"), "f is not UTF-8 text: line 2 has bytes of another encoding");
        assert_eq!(message(b"a\0b\0"), "f is not UTF-8 text: line 1 has a NUL byte");
    }

    #[test]
    fn only_regular_files_within_the_limit_are_read() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("f");
        assert_eq!(read_if_present(&file, 4).unwrap(), None);
        fs::write(&file, "1234").unwrap();
        assert_eq!(read(&file, 4).unwrap(), "1234");
        assert!(read(&file, 3).unwrap_err().message.ends_with("larger than the limit of 3 B"));
        assert!(read(dir.path(), 4).unwrap_err().message.ends_with("not a regular file"));
    }
}
