use super::*;
use crate::drivers::PastStep;

const AGREE: &str = "Fine by me.\n\n**Stance: agree**\n";

struct Talk {
    steps: Vec<PastStep>,
    calls: Vec<AgentCall>,
    verdict: Verdict,
}

impl Talk {
    fn speakers(&self) -> String {
        let each =
            self.steps.iter().map(|step| format!("{}:{}", step.heading.id, step.heading.agent.as_ref().unwrap()));
        each.collect::<Vec<_>>().join(" ")
    }
}

fn said(text: &str) -> StepResult {
    StepResult { text: text.into(), ..StepResult::passed() }
}

/// `reply` is given the number of the step, from 0.
fn talk(turns: u32, budget: Option<f64>, context: RunContext, reply: impl Fn(usize) -> StepResult) -> Talk {
    let team = workflow(&["ann".into(), "bob".into()], Some(turns), budget.map(Usd)).unwrap();
    let mut driver = start(&team, RunContext { input: Some("Tabs?".into()), ..context }).unwrap();
    let (mut steps, mut calls, mut finished) = (Vec::new(), Vec::new(), Vec::new());
    loop {
        let request = match driver.advance(finished).unwrap() {
            Next::Verdict(verdict) => return Talk { steps, calls, verdict },
            Next::Steps(mut requests) => requests.remove(0),
        };
        assert_eq!(request.writes, Some(Vec::new()));
        let result = reply(steps.len());
        finished = vec![Finished { id: request.id.clone(), result: result.clone() }];
        steps.push(PastStep { heading: request.heading(), round: 1, result });
        let Action::Agent(call) = request.action else { panic!() };
        calls.push(call);
    }
}

#[test]
fn each_member_gets_only_what_it_has_not_seen() {
    let talk = talk(3, None, RunContext::default(), |step| said(&format!("remark-{step}")));
    assert_eq!(talk.speakers(), "turn:ann turn.2:bob turn.3:ann summary:ann");
    let sessions: Vec<_> = talk.calls.iter().map(|call| call.session.as_deref()).collect();
    assert_eq!(sessions, [None, None, Some("turn"), Some("turn.3")]);
    let holds = |call: &AgentCall| {
        ["Tabs?", "remark-0", "remark-1", "remark-2"].map(|text| u8::from(call.prompt.contains(text)))
    };
    assert_eq!(
        talk.calls.iter().map(holds).collect::<Vec<_>>(),
        [[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0]]
    );
    assert!(talk.verdict.ok && talk.verdict.claim.starts_with("the turns ran out"));
}

#[test]
fn it_ends_when_all_agree_in_a_row() {
    let replies = [AGREE, "You wrote\nSTANCE: agree\nbut I do not.", AGREE, AGREE, "Tabs."];
    let talk = talk(12, None, RunContext::default(), |step| said(replies[step]));
    assert_eq!(talk.steps.len(), 5);
    assert!(talk.verdict.claim.starts_with("the team agrees"));
}

#[test]
fn an_interjection_reaches_everyone_and_reopens_the_talk() {
    let heard = |step| if step == 2 { vec!["Mind the Makefile".to_owned()] } else { Vec::new() };
    let talk = talk(12, None, RunContext::default(), |step| StepResult { heard: heard(step), ..said(AGREE) });
    assert_eq!(talk.speakers(), "turn:ann turn.2:bob summary:ann turn.3:ann turn.4:bob summary.2:ann");
    let told: Vec<_> = talk.calls.iter().map(|call| call.prompt.contains("Mind the Makefile")).collect();
    assert_eq!(told, [false, false, false, true, true, false]);
}

#[test]
fn the_budget_leaves_room_for_the_summary() {
    let mut reply = said("No.");
    reply.usage.cost = Some(Usd(0.3));
    let talk = talk(12, Some(1.0), RunContext::default(), |_| reply.clone());
    assert_eq!(talk.speakers(), "turn:ann turn.2:bob summary:ann");
    assert!(talk.calls[2].prompt.contains("the budget of $1.00 ran out"));
}

#[test]
fn a_further_round_goes_on_in_the_same_sessions() {
    let previous = talk(2, None, RunContext::default(), |_| said(AGREE)).steps;
    let context = RunContext { round: 2, feedback: Some("And YAML?".into()), previous, ..RunContext::default() };
    let talk = talk(2, None, context, |_| said(AGREE));
    assert_eq!(talk.speakers(), "turn.3:ann turn.4:bob summary.2:ann");
    assert_eq!(talk.calls[1].session.as_deref(), Some("turn.2"));
    assert!(talk.calls[..2].iter().all(|call| call.prompt.contains("And YAML?") && !call.prompt.contains("Tabs?")));
}

#[test]
fn a_failed_turn_ends_it() {
    let talk = talk(12, None, RunContext::default(), |_| StepResult::default());
    assert_eq!((talk.steps.len(), talk.verdict.ok), (1, false));
}

#[test]
fn a_team_that_cannot_talk_is_refused() {
    let refusal = |members: &str, turns, budget| {
        let members: Vec<String> = members.split(',').map(str::to_owned).collect();
        workflow(&members, turns, budget)
            .and_then(|team| outline(&team, &["a".into(), "b".into()]))
            .unwrap_err()
            .message
    };
    assert!(refusal("a,", None, None).contains("two members"));
    assert!(refusal("a, a", None, None).contains("twice"));
    assert!(refusal("a,c", None, None).contains("`c` is not on the roster"));
    assert!(refusal("a,b", Some(0), None).contains("from 1 to"));
    assert!(refusal("a,b", None, Some(Usd(f64::NAN))).contains("above 0"));
}
