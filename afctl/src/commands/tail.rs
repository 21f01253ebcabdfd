//! `afctl tail`

use af_proto::{Event, EventsRequest, WatchRequest};

use crate::{
    Context,
    args::RunArg,
    daemon::Api,
    error::{Exit, Result},
    follow::{
        self,
        watch::{self, Happening, Watch},
    },
    human::event::Trace,
    json,
};

/// Print a run's events as they happen: tool calls, output, checks
///
/// It starts from the first event, and ends when the run does or needs you. Ctrl-C only detaches.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    /// Only this step's events
    #[arg(long)]
    step: Option<String>,
    /// Start after the event with this `seq`
    #[arg(long, value_name = "SEQ", default_value_t = 0)]
    after: u64,
    /// Print the events so far, and return
    #[arg(long)]
    no_follow: bool,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let (run, _) = cx.daemon.get(&args.run.run)?;
    // A run that is still going may yet come to the step.
    if let Some(step) = args.step.as_ref().filter(|_| run.at_rest || args.no_follow) {
        cx.daemon.check_step(&run.id, step)?;
    }
    let mut trace = Trace::default();
    let mut print = |events: &[Event]| {
        let wanted = events.iter().filter(|event| args.step.as_ref().is_none_or(|step| *step == event.step));
        if cx.ui.json {
            cx.ui.raw(wanted.map(|event| json::escaped(event.json.trim_end()) + "\n").collect::<String>().as_bytes())
        } else {
            cx.ui.print(&wanted.map(|event| trace.lines(event)).collect::<String>())
        }
    };

    if args.no_follow {
        let mut request = EventsRequest { run: run.id, after: args.after, ..EventsRequest::default() };
        while request.after < run.seq {
            let events = cx.daemon.call(Api::events, request.clone())?.events;
            print(&events)?;
            request.after = events.last().map_or(run.seq, |event| event.seq);
        }
        return Ok(Exit::Ok);
    }
    let request = WatchRequest { run: run.id, after: args.after, events: true, until_rest: true, only_last: false };
    let mut watch = Watch::new(&cx.daemon, request, watch::catch_ctrl_c(&cx.daemon)?)?;
    loop {
        match watch.next()? {
            Happening::Update(update) => {
                print(&update.events)?;
                if update.run.is_some_and(|run| run.at_rest) {
                    return Ok(Exit::Ok);
                }
            }
            Happening::Lost => cx.ui.note(follow::LOST),
            Happening::CtrlC | Happening::Typed(_) => return Ok(Exit::Detached),
        }
    }
}
