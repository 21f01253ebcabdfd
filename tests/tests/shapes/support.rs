//! What the tests of this program share.

use std::path::PathBuf;

use af_tests::home::{Home, Ran, read, write};
use serde_json::Value;

/// A workspace whose suite is green once `app.txt` says `healthy`.
pub const APP: &str = "workspaces:\n  app:\n    path: $ROOT/app\n    test: grep -q healthy app.txt\n";

/// A shell function that waits until a file exists, for steps that have to meet.
pub const AWAIT: &str = r#"await() { for _ in $(seq 3000); do [ -e "$1" ] && return; sleep 0.01; done; exit 9; }"#;

const PI_PRELUDE: &str = r#"#!/usr/bin/env bash
[ "$1" = --version ] && { echo 1.0.0; exit; }
prompt=$(cat)
printf '%s\n' "$*" >> "$AF_ARTIFACTS/$AF_STEP.calls"
call=$(( $(wc -l < "$AF_ARTIFACTS/$AF_STEP.calls") ))
message() {
  local text=${1//\"/\\\"}
  printf '{"type":"message_end","message":{"role":"assistant","provider":"p","model":"%s","stopReason":"%s",' \
    "${model:-m}" "${stop:-stop}"
  printf '"usage":{"input":10,"output":5,"totalTokens":15,"cost":{"total":0.25}},'
  printf '"content":[{"type":"text","text":"%s"}]}}\n' "${text//$'\n'/\\n}"
}
settle() { echo '{"type":"agent_settled"}'; }
say() { message "$1"; settle; }
"#;

/// Has a bash script play pi as model `p/m`, at 25 cents a message.
///
/// It has `$prompt`, and `$call`, which counts the step's calls. `say TEXT` answers. The arguments of each call are a
/// line of the artifact `STEP.calls`.
pub fn pi(home: &Home, script: &str) {
    home.program("pi", &format!("{PI_PRELUDE}{script}\n"));
}

/// Writes `workflows/g/steps.yaml`, with `body` after its version and name.
pub fn graph(home: &Home, body: &str) -> PathBuf {
    home.workflow("g/steps.yaml", &format!("version: 1\nworkflow: g\n{body}"))
}

/// Writes `workflows/NAME.star`, with `body` as the body of its workflow.
pub fn script(home: &Home, name: &str, constants: &str, body: &str) {
    home.workflow(&format!("{name}.star"), &format!("\"\"\"A test.\"\"\"\n{constants}\ndef workflow(run):{body}\n"));
}

/// Writes a file in the folder that `afctl` runs in.
pub fn file(home: &Home, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = home.path("home").join(name);
    write(&path, content);
    path
}

/// The receipt of a run.
pub struct Receipt(pub Value);

impl Receipt {
    /// Runs an `afctl` command that prints a receipt and must exit with `code`.
    #[track_caller]
    pub fn of(home: &Home, arguments: &[&str], code: i32) -> Self {
        Self(Ran::of(home.afctl_command(arguments).arg("--json")).exits(code).json())
    }

    pub fn id(&self) -> &str {
        self.text("id")
    }

    #[track_caller]
    pub fn text(&self, field: &str) -> &str {
        self.0[field].as_str().unwrap_or_else(|| panic!("no {field} in {:#}", self.0))
    }

    pub fn steps(&self) -> &[Value] {
        self.0["steps"].as_array().unwrap()
    }

    #[track_caller]
    pub fn step(&self, id: &str) -> &Value {
        self.steps().iter().find(|step| step["id"] == id).unwrap_or_else(|| panic!("no step {id} in {:#}", self.0))
    }

    /// Checks every step, each given as `ID:STATUS:ATTEMPTS`, with its failure's class in place of `failed`.
    #[track_caller]
    pub fn has(self, wanted: &str) -> Self {
        let shown = |step: &Value| {
            let fate = step["failure_kind"].as_str().filter(|kind| step["status"] == "failed" && !kind.is_empty());
            let fate = fate.or(step["status"].as_str()).unwrap();
            format!("{}:{fate}:{}", step["id"].as_str().unwrap(), step["attempts"])
        };
        let found: Vec<_> = self.steps().iter().map(shown).collect();
        assert_eq!(found, wanted.split_whitespace().collect::<Vec<_>>(), "{:#}", self.0);
        self
    }

    /// A path in the run's bundle.
    pub fn path(&self, name: &str) -> PathBuf {
        PathBuf::from(self.text("dir")).join(name)
    }

    #[track_caller]
    pub fn artifact(&self, name: &str) -> String {
        read(self.path("artifacts").join(name))
    }

    #[track_caller]
    pub fn prompt(&self, step: &str, attempt: u32) -> String {
        read(self.path(&format!("attempts/{step}/{attempt}.prompt.md")))
    }

    #[track_caller]
    pub fn failure(&self, step: &str) -> &str {
        self.step(step)["failure"].as_str().unwrap()
    }

    pub fn ledger(&self) -> Vec<Value> {
        serde_json::from_str(&read(self.path("ledger.json"))).unwrap()
    }

    /// The run that a step started, as it is now.
    #[track_caller]
    pub fn child(&self, home: &Home, step: &str) -> Self {
        Self(home.json(&["status", self.step(step)["child"].as_str().unwrap()]))
    }
}

/// Runs the graph that [`graph`] wrote.
#[track_caller]
pub fn run_graph(home: &Home, arguments: &[&str], code: i32) -> Receipt {
    Receipt::of(home, &[&["run", "g"], arguments].concat(), code)
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
