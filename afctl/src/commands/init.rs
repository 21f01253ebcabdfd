//! `afctl init`

use af_proto::InitRequest;

use crate::{
    Context, args,
    daemon::Api,
    error::{Exit, Result},
    human::{self, table, text},
    json,
};

/// Add this repository to the config, with its test command and the agents that are installed
#[derive(clap::Args)]
pub struct Args {
    /// The workspace's name; by default, its folder's
    #[arg(long)]
    name: Option<String>,
    /// The command that runs its tests; by default, one is detected
    #[arg(long, value_name = "COMMAND")]
    test: Option<String>,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let found = cx.daemon.call(Api::init, InitRequest { shell: args::shell()?, name: args.name, test: args.test })?;
    cx.ui.show(&json::ok(&found), || {
        let or_none = |words: &str| if words.is_empty() { text::yellow("none found") } else { text::line(words) };
        let fields = table::fields([
            ("path", text::line(&found.path)),
            ("test", or_none(found.test.as_deref().unwrap_or_default())),
            ("agent CLIs", or_none(&found.adapters.join(", "))),
        ]);
        let verb = if found.changed { "is now in" } else { "was already in" };
        let head = format!("{} {verb} {}", text::bold(&found.workspace), text::line(&found.config));
        format!("{head}\n{}{}", text::indent(&fields, "  "), text::block(&found.notes.join("\n")))
    })?;
    cx.ui.note(&human::next::suggest([
        ("afctl doctor".into(), "check the setup"),
        ("afctl run plan_build \"REQUEST\"".into(), "have a change planned, built and tested"),
    ]));
    Ok(Exit::Ok)
}
