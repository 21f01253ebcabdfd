//! Every recording, with its class, its events and its usage.

use super::*;
use crate::config::Usd;

/// The class, and the recordings that belong to it.
const CLASSES: &[(&str, &str)] = &[
    (
        "answered Hello.",
        "claude/text claude/rate-limit-recovers claude/stream-cut claude/usage-allowed claude/usage-overage
         claude/usage-warning codex/text codex/rate-limit-recovers codex/stream-cut codex/unknown-model-warning
         pi/text pi/rate-limit-recovers pi/stream-cut pi/session-id-new",
    ),
    ("answered Hello again.", "claude/resume codex/resume pi/resume"),
    (
        "answered Done.",
        "claude/bash claude/permission-denied claude/resume-other-cwd codex/bash codex/default-sandbox
         codex/resume-other-cwd codex/sandbox-denied-command pi/bash",
    ),
    ("answered Written.", "claude/write codex/write pi/write"),
    ("answered It finished.", "claude/background-task"),
    ("answered Second answer.", "claude/subagent"),
    ("answered No JSON from me.", "claude/structured-ignored codex/structured-ignored"),
    (r#"answered {"ok":true}"#, "claude/structured"),
    (r#"answered {"ok": true}"#, "codex/structured"),
    (r#"answered {"ok": "maybe"}"#, "codex/structured-invalid"),
    (
        "answered Continuing.",
        "claude/usage-limit-resume
         claude/sigint-in-tool-resume claude/sigkill-in-stream-resume claude/sigkill-in-tool-resume
         claude/sigterm-in-stream-resume claude/sigterm-in-tool-resume
         codex/sigint-in-tool-resume codex/sigkill-in-stream-resume codex/sigkill-in-tool-resume
         codex/sigterm-in-stream-resume codex/sigterm-in-tool-resume
         pi/sigint-in-tool-resume pi/sigkill-in-stream-resume pi/sigkill-in-tool-resume
         pi/sigterm-in-stream-resume pi/sigterm-in-tool-resume",
    ),
    ("limited until 2027-01-02T17:01:26Z", "claude/usage-limit"),
    ("limited until 2027-01-02T17:06:24Z", "claude/usage-limit-mid-run"),
    ("limited until 2027-01-02T17:02:00Z", "codex/usage-limit"),
    (
        "limited",
        "claude/rate-limit-429 claude/rate-limit-long-retry-after
         codex/rate-limit-429 codex/rate-limit-long-retry-after codex/rate-limit-no-retry-after
         pi/rate-limit-429 pi/rate-limit-429-openai-completions pi/rate-limit-429-openai-responses
         pi/rate-limit-long-retry-after pi/usage-limit",
    ),
    ("login lost", "claude/auth-401 claude/not-logged-in claude/billing-400 codex/auth-401 pi/auth-401"),
    (
        "transient",
        "claude/connection-refused claude/overloaded claude/server-500
         claude/sigint-in-tool claude/sigkill-in-stream claude/sigkill-in-tool claude/sigterm-in-stream
         claude/sigterm-in-tool
         codex/connection-refused codex/overloaded codex/server-500
         codex/sigint-in-tool codex/sigkill-in-stream codex/sigkill-in-tool codex/sigterm-in-stream
         codex/sigterm-in-tool
         pi/connection-refused pi/overloaded pi/server-500
         pi/sigint-in-tool pi/sigkill-in-stream pi/sigkill-in-tool pi/sigterm-in-stream pi/sigterm-in-tool",
    ),
    (
        "gone",
        "claude/resume-unknown codex/resume-unknown codex/resume-unknown-name pi/resume-unknown pi/resume-other-cwd",
    ),
    ("over budget", "claude/max-budget"),
    (
        "failed",
        "claude/max-turns claude/root-bypass-refused claude/session-id-reused claude/slash-command-prompt
         claude/structured-invalid",
    ),
];

fn listed() -> Vec<(&'static str, &'static str)> {
    CLASSES.iter().flat_map(|(class, names)| names.split_whitespace().map(move |name| (name, *class))).collect()
}

#[test]
fn no_recording_is_left_out() {
    let mut names: Vec<_> = listed().into_iter().map(|(name, _)| name).collect();
    let mut on_disk = Recording::names();
    names.sort_unstable();
    on_disk.sort_unstable();
    assert_eq!(names, on_disk);
}

#[test]
fn each_recording_has_its_class() {
    let outcomes = listed().into_iter().map(|(name, expected)| (name, expected, Recording::load(name).play().1));
    let wrong: Vec<_> = outcomes.filter(|(_, expected, outcome)| class(outcome) != *expected).collect();
    assert_eq!(wrong, []);
}

#[test]
fn usage_adds_up_over_a_session() {
    for (cli, turns, [input, output, cache_read], cost) in [
        ("claude", "text resume resume-other-cwd", [400, 80, 2000], Some(0.0036)),
        ("claude", "subagent", [400, 80, 0], Some(0.0032)),
        ("claude", "background-task", [300, 60, 0], Some(0.0024)),
        ("claude", "max-budget", [300, 60, 0], Some(0.0024)),
        ("claude", "usage-limit-mid-run usage-limit-resume", [200, 40, 0], Some(0.0008)),
        ("claude", "sigint-in-tool sigint-in-tool-resume", [200, 40, 0], Some(0.0016)),
        ("claude", "sigterm-in-tool sigterm-in-tool-resume", [200, 40, 0], Some(0.0016)),
        // Claude forgets the killed request. Without partial messages, its stream had only the first output token.
        ("claude", "sigkill-in-tool sigkill-in-tool-resume", [200, 21, 0], Some(0.0008)),
        ("claude", "sigkill-in-tool", [100, 1, 0], None),
        ("codex", "text resume resume-other-cwd", [400, 80, 2000], None),
        ("codex", "sigterm-in-tool sigterm-in-tool-resume", [200, 40, 0], None),
        ("pi", "text resume", [200, 40, 2000], Some(0.0018)),
        ("pi", "sigkill-in-tool sigkill-in-tool-resume", [200, 40, 0], Some(0.0012)),
        ("pi", "sigkill-in-stream", [100, 1, 0], Some(0.000315)),
        ("pi", "stream-cut", [200, 21, 0], Some(0.000915)),
    ] {
        let recordings: Vec<_> = turns.split(' ').map(|name| Recording::load(&format!("{cli}/{name}"))).collect();
        let mut scene = recordings[0].scene();
        let events: Vec<_> = recordings.iter().flat_map(|recording| scene.play(recording).0).collect();
        assert_eq!(
            used(&events),
            Usage { input, output, cache_read, cache_write: 0, cost: cost.map(Usd) },
            "{cli} {turns}"
        );
        assert_eq!(scene.session.turns as usize, recordings.len());
    }
}

#[test]
fn a_model_with_no_price_has_no_cost() {
    let (events, _) = Recording::load("pi/text").edit(r#""total":"#, r#""total":0,"was":"#).play();
    assert_eq!((used(&events).tokens(), used(&events).cost), (1120, None));
}

#[test]
fn tool_calls_read_alike_from_every_cli() {
    for cli in ["claude", "codex", "pi"] {
        let (events, _) = Recording::load(&format!("{cli}/bash")).play();
        let story = events.iter().filter_map(|event| match event {
            Event::Text(text) => Some(text.clone()),
            Event::ToolCall { summary, .. } => Some(format!("$ {summary}")),
            Event::ToolResult { ok: true, text, .. } => Some(text.trim().into()),
            Event::ToolResult { ok: false, text, .. } => Some(format!("failed: {}", text.contains("oops"))),
            Event::ResultIn => Some("end".into()),
            _ => None,
        });
        assert_eq!(
            story.collect::<Vec<_>>(),
            [
                "Checking.",
                "$ echo one; cat README.md",
                "one\ndemo",
                "$ echo oops >&2; exit 3",
                "failed: true",
                "Done.",
                "end"
            ],
            "{cli}"
        );
    }
}

#[test]
fn denials_retries_and_warnings_are_reported() {
    let count = |name, wanted: fn(&Event) -> bool| Recording::load(name).play().0.iter().filter(|e| wanted(e)).count();
    assert_eq!(count("claude/permission-denied", |event| matches!(event, Event::PermissionDenied { .. })), 2);
    for name in ["claude/rate-limit-recovers", "codex/stream-cut", "pi/rate-limit-recovers"] {
        assert_eq!(count(name, |event| matches!(event, Event::Retry { .. })), 1, "{name}");
    }
    for name in ["claude/usage-overage", "codex/unknown-model-warning"] {
        assert_eq!(count(name, |event| matches!(event, Event::Warning(_))), 1, "{name}");
    }
    // The first result comes while work goes on in the background.
    assert_eq!(count("claude/background-task", |event| *event == Event::ResultIn), 1);
    let started = Event::Started { model: "claude-opus-5-6".into(), version: Some("2.1.358".into()) };
    assert!(Recording::load("claude/text").play().0.contains(&started));
}

#[test]
fn only_a_turn_that_would_wait_or_has_lost_its_conversation_is_stopped() {
    let stopped = Recording::names().into_iter().filter(|name| stops(&Recording::load(name).play().0));
    assert_eq!(
        stopped.collect::<Vec<_>>(),
        [
            "codex/connection-refused",
            "codex/rate-limit-429",
            "codex/rate-limit-long-retry-after",
            "codex/rate-limit-recovers",
            "codex/resume-unknown-name"
        ]
    );
}
