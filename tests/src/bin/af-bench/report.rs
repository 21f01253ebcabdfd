//! The one table.

use std::{fmt, time::Duration};

use comfy_table::{Table, presets::ASCII_MARKDOWN};

#[derive(Default)]
pub struct Report(Vec<[String; 6]>);

impl Report {
    /// `target` is the largest ratio that meets the goal.
    pub fn ratio(&mut self, work: &str, took: Duration, baseline: (&str, Duration), target: Option<f64>) {
        let ratio = took.as_secs_f64() / baseline.1.as_secs_f64();
        let (goal, met) = target.map(|most| (most.to_string(), verdict(ratio <= most))).unwrap_or_default();
        self.add([
            work.into(),
            shown(took),
            format!("{} {}", baseline.0, shown(baseline.1)),
            format!("{ratio:.2}"),
            goal,
            met,
        ]);
    }

    pub fn amount(&mut self, work: &str, amount: f64, unit: &str, most: f64) {
        let (none, met) = (String::new, verdict(amount <= most));
        self.add([work.into(), format!("{amount:.1} {unit}"), none(), none(), format!("{most} {unit}"), met]);
    }

    fn add(&mut self, row: [String; 6]) {
        eprintln!("{}", row.join("  "));
        self.0.push(row);
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut table = Table::new();
        table.load_preset(ASCII_MARKDOWN).set_header(["Work", "Median", "Baseline", "Ratio", "Target", "Met"]);
        write!(out, "{}", table.add_rows(&self.0))
    }
}

fn verdict(met: bool) -> String {
    if met { "yes" } else { "NO" }.into()
}

fn shown(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds if seconds >= 1.0 => format!("{seconds:.2} s"),
        seconds => format!("{:.1} ms", seconds * 1000.0),
    }
}
