//! A new run that takes over another's steps up to a point.

use std::{
    collections::HashSet,
    fs,
    io::{self, Write},
    path::Path,
    sync::Arc,
};

use af_proto as proto;

use super::{
    Supervisor,
    intake::{Birth, new_id},
    prepare::Prepared,
    request::RunRequest,
    review::find_step,
};
use crate::{
    config::{Context, Error, Isolation, Result},
    record::{Bundle, Event, Fork, Frozen, State, StepStatus, WorkflowKind, files},
    step::{SETUP_STEP, replay},
};

impl Supervisor {
    pub fn fork(self: &Arc<Self>, asked: &proto::ForkRequest) -> Result<proto::Run> {
        let source = self.bundle(self.find(&asked.run)?.id());
        let mut frozen = source.frozen()?;
        let (mut state, _) = source.fold(|_, _| Ok(()))?;
        let standing = state.steps.values().filter(|step| !step.invalidated && step.id() != SETUP_STEP);
        let from = find_step(&state.run, standing, &asked.from)?.clone();
        if frozen.workflow.kind == WorkflowKind::Batch {
            return Err(
                Error::conflict("a batch cannot be forked").hint("resume it, or fork the run of one of its items")
            );
        }
        if asked.edited {
            frozen = self.as_it_is_now(&frozen)?;
        }
        if let Some(workspace) = &mut frozen.settings.workspace {
            workspace.isolation = Isolation::Worktree;
        }
        state.run.rounds.truncate(from.round as usize);
        let (kept, tree) = kept_steps(&state, from.id());

        let origin = &state.run.origin;
        let request = RunRequest {
            workflow: origin.workflow.clone(),
            input: frozen.input.clone(),
            cwd: origin.cwd.clone(),
            args: origin.args.clone(),
            model: asked.model.clone().or(origin.model.clone()),
            // A cached answer would be the very one that the fork is meant to do again.
            no_cache: true,
            ..RunRequest::default()
        };
        let Frozen { workflow, settings, .. } = frozen;
        let mut prepared = Prepared::new(&request, workflow, settings)?;
        prepared.origin.base = state.run.place.as_ref().map(|place| place.base.clone()).or(origin.base.clone());
        (prepared.origin.base_branch, prepared.origin.budget) = (origin.base_branch.clone(), origin.budget);
        prepared.origin.fork = Some(Fork { run: source.id().to_owned(), step: from.id().to_owned() });

        let id = new_id();
        let mut history = history(&source, &id, &kept, from.round)?;
        history.push((None, Event::StepsInvalidated { steps: Vec::new(), tree }));
        let dropped = state.steps.keys().filter(|step| !kept.contains(*step)).collect::<Vec<_>>();
        copy_files(&source, &self.staged(&id), &dropped).inspect_err(|_| drop(files::remove(&self.staged(&id).dir)))?;
        let run = self.create(prepared, Birth { id: &id, request: &request, shell: asked.shell.as_ref(), history })?;
        Ok(self.view(&run))
    }
}

/// The steps that stand without `from`, and the tree as it was before it.
fn kept_steps(state: &State, from: &str) -> (HashSet<String>, Option<String>) {
    let round = state.run.round();
    let (fallen, tree) = replay::fallout(state, &[from.to_owned()]);
    let fallen: HashSet<String> = fallen.into_iter().collect();
    let standing =
        state.steps.values().filter(|step| !step.invalidated && step.id() != SETUP_STEP && !fallen.contains(step.id()));
    let kept: Vec<_> = standing
        .filter(|step| step.round < round || (step.round == round && step.status == StepStatus::Passed))
        .collect();
    // A step that never started has no tree of its own; the last one to finish left the tree that it would have had.
    let latest = kept.iter().filter(|step| step.tree_after.is_some()).max_by_key(|step| step.ended);
    (kept.iter().map(|step| step.id().to_owned()).collect(), tree.or_else(|| latest?.tree_after.clone()))
}

/// The source's events for the kept steps, without what they cost and without their sessions.
fn history(source: &Bundle, id: &str, kept: &HashSet<String>, round: u32) -> Result<Vec<(Option<String>, Event)>> {
    let mut history = Vec::new();
    source.fold(|line, state| {
        let wanted = match (&line.entry.event, &line.entry.step) {
            (
                Event::UsageReported { .. } | Event::SessionChanged { .. } | Event::Silence { .. } | Event::Note { .. },
                _,
            ) => false,
            (Event::RoundOpened { .. }, _) => state.run.round() <= round,
            (Event::StepsInvalidated { .. }, _) => true,
            (_, step) => step.as_ref().is_some_and(|step| kept.contains(step)),
        };
        if wanted {
            // Results that name the source's folders must name the fork's, as they would had they run there.
            let line = serde_json::from_str::<crate::record::Entry>(&line.text.replace(source.id(), id));
            let mut entry = line.cannot("copy an event")?;
            if let Event::StepStarted(start) = &mut entry.event {
                start.reused = true;
            }
            history.push((entry.step, entry.event));
        }
        Ok(())
    })?;
    Ok(history)
}

/// Copies the artifacts and the attempts' files, other than those of the `dropped` steps.
fn copy_files(source: &Bundle, fork: &Bundle, dropped: &[&String]) -> Result<()> {
    let dropped: HashSet<&str> = dropped.iter().map(|id| id.as_str()).collect();
    let is_dropped = |name: &Path| {
        let stem = name.file_stem().map(Path::new);
        [Some(name), stem].into_iter().flatten().any(|name| name.to_str().is_some_and(|name| dropped.contains(name)))
    };
    for folder in [source.artifacts(), source.attempts()] {
        let entries = walkdir::WalkDir::new(&folder).min_depth(1).into_iter();
        for entry in
            entries.filter_entry(|entry| entry.depth() > 1 || !is_dropped(Path::new(entry.file_name()))).flatten()
        {
            let (Some(mut file), Ok(name)) = (files::open_plain(entry.path()), entry.path().strip_prefix(&source.dir))
            else {
                continue;
            };
            let mut copy = files::create(&fork.dir.join(name))?;
            let mode = file.metadata().map(|file| file.permissions());
            // These are retold to the fork's agents, which must not be sent to the source's folders.
            let is_retold = folder == source.attempts()
                && name.extension().is_some_and(|ending| ending == "md")
                && entry.depth() == 2;
            let copied = if is_retold {
                io::read_to_string(file)
                    .and_then(|text| copy.write_all(text.replace(source.id(), fork.id()).as_bytes()))
            } else {
                io::copy(&mut file, &mut copy).and_then(|_| fs::File::set_permissions(&copy, mode?))
            };
            copied.and_then(|()| copy.sync_data()).cannot_at("copy", entry.path())?;
        }
    }
    Ok(())
}
