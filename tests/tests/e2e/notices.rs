//! Notices by command, desktop and webhook.

use std::{net::TcpListener, sync::mpsc, time::Duration};

use af_tests::home::{read, wait_for};
use axum::{Router, http::StatusCode, routing::post};
use serde_json::{Value, json};

use crate::rig::*;

/// The fields that every receipt has.
fn core(receipt: &Value) -> Value {
    let fields = ["id", "workflow", "state", "ok", "reason", "dir", "branch", "worktree", "question", "cost_usd"];
    fields.iter().map(|field| receipt[field].clone()).chain([each(&receipt["steps"], "status")]).collect()
}

#[test]
fn a_command_gets_the_receipt_of_each_run_that_wants_a_person() {
    let home = home_with("", "notices:\n  - command: cat >> ~/all\n  - {command: cat >> ~/done, on: [done]}");
    script(&home, "asks", "run.question('port', 'Which port?', why = 'Leave the choice to a person')");
    let heard = |file: &str, count| -> Value {
        wait_for_lines(home.path("home").join(file), count)[count - 1].parse().unwrap()
    };
    let done = run(&home, "sh", "true", 0);
    assert_eq!(core(&heard("done", 1)), core(&done));
    for (count, (workflow, input, exit)) in (1..).zip([("sh", "touch a", 0), ("sh", "false", 1), ("asks", "x", 3)]) {
        let receipt = run(&home, workflow, input, exit);
        assert_eq!(core(&heard("all", count)), core(&receipt));
    }
    assert_eq!(read(home.path("home/done")).lines().count(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_desktop_notification_keeps_the_runs_words_as_text() {
    let home = home_with("", "notices:\n  - desktop: true");
    home.program("notify-send", "#!/bin/sh\nprintf '%s\\n' \"$@\" > ~/shown\n");
    let receipt = run(&home, "sh", "touch a # <b>", 0);
    let expected =
        ["--app-name=agentflows", "--", "agentflows: sh review", "touch a # &lt;b&gt;", "it was done", id(&receipt)];
    assert_eq!(wait_for_lines(home.path("home/shown"), 6), expected);
}

#[test]
fn a_webhook_that_fails_is_logged_and_tried_again_and_never_touches_the_run() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/private-path", listener.local_addr().unwrap());
    let (send, posts) = mpsc::channel();
    let is_up = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false));
    let hook = post(async move |body: String| {
        send.send(body).unwrap();
        if is_up.swap(true, std::sync::atomic::Ordering::SeqCst) { StatusCode::OK } else { StatusCode::BAD_GATEWAY }
    });
    let runtime = tokio::runtime::Runtime::new().unwrap();
    listener.set_nonblocking(true).unwrap();
    runtime.spawn(async {
        axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), Router::new().route("/private-path", hook))
            .await
    });

    let home = home_with("", &format!("notices:\n  - webhook: {url}\n  - command: echo broken >&2; exit 1"));
    let receipt = run(&home, "sh", "touch a # <!channel>", 0);
    let trace = read(home.in_run(id(&receipt), "trace.jsonl"));
    let [first, second] =
        [(); 2].map(|()| posts.recv_timeout(Duration::from_secs(60)).unwrap().parse::<Value>().unwrap());
    assert_eq!((&first, core(&first["run"])), (&second, core(&receipt)));
    has(&first["text"], "sh review\ntouch a # &lt;!channel&gt;");

    let log = wait_for("the log", || Some(read(home.af("afd.log"))).filter(|log| log.contains("broken")));
    assert!(log.contains("502") && !log.contains("private-path"), "{log}");
    assert_eq!(read(home.in_run(id(&receipt), "trace.jsonl")), trace);
}

#[test]
fn a_refused_request_sends_a_notice_and_is_in_the_digest() {
    let home = home_with("", "notices:\n  - command: cat >> ~/all");
    home.start_daemon(&[]);
    home.request("night", &json!({"workflow": "plan_biuld"}));
    let notice: Value = wait_for_lines(home.path("home/all"), 1)[0].parse().unwrap();
    assert_eq!((&notice["ok"], &notice["request"]), (&json!(false), &json!("night.json")));
    has(&notice["error"], "no workflow `plan_biuld`");
    home.afctl(&["digest"]).ok().says("refused/night.json").says("no workflow `plan_biuld`");
    has(&home.json(&["digest"])["refused"][0]["reason"], "did you mean `plan_build`?");
}

#[test]
fn a_notice_that_is_not_yet_delivered_outlasts_the_daemon_unless_its_run_has_moved_on() {
    let home = home_with("", "notices:\n  - command: 'test -e ~/up && cat >> ~/heard'");
    script(&home, "asks", "run.question('port', 'Which port?', why = 'Leave the choice to a person')");
    home.start_daemon(&[]);
    let [waiting, answered] = [(); 2].map(|()| run(&home, "asks", "x", 3));
    home.afctl(&["answer", id(&answered), "80"]).ok();
    finish(&home, id(&answered));
    wait_for("a failure", || read(home.af("afd.log")).contains("not delivered").then_some(()));
    home.signal_daemon(nix::sys::signal::Signal::SIGKILL);

    af_tests::home::write(&home.path("home/up"), "");
    home.start_daemon(&[]);
    wait_for("an empty outbox", || std::fs::read_dir(home.af("notices")).unwrap().next().is_none().then_some(()));
    assert_eq!(core(&read(home.path("home/heard")).parse().unwrap()), core(&waiting));
}

#[test]
fn a_notice_is_sent_though_the_daemon_died_as_the_run_ended() {
    let home = home_with("", "notices:\n  - command: cat >> ~/heard");
    home.start_daemon(&[("AF_CRASH_AT", "after-settle:1")]);
    home.request("job", &json!({"workflow": "sh", "input": "false", "workspace": "app"}));
    wait_for("the daemon to die", || home.daemon_has_ended().then_some(()));
    home.signal_daemon(nix::sys::signal::Signal::SIGKILL);
    home.start_daemon(&[]);
    assert_eq!(wait_for_lines(home.path("home/heard"), 1)[0].parse::<Value>().unwrap()["state"], "failed");
}
