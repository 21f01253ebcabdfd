//! From a request to a branch in review.

use super::*;

with_each_cli!(plan_build_recovers_in_one_session, a_question_and_a_revision_reach_the_same_session);

fn plan_build_recovers_in_one_session(rig: Rig) {
    rig.model.script([
        Reply::shell("git log --format=%s; cat app.txt").tokens(900, 30, 0),
        handoff(json!({"summary": "Rewrite the greeting"})).tokens(70, 400, 900),
        Reply::shell("echo sick > app.txt"),
        Reply::write("notes.md", "A note\n"),
        Reply::text("All done, trust me!"),
        handoff(json!({"changed_files": ["app.txt", "notes.md"]})).when("no handoff"),
        heal().when("The test suite fails"),
        handoff(json!({"commit_message": "Report health"})).tokens(10, 20, 3000),
    ]);
    let repo = rig.app();
    repo.write("mine.txt", "uncommitted\n");
    let checkout = || (repo.git(&["status", "--porcelain", "--branch"]), repo.git(&["rev-parse", "main"]));
    let before = checkout();

    let ran = repo.afctl(&["run", "plan_build", "add a health check", "--json"]).ok();
    let (id, receipt) = (ran.id(), ran.json());
    assert_eq!(receipt["state"], "review");
    assert_eq!(each(&receipt["steps"], "id"), json!(["plan", "build", "test", "fix", "test.2", "commit"]));
    assert_eq!(each(&receipt["steps"], "attempts"), json!([1, 2, 1, 1, 1, 1]));
    rig.assert_books_balance(&receipt);

    assert!(rig.model.requests()[1].has(Role::ToolResult, "Start"));
    let last = rig.last_request();
    assert!(last.has(Role::User, "Rewrite the greeting") && last.has(Role::User, "no handoff"));
    assert!(last.has(Role::Assistant, "All done, trust me!"));

    let branch = format!("af/{id}");
    assert_eq!(
        repo.git(&["log", "--format=%s", "--name-only", &format!("main..{branch}")]),
        "Report health\n\napp.txt\nnotes.md"
    );
    assert_eq!(repo.git(&["show", &format!("{branch}:app.txt")]), "healthy");
    assert_eq!((checkout(), read(repo.dir.join("app.txt"))), (before, "hello\n".into()));

    let agent_attempts = rig.home.events(&id, "attempt_started").into_iter().filter(|it| it["session"].is_string());
    assert_eq!(each(&agent_attempts.collect(), "protection"), json!(["landlock", "landlock", "landlock", "landlock"]));
    let versions = rig.traced(&id, "agent_identified", "cli_version");
    assert_eq!(versions.as_array().unwrap().iter().filter(|version| version.is_string()).count(), 4);
    rig.home.afctl(&["verify"]).ok();
}

fn a_question_and_a_revision_reach_the_same_session(rig: Rig) {
    rig.model.script([
        handoff(json!({"status": "question", "question": "Which word?"})),
        heal().when("Use healthy"),
        done(),
        Reply::shell("echo please >> app.txt").when("Say please"),
        done(),
    ]);
    let repo = rig.app();
    let asked = repo.afctl(&["run", "attempt", "change the greeting", "--json"]).exits(3);
    assert_eq!(asked.json()["question"], "Which word?");

    rig.home.afctl(&["daemon", "stop"]).ok();
    repo.afctl(&["answer", "last", "Use healthy"]).ok();
    assert_eq!(repo.json(&["wait", "last"])["state"], "review");
    let revised = repo.afctl(&["revise", "last", "Say please", "--json"]).ok().json();
    let last = rig.last_request();
    assert!(last.has(Role::Assistant, "Which word?") && last.has(Role::User, "Use healthy"));
    assert_eq!(repo.git(&["show", &format!("af/{}:app.txt", asked.id())]), "healthy\nplease");
    rig.assert_books_balance(&revised);
}
