//! A conversation among several agents. They speak in turn until they agree, or the turns or the budget are spent.

use std::{collections::HashMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Driver, Finished, Next, Node, Outline, RunContext, Verdict,
    ids::{Ids, name_of},
    quote::untrusted,
    script,
};
use crate::{
    config::{Context, Error, Result, Usd, limits},
    record::{StepKind, StepResult, Workflow, WorkflowKind},
    step::{Action, AgentCall, AgentRef, DriverChecks, NoChecks, Request},
};

const USUAL_TURNS: u32 = 12;
/// The name of the step whose reply is the team's answer.
const SUMMARY: &str = "summary";

#[derive(Serialize, Deserialize)]
struct Team {
    members: Vec<String>,
    turns: u32,
    budget_usd: Option<Usd>,
}

/// The question is the run's input. `budget_usd` ends the talk and is no cap on the run, which would park it.
pub fn workflow(members: &[String], turns: Option<u32>, budget_usd: Option<Usd>) -> Result<Workflow> {
    let members: Vec<String> =
        members.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect();
    if members.len() < 2 {
        return Err(Error::invalid("a team needs at least two members").hint("for one agent, use `afctl ask`"));
    }
    if let Some((_, name)) = members.iter().enumerate().find(|(place, name)| members[..*place].contains(name)) {
        return Err(Error::invalid(format!("`{name}` is on the team twice"))
            .hint("define a second agent in config.yaml to have two of a kind"));
    }
    let turns = turns.unwrap_or(USUAL_TURNS);
    if !(1..=limits::TEAM_TURNS).contains(&turns) {
        return Err(Error::invalid(format!("a team takes from 1 to {} turns", limits::TEAM_TURNS)));
    }
    if budget_usd.is_some_and(|Usd(usd)| !(usd > 0.0 && usd.is_finite())) {
        return Err(Error::invalid("a team's budget must be above 0"));
    }
    let team = Team { members, turns, budget_usd };
    let text = serde_json::to_string_pretty(&team).cannot("describe the team")?;
    Ok(Workflow::single("team", WorkflowKind::Team, "team.json", text))
}

fn read(workflow: &Workflow) -> Result<Team> {
    let team: Team = serde_json::from_str(workflow.text()).cannot("read team.json")?;
    if team.members.is_empty() { Err(Error::damaged("team.json has no members")) } else { Ok(team) }
}

pub(super) fn outline(workflow: &Workflow, roster: &[String]) -> Result<Outline> {
    let team = read(workflow)?;
    team.members.iter().try_for_each(|member| script::on_roster(member, roster))?;
    let node = |id: &str, agent: &String| Node {
        id: id.to_owned(),
        kind: StepKind::Agent.to_string(),
        agent: Some(agent.clone()),
        ..Node::default()
    };
    Ok(Outline {
        description: format!("A conversation among {}", team.members.join(", ")),
        needs_input: true,
        nodes: team
            .members
            .iter()
            .map(|member| node(member, member))
            .chain([node(SUMMARY, &team.members[0])])
            .collect(),
        agents: team.members,
        ..Outline::default()
    })
}

pub(super) fn start(workflow: &Workflow, context: RunContext) -> Result<Box<dyn Driver>> {
    let mut talk = Conversation {
        team: read(workflow)?,
        question: context.input.unwrap_or_default(),
        ids: Ids::after(&context.previous),
        transcript: Vec::new(),
        sessions: HashMap::new(),
        speaking: None,
        last_step: None,
        progress: Progress::default(),
    };
    for past in context.previous.iter().filter(|past| past.result.is_passed()) {
        talk.hear(&past.heading.id, past.heading.agent.as_deref().unwrap_or_default(), &past.result);
    }
    // A further round has the whole allowance again.
    talk.progress = Progress::default();
    talk.transcript.extend(context.feedback.map(|text| Remark { speaker: None, text }));
    Ok(Box::new(talk))
}

struct Remark {
    /// `None` is the person.
    speaker: Option<String>,
    text: String,
}

/// Where a member's session stands.
struct Session {
    step: String,
    /// How much of the transcript it holds.
    seen: usize,
}

#[derive(Default)]
struct Progress {
    turns: u32,
    /// The latest turns that all agreed.
    agreeing: usize,
    spent: Usd,
    dearest_turn: Usd,
    is_summed_up: bool,
}

struct Conversation {
    team: Team,
    question: String,
    ids: Ids,
    transcript: Vec<Remark>,
    sessions: HashMap<String, Session>,
    speaking: Option<String>,
    last_step: Option<String>,
    progress: Progress,
}

