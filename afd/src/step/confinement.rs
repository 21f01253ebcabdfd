//! What a run's steps may write: their sandboxes, and the folders that stand in for the person's own.

use std::path::{Path, PathBuf};

use super::Stage;
use crate::{
    agents::{self, StateCopy},
    config::{Agent, Result, Workspace},
    process::{Grants, Protection, Sandbox},
    record::{Event, Session, files},
};

impl Stage {
    /// The sandbox of an agent, or of a command that has not opted out.
    pub(super) fn sandbox(&self, agent: Option<&Agent>, cwd: &Path) -> Result<Sandbox> {
        if self.tree.is_none() && !(agent.is_some() && self.confine_agents) {
            return Ok(Sandbox::default());
        }
        let name = agent.map_or("", |agent| &agent.name);
        // Held throughout, or one that was begun before the run got a private home could be stored after.
        let mut sandboxes = self.sandboxes.lock();
        if let Some(sandbox) = sandboxes.get(name) {
            return Ok(sandbox.clone());
        }
        let (mut agent_state, mut readable) = (Vec::new(), Vec::new());
        if let Some(agent) = agent {
            agent_state.push(self.session_folder()?);
            if let Some(linked) = agents::state_folder(agent.adapter, &self.env) {
                agent_state.push(self.copies_folder());
                readable.push(linked);
            }
        }
        let checkout = self.tree.as_ref().map(|tree| &tree.checkout);
        let mut forbidden = vec![self.places.config_dir.clone(), self.places.state_dir.clone()];
        if let Some(checkout) = checkout.filter(|checkout| checkout.branch.is_some()) {
            forbidden.extend([checkout.repo.top.clone(), checkout.repo.common_dir.clone()]);
            readable.push(checkout.repo.common_dir.clone());
        }
        let grants = Grants {
            work_tree: checkout.map_or(cwd, |checkout| &checkout.root),
            artifacts: &self.recorder.bundle.artifacts(),
            agent_state: &agent_state,
            readable: &readable,
            forbidden: &forbidden,
            private_tmp: &self.recorder.bundle.private_tmp(),
            private_home: &self.private_home(),
            env: &self.env,
        };
        let sandbox = Sandbox::new(self.settings.workspace.as_ref().unwrap_or(&Workspace::default()), &grants)?;
        if sandbox.protection() == Protection::Unavailable && self.tree.is_none() {
            let text = "this system has no Landlock, so nothing stops agents from writing outside their folder";
            self.recorder.record(Event::Note { text: text.into(), warning: true })?;
        }
        sandboxes.insert(name.to_owned(), sandbox.clone());
        Ok(sandbox)
    }

    fn private_home(&self) -> PathBuf {
        self.recorder.bundle.dir.join("home")
    }

    /// From now on the run's sandboxed steps can make new folders in HOME, as one of them has tried to.
    pub(super) fn open_private_home(&self, step: &str) -> Result<()> {
        let home = self.private_home();
        files::create_dir(&home)?;
        self.sandboxes.lock().clear();
        let text =
            format!("a tool needs a new folder in HOME, so from here on new names in ~ are made in {}", home.display());
        self.note(step, text, false)
    }

    /// The copy of its CLI's state for a sandboxed turn, unless the workspace lets steps write the person's own.
    pub(super) fn state_copy(&self, agent: &Agent, session: &Session) -> Result<Option<StateCopy>> {
        let mut writable = self.settings.workspace.iter().flat_map(|workspace| &workspace.writable);
        if agents::state_folder(agent.adapter, &self.env).is_none_or(|own| writable.any(|it| own.starts_with(it))) {
            return Ok(None);
        }
        let kept = self.session_folder()?.join(&session.key);
        agents::fetch_conversation(agent.adapter, &self.env, session, &kept)?;
        StateCopy::new(agent, &self.env, &self.copies_folder(), &kept)
    }

    /// The copies hold logins, so they are not in the bundle.
    fn copies_folder(&self) -> PathBuf {
        self.places.agent_copies().join(self.recorder.id())
    }
}
