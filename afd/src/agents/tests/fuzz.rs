//! Damaged recordings. `AF_FUZZ_CASES` sets how many.

use fastrand::Rng;

use super::*;

const ODD_VALUES: &[&str] =
    &["null", "-1", "18446744073709551615", "1e999", "[]", "{}", "true", r#""""#, r#""\ud83d""#, r#""try again at é""#];

fn damage(bytes: &mut Vec<u8>, other: &[u8], rng: &mut Rng) {
    let at = rng.usize(..=bytes.len());
    let next = |from: usize, set: &[u8]| bytes[from..].iter().position(|byte| set.contains(byte)).map(|n| from + n);
    match rng.u8(..8) {
        0 => bytes.truncate(at),
        1 => bytes.insert(at, rng.u8(..)),
        2 => drop(bytes.drain(at..bytes.len().min(at + rng.usize(..200)))),
        3 | 4 => {
            let lines: Vec<_> = other.split_inclusive(|&byte| byte == b'\n').collect();
            let start = next(at, b"\n").map_or(0, |end| end + 1);
            bytes.splice(start..start, rng.choice(lines).unwrap_or_default().iter().copied());
        }
        _ => {
            let Some(start) = next(at, b":").map(|colon| colon + 1) else { return };
            let end = next(start, b",}").unwrap_or(start);
            bytes.splice(start..end, ODD_VALUES[rng.usize(..ODD_VALUES.len())].bytes());
        }
    }
}

#[test]
fn no_bytes_upset_a_reader_and_their_split_changes_nothing() {
    let cases = std::env::var("AF_FUZZ_CASES").map_or(300, |count| count.parse().unwrap());
    let recordings: Vec<_> = Recording::names().iter().map(|name| Recording::load(name)).collect();
    let scenes: Vec<_> = recordings.iter().map(Recording::scene).collect();
    for seed in 0..cases {
        let mut rng = Rng::with_seed(seed);
        let index = rng.usize(..recordings.len());
        let mut stdout = recordings[index].stdout.clone();
        for _ in 0..rng.usize(1..12) {
            let near = (index + rng.usize(..5)) % recordings.len();
            damage(&mut stdout, &recordings[near].stdout, &mut rng);
        }
        let turn = Turn { isolated: (rng.u8(..4) == 0).then(Isolated::default), ..scenes[index].turn() };
        let exit = [Status::Stopped, Status::Code(0), Status::Code(1)][rng.usize(..3)];
        let read = |piece: usize| {
            let mut reader = Reader::new(&turn);
            let mut events: Vec<_> = stdout.chunks(piece).flat_map(|piece| reader.feed(piece)).collect();
            let (last, outcome) = reader.finish(exit, &recordings[index].stderr, NOW);
            events.extend(last);
            events.retain(|event| !matches!(event, Event::Session(_)));
            (events, outcome)
        };
        let whole = read(usize::MAX);
        assert_eq!(read(rng.usize(1..300)), whole, "seed {seed}");
        assert!(used(&whole.0).cost.is_none_or(|cost| cost.0.is_finite() && cost.0 > 0.0), "seed {seed}");
    }
}
