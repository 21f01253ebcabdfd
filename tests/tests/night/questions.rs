//! Runs that wait for a person.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::unix::process::CommandExt,
    process::Child,
    sync::{Arc, Mutex},
    thread,
};

use af_tests::home::wait_for;
use nix::sys::{
    signal::Signal,
    termios::{LocalFlags, tcgetattr},
};

use super::*;

const ASKS: &str = r#"echo $$ > "$AF_ARTIFACTS/pid"
    case $prompt in
      *"Use Postgres"*) succeed "Turn $AF_TURN" ;;
      *"Job: unclear"*) echo '{"status": "question", "summary": "Stuck", "question": "Which database?"}' ;;
      *) succeed ;;
    esac"#;

const CHOOSE: &str = r#"WORKSPACE = False
INPUT = False
def workflow(run):
    asked = run.question("ship", "Ship it?", why = "Only a person may release", choices = ["Yes", "No"])
    return run.verdict(asked.answer == "Yes", "a person says yes")
"#;

#[test]
fn a_question_holds_no_process_or_slot_and_outlives_the_daemon() {
    let home = home();
    home.agent(ASKS, "max_runs: 1");
    home.start_daemon(&[]);
    let asked = home.afctl(&["run", "job", "unclear", "--json"]).exits(3);
    let id = asked.id();
    assert_eq!((&asked.json()["state"], &asked.json()["question"]), (&json!("needs_you"), &json!("Which database?")));
    assert!(!is_alive(&home, &id));
    home.afctl(&["run", "job", "clear"]).ok();

    home.signal_daemon(Signal::SIGKILL);
    home.afctl(&["status", &id]).says("Which database?").says("afctl answer");
    home.afctl(&["resume", &id]).exits(2).says("afctl answer");
    home.afctl(&["answer", &id, "Use Postgres"]).ok();
    home.afctl(&["wait", &id]).ok();
    assert_one_session(&home, &id);
    assert!(read(home.in_run(&id, "artifacts/work.md")).contains("Turn 2"));
    home.afctl(&["answer", &id, "again"]).exits(2).says("no question");
}

#[test]
fn a_step_may_ask_twice_and_a_killed_run_asks_again() {
    let home = home();
    home.agent(r#"[ $AF_TURN = 3 ] && succeed || echo "{\"status\": \"question\", \"summary\": \"Q$AF_TURN\"}""#, "");
    let id = home.afctl(&["run", "job", "--json"]).exits(3).id();
    home.afctl(&["answer", &id, "one"]).ok();
    assert_eq!(home.json(&["wait", &id])["question"], "Q2");
    home.afctl(&["kill", &id]).ok();
    assert_eq!(home.json(&["resume", &id])["question"], "Q2");
    home.afctl(&["answer", &id, "two"]).ok();
    home.afctl(&["wait", &id]).ok();
    assert!(read(home.in_run(&id, "attempts/work/3.prompt.md")).contains("\ntwo\n"));
}

#[test]
fn an_answer_must_be_one_of_the_choices() {
    let home = home();
    home.workflow("choose.star", CHOOSE);
    let asked = home.afctl(&["run", "choose", "--json"]).exits(3).json();
    assert_eq!(asked["choices"], json!(["Yes", "No"]));
    home.afctl(&["answer", "last", "perhaps"]).exits(2).says("Yes, No");
    home.afctl(&["answer", "last", " yes "]).ok();
    home.afctl(&["wait", "last"]).ok();
}

/// Starts `afctl`, and gives it with its keyboard and all that it has shown.
fn on_a_terminal(home: &Home, arguments: &[&str]) -> (Child, File, Arc<Mutex<String>>) {
    let terminal = nix::pty::openpty(None, None).unwrap();

    let mut command = home.afctl_command(arguments);
    command.env("TERM", "xterm");
    // SAFETY: `login_tty` makes only system calls, which are safe between fork and exec.
    #[allow(unsafe_code, reason = "afctl asks only on its controlling terminal")]
    unsafe {
        command.pre_exec(|| if nix::libc::login_tty(0) == 0 { Ok(()) } else { Err(io::Error::last_os_error()) });
    }
    let afctl = command.stdin(terminal.slave.try_clone().unwrap()).spawn().unwrap();

    let keyboard = File::from(terminal.master);
    let (mut output, screen) = (keyboard.try_clone().unwrap(), Arc::new(Mutex::new(String::new())));
    let shown = screen.clone();
    thread::spawn(move || {
        let mut chunk = [0; 4096];
        while let Ok(length @ 1..) = output.read(&mut chunk) {
            shown.lock().unwrap().push_str(&String::from_utf8_lossy(&chunk[..length]));
        }
    });
    (afctl, keyboard, screen)
}

#[test]
fn on_a_terminal_the_question_is_asked_in_place() {
    let home = home();
    home.workflow("choose.star", CHOOSE);
    home.start_daemon(&[]);
    let (mut afctl, mut keyboard, screen) = on_a_terminal(&home, &["run", "choose"]);
    let prompted_after = |text: &str| {
        wait_for(text, || screen.lock().unwrap().split_once(text)?.1.contains("> ").then_some(()));
    };
    prompted_after("Ship it?");
    keyboard.write_all(b"perhaps\n").unwrap();
    prompted_after("must be one of");
    keyboard.write_all(b"1\n").unwrap();
    assert!(wait_for("afctl to end", || afctl.try_wait().unwrap()).success(), "{}", screen.lock().unwrap());
    assert_eq!(home.json(&["status", "last"])["state"], "done");
}

#[test]
fn ctrl_c_is_not_echoed_into_the_lines_that_are_redrawn() {
    let home = home();
    home.agent("sleep 600", "");
    home.start_daemon(&[]);
    let (mut afctl, mut keyboard, screen) = on_a_terminal(&home, &["run", "job"]);
    let echoes = |keyboard: &File| tcgetattr(keyboard).unwrap().local_flags.contains(LocalFlags::ECHOCTL);
    wait_for("the drawing", || (!echoes(&keyboard)).then_some(()));
    keyboard.write_all(b"\x03").unwrap();
    wait_for("afctl to end", || afctl.try_wait().unwrap());
    let shown = wait_for("the end", || Some(screen.lock().unwrap().clone()).filter(|shown| shown.contains("killed")));
    assert!(!shown.contains("^C") && echoes(&keyboard), "{shown}");
}

#[test]
fn a_runs_time_leaves_out_its_waits_for_a_person() {
    let home = home();
    home.agent(ASKS, "");
    let id = home.afctl(&["run", "job", "unclear", "--json"]).exits(3).id();
    let times = |kind| -> Vec<jiff::Timestamp> { serde_json::from_value(traced(&home, &id, kind, "at")).unwrap() };
    home.afctl(&["answer", &id, "Use Postgres"]).ok();
    home.afctl(&["wait", &id]).ok();
    home.afctl(&["revise", &id, "Once more"]).exits(3);
    let receipt = home.afctl(&["wait", &id, "--json"]).json();
    let mut ends = [times("run_parked"), times("run_settled")].concat();
    ends.sort();
    let stints = times("run_started").into_iter().zip(ends);
    let worked: Vec<_> = stints.map(|(from, to)| to.duration_since(from).as_secs_f64()).collect();
    assert_eq!(worked.len(), 3);
    assert!((receipt["seconds"].as_f64().unwrap() - worked.iter().sum::<f64>()).abs() < 0.004, "{receipt} {worked:?}");
}
