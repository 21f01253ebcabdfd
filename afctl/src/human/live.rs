//! A run as it goes. A step's line is printed once it has ended; on a terminal, the running ones are redrawn below.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    io::{self, IsTerminal},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use af_proto::{Run, Step};
use console::Term;
use indicatif::{ProgressBar, ProgressState, ProgressStyle};

use super::{
    run, step,
    text::{self, cyan, dim, yellow},
    units,
};
use crate::{
    error::Result,
    follow::View,
    ui::{QuietControls, Ui},
};

/// After this many lines, a terminal shows only failures and a count.
const MOST_ENDED_LINES: usize = 100;
const MOST_RUNNING_LINES: usize = 8;
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const FRAME: Duration = Duration::from_millis(100);

/// What is redrawn.
#[derive(Default)]
struct Now {
    run: Run,
    running: BTreeMap<u32, Step>,
    id_width: usize,
}

pub struct Live {
    ui: Ui,
    is_terminal: bool,
    /// Whether ended steps are a part of the result. If not, they go to stderr.
    steps_are_results: bool,
    since_ms: f64,
    now: Arc<Mutex<Now>>,
    bar: Option<ProgressBar>,
    /// Held while `bar` is drawn.
    quiet: Option<QuietControls>,
    /// Each step's status and its rejected attempts, as last shown.
    shown: HashMap<String, (String, usize)>,
    ended_lines: usize,
    warnings: usize,
    waiting: String,
}

impl Live {
    pub fn new(ui: Ui) -> Self {
        Self {
            ui,
            is_terminal: io::stderr().is_terminal() && !console::is_dumb(),
            steps_are_results: true,
            since_ms: 0.0,
            now: Arc::default(),
            bar: None,
            quiet: None,
            shown: HashMap::new(),
            ended_lines: 0,
            warnings: 0,
            waiting: String::new(),
        }
    }

    /// Leaves out what had ended before a resume or a revision.
    pub fn since(self, since_ms: f64) -> Self {
        Self { since_ms, ..self }
    }

    /// Keeps stdout free for the command's own result.
    pub fn on_stderr(self) -> Self {
        Self { steps_are_results: false, ..self }
    }

    /// What is new in an update: notes, and the lines of steps that have ended.
    fn news(&mut self, run: &Run, steps: &[Step]) -> Vec<Line> {
        let mut now = lock(&self.now);
        let mut lines = Vec::new();
        if now.run.id.is_empty() {
            lines.push(Line::Note(run::heading(run)));
        }
        lines.extend(run.warnings.get(self.warnings..).map(|new| Line::Note(run::warnings(new))));
        self.warnings = run.warnings.len();
        now.run = run.clone();
        now.id_width = now.id_width.max(step::id_width(steps)).max(6);
        for step in steps {
            let rejected: Vec<_> =
                step.attempts.iter().rev().skip(1).rev().filter(|tried| tried.outcome == "rejected").collect();
            let (status, told) =
                self.shown.insert(step.id.clone(), (step.status.clone(), rejected.len())).unwrap_or_default();
            for attempt in rejected.iter().skip(told).filter(|tried| tried.started_ms >= self.since_ms && !step.reused)
            {
                lines.push(Line::Note(format!(
                    "{} {}",
                    yellow("↻"),
                    dim(&format!("{}: {}", step.id, step::rejection(attempt)))
                )));
            }
            now.running.remove(&step.position);
            let is_old = step.ended_ms.is_some_and(|ended| ended < self.since_ms);
            match step.status.as_str() {
                "running" => {
                    now.running.insert(step.position, step.clone());
                    if !self.is_terminal && status != "running" && step.kind == "agent" {
                        lines.push(Line::Note(format!("→ {}", step::title(step, now.id_width))));
                    }
                }
                _ if status == step.status || step.status == "pending" || step.invalidated || is_old => {}
                "failed" => lines.push(Line::Ended(step::summary(step, now.id_width))),
                _ if run.kind == "batch" && self.is_terminal => {}
                _ if self.ended_lines >= MOST_ENDED_LINES && self.is_terminal && io::stdout().is_terminal() => {}
                _ => {
                    self.ended_lines += 1;
                    lines.push(Line::Ended(step::summary(step, now.id_width)));
                }
            }
        }
        let waiting = waiting(run);
        if !self.is_terminal && waiting != self.waiting && run.reason != af_proto::ABOUT_TO_START {
            lines.push(Line::Note(waiting.clone()));
        }
        self.waiting = waiting;
        if run.at_rest && (self.ended_lines >= MOST_ENDED_LINES || run.kind == "batch") {
            lines.push(Line::Ended(progress(run)));
        }
        lines
    }

    fn print(&self, lines: &[Line]) -> Result<()> {
        for line in lines {
            match line {
                Line::Ended(step) if self.steps_are_results => self.ui.print(step)?,
                Line::Ended(words) | Line::Note(words) => self.ui.note(words),
            }
        }
        Ok(())
    }

