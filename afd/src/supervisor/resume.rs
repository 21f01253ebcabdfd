//! Going on with a run at a person's word, and what to do if its workflow has changed meanwhile.

use af_proto as proto;
use similar::TextDiff;

use super::{Supervisor, decisions::wrong_state, prepare, refusals, request};
use crate::{
    config::{Budget, Error, Result, Workspace},
    drivers,
    record::{Event, Frozen, RunState, State, Status, Wait, WorkflowKind, clip},
};

#[derive(Default)]
pub struct Resume<'a> {
    pub force_drift: bool,
    pub frozen: bool,
    pub budget: Budget,
    pub shell: Option<&'a proto::Shell>,
}

impl Supervisor {
    pub fn resume(&self, request: &proto::ResumeRequest) -> Result<proto::RunList> {
        let (force_drift, frozen, shell) = (request.force_drift, request.frozen, request.shell.as_ref());
        if force_drift && frozen {
            return Err(Error::invalid(
                "`--force-drift` takes the changed workflow and `--frozen` keeps the old one; pick one",
            ));
        }
        let resume = Resume { force_drift, frozen, budget: request::budget(request.budget)?, shell };
        let runs = if request.all {
            self.resume_all(resume)?
        } else {
            vec![self.resume_one(self.find(&request.run)?.id(), &resume)?]
        };
        Ok(proto::RunList { runs: runs.iter().map(|run| self.view(run)).collect(), ..Default::default() })
    }

    /// Releases every run that waits for an account or for the day's budget.
    fn resume_all(&self, resume: Resume) -> Result<Vec<RunState>> {
        // The runs that ask go last: releasing one lifts its hold, and the others would go on with their old environment.
        let turn = |run: &RunState| match run.wait {
            Some(Wait::Account { .. } | Wait::Quota { .. } | Wait::Budget { until: Some(_) }) => Some(0),
            Some(Wait::Login { .. }) => Some(1),
            _ => None,
        };
        let mut held: Vec<RunState> =
            self.table.lock().waiting.values().filter(|run| turn(run).is_some()).cloned().collect();
        held.sort_by_key(turn);
        // These runs were only held up, so like any that go on by themselves they keep their frozen workflow.
        let resume = Resume { frozen: !resume.force_drift, ..resume };
        self.table.lock().pauses += 1;
        let released: Vec<Result<RunState>> = held.iter().map(|run| self.resume_one(run.id(), &resume)).collect();
        let mut table = self.table.lock();
        table.pauses -= 1;
        self.stir(&mut table);
        released.into_iter().collect()
    }

    pub(super) fn resume_one(&self, id: &str, resume: &Resume) -> Result<RunState> {
        let (run, ()) = self.amend(id, |recorder| {
            let state = recorder.state().clone();
            let run = &state.run;
            match (run.status, &run.wait) {
                (_, Some(Wait::Question)) => return Err(wrong_state(run, "resumed")),
                (Status::Failed | Status::Killed, _) | (_, Some(_)) => {}
                // It has been released already, by the resume of another run on its account.
                (Status::Queued, None) if run.started.is_some() => {}
                _ => return Err(wrong_state(run, "resumed")),
            }
            let frozen = recorder.bundle.frozen()?;
            let changed = if resume.frozen { None } else { self.drift(&state, &frozen)? };
            if let Some((_, difference)) = changed.as_ref().filter(|_| !resume.force_drift) {
                let message =
                    format!("the workflow or its settings have changed since run {id} froze them:\n{difference}");
                return Err(
                    Error::conflict(message).hint("`--force-drift` takes the new ones, and `--frozen` keeps the old")
                );
            }
            self.take_up_again(recorder, run, resume.shell)?;
            if resume.frozen {
                self.follow_billing(recorder, run)?;
            }
            let is_rewritten = changed.as_ref().is_some_and(|(now, _)| now.workflow.files != frozen.workflow.files);
            if resume.force_drift {
                recorder
                    .refreeze(&Frozen { revision: frozen.revision + 1, ..changed.map_or(frozen, |(now, _)| now) })?;
                recorder.record(Event::Note {
                    text: "a person forced the workflow as it is now on the run".into(),
                    warning: false,
                })?;
            }
            if let Some(Wait::Login { account } | Wait::Account { account } | Wait::Quota { account, .. }) = &run.wait {
                self.table.lock().holds.lift(account);
            }
            // Replay alone would come to the same red verdict. A changed workflow may come to another.
            if run.red_verdict && !is_rewritten {
                recorder.record(Event::RoundOpened {
                    feedback: format!("The last round failed. Its verdict was {}", run.reason),
                })?;
            }
            recorder.record(Event::RunResumed { budget: resume.budget })
        })?;
        self.wake_ancestors(&run);
        Ok(run)
    }

    /// The workflow and settings as the user's files have them now.
    pub(super) fn as_it_is_now(&self, frozen: &Frozen) -> Result<Frozen> {
        let config = self.config.current()?;
        let workflow = drivers::reload(&frozen.workflow)
            .map_err(|error| error.hint("`--frozen` goes on with the run's own copy"))?;
        let workspace = frozen.settings.workspace.as_ref().map(|then| {
            let now = config.workspace(&prepare::name_of(then, &config), None)?;
            // The run's tree is made, so where and how it was made cannot change.
            Ok::<_, Error>(Workspace {
                name: then.name.clone(),
                path: then.path.clone(),
                isolation: then.isolation,
                ..now
            })
        });
        let workspace = workspace.transpose()?;
        let outline = drivers::outline(&workflow, &prepare::roster(&config, workspace.as_ref()))?;
        refusals::check(&workflow, &outline, workspace.as_ref(), false)?;
        let settings = prepare::settings(&config, workspace, &workflow, &outline)?;
        Ok(Frozen { workflow, settings, ..frozen.clone() })
    }

    /// What the run would freeze today, and how that differs, if it does in anything that the run uses.
    fn drift(&self, state: &State, then: &Frozen) -> Result<Option<(Frozen, String)>> {
        let now = self.as_it_is_now(then)?;
        let roster: Vec<String> = then.settings.agents.keys().cloned().collect();
        let mut used = if then.workflow.kind == WorkflowKind::Batch {
            roster
        } else {
            drivers::outline(&then.workflow, &roster)?.agents
        };
        used.extend(state.steps.values().filter_map(|step| step.heading.agent.clone()));
        let texts = |frozen: &Frozen| {
            let mut settings = frozen.settings.clone();
            settings.agents.retain(|name, _| used.contains(name));
            if let Some(workspace) = &mut settings.workspace {
                (workspace.max_runs, workspace.max_unreviewed, workspace.base) = (None, None, None);
            }
            let mut texts = frozen.workflow.files.clone();
            texts.insert("(settings)".into(), serde_json::to_string_pretty(&settings).unwrap_or_default() + "\n");
            texts
        };
        let (old, new) = (texts(then), texts(&now));
        let mut difference = String::new();
        for name in old.keys().chain(new.keys().filter(|name| !old.contains_key(*name))) {
            let [old, new] = [&old, &new].map(|texts| texts.get(name).map_or("", String::as_str));
            let diff = TextDiff::from_lines(old, new);
            difference += &diff.unified_diff().context_radius(2).header(&format!("frozen/{name}"), name).to_string();
        }
        Ok((!difference.is_empty()).then(|| (now, clip(difference.trim_end(), 4000))))
    }
}
