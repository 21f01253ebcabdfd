//! The ledger across runs.

use super::*;

/// One failed metered run in a workspace, one on a subscription, and one whose cost nobody knows.
fn spend(home: &Home) {
    let agents =
        "agents:\n  scout: {adapter: claude_code}\n  local: {adapter: command, command: [echo, hi], model: tiny}";
    fake_pi(home, "answer 'No handoff' 100 0.25", &format!("{agents}\n{WORKSPACE}"));
    fake_claude(home, "answer Yes 40 2");
    app(home).afctl(&["run", "plan_build", "x"]).exits(1);
    home.afctl(&["ask", "scout", "Well?"]).ok();
    assert_eq!(home.json(&["ask", "local", "Well?"])["cost_usd"], Value::Null);
}

#[test]
fn failed_attempts_count_and_the_kinds_of_cost_stay_apart() {
    let home = home();
    home.afctl(&["cost"]).ok().says("No agent has worked");
    spend(&home);
    let total =
        json!({"attempts": 5, "tokens": 340, "metered_usd": 0.75, "subscription_usd": 2.0, "unpriced_attempts": 1});
    for (key, names, metered) in [
        ("workspace", json!(["", "app"]), json!([null, 0.75])),
        ("workflow", json!(["ask", "plan_build"]), json!([null, 0.75])),
        ("agent", json!(["architect", "local", "scout"]), json!([0.75, null, null])),
        ("model", json!(["c", "p/m", "tiny"]), json!([null, 0.75, null])),
    ] {
        let ledger = home.json(&["cost", "--by", key, "--since", "7d"]);
        assert_eq!((each(&ledger["rows"], key), each(&ledger["rows"], "metered_usd")), (names, metered));
        assert_eq!(ledger["total"], total);
        home.afctl(&["cost", "--by", key]).ok().says("$0.75").says("$2.00").says("unknown cost");
    }
    let by_day = home.json(&["cost"]);
    assert!(by_day["rows"][0]["day"].as_str().unwrap().parse::<jiff::civil::Date>().is_ok(), "{by_day}");
    assert_eq!(by_day["total"], total);

    let csv = "agent,attempts,tokens,metered_usd,subscription_usd,unpriced_attempts\n\
               architect,3,300,0.75,,0\nlocal,1,0,,,1\nscout,1,40,,2.0,0\n";
    assert_eq!(home.afctl(&["cost", "--by", "agent", "--csv"]).ok().stdout, csv);
    home.afctl(&["cost", "--by", "colour"]).exits(2);

    home.afctl(&["daemon", "stop"]).ok();
    std::fs::remove_file(home.af("trace.db")).unwrap();
    assert_eq!(home.json(&["cost"])["total"], total);
}
