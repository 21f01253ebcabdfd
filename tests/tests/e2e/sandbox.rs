//! What a step cannot do outside its tree. These tests need Landlock.

use af_tests::home::{Home, read};
use serde_json::{Value, json};

use crate::rig::*;

fn protections(home: &Home, run: &str) -> Value {
    let steps = home.json(&["review", run])["steps"].clone();
    steps.as_array().unwrap().iter().map(|step| step["history"][0]["protection"].clone()).collect()
}

#[test]
fn a_step_cannot_write_the_checkout_our_files_or_the_home_folder() {
    let home = home();
    let other = run(&home, "sh", "true", 0);
    let places = [
        home.path("app/new"),
        home.path("app/.git/hooks/new"),
        home.path("home/new"),
        home.af("workflows/new"),
        home.af("queue/new.json"),
        home.in_run(id(&other), "artifacts/new"),
        in_worktree(&other, "new"),
    ];
    let writes: String = places.iter().map(|path| format!("echo x > {}\n", path.display())).collect();
    let allowed = r#"set -e; echo x > src/new; echo x > "$AF_ARTIFACTS/new"; echo x > "$(mktemp)""#;
    for (workflow, ending) in [("sh", ""), ("act", "succeed")] {
        let receipt = run(&home, workflow, &format!("{writes}{allowed}\n{ending}"), 0);
        assert_eq!(protections(&home, id(&receipt)), json!(["landlock"]));
        assert_eq!(on_branch(&home, &receipt), json!(["src/new"]));
    }
    assert_eq!(places.iter().find(|path| path.exists()), None);
}

#[test]
fn a_refused_write_points_to_writable_which_allows_it() {
    let home = home();
    let write = "mkdir -p ~/data && echo x > ~/data/file";
    has(&run(&home, "sh", write, 1)["steps"][0]["failure"], "`writable`");
    has(&run(&home, "act", &format!("{write} && succeed"), 1), "`writable`");
    configure(&home, "writable: [~/data]", "");
    run(&home, "sh", write, 0);
    assert_eq!(read(home.path("home/data/file")), "x\n");
}

#[test]
fn a_tool_that_needs_a_new_folder_in_home_gets_one_of_the_runs_own() {
    let home = home();
    let before = read(home.path("home/.gitconfig"));
    let tool =
        "set -e; mkdir ~/.wrap-$$; echo shim > ~/.wrap-$$/node; git config user.name; echo x >> ~/.gitconfig || true";
    let receipt = run(&home, "sh", tool, 0);
    assert_eq!((&receipt["steps"][0]["attempts"], &*output(&home, id(&receipt), "sh")), (&json!(2), "Test\n"));
    assert_eq!(read(home.path("home/.gitconfig")), before);
    let mut entries = std::fs::read_dir(home.path("home")).unwrap().flatten();
    assert!(!entries.any(|entry| entry.file_name().to_string_lossy().starts_with(".wrap")));

    // A folder of the person's is refused as before, and so is a file.
    std::fs::create_dir(home.path("home/.mine")).unwrap();
    for write in ["mkdir ~/.mine/new", "touch ~/.profile"] {
        assert_eq!(run(&home, "sh", write, 1)["steps"][0]["attempts"], 1);
    }
}

#[test]
fn a_command_can_opt_out_and_each_step_records_its_protection() {
    let home = home();
    script(
        &home,
        "mixed",
        "run.command('out', 'touch ~/out', why = 'Write outside the tree', sandbox = False)
        run.command('in', 'touch ~/in', why = 'Try the same when confined')",
    );
    assert_eq!(protections(&home, id(&run(&home, "mixed", "x", 0))), json!(["off", "landlock"]));
    assert_eq!(["home/out", "home/in"].map(|path| home.path(path).exists()), [true, false]);
}

#[test]
fn an_agent_with_no_workspace_is_confined_to_an_empty_folder() {
    let home = home();
    let act = format!("touch {}/new ~/new 2>/dev/null; touch own; ls -A", home.path("app").display());
    assert_eq!(text(&app(&home).json(&["ask", "engineer", &act])["answer"]).trim(), "own");
    assert!(!home.path("app/new").exists() && !home.path("home/new").exists());
    assert_eq!(protections(&home, "last"), json!(["landlock"]));
}

#[test]
fn a_step_can_read_but_not_decide() {
    for sandbox in ["auto", "off"] {
        let home = home_with(&format!("sandbox: {sandbox}"), "");
        script(&home, "asks", "run.question('port', 'Which port?', why = 'Leave the choice to a person')");
        let (reviewed, asking) = (run(&home, "sh", "touch a", 0), run(&home, "asks", "x", 3));
        let (reviewed, asking) = (id(&reviewed), id(&asking));
        let calls =
            [format!("accept {reviewed}"), format!("answer {asking} 80"), "run sh true -w app".into(), "board".into()];
        let tries: String = calls.iter().map(|call| format!("afctl {call} --json\n")).collect();
        let receipt = run(&home, "sh", &format!("{tries}afctl status {reviewed} > /dev/null"), 0);
        assert_eq!(output(&home, id(&receipt), "sh").matches("a step of a run may not make it").count(), 4);
        assert_eq!(each(&json!(runs(&home)), "state"), json!(["review", "needs_you", "done"]));
    }
}

#[test]
fn without_a_sandbox_a_changed_hook_is_reported_in_the_review() {
    let home = home_with("sandbox: off", "");
    run(&home, "act", "touch src/new; succeed", 0);
    assert_eq!(home.json(&["review", "last"])["warnings"], json!([]));
    run(&home, "act", r#"touch src/new "$(git rev-parse --git-common-dir)/hooks/pre-push"; succeed"#, 0);
    home.afctl(&["review", "last"]).ok().says("hooks/pre-push changed");
}

#[test]
fn without_a_sandbox_a_deleted_branch_is_reported_with_the_way_back() {
    let home = home_with("sandbox: off", "");
    app(&home).git(&["branch", "mine"]);
    run(&home, "act", "touch src/new; git branch -D mine >&2; succeed", 0);
    home.afctl(&["review", "last"]).ok().says("the branch mine was deleted; `git branch mine ");
}

/// Has the kernel tell this thread, and all that it starts, that there is no Landlock.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn hide_landlock() {
    use nix::libc::*;
    let step = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, 1, SYS_landlock_create_ruleset as u32),
        step(BPF_RET | BPF_K, 0, SECCOMP_RET_ERRNO | ENOSYS as u32),
        step(BPF_RET | BPF_K, 0, SECCOMP_RET_ALLOW),
    ];
    let filter = sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    nix::sys::prctl::set_no_new_privs().unwrap();
    // SAFETY: the filter outlives the call, which copies it.
    assert_eq!(unsafe { prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER as c_ulong, &raw const filter) }, 0);
}

#[test]
#[cfg(target_os = "linux")]
fn where_landlock_is_missing_steps_run_unconfined_and_the_run_says_so() {
    hide_landlock();
    let home = home();
    let receipt = run(&home, "sh", "touch ~/out", 0);
    has(&receipt["warnings"], "no Landlock");
    assert_eq!(protections(&home, id(&receipt)), json!(["unavailable"]));
    assert!(home.path("home/out").exists());
    has(&home.json(&["ask", "engineer", "echo Yes"])["warnings"], "no Landlock");
}
