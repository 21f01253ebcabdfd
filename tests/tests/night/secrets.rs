//! Secrets, and the environments that hold them.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use af_tests::home::{wait_for, write};

use super::*;

const CANARY: &str = "canary-4f9d2b7e61c8";
const NOTICE: &str = "notices:\n  - command: cat >> $ROOT/notices\n    on: [failed, review, done]\n";
/// Prints the canary in two chunks.
const SPLIT: &str = r#"printf %s "${DEPLOY_TOKEN:0:9}"; sleep 0.1; echo "${DEPLOY_TOKEN:9}""#;

/// Only this one command's shell has the secret.
fn with_secret(home: &Home, folder: &str, arguments: &[&str]) -> Ran {
    Ran::of(home.afctl_command(arguments).arg("--json").current_dir(home.path(folder)).env("DEPLOY_TOKEN", CANARY))
}

/// The files of the daemon that hold the canary, by their paths under `AF_HOME`.
fn holders(home: &Home) -> Vec<PathBuf> {
    let files = walkdir::WalkDir::new(home.af("")).sort_by_file_name().into_iter().flatten();
    let holds = |bytes: Vec<u8>| bytes.windows(CANARY.len()).any(|window| window == CANARY.as_bytes());
    let files = files.filter(|file| file.file_type().is_file() && fs::read(file.path()).is_ok_and(holds));
    files.map(|file| file.path().strip_prefix(home.af("")).unwrap().to_owned()).collect()
}

fn wait_until_forgotten(home: &Home, run: &str) {
    wait_for("the environment to go", || (!home.af("environments").join(run).exists()).then_some(()));
}

/// No reply about the run has the canary, and neither has its notice.
#[track_caller]
fn assert_untold(home: &Home, run: &str) {
    let mut commands = vec![vec!["list"], vec!["digest"]];
    commands.extend(["status", "tail", "review", "diff"].map(|verb| vec![verb, run]));
    let steps = each(&home.json(&["status", run])["steps"], "id");
    commands.extend(steps.as_array().unwrap().iter().map(|step| vec!["inspect", run, step.as_str().unwrap()]));
    for command in commands {
        for format in [&[][..], &["--json"]] {
            let told = home.afctl(&[&command[..], format].concat()).to_string();
            assert!(!told.contains(CANARY), "{told}");
        }
    }
    let notice =
        wait_for("the notice", || fs::read_to_string(home.path("notices")).ok().filter(|text| text.contains(run)));
    assert!(!notice.contains(CANARY), "{notice}");
}

#[test]
fn a_secret_printed_in_two_chunks_or_in_a_failure_is_nowhere() {
    let home = home();
    home.config(NOTICE);
    home.program("leak", &format!("#!/usr/bin/env bash\n{SPLIT}\n{{ {SPLIT}; }} >&2\nexit 3\n"));
    home.workflow(
        "leak.star",
        &JOB.replace(
            JOB.lines().nth(3).unwrap(),
            r#"    run.command("deploy", ["leak"], why = "Try to ship", check = True)"#,
        ),
    );
    let ran = with_secret(&home, "home", &["run", "leak"]).exits(1);
    assert_has(&ran.json()["reason"], "***\n***");
    wait_until_forgotten(&home, &ran.id());
    assert_untold(&home, &ran.id());
    assert_eq!(holders(&home), [] as [PathBuf; 0]);
}

#[test]
fn a_secret_in_an_agents_stream_is_nowhere() {
    let home = home();
    let script = format!(
        r#"printf '{{"type":"tool_execution_end","toolCallId":"1","result":{{"content":"'; {{ {SPLIT}; }} | tr -d '\n'; echo '"}}}}'
        say "I found $DEPLOY_TOKEN" 1 0
        answer '{{\"status\": \"failed\", \"summary\": \"It refuses '$DEPLOY_TOKEN'\"}}'"#
    );
    fake_pi(&home, &script, NOTICE);
    let ran = with_secret(&home, "home", &["run", "job"]).exits(1);
    assert_has(&ran.json()["reason"], "It refuses ***");
    assert_eq!(traced(&home, &ran.id(), "tool_result", "text"), json!(["***"]));
    wait_until_forgotten(&home, &ran.id());
    assert_untold(&home, &ran.id());
    assert_eq!(holders(&home), [] as [PathBuf; 0]);
}