    fn start_drawing(&mut self, is_batch: bool) {
        let now = Arc::clone(&self.now);
        let draw = move |_: &ProgressState, out: &mut dyn fmt::Write| {
            let (height, width) = Term::stderr().size();
            let frame = lock(&now).frame(usize::from(width), usize::from(height), is_batch);
            let _ = out.write_str(&if console::colors_enabled_stderr() { frame } else { text::block(&frame) });
        };
        let template = if is_batch { "{bar:30} {now}" } else { "{now}" };
        if let Ok(style) = ProgressStyle::with_template(template) {
            let bar = ProgressBar::new(0).with_style(style.with_key("now", draw).progress_chars("━╸─"));
            bar.enable_steady_tick(FRAME);
            (self.bar, self.quiet) = (Some(bar), self.ui.quiet_controls());
        }
    }
}

enum Line {
    Note(String),
    Ended(String),
}

impl View for Live {
    fn update(&mut self, run: &Run, steps: &[Step]) -> Result<()> {
        let mut lines = self.news(run, steps);
        lines.retain(|line| !matches!(line, Line::Note(words) if words.is_empty()));
        if run.at_rest {
            self.clear();
        }
        match &self.bar {
            Some(bar) if !lines.is_empty() => bar.suspend(|| self.print(&lines))?,
            _ => self.print(&lines)?,
        }
        if self.is_terminal && self.bar.is_none() && !run.at_rest {
            self.start_drawing(run.kind == "batch");
        }
        if let Some(bar) = &self.bar {
            bar.set_length(run.steps_total.into());
            bar.set_position((run.steps_passed + run.steps_failed + run.steps_skipped).into());
        }
        Ok(())
    }

    fn clear(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
        self.quiet = None;
    }
}

impl Now {
    fn frame(&self, width: usize, height: usize, is_batch: bool) -> String {
        let run = &self.run;
        let totals = units::joined([&progress(run), &run::elapsed(run), &run::cost(run)]);
        let footer = units::joined([&waiting(run), &dim(&totals)]);
        if is_batch {
            return text::fit(&footer, width.saturating_sub(32).max(1));
        }
        let spinner = cyan(SPINNER[(units::now_ms() as u128 / FRAME.as_millis()) as usize % SPINNER.len()]);
        let most = MOST_RUNNING_LINES.min(height.saturating_sub(3) / 2).max(1);
        let mut lines = Vec::new();
        for step in self.running.values().take(most) {
            // The `why` gives way, so that the time and cost always show.
            let facts = step::facts(step);
            let room = width.saturating_sub(console::measure_text_width(&facts) + 5).max(1);
            lines.push(format!("{spinner} {}  {facts}", text::fit(&step::title(step, self.id_width), room)));
            if !step.activity.is_empty() {
                lines.push(format!("  {:1$}  {2}", "", self.id_width, dim(&step.activity)));
            }
        }
        if self.running.len() > most {
            lines.push(dim(&format!("  and {} more", self.running.len() - most)));
        }
        lines.push(format!("{} {footer}", if self.running.is_empty() { &spinner } else { " " }));
        lines.iter().map(|line| text::fit(line, width.saturating_sub(1).max(1))).collect::<Vec<_>>().join("\n")
    }
}

fn lock(now: &Mutex<Now>) -> MutexGuard<'_, Now> {
    now.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Why a run that is not at rest does no work. Empty while it works.
fn waiting(run: &Run) -> String {
    let is_waiting = !run.at_rest && (run.state != "running" || !run.waits_for.is_empty()) && !run.reason.is_empty();
    if is_waiting { format!("{}: {}", run::state(&run.state), text::line(&run::reason(run))) } else { String::new() }
}

fn progress(run: &Run) -> String {
    let some = |count: u32, what| if count > 0 { format!("{count} {what}") } else { String::new() };
    // A script's steps are not known ahead.
    let passed = match run.kind.as_str() {
        "graph" | "batch" => format!("{} of {} passed", run.steps_passed, run.steps_total),
        _ => some(run.steps_passed, "passed"),
    };
    units::joined([&passed, &some(run.steps_failed, "failed"), &some(run.steps_skipped, "skipped")])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(count: u32, status: &str) -> Vec<Step> {
        let step = |position| Step {
            id: format!("s{position}"),
            why: "Do a long piece of work ".repeat(9),
            activity: "Bash: cargo test\x1b[2J".into(),
            status: status.into(),
            position,
            ..Step::default()
        };
        (0..count).map(step).collect()
    }

    fn ended(live: &mut Live, steps: &[Step]) -> usize {
        let run = Run { id: "ID".into(), state: "running".into(), ..Run::default() };
        live.news(&run, steps).iter().filter(|line| matches!(line, Line::Ended(_))).count()
    }

    #[test]
    fn a_step_is_printed_once_when_it_ends() {
        let mut live = Live { is_terminal: false, ..Live::new(Ui { json: false }) };
        let counts = ["running", "passed", "passed"].map(|status| ended(&mut live, &steps(3, status)));
        assert_eq!(counts, [0, 3, 0]);
    }

    #[test]
    fn the_frame_fits_the_screen_however_many_steps_run() {
        let mut live = Live::new(Ui { json: false });
        ended(&mut live, &steps(5000, "running"));
        let frame = lock(&live.now).frame(60, 24, false);
        assert!(frame.lines().count() < 24 && frame.contains("and 4992 more"), "{frame}");
        assert!(frame.lines().all(|line| console::measure_text_width(line) < 60), "{frame}");
        assert!(frame.contains("Bash: cargo test") && !frame.contains("[2J"));
    }
}
