//! One file for each command: its arguments, whose doc comment is its help, and its `run`.

mod accept;
mod answer;
mod ask;
mod batch;
mod board;
mod compare;
mod completions;
mod configure;
mod cost;
mod create;
mod daemon;
mod demo;
mod diff;
mod digest;
mod doctor;
mod du;
mod fork;
mod graph;
mod init;
mod inspect;
mod kill;
mod list;
mod man;
mod pause;
mod pr;
mod prune;
mod reject;
mod restore;
mod resume;
mod review;
mod revise;
mod run;
mod save;
mod say;
mod schedules;
mod schema;
mod service;
mod skill;
mod status;
mod tail;
mod team;
mod test;
mod unpause;
mod validate;
mod verify;
mod wait;
mod workflows;

use crate::{
    Context,
    error::{Exit, Result},
};

/// Declares each command once, for parsing, for dispatch and for its place in the help.
macro_rules! commands {
    ($($heading:literal: $($variant:ident $module:ident),+;)+) => {
        #[derive(clap::Subcommand)]
        pub enum Command {
            $($($variant(Box<$module::Args>),)+)+
        }

        pub const GROUPS: &[(&str, &[&str])] = &[$(($heading, &[$(stringify!($module)),+]),)+];

        impl Command {
            pub fn run(self, cx: &Context) -> Result<Exit> {
                match self {
                    $($(Self::$variant(args) => $module::run(cx, *args),)+)+
                }
            }
        }
    };
}

commands! {
    "Get started": Demo demo, Init init, Doctor doctor, Board board;
    "Start work": Run run, Ask ask, Team team, Batch batch;
    "Follow it": List list, Status status, Wait wait, Tail tail, Inspect inspect, Digest digest;
    "Steer it": Answer answer, Say say, Kill kill, Resume resume, Fork fork, Restore restore;
    "Review it": Review review, Diff diff, Accept accept, Revise revise, Reject reject, Pr pr, Compare compare;
    "Write workflows":
        Workflows workflows, Create create, Validate validate, Graph graph, Test test, Configure configure, Save save,
        Schema schema;
    "Keep house": Cost cost, Du du, Prune prune, Verify verify, Schedules schedules, Pause pause, Unpause unpause;
    "Set up": Daemon daemon, Service service, Skill skill, Completions completions, Man man;
}
