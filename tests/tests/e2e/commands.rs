//! What the commands print and how they exit, from a first `init` to the guide that assistants follow.

use af_tests::home::{Home, Ran, read};
use serde_json::{Value, json};

use crate::rig::*;

#[test]
fn a_receipt_has_its_promised_fields_from_every_command_that_prints_one() {
    let home = home();
    let receipt = run(&home, "sh", "touch new", 0);
    let id = id(&receipt);
    let promised = json!({
        "id": id, "workflow": "sh", "state": "review", "ok": true, "reason": "it was done", "question": null,
        "dir": home.af("runs").join(id), "branch": format!("af/{id}"), "worktree": home.af("worktrees").join(id),
        "cost_usd": null,
    });
    let step = json!({"id": "sh", "why": "Do as told", "status": "passed", "attempts": 1, "failure": null});
    for (whole, part) in [(&receipt, &promised), (&receipt["steps"][0], &step)] {
        part.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(whole.get(key), Some(value), "{key}"));
    }
    for command in [["status", id], ["wait", &id[16..]], ["status", "last"]] {
        assert_eq!(home.json(&command), receipt);
    }
    assert_eq!(each(&home.json(&["list"]), "id"), json!([id]));
    let events = home.afctl(&["tail", id, "--json"]).ok().stdout;
    let numbers: Vec<_> = events.lines().map(|line| line.parse::<Value>().unwrap()["seq"].as_u64().unwrap()).collect();
    assert_eq!(numbers, (1..=read(home.in_run(id, "trace.jsonl")).lines().count() as u64).collect::<Vec<_>>());
}