impl Driver for Conversation {
    fn advance(&mut self, finished: Vec<Finished>) -> Result<Next> {
        for Finished { id, result } in finished {
            if !result.is_passed() {
                return Ok(Next::Verdict(Verdict::failed_step()));
            }
            let speaker = self.speaking.take().unwrap_or_default();
            self.hear(&id, &speaker, &result);
            self.last_step = Some(id);
        }
        let Some(ending) = self.ending() else {
            let (turn, turns) = (self.progress.turns + 1, self.team.turns);
            let speaker = self.team.members[self.progress.turns as usize % self.team.members.len()].clone();
            let why = format!("Turn {turn} of at most {turns}");
            return Ok(self.give_floor(
                speaker,
                "turn",
                why,
                &format!("This is turn {turn} of at most {turns}. {TURN}"),
            ));
        };
        if self.progress.is_summed_up {
            return Ok(Next::Verdict(Verdict { ok: true, claim: format!("{ending}, and the talk is summed up") }));
        }
        let (chair, why) = (self.team.members[0].clone(), "Record what was agreed and what was not".to_owned());
        Ok(self.give_floor(chair, SUMMARY, why, &format!("The conversation is over: {ending}. {CLOSING}")))
    }

    fn checks(&self) -> Arc<dyn DriverChecks> {
        Arc::new(NoChecks)
    }
}

const TURN: &str = "Add what the others have missed, challenge what you think is wrong, and give your evidence. Be \
    brief, and repeat nothing. End with the line `STANCE: agree` if you accept the answer that is on the table and have \
    nothing to change, or else with `STANCE: open`. Do not agree just to finish.";

const CLOSING: &str = "Write the closing summary for the person, who will read nothing else. Give the answer, with its \
    reasons. Then give each disagreement that is left, with who holds which view and why, as fairly as if it were your \
    own; do not smooth one over. End with what nobody could check.";

impl Conversation {
    fn hear(&mut self, step: &str, speaker: &str, result: &StepResult) {
        let progress = &mut self.progress;
        let cost = result.usage.cost.unwrap_or_default();
        progress.spent = progress.spent + cost;
        progress.dearest_turn = Usd(progress.dearest_turn.0.max(cost.0));
        progress.is_summed_up = name_of(step) == SUMMARY;
        if !progress.is_summed_up {
            progress.turns += 1;
            progress.agreeing = if agrees(&result.text) { progress.agreeing + 1 } else { 0 };
        }
        self.transcript.push(Remark { speaker: Some(speaker.to_owned()), text: result.text.clone() });
        self.sessions.insert(speaker.to_owned(), Session { step: step.to_owned(), seen: self.transcript.len() });
        // Nobody has agreed to what the person has just said.
        for text in &result.heard {
            self.transcript.push(Remark { speaker: None, text: text.clone() });
            (progress.agreeing, progress.is_summed_up) = (0, false);
        }
    }

    /// Why no further turn is taken, if that is so.
    fn ending(&self) -> Option<String> {
        let Progress { turns, agreeing, spent, dearest_turn, .. } = self.progress;
        // There must be room for the turn and for the summary after it.
        let is_spent = |budget: &Usd| spent + dearest_turn + dearest_turn > *budget;
        if agreeing >= self.team.members.len() {
            Some("the team agrees".to_owned())
        } else if turns >= self.team.turns {
            Some("the turns ran out before the team agreed".to_owned())
        } else {
            self.team
                .budget_usd
                .filter(is_spent)
                .map(|budget| format!("the budget of {budget} ran out before the team agreed"))
        }
    }

    fn give_floor(&mut self, speaker: String, name: &str, why: String, task: &str) -> Next {
        let session = self.sessions.get(&speaker);
        let opening = session.is_none().then(|| {
            let (members, question) = (self.team.members.join(", "), &self.question);
            format!(
                "You are `{speaker}`, in a conversation among {members}. You speak in turn, to find the best answer to a \
                 person's question. Read whatever you need, and change no file.\n\n## The question\n\n{question}"
            )
        });
        let unseen =
            self.transcript[session.map_or(0, |session| session.seen)..].iter().map(|remark| match &remark.speaker {
                Some(other) => format!("## {other}\n\n{}", untrusted(&format!("what {other} said"), &remark.text)),
                None => format!("## The person who asked\n\n{}", remark.text),
            });
        let parts: Vec<String> = opening.into_iter().chain(unseen).chain([format!("## Now you\n\n{task}")]).collect();
        let call = AgentCall {
            session: session.map(|session| session.step.clone()),
            ..AgentCall::new(AgentRef::named(&speaker), parts.join("\n\n"))
        };
        self.speaking = Some(speaker);
        Next::Steps(vec![Request {
            needs: self.last_step.iter().cloned().collect(),
            writes: Some(Vec::new()),
            ..Request::new(self.ids.next(name), why, Action::Agent(call))
        }])
    }
}

/// Only the last line counts, so that quoting another member's stance is not taking it. Markdown around it is fine.
fn agrees(reply: &str) -> bool {
    let words = |line: &str| line.chars().filter(|c| c.is_alphanumeric()).collect::<String>().to_lowercase();
    reply.lines().rev().map(words).find(|line| !line.is_empty()).is_some_and(|line| line == "stanceagree")
}

#[cfg(test)]
mod tests;
