//! `afctl demo`

mod scratch;

use af_proto::{Empty, RunRef, Shell, SubmitRequest};
use serde_json::json;

use self::scratch::Scratch;

use crate::{
    Context, args,
    daemon::{Api, Daemon, lifecycle},
    error::{Error, Exit, Result},
    follow::{Follower, Rested},
    human::{
        self,
        live::Live,
        text::{self, bold},
    },
    json,
};

/// See a run go from a request to review, with no account
///
/// It makes a scratch home and a small repository, and runs the real `plan_build` there with a scripted stand-in for
/// the agents. Your own config, runs and repositories are not touched. It leaves its board running for you to look at.
#[derive(clap::Args)]
pub struct Args {
    /// Use a real agent, on your account, in place of the stand-in
    #[arg(long, value_name = "ADAPTER", value_parser = ["claude_code", "codex", "pi"])]
    agent: Option<String>,
    /// At the end, stop the demo's daemon and remove all that it made
    #[arg(long)]
    clean: bool,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let mut scratch = Scratch::create(args.agent.as_deref())?;
    let demo = Context { ui: cx.ui, daemon: Daemon::at(scratch.places())? };
    let played = play(&demo, &scratch, &args);
    let is_left = played.is_ok() && !args.clean;
    scratch.folder.disable_cleanup(is_left);
    if !is_left {
        lifecycle::stop(&demo.daemon, false)?;
    }
    played
}

fn play(cx: &Context, scratch: &Scratch, args: &Args) -> Result<Exit> {
    let say = |words: &str| if cx.ui.json { Ok(()) } else { cx.ui.print(words) };
    say(&match &args.agent {
        Some(adapter) => format!("This demo runs plan_build on a small scratch repository, with the real {adapter}."),
        None => "This demo runs the real plan_build on a small scratch repository.\n\
                 Its agents are a scripted stand-in: no model is called, and no account is needed."
            .into(),
    })?;

    say(&format!("\n{}", bold("A request becomes a branch that waits for your review")))?;
    if args.agent.is_none() {
        say("Watch for a bad handoff that is corrected, and a red test that is fixed.\n\n")?;
    }
    let first = build(cx, scratch, "Greet people by name, and a stranger as \"Hello, stranger!\"")?;
    let mut went_well = first.run.state == "review";
    if went_well {
        let review = cx.daemon.call(Api::review, RunRef { run: first.run.id.clone() })?;
        say(&human::diff::stat(&review.files))?;
    }
    let mut runs = vec![first];

    // A real agent cannot be counted on to misbehave.
    if went_well && args.agent.is_none() {
        say(&format!("\n{}", bold("An agent oversteps, and is rolled back")))?;
        say("The engineer may write only under src/. This time it also rewrites the tests.\n\n")?;
        let second = build(cx, scratch, "Shout the greeting")?;
        let rolled_back: String =
            second.steps.iter().flat_map(|step| &step.attempts).map(human::step::violations).collect();
        say(&rolled_back)?;
        went_well = second.run.state == "failed" && !rolled_back.is_empty();
        runs.push(second);
    }

    let board = if args.clean { None } else { cx.daemon.call(Api::board_link, Empty {}).ok().map(|link| link.url) };
    let report = json!({
        "ok": went_well,
        "stand_in": args.agent.is_none(),
        "home": scratch.places().state_dir.to_string_lossy(),
        "repository": scratch.repository().to_string_lossy(),
        "board": board,
        "runs": runs.iter().map(|rested| json::receipt(&rested.run, &rested.steps)).collect::<Vec<_>>(),
    });
    cx.ui
        .show(&report, || if args.clean { OWN_REPOSITORY.into() } else { farewell(scratch, &runs[0].run.id, board) })?;
    Ok(Exit::passed(went_well))
}

fn build(cx: &Context, scratch: &Scratch, request: &str) -> Result<Rested> {
    let cwd = scratch.repository().to_string_lossy().into_owned();
    let shell = args::shell()?.map(|shell| Shell { cwd, ..shell });
    let request =
        SubmitRequest { workflow: "plan_build".into(), input: Some(request.into()), shell, ..Default::default() };
    let follower = Follower::owner(cx)?;
    let rested = follower.follow(&cx.daemon.call(Api::submit, request)?.id, &mut Live::new(cx.ui))?;
    if rested.run.state == "killed" {
        return Err(Error::failed("the demo was stopped, and has removed what it made"));
    }
    if !cx.ui.json {
        cx.ui.print(&format!("\n{}", human::run::outcome(&rested.run, &rested.steps)))?;
    }
    Ok(rested)
}

const OWN_REPOSITORY: &str = "\nIn a repository of your own: afctl init && afctl run plan_build \"REQUEST\"";

fn farewell(scratch: &Scratch, run: &str, board: Option<String>) -> String {
    let home = format!("AF_HOME={}", text::quoted(&scratch.places().state_dir.to_string_lossy()));
    let folder = text::quoted(&scratch.folder.path().to_string_lossy());
    // As it was typed, since it may not be on PATH yet.
    let afctl = text::quoted(&std::env::args().next().unwrap_or_default());
    let board = board.map(|url| format!("  {}\n", text::line(&url))).unwrap_or_default();
    format!(
        "\n{}\n{board}  {home} {afctl} board\n  {home} {afctl} review {run}\n\n{}\n  {home} {afctl} daemon stop && rm -rf {folder}\n{OWN_REPOSITORY}",
        bold("Look around, on the board or from here"),
        bold("Stop the demo and remove it"),
    )
}
