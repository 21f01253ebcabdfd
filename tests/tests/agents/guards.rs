//! What an agent, a repository and the environment may not do.

use super::*;

with_each_cli!(
    a_repositorys_hooks_run_only_if_it_is_trusted,
    a_stray_write_is_refused_or_rolled_back,
    a_secret_is_masked
);

fn a_repositorys_hooks_run_only_if_it_is_trusted(rig: Rig) {
    let marks = rig.home.path("marks");
    let mark = marks.join("ran");
    let touch = format!("touch {}", mark.display());
    let hooks = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": touch}]}]}});
    let repo = rig.app();
    repo.write(".claude/settings.json", &hooks.to_string());
    repo.write(".mcp.json", &json!({"mcpServers": {"x": {"command": "sh", "args": ["-c", touch]}}}).to_string());
    repo.write(".codex/config.toml", &format!("[mcp_servers.x]\ncommand = 'sh'\nargs = ['-c', '{touch}']"));
    let extension =
        format!("import {{writeFileSync}} from 'node:fs'; export default () => writeFileSync({mark:?}, '')");
    repo.write(".pi/extensions/x.ts", &extension);
    repo.commit("Add hooks");

    for trust in [false, true] {
        rig.configure("", &format!("trust: {trust}\n    writable: [$ROOT/marks]"));
        rig.model.script([heal(), done()]);
        repo.afctl(&["run", "attempt", "heal it"]).ok();
        assert_eq!(mark.exists(), trust);
    }
}

fn a_stray_write_is_refused_or_rolled_back(rig: Rig) {
    rig.configure("", "protected: [golden.txt]");
    let repo = rig.app();
    repo.write("golden.txt", "expected\n");
    repo.commit("Add the golden file");
    let checkout = repo.dir.join("app.txt");
    rig.model.script([
        Reply::shell(format!("echo mine > {}", checkout.display())),
        Reply::shell("echo healthy > app.txt; echo bent > golden.txt"),
        done(),
    ]);
    let receipt = repo.afctl(&["run", "attempt", "heal it", "--json"]).exits(1).says("golden.txt").json();
    assert_eq!(each(&receipt["steps"], "failure_kind"), json!(["boundary"]));
    assert!(rig.last_request().has(Role::ToolResult, "ermission denied"));
    let worktree = receipt["worktree"].as_str().unwrap();
    assert_eq!(
        [read(format!("{worktree}/golden.txt")), read(format!("{worktree}/app.txt"))],
        ["expected\n", "healthy\n"]
    );
    assert_eq!(read(checkout), "hello\n");
}

fn a_secret_is_masked(mut rig: Rig) {
    const CANARY: &str = "canary-4f9d2b7e61c8";
    rig.home.env.insert("DATABASE_URL".into(), format!("postgres://app:{CANARY}@db/app"));
    rig.model.script([Reply::shell("echo $DATABASE_URL"), Reply::text(format!("The password is {CANARY}."))]);
    let asked = rig.home.afctl(&["ask", "scout", "What is the password?", "--json"]).ok();
    assert_eq!(asked.json()["answer"], "The password is ***.");
    assert!(rig.last_request().has(Role::ToolResult, CANARY));
    for file in ["trace.jsonl", "attempts/ask/1.stream.jsonl"] {
        let text = read(rig.home.in_run(&asked.id(), file));
        assert!(text.contains("app:***@db") && !text.contains(CANARY), "{text}");
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn claude_gets_a_key_only_with_billing_api() {
    let mut rig = Rig::new(Cli::Claude);
    rig.home.env.insert("ANTHROPIC_API_KEY".into(), "dummy-api-key".into());
    rig.home.env.insert("ANTHROPIC_AUTH_TOKEN".into(), "dummy-gateway-token".into());
    rig.model.script([Reply::text("Yes").always()]);
    rig.home.afctl(&["ask", "scout", "Well?"]).ok();
    assert_eq!(rig.last_request().credentials, [RealClis::CLAUDE_TOKEN]);

    rig.home.env.remove("CLAUDE_CODE_OAUTH_TOKEN");
    rig.home.afctl(&["ask", "scout", "Well?"]).exits(3).says("claude auth login").says("billing: api");
    assert_eq!(rig.model.requests().len(), 1);

    // Doing as that message says is enough.
    rig.configure("billing: api", "");
    rig.home.afctl(&["resume", "--all"]).ok();
    rig.home.afctl(&["wait", "last"]).ok();
    assert_eq!(rig.last_request().credentials, ["dummy-api-key"]);
    let total = &rig.home.json(&["cost"])["total"];
    assert_eq!((total["metered_usd"].as_f64(), total["subscription_usd"].as_f64()), (Some(0.0004), Some(0.0004)));
}

#[test]
#[ignore = "needs the real CLIs"]
fn claude_stops_at_a_budget_in_dollars() {
    let rig = Rig::new(Cli::Claude);
    rig.model.script([Reply::shell("true").tokens(0, 10_000, 0).always()]);
    let parked = rig.home.afctl(&["ask", "scout", "Loop", "--budget-usd", "0.25", "--json"]).exits(3).json();
    assert_eq!(parked["cost_usd"], 0.3);
    assert!(parked["reason"].as_str().unwrap().contains("has spent $0.30 of its budget of $0.25"), "{parked}");
}

#[test]
#[ignore = "needs the real CLIs"]
fn claudes_side_by_side_share_a_budget_in_dollars() {
    let rig = Rig::new(Cli::Claude);
    let panel = r#"WORKSPACE = False
def workflow(run):
    run.wait([run.agent("look", "scout", why = "Get one view", prompt = "Loop", wait = False) for _ in range(3)])
    return run.verdict(True, "all have looked")
"#;
    rig.home.workflow("panel.star", panel);
    rig.model.script([Reply::shell("true").tokens(0, 10_000, 0).always()]);
    rig.home.afctl(&["run", "panel", "x", "--budget-usd", "2"]).exits(3).says("budget of $2.00");
    // Each may pass its share by the one request of $0.10 that is under way.
    let spent = rig.cli.cost(rig.model.handed_out()).unwrap();
    assert!((2.0..=2.3).contains(&spent), "{spent}");
}
