//! Steps of a script that run side by side.

use af_tests::home::Home;

use crate::support::{APP, AWAIT, Receipt, assert_has, script};

#[test]
fn the_same_steps_follow_whichever_finishes_first() {
    let home = Home::new();
    let waits = r#"[ $AF_STEP = "$1" ] || { await "$AF_ARTIFACTS/$1.md"; sleep 0.05; }; echo $AF_STEP"#;
    home.program("after", &format!("#!/usr/bin/env bash\n{AWAIT}\n{waits}"));
    let body = r#"
    started = [run.command(name, ["after", run.input], why = "Finish in some order", wait = False) for name in ["a", "b"]]
    for each in run.wait(started):
        run.command("next", ["echo", each.stdout.strip()], why = "Show the order of the results")
    return run.verdict(True, "all ran")"#;
    script(&home, "both", "WORKSPACE = False", body);
    for first in ["a", "b"] {
        let run =
            Receipt::of(&home, &["run", "both", first], 0).has("a:passed:1 b:passed:1 next:passed:1 next.2:passed:1");
        assert_eq!(["next.md", "next.2.md"].map(|name| run.artifact(name)), ["a\n", "b\n"]);
    }
}

#[test]
fn a_writer_has_the_tree_alone() {
    let home = Home::new();
    home.agent(
        r#"echo in >> "$AF_ARTIFACTS/order"; echo x > $AF_STEP.txt; sleep 0.1; echo out >> "$AF_ARTIFACTS/order"
        succeed done "\"changed_files\": [\"$AF_STEP.txt\"]""#,
        APP,
    );
    let repo = home.repo("app", &[("app.txt", "hello\n")]);
    let body = r#"
    run.wait([
        run.agent(name, "engineer", why = "Write a file", prompt = "x", checks = [checks.changes_match], wait = False)
        for name in ["a", "b", "c"]
    ])
    return run.verdict(True, "all wrote")"#;
    script(&home, "writers", "", body);
    let run = Receipt::of(&home, &["run", "writers", "-w", "app"], 0).has("a:passed:1 b:passed:1 c:passed:1");
    assert_eq!(run.artifact("order"), "in\nout\n".repeat(3));
    assert_eq!(repo.git(&["diff", "--name-only", "main", run.text("branch")]), "a.txt\nb.txt\nc.txt");
}

#[test]
fn a_failure_beside_others_ends_the_run_and_resume_repeats_only_that_step() {
    let home = Home::new();
    let body = r#"
    run.wait([
        run.command("flaky", "! mkdir $AF_ARTIFACTS/once", why = "Fail the first time", check = True, wait = False),
        run.command("sound", ["true"], why = "Pass at once", wait = False),
    ])
    run.command("last", ["true"], why = "Follow both")
    return run.verdict(True, "all ran")"#;
    script(&home, "both", "WORKSPACE = False", body);
    let run = Receipt::of(&home, &["run", "both"], 1).has("flaky:command_exit:1 sound:passed:1");
    Receipt::of(&home, &["resume", run.id()], 0).has("flaky:passed:2 sound:passed:1 last:passed:1");
}

#[test]
fn the_review_panel_reads_side_by_side_and_one_objection_stands() {
    let home = Home::new();
    let reviews = r#"touch "$AF_ARTIFACTS/$AF_STEP"
        for each in correctness security upkeep; do await "$AF_ARTIFACTS/review-$each"; done
        if [ $AF_STEP = review-security ] && grep -q password app.txt; then
          succeed leaky '"verdict": "request_changes", "findings": [{"severity": "blocker", "problem": "A password"}]'
        else succeed fine '"verdict": "approve", "findings": []'; fi"#;
    home.agent(&format!("{AWAIT}\n{reviews}"), APP);
    let repo = home.repo("app", &[("app.txt", "hello\n")]);
    let steps =
        "capture:passed:1 review-correctness:passed:1 review-security:passed:1 review-upkeep:passed:1 merge:passed:1";
    for (text, code, report) in
        [("password\n", 1, ["# Changes requested", "A password"]), ("kind\n", 0, ["# Approved", "fine"])]
    {
        repo.write("app.txt", text);
        let run = Receipt::of(&home, &["run", "review_panel", "-w", "app"], code).has(steps);
        assert_has(&run.artifact("merge.md"), &report);
        assert_eq!(repo.git(&["status", "--porcelain"]), " M app.txt");
    }
}