#[test]
fn the_exit_status_tells_how_a_run_ended() {
    let home = home();
    script(&home, "asks", r#"run.question("port", "Which port?", why = "Leave the choice to a person")"#);
    for (workflow, input, exit, state) in [
        ("sh", "true", 0, "done"),
        ("sh", "false", 1, "failed"),
        ("asks", "x", 3, "needs_you"),
        ("sh", "touch a", 0, "review"),
    ] {
        assert_eq!(run(&home, workflow, input, exit)["state"], state);
        home.afctl(&["wait", "last"]).exits(exit);
        home.afctl(&["status", "last"]).exits(exit);
    }
    home.afctl(&["reject", "last", "Not needed"]).ok();
    assert_eq!(home.afctl(&["wait", "last", "--json"]).exits(1).json()["state"], "rejected");

    for bad in [
        &["run", "nothing"][..],
        &["run", "sh", "x"],
        &["status", "zzz"],
        &["accept", "last"],
        &["run"],
        &["ask", "architekt", "hi"],
        &["nope"],
    ] {
        let error = home.afctl(&[bad, &["--json"]].concat()).exits(2).json();
        assert!(error["ok"] == false && !text(&error["error"]).is_empty(), "{error}");
        assert_eq!(home.afctl(bad).exits(2).stdout, "");
    }
    assert_eq!(runs(&home).len(), 4);
}

#[test]
fn piped_output_is_plain_lines_whatever_a_step_prints() {
    let home = home();
    let ran =
        app(&home).afctl(&["run", "sh", r"touch a; printf '\033[2J'"]).ok().says("Do as told").says("afctl review");
    let tail = home.afctl(&["tail", "last"]).ok();
    assert!(![ran.stdout, ran.stderr, tail.stdout].concat().contains(['\x1b', '\r']));
}

#[test]
fn init_lists_a_repository_and_keeps_what_the_config_had() {
    let home = Home::new();
    home.agent("echo more >> notes; succeed", "# My own comment");
    let repo = home.repo("app", &[("Makefile", "test:\n\ttest -s notes\n")]);
    home.afctl(&["init"]).exits(2).says("repository");
    let found = repo.afctl(&["init", "--json"]).ok().json();
    assert_eq!(json!([found["workspace"], found["test"], found["changed"]]), json!(["app", "make test", true]));
    assert_eq!(repo.json(&["init"])["changed"], false);
    has(&json!(read(home.af("config.yaml"))), "# My own comment");
    home.afctl(&["doctor"]).ok().says("workspace app").says("make test");
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
}

#[test]
fn the_demo_shows_a_correction_a_fix_and_a_rollback_and_leaves_nothing() {
    let home = Home::new();
    let demo = home.afctl(&["demo", "--clean", "--json"]).ok().json();
    assert_eq!(each(&demo["runs"], "state"), json!(["review", "failed"]));
    let steps = &demo["runs"][0]["steps"];
    assert_eq!(each(steps, "id"), json!(["plan", "build", "test", "fix", "test.2", "commit"]));
    assert!(each(steps, "attempts").as_array().unwrap().contains(&json!(2)));
    has(&demo["runs"][1]["reason"], "rolled back");
    assert!(!std::path::Path::new(text(&demo["home"])).exists() && !home.af("runs").exists());
    home.afctl(&["demo", "--clean"]).ok().says("stand-in");
}

#[test]
fn every_command_in_the_operators_guide_works() {
    let home = Home::new();
    home.agent(
        &format!(
            r#"case $AF_STEP in
              ask) echo Cookies. ;;
              plan) succeed ;;
              *) echo "$AF_TURN" >> app.txt
                 case $prompt in
                   *503*) {HOLD} ;;
                   *8080*) echo '{{"status": "failed", "summary": "The port is taken"}}' ;;
                   *) [ $AF_TURN != 1 ] && succeed || echo '{{"status": "question", "summary": "x", "question": "Port?"}}' ;;
                 esac ;;
            esac"#
        ),
        "workspaces:\n  app: {path: $ROOT/app, test: 'true'}",
    );
    let repo = home.repo("app", &[("app.txt", "")]);
    let guide = home.afctl(&["skill"]).ok().stdout;
    let blocks = guide.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let (mut run, mut seen) = (String::new(), Vec::new());
    for line in blocks.flat_map(str::lines) {
        let verb = line.split(' ').nth(1).unwrap();
        let ran = Ran::of(home.command("bash").args(["-c", &line.replace("RUN", &run)]).current_dir(&repo.dir));
        let exit = if matches!(verb, "wait" | "status") { 3 } else { 0 };
        let printed = ran.exits(exit).json();
        // As the guide says to, wait for what the command has set going.
        match verb {
            "run" => run = id(&printed).to_owned(),
            "ask" => assert_eq!(text(&printed["answer"]).trim(), "Cookies."),
            "wait" => assert_eq!(printed["question"], "Port?"),
            "answer" => drop(home.wait_for_state(&run, "failed")),
            "resume" => drop(home.wait_for_state(&run, "review")),
            "revise" => wait_until_held(&home, &run),
            "kill" => assert_eq!(printed["state"], "killed"),
            _ => {}
        }
        seen.push(verb);
    }
    assert!(seen.contains(&"kill") && !seen.contains(&"accept"), "{seen:?}");

    home.afctl(&["skill", "install"]).ok();
    assert_eq!(read(home.path("home/.claude/skills/agentflows/SKILL.md")), guide);
}

#[test]
fn the_digest_sorts_the_night_by_what_it_wants_from_you() {
    let home = home();
    script(&home, "asks", r#"run.question("port", "Which port?", why = "Leave the choice to a person")"#);
    let night = [
        ("needs_you", run(&home, "asks", "x", 3)),
        ("review", run(&home, "sh", "touch a", 0)),
        ("failed", run(&home, "sh", "false", 1)),
        ("passed", run(&home, "sh", "true", 0)),
    ];
    let (digest, just_now) =
        (home.json(&["digest"]), home.json(&["digest", "--since", &jiff::Timestamp::now().to_string()]));
    for (group, receipt) in &night {
        assert_eq!(each(&digest[group], "id"), json!([receipt["id"]]));
        let is_open = matches!(*group, "needs_you" | "review");
        assert_eq!(just_now[group] != json!([]), is_open, "{group}");
    }
    home.afctl(&["digest"]).ok().says("4 runs").says("Which port?");
}
