//! `afctl team`

use af_proto::{Run, Step, SubmitRequest, Team};

use crate::{
    Context,
    args::{self, input},
    daemon::Api,
    error::{Exit, Result},
    follow::{self, DetachArg, Follower, View},
    human::{self, text, units},
};

/// Have several agents talk a question through
///
/// They can read the workspace but not change it. On a terminal, type a line to interject; from elsewhere, use
/// `afctl say`. The conversation ends with a summary, on agreement or when its turns or budget are spent.
#[derive(clap::Args)]
pub struct Args {
    /// The agents, separated by commas
    members: String,
    /// What to talk about, or `-` for stdin
    question: String,
    /// The most turns to take
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    turns: Option<u32>,
    /// Sum up once this many dollars are spent
    #[arg(long, value_name = "USD", value_parser = args::dollars)]
    budget_usd: Option<f64>,
    /// The workspace to read: its name in the config, or its path
    #[arg(short, long)]
    workspace: Option<String>,
    /// Use this model for every member
    #[arg(long)]
    model: Option<String>,
    /// Submitting the same key again gives the first run, and starts nothing
    #[arg(long, value_parser = args::not_blank)]
    key: Option<String>,
    #[command(flatten)]
    detach: DetachArg,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let members = args.members.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect();
    let request = SubmitRequest {
        input: Some(input::text(cx.ui, args.question)?.into_bytes()),
        team: Some(Team { members, turns: args.turns, budget_usd: args.budget_usd }),
        workspace: args.workspace,
        model: args.model,
        key: args.key,
        shell: args::shell()?,
        ..SubmitRequest::default()
    };
    if args.detach.detach {
        return follow::leave(cx, &cx.daemon.call(Api::submit, request)?);
    }
    let follower = Follower::owner(cx)?;
    let run = cx.daemon.call(Api::submit, request)?;
    cx.ui.note(&human::run::heading(&run));
    if cx.ui.can_ask() {
        cx.ui.note(&text::dim("Type a line at any time to interject."));
    }
    follower.follow(&run.id, &mut Conversation { cx, spoken: 0, announced: 0 })?.report(cx)
}

/// Prints each turn once it is whole. Nothing is redrawn, so that a person can type meanwhile.
struct Conversation<'a> {
    cx: &'a Context,
    /// How many turns have been printed, and how many announced.
    spoken: u32,
    announced: u32,
}

impl View for Conversation<'_> {
    fn update(&mut self, run: &Run, steps: &[Step]) -> Result<()> {
        for step in steps {
            match step.status.as_str() {
                _ if step.position < self.spoken => {}
                "running" if step.position >= self.announced => {
                    self.announced = step.position + 1;
                    self.cx.ui.note(&format!("\n{}", text::dim(&format!("{} is thinking", step.owner))));
                }
                "passed" if step.kind == "agent" => {
                    self.spoken = step.position + 1;
                    let reply = self.cx.daemon.read_text(&run.id, &step.artifact)?;
                    let facts = units::joined([&text::dim(&step.why), &human::step::facts(step)]);
                    let said = text::indent(text::block(&reply).trim(), "  ");
                    self.cx.ui.print(&format!("\n{}  {facts}\n{said}", text::cyan(&step.owner)))?;
                }
                "failed" => self.cx.ui.print(&human::step::summary(step, 0))?,
                _ => {}
            }
        }
        Ok(())
    }

    fn takes_interjections(&self) -> bool {
        true
    }
}
