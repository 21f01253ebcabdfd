//! The adapters, through their public face. `recordings/` holds what the real CLIs printed against a scripted model.

mod accounts;
mod endings;
mod fuzz;
mod launches;
mod recorded;
mod state;

use std::{
    fs,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use serde_json::Value;
use tempfile::TempDir;

use super::*;
use crate::{
    config::{Adapter, Agent, Billing, Env},
    process::Status,
    record::{Session, Usage},
};

const ADAPTERS: [Adapter; 4] = [Adapter::ClaudeCode, Adapter::Codex, Adapter::Pi, Adapter::Command];

/// Just after the recordings were made.
const NOW: Timestamp = Timestamp::constant(1_798_906_200, 0);

/// Owns what a `Turn` borrows.
struct Scene {
    agent: Agent,
    session: Session,
    env: Env,
    home: TempDir,
    cwd: PathBuf,
}

impl Scene {
    fn new(adapter: Adapter) -> Self {
        let home = TempDir::new().unwrap();
        let cwd = home.path().join("repository");
        fs::create_dir_all(cwd.join(".git")).unwrap();
        let command = if adapter == Adapter::Command { vec!["my-agent".into()] } else { Vec::new() };
        let agent = Agent { name: "engineer".into(), adapter, command, ..Agent::default() };
        let env = Env::from([("HOME".into(), home.path().to_str().unwrap().into()), ("TZ".into(), "UTC".into())]);
        Self { agent, session: Session::fresh(), env, home, cwd }
    }

    fn turn(&self) -> Turn<'_> {
        Turn {
            agent: &self.agent,
            prompt: "Say hello.",
            session: &self.session,
            cwd: &self.cwd,
            env: &self.env,
            folder: self.home.path(),
            run: "run-1",
            step: "build",
            sandboxed: false,
            read_only: false,
            trust: false,
            dollars_left: None,
            isolated: None,
        }
    }

    /// Reads a turn, and keeps its session for the next.
    fn play(&mut self, recording: &Recording) -> (Vec<Event>, Outcome) {
        let (events, outcome) = recording.read(&self.turn());
        for event in &events {
            if let Event::Session(session) = event {
                self.session = session.clone();
            }
        }
        (events, outcome)
    }
}

#[derive(Clone)]
struct Recording {
    adapter: Adapter,
    stdout: Vec<u8>,
    stderr: String,
    exit: Status,
    /// The conversation that the CLI was asked to continue.
    resumed: Option<String>,
}

impl Recording {
    fn folder() -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("src/agents/tests/recordings")
    }

    /// Such as `claude/text`.
    fn names() -> Vec<String> {
        let files = walkdir::WalkDir::new(Self::folder()).sort_by_file_name().into_iter().map(Result::unwrap);
        let name = |path: &Path| Some(path.strip_prefix(Self::folder()).ok()?.to_str()?.strip_suffix(".jsonl")?.into());
        files.filter_map(|file| name(file.path())).collect()
    }

    fn load(name: &str) -> Self {
        let file = |extension| fs::read(Self::folder().join(format!("{name}.{extension}"))).unwrap();
        let meta: Value = serde_json::from_slice(&file("meta.json")).unwrap();
        let argv: Vec<_> = text::list(&meta["argv"]).iter().map(text::string).collect();
        let resumes = |word: &str| ["--resume", "resume", "--session"].contains(&word);
        Self {
            adapter: match argv[0] {
                "claude" => Adapter::ClaudeCode,
                "codex" => Adapter::Codex,
                _ => Adapter::Pi,
            },
            stdout: file("jsonl"),
            stderr: text::string(&meta["stderr"]).into(),
            exit: meta["exit_code"].as_i64().map_or(Status::Signal(libc::SIGKILL), |code| Status::Code(code as i32)),
            resumed: argv.windows(2).find(|pair| resumes(pair[0])).map(|pair| pair[1].into()),
        }
    }

    fn edit(mut self, from: &str, to: &str) -> Self {
        let stdout = String::from_utf8(self.stdout).unwrap();
        assert!(stdout.contains(from), "the recording has no {from}");
        self.stdout = stdout.replace(from, to).into();
        self
    }

    /// The circumstances that it was made in.
    fn scene(&self) -> Scene {
        let mut scene = Scene::new(self.adapter);
        if String::from_utf8_lossy(&self.stdout).contains(r#""apiKeySource":"ANTHROPIC_API_KEY""#) {
            scene.agent.billing = Some(Billing::Api);
        }
        // Where pi was given a file, the recording does not say which id was in it.
        scene.session.cli_id = self.resumed.clone().filter(|id| !id.contains('/'));
        scene.session.created = scene.session.cli_id.is_some();
        scene
    }

    fn read(&self, turn: &Turn) -> (Vec<Event>, Outcome) {
        let mut reader = Reader::new(turn);
        let mut events: Vec<_> = self.stdout.chunks(500).flat_map(|piece| reader.feed(piece)).collect();
        let (last, outcome) = reader.finish(self.exit, &self.stderr, NOW);
        events.extend(last);
        (events, outcome)
    }

    fn play(&self) -> (Vec<Event>, Outcome) {
        self.scene().play(self)
    }
}

fn used(events: &[Event]) -> Usage {
    let mut sum = Usage::default();
    for event in events {
        if let Event::Usage(usage) = event {
            sum += *usage;
        }
    }
    sum
}

fn class(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Answered { text } => format!("answered {text}"),
        Outcome::RateLimited { until: Some(until) } => format!("limited until {until}"),
        Outcome::RateLimited { until: None } => "limited".into(),
        Outcome::LoginLost { .. } => "login lost".into(),
        Outcome::Transient { .. } => "transient".into(),
        Outcome::SessionGone => "gone".into(),
        Outcome::OverBudget => "over budget".into(),
        Outcome::Failed { .. } => "failed".into(),
    }
}

fn stops(events: &[Event]) -> bool {
    events.iter().any(|event| matches!(event, Event::Stop { .. }))
}
