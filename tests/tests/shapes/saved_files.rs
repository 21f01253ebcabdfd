//! Files as editors and other systems save them.

use af_tests::home::{Home, wait_for, write};
use serde_json::json;

use crate::support::{Receipt, file, graph};

/// The text as it is, with CR, with a mark and CRLF, and as UTF-16.
fn saved(text: &str) -> [Vec<u8>; 4] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    [text.into(), text.replace('\n', "\r").into(), windows.into(), utf16]
}

#[test]
fn a_workflow_runs_the_same_commands() {
    let graph = "# Greets\nversion: 1\nworkflow: w\nsteps:\n  - id: say\n    cmd: |\n      echo café\n      echo two\n";
    let script = "# Greets\nWORKSPACE = False\ndef workflow(run):\n    \
                  run.command('say', '''echo café\necho two''', why = 'Show a word')\n    return run.verdict(True, 'it ran')\n";
    let home = Home::new();
    for (name, text) in [("w.yaml", graph), ("w.star", script)] {
        for bytes in saved(text) {
            file(&home, name, bytes);
            assert_eq!(Receipt::of(&home, &["run", name], 0).artifact("say.md"), "café\ntwo\n");
        }
    }
}

#[test]
fn the_env_file_gives_the_same_variables() {
    for bytes in saved("# Mine\nA=é\nB=2\n") {
        let home = Home::new();
        graph(&home, r#"steps: [{id: say, cmd: 'echo "$A$B"'}]"#);
        write(&home.af("env"), bytes);
        home.request("one", &json!({"workflow": "g"}));
        let id = wait_for("the run", || home.json(&["list"])[0]["id"].as_str().map(str::to_owned));
        assert_eq!(Receipt::of(&home, &["wait", &id], 0).artifact("say.md"), "é2\n");
    }
}

#[test]
fn a_space_that_only_looks_like_one_is_named() {
    let home = Home::new();
    file(&home, "w.yaml", "version:\u{a0}1\nworkflow: w\nsteps: [{id: a, cmd: echo}]\n");
    file(&home, "w.star", "def workflow(run):\n    return\u{a0}run.verdict(True, 'it ran')\n");
    for name in ["w.yaml", "w.star"] {
        home.afctl(&["validate", name]).exits(2).says("no-break space");
    }
}
