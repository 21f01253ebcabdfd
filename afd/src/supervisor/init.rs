//! Setting a repository up, and saying what it still lacks.

use af_proto as proto;

use super::{Supervisor, view};
use crate::{
    agents,
    config::{Adapter, Error, Result, init},
};

impl Supervisor {
    pub fn init(&self, request: &proto::InitRequest) -> Result<proto::InitReply> {
        let dir = view::cwd(request.shell.as_ref()).ok_or_else(|| Error::invalid("`init` must be run in a folder"))?;
        let env = self.env_from(request.shell.as_ref());
        let installed: Vec<Adapter> = agents::installed(&env).into_iter().map(|it| it.adapter).collect();
        let adapter = installed.first().copied().unwrap_or_default();
        let options = init::Options { name: request.name.clone(), test: request.test.clone(), adapter };
        let init::Initialized { file, change, workspace } = init::init(&self.places, dir, &options)?;

        let mut notes = Vec::new();
        let config = self.config.current()?;
        let on_claude = config.agents().any(|agent| agent.adapter == Adapter::ClaudeCode && agent.billing.is_none());
        if on_claude && installed.is_empty() {
            notes.push(format!(
                "No agent CLI is on PATH. For Claude Code: {}",
                agents::install_command(adapter).unwrap_or_default()
            ));
        }
        // Charging a key is never chosen for the user.
        if on_claude && env.get("ANTHROPIC_API_KEY").is_some_and(|key| !key.is_empty()) {
            notes.push("ANTHROPIC_API_KEY is set, and agents will not get it: they use your Claude login. To pay by the token \
                        instead, put `billing: api` under `defaults:` in the config.".into());
        }
        notes.extend(workspace.setup.as_ref().map(|setup| format!("Each new worktree is prepared with: {setup}")));
        if workspace.test.is_none() {
            notes.push("No test command was found, and plan_build needs one: afctl init --test 'COMMAND'".into());
        }
        Ok(proto::InitReply {
            config: file.display().to_string(),
            workspace: workspace.name,
            path: workspace.path.display().to_string(),
            test: workspace.test,
            adapters: installed.iter().map(|adapter| adapter.name().into()).collect(),
            changed: change != init::Change::Unchanged,
            notes,
        })
    }
}
