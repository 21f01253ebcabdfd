//! `afctl daemon`

use std::{
    fs::File,
    io::{Read, Seek},
    os::unix::{fs::MetadataExt, process::CommandExt},
    process::Command,
    thread,
    time::Duration,
};

use af_proto::{Empty, InfoReply, VERSION};
use serde_json::json;

use crate::{
    Context,
    daemon::{
        Api, lifecycle,
        service::{self, Manager, Service},
    },
    error::{Cannot, Error, Exit, Result},
    human::{run::LANES, table, text, units},
    json,
};

/// Start, stop or look at the daemon
///
/// Other commands start it when they need it.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start the daemon, unless it is running
    Start,
    /// Show whether it is running, and exit with 1 if not
    Status,
    /// Stop it; runs that it cuts off go on at the next start
    Stop(Stop),
    /// Stop it and start it again, as after an upgrade
    Restart(Stop),
    /// Print the end of its log
    Logs(Logs),
}

#[derive(clap::Args)]
struct Stop {
    /// Start nothing new, and first let the running runs end or park
    #[arg(long)]
    drain: bool,
}

#[derive(clap::Args)]
struct Logs {
    /// How many lines
    #[arg(short = 'n', long, value_name = "N", default_value_t = 100)]
    lines: usize,
    /// Keep printing what is added
    #[arg(short, long)]
    follow: bool,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    match args.action {
        Action::Status if !cx.daemon.is_up() => {
            cx.ui.show(&json!({"ok": false, "running": false, "error": NOT_RUNNING}), || NOT_RUNNING.into())?;
            return Ok(Exit::Failed);
        }
        Action::Start | Action::Status => status(cx)?,
        Action::Stop(how) => {
            let was_running = stop(cx, &how)?;
            let report = json!({"ok": true, "running": false, "was_running": was_running});
            cx.ui.show(&report, || if was_running { "afd has stopped" } else { NOT_RUNNING }.into())?;
        }
        Action::Restart(how) => stop(cx, &how).and_then(|_| status(cx))?,
        Action::Logs(which) => logs(cx, &which)?,
    }
    Ok(Exit::Ok)
}

const NOT_RUNNING: &str = "afd is not running";

fn stop(cx: &Context, how: &Stop) -> Result<bool> {
    if how.drain && cx.daemon.is_up() {
        cx.ui.note("Waiting for the running runs to end or park.");
    }
    lifecycle::stop(&cx.daemon, how.drain)
}

fn status(cx: &Context) -> Result<()> {
    let info = cx.daemon.call(Api::info, Empty {})?;
    let report = json::merged(json!({"ok": true, "running": true}), json!(info));
    cx.ui.show(&report, || format!("afd is running\n{}", text::indent(&particulars(&info), "  ")))?;
    if info.version != VERSION {
        cx.ui.warn(&format!("afd is {} but afctl is {VERSION}; `afctl daemon restart` mends that", info.version));
    }
    Ok(())
}

fn particulars(info: &InfoReply) -> String {
    let lanes = LANES.iter().filter_map(|(lane, name)| {
        info.lanes.get(*lane).filter(|count| **count > 0).map(|count| format!("{}: {count}", name.to_lowercase()))
    });
    let queue = units::joined([if info.paused { "paused" } else { "" }, if info.draining { "draining" } else { "" }]);
    let problem = |problem: &Option<String>| text::block(problem.as_deref().unwrap_or_default());
    table::fields([
        ("version", text::line(&info.version)),
        ("pid", info.pid.to_string()),
        ("started", units::ago(info.started_ms)),
        ("config", text::line(&info.config_dir)),
        ("state", text::line(&info.state_dir)),
        ("board", info.board_url.as_deref().map_or_else(|| problem(&info.board_problem), text::line)),
        ("runs", lanes.collect::<Vec<_>>().join(" · ")),
        ("queue", text::yellow(&queue)),
        ("held", text::block(&info.holds.join("\n"))),
        ("config error", problem(&info.config_problem)),
    ])
}

fn logs(cx: &Context, which: &Logs) -> Result<()> {
    let places = &cx.daemon.places;
    if Service::installed_for(places).is_some_and(|service| service.manager == Manager::Systemd) {
        let mut journal = Command::new("journalctl");
        journal.args(["--user-unit", service::UNIT, "--no-pager", "--lines", &which.lines.to_string()]);
        journal.args(which.follow.then_some("--follow")).args(cx.ui.json.then_some("--output=json"));
        return Err(journal.exec()).cannot("run journalctl");
    }
    let path = places.log_file();
    if !path.exists() {
        return Err(Error::failed(format!("there is no log at {}", path.display()))
            .hint("a daemon that was started by hand logs to its own terminal"));
    }
    let mut file = File::open(&path).cannot_at("read", &path)?;
    let print = |lines: &[String]| cx.ui.show(&json!({"ok": true, "lines": lines}), || text::block(&lines.join("\n")));
    let lines = whole_lines(&mut file).cannot_at("read", &path)?;
    print(&lines[lines.len().saturating_sub(which.lines)..])?;
    if !which.follow {
        return Ok(());
    }
    loop {
        thread::sleep(Duration::from_millis(200));
        let rotated = File::open(&path).ok().filter(|now| inode(now) != inode(&file));
        let lines = whole_lines(&mut file).cannot_at("read", &path)?;
        if !lines.is_empty() {
            print(&lines)?;
        }
        file = rotated.unwrap_or(file);
    }
}

fn inode(file: &File) -> Option<u64> {
    file.metadata().ok().map(|metadata| metadata.ino())
}

/// The lines from the file's position on. One that is still being written is left for the next read.
fn whole_lines(file: &mut File) -> std::io::Result<Vec<String>> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let whole = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
    file.seek_relative(whole as i64 - bytes.len() as i64)?;
    Ok(String::from_utf8_lossy(&bytes[..whole]).lines().map(String::from).collect())
}
