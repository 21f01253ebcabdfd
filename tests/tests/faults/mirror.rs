//! `trace.db` holds nothing that the files do not.

use std::fs;

use af_proto::{CostRequest, EventsRequest, ListRunsRequest, RunRef};
use af_tests::home::{Home, write};

use crate::rig::*;

/// Leaves runs of each kind in many states.
fn history(home: &Home) {
    home.agent("echo $AF_STEP >> src/app.txt; [ $AF_TURN = 1 ] || succeed", WORKSPACE);
    home.workflow(
        "change.star",
        &script(ENGINEER, &[&agent("build", ""), &command("say", "echo out; echo err >&2", "")]),
    );
    home.workflow("asks.star", &script(NO_WORKSPACE, &["run.question(\"q\", \"Go?\", why = \"Let a person decide\")"]));
    home.workflow("outer.star", &script(NO_WORKSPACE, &["run.child(\"c\", \"chain\", why = \"Hand the work on\")"]));
    home.workflow("chain.yaml", &graph(&[("a", "true", ""), ("b", "false", ""), ("c", "true", "")]));
    let repo = app(home);
    let change = repo.afctl(&["run", "change", "--json"]).ok().id();
    for decision in [
        &["fork", &change, "--from", "say"][..],
        &["revise", &change, "more"],
        &["wait", &change],
        &["accept", &change],
    ] {
        home.afctl(decision).ok();
    }
    home.afctl(&["run", "outer"]).ok();
    home.afctl(&["run", "asks"]).exits(3);
    home.afctl(&["run", "chain"]).exits(1);
    home.afctl(&["resume", "last"]).exits(1);
}

/// Every answer that comes from the mirror.
fn answers(home: &Home) -> Vec<String> {
    home.afctl(&["daemon", "start"]).ok();
    block_on(async {
        let mut api = connect(home).await;
        let list = api.list_runs(ListRunsRequest::default()).await.unwrap().into_inner();
        let by = ["day", "workspace", "workflow", "agent", "model"].map(String::from).into();
        let cost = api.cost(CostRequest { since_ms: None, by }).await.unwrap().into_inner();
        let mut answers = vec![format!("{:?}", (list.runs, list.lanes)), format!("{cost:?}")];
        let mut ids: Vec<_> =
            fs::read_dir(home.af("runs")).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
        ids.sort();
        for run in ids {
            let children = ListRunsRequest { parent: run.clone(), ..Default::default() };
            answers.push(format!("{:?}", api.list_runs(children).await.unwrap().into_inner().runs));
            answers.push(format!("{:?}", api.get_run(RunRef { run: run.clone() }).await.unwrap().into_inner()));
            answers.push(format!(
                "{:?}",
                api.events(EventsRequest { run, ..Default::default() }).await.unwrap().into_inner()
            ));
        }
        answers
    })
}

#[test]
fn a_missing_corrupt_or_stale_database_is_rebuilt_to_the_same_answers() {
    let home = home();
    let database = home.af("trace.db");
    home.workflow("first.yaml", &graph(&[("a", "true", "")]));
    home.afctl(&["run", "first"]).ok();
    home.afctl(&["daemon", "stop"]).ok();
    let stale = fs::read(&database).unwrap();
    history(&home);
    let before = answers(&home);

    let spoil_pages = || {
        let mut bytes = fs::read(&database).unwrap();
        bytes[4096..].fill(0xa5);
        write(&database, bytes);
    };
    let faults: [(&str, &dyn Fn()); 5] = [
        ("missing", &|| fs::remove_file(&database).unwrap()),
        ("not a database", &|| write(&database, "not a database ".repeat(500))),
        ("empty", &|| write(&database, "")),
        ("corrupt", &spoil_pages),
        ("stale", &|| write(&database, &stale)),
    ];
    for (name, fault) in faults {
        home.afctl(&["daemon", "stop"]).ok();
        fault();
        assert_eq!(answers(&home), before, "{name}, while the daemon was down");
        home.afctl(&["daemon", "restart"]).ok();
        fault();
        assert_eq!(answers(&home), before, "{name}, under the daemon");
    }
}

#[test]
fn a_run_and_its_follower_do_not_notice_a_rebuild() {
    let home = home();
    let spoil = command("b", "rm $AF_HOME/trace.db*; seq 100", "");
    home.workflow(
        "w.star",
        &script(NO_WORKSPACE, &[&command("a", "seq 100", ""), &spoil, &command("c", "seq 100", "")]),
    );
    let id = home.detach(&["w"]);
    let followed = home.afctl(&["tail", &id, "--json"]).ok().stdout;
    assert_eq!(followed, af_tests::home::read(home.in_run(&id, "trace.jsonl")));
    assert_eq!(home.json(&["status", &id])["state"], "done");
}
