//! A graph's commands and gates, where the conformance cases do not reach.

use std::fs;

use af_tests::home::{Home, Ran, read};
use serde_json::json;

use crate::support::{AWAIT, Receipt, assert_has, file, graph, run_graph};

#[test]
fn commands_and_gates_get_the_variables_the_callers_environment_and_no_stdin() {
    let home = Home::new();
    let path = graph(
        &home,
        r#"steps:
  - id: look
    cmd: &look printf '%s\n' "$RUN" "$STEP" "$OUT" "$INPUT" "$PI_GRAPH_INPUT" "$WORKFLOW_DIR" "$(pwd -P)" "$MINE" "$(cat)" >> "$RUN/seen"
    gate: *look
  - id: lenient
    cmd: false; echo "$UNSET" | false | true; [ ! -e "$INPUT" ] && echo {run} {input} {step.look}
"#,
    );
    let typed = fs::File::open(file(&home, "typed", "not for steps")).unwrap();
    let run = Receipt(Ran::of(home.afctl_command(&["run", "g", "--json"]).env("MINE", "x").stdin(typed)).ok().json());
    let (dir, cwd) = (run.path("artifacts"), path.parent().unwrap().canonicalize().unwrap());
    let (dir, cwd) = (dir.display(), cwd.display());
    let seen = format!("{dir}\nlook\n{dir}/look.md\n{dir}/input.txt\n{dir}/input.txt\n{cwd}\n{cwd}\nx\n\n");
    assert_eq!(run.artifact("seen"), seen.repeat(2));
    assert_eq!(run.artifact("lenient.md"), "{run} {input} {step.look}\n");
}

#[test]
fn input_and_output_keep_their_bytes() {
    let home = Home::new();
    graph(&home, "input: {required: true, description: Bytes}\nsteps: [{id: copy, cmd: 'cat \"$INPUT\"'}]");
    let bytes = b"\xef\xbb\xbfa\r\nb\rc\xff\0";
    file(&home, "in", bytes);
    assert_eq!(fs::read(run_graph(&home, &["--input-file", "in"], 0).path("artifacts/copy.md")).unwrap(), bytes);
    home.afctl(&["run", "g"]).exits(2).says("input");
    assert_eq!(run_graph(&home, &["--input", ""], 0).artifact("input.txt"), "");
}

#[test]
fn each_attempt_starts_clean_and_rejected_artifacts_are_kept() {
    let home = Home::new();
    graph(
        &home,
        r#"steps:
  - id: tries
    retries: 2
    cmd: |
      [ -e "$OUT" ] && echo stale >> "$RUN/count"
      echo x >> "$RUN/count"; n=$(( $(wc -l < "$RUN/count") ))
      echo "err $n" >&2
      if [ $n = 1 ]; then echo "own $n" > "$OUT"; else echo "out $n"; fi
    gate: echo from the gate; grep -q 3 "$OUT"
  - id: quiet
    cmd: echo said
  - id: reader
    cmd: cat "$RUN/quiet.stderr" "$RUN/tries.stderr"
"#,
    );
    let run = run_graph(&home, &[], 0).has("tries:passed:3 quiet:passed:1 reader:passed:1");
    let files = ["tries.a1.md", "tries.a2.md", "tries.md", "reader.md"];
    assert_eq!(files.map(|name| run.artifact(name)), ["own 1\n", "out 2\n", "out 3\n", "err 3\n"]);
    assert!(!run.path("artifacts/tries.a3.md").exists());
}

#[test]
fn a_step_lasts_while_a_background_child_holds_its_output() {
    let home = Home::new();
    graph(
        &home,
        r#"steps:
  - {id: held, needs: [], cmd: '(sleep 0.5; echo late) & echo early', gate: '(sleep 0.5; echo gate >> "$OUT") &'}
  - {id: too_long, needs: [], cmd: 'sleep 100 & echo early', timeout: 1, retries: 0}
  - {id: let_go, needs: [], cmd: 'sleep 100 >/dev/null 2>&1 & echo early', timeout: 50}
"#,
    );
    let run = run_graph(&home, &[], 1).has("held:passed:1 too_long:command_timeout:1 let_go:passed:1");
    assert_eq!(run.artifact("held.md"), "early\nlate\ngate\n");
}

#[test]
fn a_leading_zero_means_what_it_does_in_yaml_1_1() {
    let home = Home::new();
    graph(&home, "steps: [{id: 08, cmd: echo 8}, {id: 09, when: {op: equals, path: /, value: 010}, cmd: echo}]");
    run_graph(&home, &[], 0).has("08:passed:1 09:passed:1");
}

#[test]
fn each_failure_has_its_class_and_says_why() {
    let home = Home::new();
    graph(
        &home,
        r#"steps:
  - {id: exits, needs: [], cmd: 'echo first; echo second >&2; exit 7', gate: 'touch "$RUN/gated"'}
  - {id: signalled, needs: [], cmd: 'echo partial; kill -9 $$', retry_on: [command_exit]}
  - {id: slow, needs: [], cmd: sleep 30, timeout: 1, retry_on: [command_timeout]}
  - {id: gated, needs: [], cmd: echo x, gate: 'echo not good; exit 3'}
  - {id: shaped, needs: [], cmd: "echo '{\"a\": 1, \"b\": NaN}'", schema: {a: integer}, retries: 0}
  - {id: fields, needs: [], cmd: "echo '{\"a\": 1}'", schema: {a: string, b: array}, retries: 0}
  - {id: removed, needs: [], cmd: "echo '{\"a\": 1}'", gate: 'rm "$OUT"', schema: {a: integer}}
  - {id: slow_gate, needs: [], cmd: echo x, timeout: 1, gate: sleep 1.2}
"#,
    );
    let run = run_graph(&home, &[], 1).has(
        "exits:command_exit:2 signalled:command_exit:2 slow:command_timeout:2 gated:gate_failed:2 \
         shaped:schema_failed:1 fields:schema_failed:1 removed:schema_failed:2 slow_gate:passed:1",
    );
    assert_has(run.failure("exits"), &["7", "first\nsecond"]);
    assert_has(run.failure("slow"), &["1 s"]);
    assert_has(run.failure("gated"), &["echo not good; exit 3", "code 3\nnot good"]);
    assert_has(run.failure("fields"), &["field `a`", "field `b`", "wanted shape"]);
    assert_eq!(run.artifact("signalled.md"), "partial\n");
    assert!(!run.path("artifacts/gated").exists());
}

