//! A bundle that an earlier release wrote.

use af_tests::home::{Ran, read};

use crate::rig::*;

#[test]
fn a_bundle_of_format_1_opens_verifies_and_resumes() {
    let home = home();
    let runs = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format-1/runs");
    Ran::of(home.command("cp").args(["-r", runs]).arg(home.af(""))).ok();
    let failed = home.json(&["status", "last"]);
    assert_eq!((text(&failed["state"]), text(&failed["title"])), ("failed", "Add a health check"));
    home.afctl(&["verify"]).ok().says("4 steps replayed");

    let id = text(&failed["id"]);
    let done = Ran::of(home.afctl_command(&["resume", id, "--frozen", "--json"]).env("READY", "1")).ok().json();
    let attempts = ["build", "gate", "say", "ready", "finish"].map(|id| step(&done, id)["attempts"].clone());
    assert_eq!(attempts, [2, 1, 1, 2, 1]);
    assert_eq!(step(&done, "finish")["summary"], "turn 3");
    assert!(read(home.in_run(id, "attempts/finish/1.prompt.md")).starts_with("yes turn 2"));
    home.afctl(&["verify"]).ok().says("5 steps replayed");
}
