//! Pushing a run's branch and opening a draft pull request, at a person's word.

use std::{fmt::Write, time::Duration};

use af_proto as proto;

use super::{Supervisor, decisions::wrong_state, review::adds_secret, workplace};
use crate::{
    config::{Error, Result},
    process::{self, Spec},
    record::{Event, clip},
};

impl Supervisor {
    pub fn pull_request(&self, request: &proto::PullRequestRequest) -> Result<proto::PullRequestReply> {
        let run = self.find(&request.run)?;
        if !run.status.has_passed() {
            return Err(wrong_state(&run, "proposed"));
        }
        self.refuse_rejected_below(&run)?;
        let review = self.review(run.id())?;
        let checkout = workplace::checkout(&run)?.filter(|_| !review.commits.is_empty());
        let Some((branch, top)) = checkout.and_then(|checkout| Some((checkout.branch?, checkout.repo.top))) else {
            return Err(Error::conflict(format!("run {} has no branch with commits to propose", run.id())));
        };
        let remote = request.remote.as_deref().unwrap_or("origin");
        let mut env = self.env_from(request.shell.as_ref());
        env.extend(
            [("GIT_TERMINAL_PROMPT", "0"), ("GH_PROMPT_DISABLED", "1")]
                .map(|(name, value)| (name.into(), value.into())),
        );
        let secrets = self.secrets(&env);
        // From the user's checkout, so that the hooks which run are the user's and not ones that an agent edited.
        let call = |argv: &[&str], stdin: &str| {
            let (stdin, timeout) = (secrets.mask(stdin).as_bytes().to_vec(), Some(Duration::from_secs(600)));
            let output = process::output(&Spec {
                stdin,
                timeout,
                secrets: secrets.clone(),
                ..Spec::new(argv, &top, env.clone())
            })?;
            if output.status.success() {
                return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned());
            }
            let said = clip(String::from_utf8_lossy(&output.stderr).trim(), 2000);
            Err(Error::system(format!("`{} {}` {}: {said}", argv[0], argv[1], output.status)))
        };
        // Each commit is read: a secret that a later one removed would still be published.
        let commits = review.commits.iter().map(|commit| commit.sha.as_str());
        let show = ["git", "show", "--no-ext-diff", "--no-textconv", "--no-color", "--text"].into_iter().chain(commits);
        let patches = process::output(&Spec::new(show, &top, env.clone()))?;
        if !patches.status.success() {
            return Err(Error::system(format!("cannot read the commits of {branch}: git {}", patches.status)));
        }
        if adds_secret(&patches.stdout, &self.blotter(run.id())) {
            return Err(Error::conflict(format!(
                "a commit on {branch} holds one of your secrets, so it is not pushed"
            ))
            .hint("rewrite the branch's commits without it first"));
        }
        call(&["gh", "--version"], "").map_err(|error| error.hint("install GitHub's `gh`, and run `gh auth login`"))?;
        call(&["git", "push", "--", remote, &format!("refs/heads/{branch}:refs/heads/{branch}")], "")?;

        let title = if run.origin.title.is_empty() { &review.commits[0].subject } else { &run.origin.title };
        let (title, head) = (format!("--title={title}"), format!("--head={branch}"));
        let base = request.base.as_ref().or(run.origin.base_branch.as_ref()).map(|base| format!("--base={base}"));
        let argv = ["gh", "pr", "create", "--draft", &head, &title, "--body-file=-"].into_iter().chain(base.as_deref());
        let plan = review.steps.iter().find(|step| step.id == "plan").and_then(|step| {
            let file =
                proto::ReadFileRequest { run: run.id().into(), path: step.artifact.clone(), offset: 0, limit: 20_000 };
            Some(String::from_utf8_lossy(&self.read_file(&file).ok()?.data).into_owned())
        });
        let printed = call(&argv.collect::<Vec<_>>(), &body(&review, plan.as_deref()))?;
        let url = printed.lines().next_back().unwrap_or_default().to_owned();
        let note = Event::Note { text: format!("a person opened the pull request {url}"), warning: false };
        super::log(run.id(), self.amend(run.id(), |recorder| recorder.record(note)).map(drop));
        Ok(proto::PullRequestReply { run: run.origin.id, url, branch })
    }
}

fn body(review: &proto::ReviewReply, plan: Option<&str>) -> String {
    let run = review.run.clone().unwrap_or_default();
    let mut steps = String::new();
    for step in review.steps.iter().filter(|step| !step.invalidated) {
        let exit = step.exit_code.map(|code| format!(", exit {code}")).unwrap_or_default();
        let stale = if review.stale_steps.contains(&step.id) { ", STALE: the tree has changed since" } else { "" };
        let _ = writeln!(steps, "{} ({}{exit}{stale}): {}", step.id, step.status, step.why);
        step.summary.lines().for_each(|line| _ = writeln!(steps, "    {line}"));
        for check in step.attempts.last().into_iter().flat_map(|attempt| &attempt.checks) {
            let _ = writeln!(steps, "    check {}: {}", check.name, check.verdict.replace('_', " "));
        }
    }
    let cost = match run.usage.and_then(|usage| usage.cost_usd) {
        Some(cost) => format!("{}{}", if run.cost_partial { "at least " } else { "" }, crate::config::Usd(cost)),
        None => "unknown".into(),
    };
    let plan = plan.map(|plan| format!("## Plan\n\n{}\n", fenced(plan))).unwrap_or_default();
    let steps = fenced(&clip(&format!("{steps}\nVerdict: {}", run.reason), 30_000));
    let below = review.builds_on.as_ref().map(|id| format!(" It builds on run `{id}`, whose steps are not listed."));
    let below = below.unwrap_or_default();
    format!("Made by agentflows run `{}`.{below}\n\n{plan}## Steps and checks\n\n{steps}\n## Cost\n\n{cost}\n", run.id)
}

/// In a fence that it cannot close, an agent's text mentions nobody, closes no issue and loads no image.
fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{}\n{fence}\n", text.trim_end())
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_cannot_close_its_fence() {
        assert_eq!(super::fenced("a\n````\n@all"), "`````text\na\n````\n@all\n`````\n");
    }
}