#[test]
fn the_ledger_and_the_log_read_without_a_tool_and_no_step_overwrites_them() {
    let home = Home::new();
    graph(
        &home,
        r#"steps:
  - {id: log, cmd: echo mine}
  - {id: bad, cmd: "printf 'one\\ntwo'; exit 1"}
  - {id: below, cmd: echo never}
  - {id: unsure, needs: [log], when: {op: exists, path: /x}, cmd: echo never}
"#,
    );
    let run = run_graph(&home, &[], 1).has("log:passed:1 bad:command_exit:2 below:skipped:0 unsure:internal:0");
    let ledger = run.ledger();
    let rows = ledger.iter().map(|row| json!([row["id"], row["model"], row["cached"], row["attempts"], row["passed"]]));
    assert_eq!(rows.collect::<Vec<_>>(), [json!(["bad", null, false, 2, false]), json!(["log", null, false, 1, true])]);
    assert_eq!(ledger[0]["failure_kind"], "command_exit");
    assert_has(ledger[0]["failure"].as_str().unwrap(), &["one two"]);
    assert_eq!(run.artifact("log.md"), "mine\n");
    let lines = ["run start |", "log attempt 1: PASS", "bad attempt 2: FAIL", "below: skipped (step `bad`", "HALT |"];
    assert_has(&read(run.path("log.md")), &lines);
}

#[test]
fn produces_copies_only_files_inside_the_folder_and_only_on_a_pass() {
    let home = Home::new();
    graph(
        &home,
        r#"steps:
  - id: make
    cmd: mkdir d; echo a > d/a; echo b > b; echo out > ../outside; ln -s ../outside link; echo '#!/bin/sh' > tool; chmod +x tool
    produces: [./d/a, d, missing, ../outside, link, '*', tool]
  - {id: list, cmd: 'cd "$RUN/produced" && find . -type f | sort && ./tool'}
  - {id: fails, cmd: exit 1, produces: b}
"#,
    );
    let run = run_graph(&home, &[], 1).has("make:passed:1 list:passed:1 fails:command_exit:2");
    assert_eq!(run.artifact("list.md"), "./d/a\n./tool\n");
    assert!(!run.path("artifacts/produced/b").exists());
}

#[test]
fn a_step_keeps_its_worker_through_pauses_and_there_are_no_levels() {
    let home = Home::new();
    graph(
        &home,
        r#"workers: 1
steps:
  - {id: a, cmd: 'echo a >> "$RUN/order"; exit 1', retry_delay_seconds: 0.1}
  - {id: b, needs: [], cmd: 'echo b >> "$RUN/order"'}
"#,
    );
    assert_eq!(run_graph(&home, &[], 1).artifact("order"), "a\na\nb\n");

    let waits = format!(r#"  - id: waits{0}    cmd: |{0}      {AWAIT}; await "$RUN/deep.md""#, '\n');
    graph(&home, &format!("steps:\n{waits}\n  - {{id: top, needs: [], cmd: echo}}\n  - {{id: deep, cmd: echo x}}"));
    run_graph(&home, &[], 0).has("waits:passed:1 top:passed:1 deep:passed:1");
}

#[test]
fn sixteen_workers_run_at_once() {
    let home = Home::new();
    let meet = format!(r#"{AWAIT}; touch "$RUN/$STEP"; for n in $(seq 16); do await "$RUN/s$n"; done"#);
    let steps: Vec<_> = (1..=16).map(|n| json!({"id": format!("s{n}"), "needs": [], "cmd": meet})).collect();
    graph(&home, &format!("workers: 16\nsteps: {}", json!(steps)));
    assert!(run_graph(&home, &[], 0).steps().iter().all(|step| step["attempts"] == 1));
}

#[test]
fn when_picks_its_source_and_takes_in_the_whole_artifact() {
    let home = Home::new();
    graph(
        &home,
        r#"steps:
  - {id: large, cmd: "printf '{\"pad\": \"%0100000d\", \"n\": 1}' 0", schema: {n: integer}}
  - {id: two, cmd: "echo '{}'", gate: "echo '{\"n\": 2}' > \"$OUT\""}
  - {id: above, when: {op: equals, path: /n, value: 2}, cmd: echo}
  - {id: named, needs: [two], from: large, when: {op: equals, path: /n, value: 1}, cmd: echo}
  - {id: both, needs: [large, two], when: {op: exists, path: /n}, cmd: echo}
  - {id: none, needs: [], when: {op: exists, path: /n}, cmd: echo}
  - {id: no_bool, needs: [large], when: {op: equals, path: /n, value: true}, cmd: echo}
  - {id: only_from, needs: [], from: no_bool, cmd: echo}
"#,
    );
    run_graph(&home, &[], 1).has(
        "large:passed:1 two:passed:1 above:passed:1 named:passed:1 both:internal:0 none:internal:0 \
         no_bool:skipped:0 only_from:skipped:0",
    );
}
