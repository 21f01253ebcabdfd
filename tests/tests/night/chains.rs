//! The built-in chains besides `plan_build`, and sending work back.

use std::fs::File;

use af_tests::home::write;

use super::*;

#[test]
fn ask_takes_text_a_file_or_stdin_and_prints_only_the_answer() {
    let home = home();
    home.agent(r#"printf 'You said: %s' "$prompt""#, "");
    assert_eq!(home.afctl(&["ask", "architect", "why?"]).ok().stdout, "You said: why?\n");

    write(&home.path("home/PRD.md"), "\u{feff}Café menu\r\n");
    assert_eq!(home.afctl(&["ask", "scout", "./PRD.md"]).ok().stdout.trim_end(), "You said: Café menu");
    let file = File::open(home.path("home/PRD.md")).unwrap();
    let piped = Ran::of(home.afctl_command(&["ask", "architect", "--json"]).stdin(file)).ok().json();
    assert_has(&piped["answer"], "You said: Café menu");
    assert_eq!((&piped["state"], &piped["worktree"]), (&json!("done"), &Value::Null));

    home.afctl(&["ask", "architect", "./PDR.md"]).exits(2).says("PDR.md");
    home.afctl(&["ask", "architekt", "why?"]).exits(2).says("did you mean `architect`");
}

#[test]
fn investigate_fix_hands_the_scouts_findings_on_and_repairs() {
    let home = home();
    home.agent(
        r#"case $AF_STEP in
          investigate) echo "The greeting is to blame."; succeed ;;
          fix) [[ $prompt == *"The greeting is to blame."* ]] && echo sick > app.txt && succeed "Mend it" ;;
          repair) echo healthy > app.txt; succeed ;;
        esac"#,
        WORKSPACE,
    );
    let repo = app(&home);
    let ran = repo.afctl(&["run", "investigate_fix", "it is ill", "--json"]).ok();
    assert_eq!(each(&ran.json()["steps"], "id"), json!(["investigate", "fix", "test", "repair", "test.2", "commit"]));
    assert_eq!(repo.git(&["show", &format!("af/{}:app.txt", ran.id())]), "healthy");
}

#[test]
fn repairs_are_bounded_and_resuming_a_red_run_opens_a_round() {
    let home = home();
    home.agent(r#"[[ $prompt == *"last round failed"* ]] && echo healthy > app.txt; succeed"#, WORKSPACE);
    let repo = app(&home);
    let red = repo.afctl(&["run", "investigate_fix", "x", "--json"]).exits(1).json();
    let ids = json!(["investigate", "fix", "test", "repair", "test.2", "repair.2", "test.3"]);
    assert_eq!(each(&red["steps"], "id"), ids);
    let green = repo.afctl(&["resume", "last", "--json"]).ok().json();
    assert_eq!((&green["state"], &green["round"]), (&json!("review"), &json!(2)));
}

const REVIEWER: &str = r#"if grep -q eval app.txt; then
      succeed "Unsafe" '"verdict": "request_changes", "findings": [{"severity": "blocker", "problem": "It evaluates input"}]'
    else
      succeed "Fine" '"verdict": "approve", "findings": []'
    fi"#;

#[test]
fn review_change_reviews_what_is_uncommitted_and_leaves_it_be() {
    let home = home();
    home.agent(REVIEWER, "");
    let repo = app(&home);
    repo.afctl(&["run", "review_change"]).exits(1).says("there is a change to review");

    repo.write("app.txt", "staged\n");
    repo.git(&["add", "app.txt"]);
    repo.write("new.txt", "untracked\n");
    let before = repo.git(&["status", "--porcelain"]);
    let ran = repo.afctl(&["run", "review_change", "--json"]).ok();
    assert_eq!((&ran.json()["state"], &ran.json()["warnings"]), (&json!("done"), &json!([])));
    let prompt = read(home.in_run(&ran.id(), "attempts/review/1.prompt.md"));
    assert!(prompt.contains("+staged") && prompt.contains("+untracked"), "{prompt}");
    assert_eq!(repo.git(&["status", "--porcelain"]), before);
}

#[test]
fn a_red_review_of_a_range_fails_the_run_and_keeps_the_findings() {
    let home = home();
    home.agent(REVIEWER, "");
    let repo = app(&home);
    repo.write("app.txt", "eval input\n");
    repo.commit("Evaluate");
    repo.write("app.txt", "harmless\n");
    repo.commit("Think better of it");

    let ran = repo.afctl(&["run", "review_change", "HEAD~2..HEAD~1", "--json"]).exits(1);
    assert_eq!(each(&ran.json()["steps"], "status"), json!(["passed", "passed"]));
    assert!(read(home.in_run(&ran.id(), "artifacts/review.md")).contains("It evaluates input"));
    repo.afctl(&["status", "last"]).exits(1).says("It evaluates input");
    repo.afctl(&["run", "review_change", "HEAD~1..HEAD"]).ok().says("Fine");
    repo.afctl(&["run", "review_panel", "HEAD~2..HEAD~1"]).exits(1).says("review-security found").says("It evaluates");
    repo.afctl(&["run", "review_change", "nowhere..HEAD"]).exits(1).says("nowhere");
}

#[test]
fn revise_takes_feedback_to_the_engineers_session_and_returns_to_review() {
    let home = home();
    home.agent(
        r#"echo "$AF_STEP $AF_TURN" >> "$AF_ARTIFACTS/turns"
        case $AF_STEP in
          build) echo healthy > app.txt ;;
          build.2) [[ $prompt == *"Say please"* ]] && echo "healthy, please" > app.txt ;;
        esac
        succeed "Work of $AF_STEP""#,
        WORKSPACE,
    );
    let repo = app(&home);
    let id = repo.afctl(&["run", "plan_build", "x", "--json"]).ok().id();
    repo.afctl(&["revise", &id, " "]).exits(2);
    home.afctl(&["daemon", "stop"]).ok();

    let revised = repo.afctl(&["revise", &id, "Say please", "--json"]).ok().json();
    assert_eq!((&revised["state"], &revised["round"]), (&json!("review"), &json!(2)));
    let ids = json!(["plan", "build", "test", "commit", "build.2", "test.2", "commit.2"]);
    assert_eq!(each(&revised["steps"], "id"), ids);
    assert_eq!(read(home.in_run(&id, "artifacts/turns")), "plan 1\nbuild 1\nbuild.2 2\n");
    assert_eq!(repo.git(&["log", "--format=%s", &format!("main..af/{id}")]), "Work of build.2\nWork of build");
    assert_eq!(repo.git(&["show", &format!("af/{id}:app.txt")]), "healthy, please");
}

#[test]
fn a_reviewed_copy_is_pruned_unless_someone_has_worked_in_it() {
    let home = home();
    home.agent(REVIEWER, "");
    let repo = app(&home);
    repo.write("app.txt", "uncommitted\n");
    let [plain, edited] = [(); 2].map(|()| repo.afctl(&["run", "review_change", "--json"]).ok().id());
    let worktree = |run: &str| home.af("worktrees").join(run);
    write(&worktree(&edited).join("app.txt"), "mine\n");

    home.afctl(&["prune", "--yes"]).ok().says("only a copy");
    assert!(!worktree(&plain).exists());
    assert_eq!([worktree(&edited), repo.dir.clone()].map(|dir| read(dir.join("app.txt"))), ["mine\n", "uncommitted\n"]);
    home.afctl(&["diff", &plain]).ok().says("+uncommitted");
}