#[test]
fn a_secret_in_a_request_reaches_the_agent_and_only_the_frozen_input() {
    let home = home();
    home.agent(r#"[[ $prompt == *"$DEPLOY_TOKEN"* ]] && succeed "Got $DEPLOY_TOKEN""#, NOTICE);
    let id = with_secret(&home, "home", &["run", "job", &format!("log in with {CANARY}")]).ok().id();
    wait_until_forgotten(&home, &id);
    assert_untold(&home, &id);
    assert_eq!(holders(&home), [PathBuf::from(format!("runs/{id}/input.txt"))]);
}

#[test]
fn a_secret_in_a_committed_file_stays_masked_once_the_run_is_finished() {
    let home = home();
    let script = r#"[ $AF_STEP = build ] && echo "healthy $DEPLOY_TOKEN" > app.txt; succeed "Use $DEPLOY_TOKEN""#;
    home.agent(script, &format!("{NOTICE}{WORKSPACE}"));
    let repo = app(&home);
    let id = with_secret(&home, "app", &["run", "plan_build", "x"]).ok().id();
    assert_untold(&home, &id);
    assert_eq!(repo.git(&["log", "-1", "--format=%s", &format!("af/{id}")]), "Use ***");

    home.afctl(&["accept", &id]).ok();
    home.afctl(&["daemon", "stop"]).ok();
    home.afctl(&["diff", &id]).ok().says("+healthy ***");
    assert_untold(&home, &id);
    let file_and_snapshot = [format!("runs/{id}/tree/pack"), format!("worktrees/{id}/app.txt")];
    assert_eq!(holders(&home), file_and_snapshot.map(PathBuf::from));
}

#[test]
fn the_env_file_reaches_runs_with_no_shell_and_every_value_is_masked() {
    let home = home();
    home.agent(r#"[ $AF_TURN = 1 ] && exit 77; succeed "In ${REGION:?}""#, NOTICE);
    write(&home.af("env"), format!("\u{feff}# For the night\r\nexport REGION=\"{CANARY}\"\r\n"));
    home.start_daemon(&[]);
    home.request("nightly", &json!({"workflow": "job"}));
    let id = wait_for("the run", || Some(home.json(&["list"]).get(0)?["id"].as_str()?.to_owned()));
    home.wait_for_state(&id, "needs_you");

    // The shell that releases it has not got the variable.
    home.afctl(&["resume", &id]).ok();
    assert!(read(home.in_run(&id, "artifacts/work.md")).contains("In ***"));
    wait_until_forgotten(&home, &id);
    assert_untold(&home, &id);
    assert_eq!(holders(&home), [PathBuf::from("env")]);
}

#[test]
fn a_shells_environment_is_private_to_its_run_and_goes_when_that_is_finished() {
    let home = home();
    home.agent(
        r#"[[ $prompt == *"Job: wait"* ]] && { echo '{"status": "question", "summary": "Now?"}'; exit; }
        succeed "Length ${#DEPLOY_TOKEN}""#,
        "",
    );
    let id = with_secret(&home, "home", &["run", "job", "wait"]).exits(3).id();
    let stored = PathBuf::from("environments").join(&id);
    assert_eq!(fs::metadata(home.af(&stored)).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(holders(&home), [stored]);

    home.request("other", &json!({"workflow": "job"}));
    let other =
        wait_for("the run", || Some(home.json(&["list", "--state", "done"]).get(0)?["id"].as_str()?.to_owned()));
    assert!(read(home.in_run(&other, "artifacts/work.md")).contains("Length 0"));

    home.afctl(&["daemon", "stop"]).ok();
    home.afctl(&["answer", &id, "yes"]).ok();
    home.afctl(&["wait", &id]).ok();
    assert!(read(home.in_run(&id, "artifacts/work.md")).contains(&format!("Length {}", CANARY.len())));
    wait_until_forgotten(&home, &id);
    assert_eq!(holders(&home), [] as [PathBuf; 0]);
}

#[test]
fn the_copy_of_a_login_does_not_outlast_a_crash() {
    let home = home();
    af_tests::home::write(
        &home.path("home/.claude/.credentials.json"),
        r#"{"claudeAiOauth": {"accessToken": "dummy"}}"#,
    );
    fake_claude(&home, r#"echo "$CLAUDE_CONFIG_DIR" > "$AF_ARTIFACTS/copy"; sleep 600"#);
    home.start_daemon(&[]);
    let id = home.detach(&["job"]);
    let told = || std::fs::read_to_string(home.in_run(&id, "artifacts/copy")).ok().filter(|it| it.ends_with('\n'));
    let login = std::path::Path::new(af_tests::home::wait_for("the agent", told).trim()).join(".credentials.json");
    // With no sandbox there is no copy.
    assert_eq!(login.exists(), traced(&home, &id, "attempt_started", "protection")[0] == "landlock");
    home.signal_daemon(nix::sys::signal::Signal::SIGKILL);
    home.start_daemon(&[]);
    home.afctl(&["status", &id]);
    assert!(!login.exists());
}
