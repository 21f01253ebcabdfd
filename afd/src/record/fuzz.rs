//! Damaged traces, through the reader and the fold. `AF_FUZZ_CASES` sets how many.

use serde_json::{Value, json};

use super::{Entry, State, StepStatus, readable, trace};
use crate::config::ErrorKind;

/// Events that the recorded trace lacks.
fn rare_events() -> Vec<Value> {
    let usage = json!({"input": 7, "output": 1, "cost": 0.5});
    vec![
        json!({"type": "usage_reported", "step": "build", "usage": usage}),
        json!({"type": "steps_planned", "steps": [{"id": "later"}, {"id": "build"}]}),
        json!({"type": "steps_invalidated", "steps": ["build", "ghost"], "tree": "t"}),
        json!({"type": "round_opened", "feedback": "again"}),
        json!({"type": "run_resumed"}),
        json!({"type": "run_queued", "reason": "", "crashed": true}),
        json!({"type": "said", "text": "hello"}),
        json!({"type": "step_finished", "step": "build", "result": {"child": {}, "heard": ["a", "b"], "usage": usage}}),
    ]
}

fn mutate(value: &mut Value, random: &mut fastrand::Rng) {
    let edges = [json!(0), json!(u32::MAX), json!(u64::MAX), json!(-1), json!(1e308)];
    let texts = ["", "build", "é\u{0}", "9999-12-30T00:00:00Z", "-009999-01-03T00:00:00Z"];
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            let name = random.choice(fields.keys().cloned().collect::<Vec<_>>()).unwrap();
            if random.u8(..8) == 0 { drop(fields.remove(&name)) } else { mutate(&mut fields[&name], random) }
        }
        Value::Array(items) if !items.is_empty() => mutate(random.choice(items.iter_mut()).unwrap(), random),
        Value::Number(_) => *value = random.choice(edges).unwrap(),
        Value::String(_) => *value = random.choice(texts).unwrap().into(),
        _ => *value = Value::Null,
    }
}

/// Events in a wrong order and with wrong values, under right checksums, and then some wrong bytes.
fn damaged(sound: &[Value], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut events = sound.to_vec();
    for _ in 0..random.usize(..12) {
        let (at, other) = (random.usize(..events.len()), random.usize(..events.len()));
        let mut event = match random.u8(..4) {
            0 => events.remove(other),
            1 => events[other].clone(),
            _ => random.choice(rare_events()).unwrap(),
        };
        event["at"] = sound[0]["at"].clone();
        (0..random.u8(..3)).for_each(|_| mutate(&mut event, random));
        events.insert(at, event);
    }
    let (mut bytes, mut seq) = (Vec::new(), 1);
    for mut event in events {
        event["seq"] = seq.into();
        if let Ok(entry) = serde_json::from_str::<Entry>(&event.to_string()) {
            bytes.extend(trace::encode(&entry).unwrap().bytes());
            seq += 1;
        }
    }
    let at = random.usize(..bytes.len());
    match random.u8(..6) {
        0 => bytes.truncate(at),
        1 => bytes[at] = random.u8(..),
        2 => bytes.insert(at, b'\n'),
        _ => {}
    }
    bytes
}

#[test]
fn no_trace_panics_the_reader_or_miscounts_the_steps() {
    let runs = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/format-1/runs"));
    let recorded = std::fs::read_to_string(runs.unwrap().next().unwrap().unwrap().path().join("trace.jsonl")).unwrap();
    let sound: Vec<Value> = recorded.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for seed in 0..std::env::var("AF_FUZZ_CASES").map_or(300, |cases| cases.parse().unwrap()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (bytes, committed) = (damaged(&sound, &mut random), random.u64(..sound.len() as u64));
        let mut state = State::default();
        let scanned = trace::scan(&bytes[..], committed, |line| {
            state.apply(&line.entry, line.offset, &mut |_| {});
            Ok(())
        });
        match scanned {
            Ok(length) => {
                let lines = bytes[..length as usize].iter().filter(|byte| **byte == b'\n').count() as u64;
                assert!(lines == state.run.seq && lines >= committed, "seed {seed}");
            }
            Err(error) => assert_eq!(error.kind, ErrorKind::Damaged, "seed {seed}"),
        }
        let standing = || state.steps.values().filter(|step| !step.invalidated);
        let passed = standing().filter(|step| step.status == StepStatus::Passed).count();
        assert_eq!((state.run.counts.total as usize, state.run.counts.passed as usize), (standing().count(), passed));
        assert!(state.steps.values().all(|step| step.current_attempts().len() <= step.valid_attempts().len()));
        readable::state_json(&state).and(readable::ledger_json(&state)).unwrap();
        assert!(readable::log_md(&state).starts_with(b"# Run"));
    }
}
