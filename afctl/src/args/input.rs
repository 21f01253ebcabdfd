//! Text that comes from a file or from stdin.

use std::{
    fs::File,
    io::{self, IsTerminal, Read},
    path::Path,
};

use af_proto::INPUT_BYTES;

use crate::{
    error::{Error, Result},
    ui::Ui,
};

/// The exact bytes of a file, or of stdin for `-`.
pub fn read(ui: Ui, path: &Path) -> Result<Vec<u8>> {
    let (name, bytes) = if path == Path::new("-") {
        if io::stdin().is_terminal() {
            ui.note("Type the text, and end it with Ctrl-D.");
        }
        ("stdin".into(), bounded(io::stdin()))
    } else {
        (path.to_string_lossy(), File::open(path).and_then(bounded))
    };
    bytes.map_err(|cause| Error::usage(format!("cannot read {name}: {cause}")))
}

/// The words themselves, or stdin for `-`.
pub fn text(ui: Ui, words: String) -> Result<String> {
    if words != "-" {
        return Ok(words);
    }
    let bytes = read(ui, Path::new("-"))?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.trim_end().replace("\r\n", "\n")),
        _ => Err(Error::usage("stdin is not UTF-8 text")),
    }
}

fn bounded(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(INPUT_BYTES as u64 + 1).read_to_end(&mut bytes)? > INPUT_BYTES {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB on an input", INPUT_BYTES >> 20)));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_input_is_refused() {
        assert!(bounded(io::repeat(b'x')).unwrap_err().to_string().contains("16 MiB"));
        assert_eq!(bounded(io::repeat(b'x').take(INPUT_BYTES as u64)).unwrap().len(), INPUT_BYTES);
    }
}
