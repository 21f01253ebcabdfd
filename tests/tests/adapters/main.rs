//! The adapters against the real agent CLIs and a scripted model. `make test-agents` runs these.

// Clippy does not see that the helpers here are test code.
#![allow(clippy::unwrap_used)]

mod conversations;
mod failures;
mod settings;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use af_tests::model::{Cli, Model, RealClis, Reply, Role};
use afd::{
    agents::{self, Event, Isolated, Outcome, Reader, StateCopy, Turn},
    config::{self, Agent, Env, Usd, Workspace},
    process::{self, Cancel, Flow, Grants, Owner, Sandbox, Sink, Spec, Stream},
    record::{Session, Usage},
};
use serde_json::json;
use tempfile::TempDir;

/// One agent in a scratch repository, with a model of its own.
struct Rig {
    cli: Cli,
    model: Model,
    agent: Agent,
    env: Env,
    cwd: PathBuf,
    session: Session,
    trust: bool,
    sandboxed: bool,
    isolated: Option<Isolated<'static>>,
    dollars_left: Option<Usd>,
    /// Where to stop the process, besides at `Event::Stop`.
    stop_at: fn(&Event) -> bool,
    /// Of all turns so far.
    events: Vec<Event>,
    root: TempDir,
}

impl Rig {
    fn new(cli: Cli) -> Self {
        println!("with {cli:?}");
        let clis = RealClis::find();
        let root = TempDir::new().unwrap();
        let model = Model::start([]);
        let env = clis.point_at(&model, &root.path().join("home"));
        let cwd = root.path().join("repository");
        fs::create_dir(root.path().join("files")).unwrap();
        assert!(Command::new("git").args(["init", "-q"]).arg(&cwd).env_clear().envs(&env).status().unwrap().success());
        let adapter = serde_json::from_value(json!(cli.adapter())).unwrap();
        let agent = Agent { name: "engineer".into(), adapter, model: Some(cli.model().into()), ..Agent::default() };
        Self {
            cli,
            model,
            agent,
            env,
            cwd,
            session: Session::fresh(),
            trust: false,
            sandboxed: true,
            isolated: None,
            dollars_left: None,
            stop_at: |_| false,
            events: Vec::new(),
            root,
        }
    }

    fn each() -> impl Iterator<Item = Self> {
        Cli::ALL.into_iter().map(Self::new)
    }

    /// `name` starts from the repository.
    fn write(&self, name: &str, text: impl ToString) {
        let file = self.cwd.join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text.to_string()).unwrap();
    }

    fn turn(&mut self, prompt: &str, script: impl IntoIterator<Item = Reply>) -> Outcome {
        self.model.script(script);
        let folder = self.root.path().join("files");
        let copy = || StateCopy::new(&self.agent, &self.env, &folder, &folder.join(&self.session.key)).unwrap();
        let state = self.sandboxed.then(copy).flatten();
        let turn = Turn {
            agent: &self.agent,
            prompt,
            session: &self.session,
            cwd: &self.cwd,
            env: state.as_ref().map_or(&self.env, |copy| &copy.env),
            folder: &folder,
            run: "run",
            step: "step",
            sandboxed: self.sandboxed,
            read_only: false,
            trust: self.trust,
            dollars_left: self.dollars_left,
            isolated: self.isolated,
        };
        let launch = agents::launch(&turn).unwrap();
        let spec = Spec {
            stdin: launch.stdin.into(),
            timeout: Some(Duration::from_secs(120)),
            sandbox: if self.sandboxed { self.sandbox(&folder) } else { Sandbox::default() },
            owner: Some(Owner { state_dir: self.root.path().into(), run: "run".into(), step: "step".into() }),
            ..Spec::new(launch.argv, &self.cwd, launch.env)
        };
        let mut watch =
            Watch { reader: Reader::new(&turn), stop_at: self.stop_at, events: Vec::new(), stderr: Vec::new() };
        let status = process::run(&spec, &Cancel::new(), &mut watch).unwrap().status;
        let stderr = String::from_utf8_lossy(&watch.stderr);
        let (last, outcome) = watch.reader.finish(status, &stderr, jiff::Timestamp::now());
        println!("{status}: {outcome:?}\n{stderr}");
        for event in watch.events.into_iter().chain(last) {
            println!("  {event:?}");
            if let Event::Session(session) = &event {
                self.session = session.clone();
            }
            self.events.push(event);
        }
        outcome
    }

    fn sandbox(&self, folder: &Path) -> Sandbox {
        let grants = Grants {
            work_tree: &self.cwd,
            artifacts: folder,
            agent_state: &[],
            readable: &[],
            // As when the daemon's own folders are in there: the hardest case for a CLI.
            forbidden: &["/tmp/agentflows".into(), "/var/tmp/agentflows".into()],
            private_tmp: &self.root.path().join("tmp"),
            private_home: &self.root.path().join("own-home"),
            env: &self.env,
        };
        Sandbox::new(&Workspace::default(), &grants).unwrap()
    }

    /// A turn that ends in an answer after `replies`.
    #[track_caller]
    fn answers(&mut self, prompt: &str, replies: impl IntoIterator<Item = Reply>) {
        let outcome = self.turn(prompt, replies.into_iter().chain([Reply::text("Done.")]));
        assert_eq!(outcome, Outcome::Answered { text: "Done.".into() });
    }

    fn last_request(&self) -> af_tests::model::Request {
        self.model.requests().pop().unwrap()
    }

    fn used(&self) -> Usage {
        let mut sum = Usage::default();
        for event in &self.events {
            if let Event::Usage(usage) = event {
                sum += *usage;
            }
        }
        sum
    }

    #[track_caller]
    fn assert_usage_is_exact(&self) {
        let tokens = self.model.handed_out();
        let cost = self.cli.cost(tokens).map(Usd);
        let expected =
            Usage { input: tokens.input, output: tokens.output, cache_read: tokens.cached, cache_write: 0, cost };
        assert_eq!(self.used(), expected);
    }
}

struct Watch {
    reader: Reader,
    stop_at: fn(&Event) -> bool,
    events: Vec<Event>,
    stderr: Vec<u8>,
}

impl Sink for Watch {
    fn output(&mut self, stream: Stream, chunk: &[u8]) -> config::Result<Flow> {
        if stream == Stream::Stderr {
            self.stderr.extend_from_slice(chunk);
            return Ok(Flow::Continue);
        }
        let events = self.reader.feed(chunk);
        let stop = events.iter().any(|event| matches!(event, Event::Stop { .. }) || (self.stop_at)(event));
        self.events.extend(events);
        Ok(if stop { Flow::Stop } else { Flow::Continue })
    }
}
