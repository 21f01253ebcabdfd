//! `afctl inspect`

use af_proto::{Run, Step};
use serde_json::{Value, json};

use crate::{
    Context,
    args::RunArg,
    error::{Error, Exit, Result},
    human::{
        self, table,
        text::{self, bold, dim, line},
    },
    json, printed,
};

/// Show a run's record, or one step's attempts, checks and prompts
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    /// A step's id
    step: Option<String>,
}

/// How much of a step's output is shown. Its file has the rest.
const OUTPUT_BYTES: u32 = 64 << 10;

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let (run, steps) = cx.daemon.get(&args.run.run)?;
    let Some(id) = args.step else { return whole(cx, &run, &steps) };
    cx.daemon.check_step(&run.id, &id)?;
    let has_just_begun = || Error::failed(format!("step `{id}` has only just begun; ask again"));
    let step = steps.iter().find(|step| step.id == id).ok_or_else(has_just_begun)?;
    one(cx, &run, step)
}

/// A file that is written later, or never, reads as `None`.
fn read(cx: &Context, run: &Run, path: &str, limit: Option<u32>) -> Result<Option<String>> {
    match cx.daemon.read_file(&run.id, path, limit) {
        Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).into())),
        Err(refusal) if refusal.exit == Exit::Usage => Ok(None),
        Err(error) => Err(error),
    }
}

fn whole(cx: &Context, run: &Run, steps: &[Step]) -> Result<Exit> {
    let has_artifact = |step: &&Step| !step.artifact.is_empty() && matches!(step.status.as_str(), "passed" | "failed");
    let artifacts: Vec<_> = steps.iter().filter(has_artifact).map(|step| step.artifact.as_str()).collect();
    if cx.ui.json {
        let parsed = |path| Ok::<_, Error>(read(cx, run, path, None)?.and_then(|file| file.parse::<Value>().ok()));
        let record = json!({
            "run": run.id,
            "run_dir": run.dir,
            "state": parsed("state.json")?,
            "ledger": parsed("ledger.json")?.unwrap_or_else(|| json!([])),
            "artifacts": artifacts.iter().map(|path| path.trim_start_matches("artifacts/")).collect::<Vec<_>>(),
            "receipt": json::receipt(run, steps),
        });
        cx.ui.show(&record, String::new)?;
        return Ok(Exit::of(run));
    }
    let ledger = steps.iter().map(|step| {
        let artifact = if has_artifact(&step) { dim(&step.artifact) } else { String::new() };
        [vec![line(&step.id), line(&step.owner)], human::step::figures(step), vec![artifact]].concat()
    });
    let ledger =
        table::table(&["step", "owner", "status", ">attempts", ">time", ">tokens", ">cost", "artifact"], ledger);
    let (heading, particulars) = (human::run::heading(run), human::run::particulars(run));
    cx.ui.print(&format!("{heading}\n{particulars}\n{ledger}\n{}", human::run::outcome(run, &[])))?;
    cx.ui.note(&human::next::suggest([(format!("afctl inspect {} STEP", run.id), "see attempts, checks and prompts")]));
    Ok(Exit::of(run))
}

fn one(cx: &Context, run: &Run, step: &Step) -> Result<Exit> {
    let prompt = |path: &Option<String>| path.as_ref().map_or(Ok(None), |path| read(cx, run, path, None));
    let prompts = step.attempts.iter().map(|attempt| prompt(&attempt.prompt)).collect::<Result<Vec<_>>>()?;
    let output = if step.artifact.is_empty() { None } else { read(cx, run, &step.artifact, Some(OUTPUT_BYTES))? };
    let stderr_file = printed::stderr_file(step);
    let stderr = read(cx, run, &stderr_file, Some(OUTPUT_BYTES))?;
    let more = json!({"run": run.id, "run_dir": run.dir, "prompts": prompts, "output": output, "stderr": stderr});
    cx.ui.show(&json::merged(json::step_in_full(step), more), || {
        let optional = |value: &Option<String>| text::block(value.as_deref().unwrap_or_default());
        let changes: Vec<_> =
            step.changes.iter().map(|change| line(&format!("{} {}", change.kind, change.path))).collect();
        let mut lines = human::step::summary(step, 0);
        lines += &table::fields([
            ("owner", line(&step.owner)),
            (&step.kind, text::block(step.detail.trim_end())),
            ("summary", text::block(&step.summary)),
            ("answer", optional(&step.answer)),
            ("commit", optional(&step.commit)),
            ("child", optional(&step.child)),
            ("changes", changes.join("\n")),
        ]);
        let margin = format!("  {} ", dim("│"));
        for (attempt, prompt) in step.attempts.iter().zip(&prompts) {
            lines += &format!("\n{}", human::step::attempt(attempt));
            if let Some(prompt) = prompt {
                lines += &format!("  {}\n{}", dim("prompt"), text::indent(&text::block(prompt), &margin));
            }
        }
        for (title, path, output) in [("Output", &step.artifact, output), ("Standard error", &stderr_file, stderr)] {
            let Some(output) = output.filter(|output| !output.is_empty()) else { continue };
            let title = if output.len() >= OUTPUT_BYTES as usize { &format!("{title}, its start") } else { title };
            let file = dim(&format!("{}/{path}", run.dir));
            let output = if step.kind == "command" { output } else { text::block(&output) };
            lines += &format!("\n{}  {file}\n{}", bold(title), text::indent(&human::event::output(&output), "  "));
        }
        lines
    })?;
    Ok(Exit::Ok)
}
