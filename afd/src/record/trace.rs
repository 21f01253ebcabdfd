//! The lines of `trace.jsonl`: how one is written, and how a file of them is read back.

use std::io::BufRead;

use super::Entry;
use crate::config::{Context, Error, Result};

const SUM_KEY: &[u8] = b",\"sum\":\"";
/// The key, eight hex digits, and `"}` with a newline.
const SUM_LEN: usize = SUM_KEY.len() + 8 + 3;

/// The entry as a line of JSON whose last field is the CRC-32 of all that comes before it.
pub fn encode(entry: &Entry) -> Result<String> {
    let mut line = serde_json::to_string(entry).cannot("encode an event")?;
    line.pop();
    let sum = crc32fast::hash(line.as_bytes());
    line.push_str(&format!(",\"sum\":\"{sum:08x}\"}}\n"));
    Ok(line)
}

/// Reads one line, with its newline. The error says what is wrong with it.
pub fn decode(line: &[u8]) -> Result<Entry, String> {
    check_whole(line)?;
    serde_json::from_slice(line).map_err(|problem| format!("the event is not understood ({problem})"))
}

fn check_whole(line: &[u8]) -> Result<(), String> {
    if !line.ends_with(b"\n") {
        return Err("the line is cut short".into());
    }
    let (body, sum) = line.split_at(line.len().saturating_sub(SUM_LEN));
    if sum.strip_prefix(SUM_KEY) != Some(format!("{:08x}\"}}\n", crc32fast::hash(body)).as_bytes()) {
        return Err("the checksum does not match".into());
    }
    Ok(())
}

/// A line that was read, and where it starts.
pub struct Line<'a> {
    pub entry: Entry,
    pub offset: u64,
    pub text: &'a str,
}

/// Hands `each` the whole valid lines in order, and returns the length that they take up.
///
/// A fault at or before `committed` is damage. After it, a line that is not whole is a write that a crash cut
/// off, and ends the trace. A whole one that cannot be read may be a later release's, and is never dropped.
pub fn scan(mut trace: impl BufRead, committed: u64, mut each: impl FnMut(Line) -> Result<()>) -> Result<u64> {
    let (mut line, mut offset) = (Vec::new(), 0);
    for seq in 1.. {
        line.clear();
        trace.read_until(b'\n', &mut line).cannot("read trace.jsonl")?;
        let entry = match decode(&line) {
            _ if line.is_empty() => Err("the file ends".into()),
            Ok(entry) if entry.seq != seq => Err(format!("event {} stands in its place", entry.seq)),
            decoded => decoded,
        };
        match entry {
            Ok(entry) => each(Line { entry, offset, text: String::from_utf8_lossy(&line).trim_end() })?,
            Err(problem) if seq <= committed || check_whole(&line).is_ok() => {
                let place = format!("trace.jsonl line {seq} (byte {offset})");
                return Err(Error::damaged(format!("{place}: {problem}, and {committed} events are committed")));
            }
            Err(_) => break,
        }
        offset += line.len() as u64;
    }
    Ok(offset)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        config::{ErrorKind, Usd},
        record::{Event, Usage},
    };

    fn sample() -> (Vec<Entry>, Vec<u8>) {
        let usage = Usage { input: 7, cost: Some(Usd(0.000012)), ..Usage::default() };
        let events = [
            Event::RunStarted,
            Event::Output { stderr: false, text: "é\n\"sum\":\"".into() },
            Event::UsageReported { usage },
            Event::TreeRestored,
        ];
        let entry = |(event, seq)| Entry { seq, at: jiff::Timestamp::UNIX_EPOCH, step: Some("a".into()), event };
        let entries: Vec<Entry> = events.into_iter().zip(1..).map(entry).collect();
        let bytes = entries.iter().flat_map(|entry| encode(entry).unwrap().into_bytes()).collect();
        (entries, bytes)
    }

    fn read(bytes: &[u8], committed: u64) -> Result<(Vec<Entry>, u64)> {
        let mut entries = Vec::new();
        let length = scan(bytes, committed, |line| {
            entries.push(line.entry);
            Ok(())
        })?;
        Ok((entries, length))
    }

    #[test]
    fn a_tail_cut_at_any_byte_keeps_the_whole_lines() {
        let (entries, bytes) = sample();
        let first = bytes.iter().position(|&byte| byte == b'\n').unwrap() + 1;
        for cut in first..=bytes.len() {
            let whole = bytes[..cut].iter().filter(|&&byte| byte == b'\n').count();
            let length = bytes[..cut].iter().rposition(|&byte| byte == b'\n').unwrap() + 1;
            assert_eq!(read(&bytes[..cut], 1).unwrap(), (entries[..whole].to_vec(), length as u64));
        }
    }

    #[test]
    fn any_flipped_bit_or_cut_in_the_committed_part_is_damage() {
        let (entries, bytes) = sample();
        for at in 0..bytes.len() {
            assert_eq!(read(&bytes[..at], entries.len() as u64).unwrap_err().kind, ErrorKind::Damaged);
            for bit in 0..8 {
                let mut flipped = bytes.clone();
                flipped[at] ^= 1 << bit;
                assert_eq!(read(&flipped, entries.len() as u64).unwrap_err().kind, ErrorKind::Damaged);
            }
        }
    }

    #[test]
    fn a_whole_line_of_a_later_release_is_not_taken_for_a_torn_tail() {
        let body = r#"{"seq":5,"at":"1970-01-01T00:00:00Z","type":"not_invented_yet""#;
        let line = format!("{body},\"sum\":\"{:08x}\"}}\n", crc32fast::hash(body.as_bytes()));
        assert!(read(&[sample().1, line.into()].concat(), 1).unwrap_err().message.contains("not understood"));
    }

    #[test]
    fn a_missing_line_is_damage_with_its_place() {
        let (entries, _) = sample();
        let gapped = [&entries[0], &entries[2]].map(|entry| encode(entry).unwrap()).concat();
        let message = read(gapped.as_bytes(), 3).unwrap_err().message;
        assert!(message.starts_with("trace.jsonl line 2 (byte ") && message.contains("event 3 stands"), "{message}");
    }
}
