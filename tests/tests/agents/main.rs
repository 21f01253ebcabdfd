//! The real agent CLIs under the real binaries, in the default sandbox, against a scripted model.
//!
//! `make test-agents` runs these, in a network namespace that has only loopback.

#![allow(clippy::unwrap_used, reason = "a test's helpers may panic as the test does")]

mod graphs;
mod guards;
mod main_job;
mod shapes;
mod state;
mod waits;

use af_tests::{
    home::{Home, Ran, Repo, read},
    model::{Cli, Model, RealClis, Reply, Request, Role},
};
use serde_json::{Value, json};

/// Declares one test for each CLI, in a module named after the function that they call.
#[macro_export]
macro_rules! with_each_cli {
    ($($scenario:ident),+) => {$(
        mod $scenario {
            $crate::with_each_cli!(@ $scenario, claude Claude, codex Codex, pi Pi);
        }
    )+};
    (@ $scenario:ident, $($name:ident $cli:ident),+) => {$(
        #[test]
        #[ignore = "needs the real CLIs"]
        fn $name() {
            super::$scenario($crate::Rig::new($crate::Cli::$cli));
        }
    )+};
}

/// A user with one CLI for every agent, and a workspace `app` whose test wants `app.txt` to be healthy.
struct Rig {
    cli: Cli,
    home: Home,
    model: Model,
}

impl Rig {
    fn new(cli: Cli) -> Self {
        let (mut home, model) = (Home::new(), Model::start([]));
        let mut env = RealClis::find().point_at(&model, &home.path("home"));
        env.entry("PATH".into()).and_modify(|path| *path = format!("{}:{path}", af_tests::home::bin_dir().display()));
        home.env.extend(env);
        let rig = Self { cli, home, model };
        rig.configure("", "");
        rig
    }

    /// With further lines for every agent, and for the workspace.
    fn configure(&self, agents: &str, workspace: &str) {
        self.home.config(&format!(
            "defaults:\n  adapter: {}\n  model: {}\n  {agents}\n\
             workspaces:\n  app:\n    path: $ROOT/app\n    test: grep healthy app.txt\n    {workspace}\n",
            self.cli.adapter(),
            self.cli.model(),
        ));
    }

    fn app(&self) -> Repo<'_> {
        self.home.repo("app", &[("app.txt", "hello\n")])
    }

    fn last_request(&self) -> Request {
        self.model.requests().pop().unwrap()
    }

    fn traced(&self, run: &str, kind: &str, field: &str) -> Value {
        each(&self.home.events(run, kind).into(), field)
    }

    /// The script is used up, and the run and the ledger both have exactly what the server handed out.
    #[track_caller]
    fn assert_books_balance(&self, receipt: &Value) {
        assert_eq!(self.model.unused(), []);
        let given = self.model.handed_out();
        let expected = (json!(given.input + given.output + given.cached), self.cli.cost(given));
        assert_eq!((receipt["tokens"].clone(), receipt["cost_usd"].as_f64()), expected);
        let total = &self.home.json(&["cost"])["total"];
        let kind = if self.cli == Cli::Claude { "subscription_usd" } else { "metered_usd" };
        assert_eq!((total["tokens"].clone(), total[kind].as_f64()), expected);
    }
}

fn handoff(fields: Value) -> Reply {
    let mut handoff = json!({"status": "success", "summary": "Done"});
    handoff.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    Reply::text(format!("Here it is.\n\n```json\n{handoff}\n```"))
}

fn done() -> Reply {
    handoff(json!({}))
}

fn heal() -> Reply {
    Reply::shell("echo healthy > app.txt")
}

fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|element| element[field].clone()).collect()
}
