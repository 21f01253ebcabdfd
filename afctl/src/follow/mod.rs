//! Following a run until it is at rest, which `run`, `resume`, `wait` and their kin share.

mod question;
pub mod watch;

use std::collections::HashMap;

use af_proto::{Run, RunRef, Step, WatchRequest};
use tokio::signal::unix::Signal;

use self::watch::{Happening, Watch};
use crate::{
    Context,
    daemon::Api,
    error::{Error, Exit, Result},
    human::{self, live::Live, units},
    json, printed,
};

pub const LOST: &str = "afd has gone away. Waiting for it to come back.";

/// Shows a run to a person as it goes.
pub trait View {
    /// `steps` are the ones that changed.
    fn update(&mut self, run: &Run, steps: &[Step]) -> Result<()>;

    /// Takes whatever is being redrawn off the screen, until the next update.
    fn clear(&mut self) {}

    /// Whether a line that is typed while the run works is said to it.
    fn takes_interjections(&self) -> bool {
        false
    }
}

/// A run at rest, with its steps in order.
pub struct Rested {
    pub run: Run,
    pub steps: Vec<Step>,
}

pub struct Follower<'a> {
    cx: &'a Context,
    ctrl_c: Signal,
    /// This command set the run going, so Ctrl-C kills it.
    owns_run: bool,
}

impl<'a> Follower<'a> {
    /// For a command that is about to start a run.
    pub fn owner(cx: &'a Context) -> Result<Self> {
        // Until a daemon answers, Ctrl-C must still end this process.
        cx.daemon.api()?;
        Ok(Self { cx, ctrl_c: watch::catch_ctrl_c(&cx.daemon)?, owns_run: true })
    }

    pub fn onlooker(cx: &'a Context) -> Result<Self> {
        Ok(Self { owns_run: false, ..Self::owner(cx)? })
    }

    pub fn follow(self, id: &str, view: &mut dyn View) -> Result<Rested> {
        let followed = self.until_rest(id, view);
        view.clear();
        followed
    }

    fn until_rest(self, id: &str, view: &mut dyn View) -> Result<Rested> {
        let Self { cx, ctrl_c, mut owns_run } = self;
        let (ui, daemon) = (cx.ui, &cx.daemon);
        // The stream stays open at a question, in case it is answered elsewhere.
        let request = WatchRequest { run: id.into(), only_last: ui.json, ..WatchRequest::default() };
        let mut watch = Watch::new(daemon, request, ctrl_c)?;
        let mut run = Run { id: id.into(), ..Run::default() };
        let mut steps = HashMap::new();
        let mut asked = None;
        let mut may_ask = ui.can_ask();
        loop {
            if may_ask && (asked.is_some() || view.takes_interjections()) {
                watch.listen();
            }
            match watch.next()? {
                Happening::Update(update) => {
                    run = update.run.unwrap_or(run);
                    let question = run.question.clone().filter(|_| may_ask && run.state == "needs_you");
                    if asked.is_some() && question != asked {
                        ui.note("\n");
                    }
                    if !ui.json {
                        view.update(&run, &update.steps)?;
                    }
                    steps.extend(update.steps.into_iter().map(|step| (step.id.clone(), step)));
                    if let Some(question) = question.as_ref().filter(|new| asked.as_ref() != Some(*new)) {
                        view.clear();
                        question::ask(cx, question)?;
                    }
                    asked = question;
                }
                Happening::Lost => {
                    view.clear();
                    ui.note(LOST);
                }
                Happening::Typed(line) => match (&asked, line.filter(|line| !line.trim().is_empty())) {
                    (Some(question), Some(line)) => {
                        if question::answer(cx, &run.id, question, &line)? {
                            (asked, run.at_rest) = (None, false);
                        }
                    }
                    (Some(_), None) => (asked, may_ask) = (None, false),
                    (None, Some(text)) if view.takes_interjections() => interject(cx, &run.id, text),
                    // At the end of the keyboard's input, a terminal that has closed would end it again at once.
                    (None, _) => may_ask = ui.can_ask(),
                },
                Happening::CtrlC if owns_run => {
                    view.clear();
                    ui.note("\nKilling the run.");
                    (asked, may_ask, owns_run) = (None, false, false);
                    match daemon.call(Api::kill, RunRef { run: run.id.clone() }) {
                        // It is refused if the run has just ended by itself.
                        Err(error) if error.exit != Exit::Usage => return Err(error),
                        _ => run.at_rest = false,
                    }
                }
                Happening::CtrlC => return Err(detached(&run.id)),
            }
            if run.at_rest && asked.is_none() {
                let mut steps: Vec<Step> = steps.into_values().collect();
                steps.sort_by_key(|step| step.position);
                return Ok(Rested { run, steps });
            }
        }
    }
}

fn interject(cx: &Context, run: &str, text: String) {
    match cx.daemon.call(Api::say, af_proto::RunText { run: run.into(), text }) {
        Ok(_) => cx.ui.note(&human::text::dim("The next speaker will hear that.")),
        Err(error) => cx.ui.warn(&error.message),
    }
}

pub fn detached(id: &str) -> Error {
    Error { exit: Exit::Detached, ..Error::failed(format!("Detached. The run goes on: afctl wait {id}")) }
}

impl Rested {
    /// Prints how the run ended and what to do next.
    pub fn report(&self, cx: &Context) -> Result<Exit> {
        if cx.ui.json {
            cx.ui.show(&json::receipt(&self.run, &self.steps), String::new)?;
        } else {
            let last_words = printed::last_words(cx, &self.run, &self.steps);
            cx.ui.print(&format!("\n{}{last_words}", human::run::outcome(&self.run, &self.steps)))?;
            cx.ui.note(&human::next::next_steps(&self.run, &self.steps));
        }
        Ok(Exit::of(&self.run))
    }
}

#[derive(clap::Args)]
pub struct DetachArg {
    /// Print the run's id and return at once
    #[arg(short, long)]
    pub detach: bool,
}

impl DetachArg {
    /// Sets a run going with `start`, and then follows it or leaves it be.
    pub fn launch(&self, cx: &Context, start: impl FnOnce() -> Result<Run>) -> Result<Exit> {
        if self.detach {
            return leave(cx, &start()?);
        }
        let follower = Follower::owner(cx)?;
        let mut live = Live::new(cx.ui).since(units::now_ms());
        follower.follow(&start()?.id, &mut live)?.report(cx)
    }
}

/// Reports a run that goes on without this command.
pub fn leave(cx: &Context, run: &Run) -> Result<Exit> {
    recorded(cx, run, run.id.clone())?;
    let starts = run.resumes_ms.filter(|_| run.started_ms.is_none());
    let starts = starts.map(|ms| format!("It waits until {}. ", units::moment(ms))).unwrap_or_default();
    cx.ui.note(&human::text::dim(&format!("{starts}Follow it with: afctl wait {}", run.id)));
    Ok(Exit::Ok)
}

/// Reports a decision that the daemon has recorded: the run's receipt, or else `words`.
pub fn recorded(cx: &Context, run: &Run, words: String) -> Result<Exit> {
    if cx.ui.json {
        let (run, steps) = cx.daemon.get(&run.id)?;
        cx.ui.show(&json::receipt(&run, &steps), String::new)?;
    } else {
        cx.ui.print(&words)?;
    }
    Ok(Exit::Ok)
}
