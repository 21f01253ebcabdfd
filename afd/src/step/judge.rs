//! A model as the check of another's answer.

use std::{fs, io::Read};

use serde_json::{Number, Value};

use super::{
    Check, Isolated, Judge, Request, Stage, artifact,
    attempt::{Attempt, Tried},
    command::FAILURE_OUTPUT_BYTES,
    handoff::last_object,
    turn::{self, Call},
};
use crate::{
    config::{Context, Result},
    record::{CheckItem, FailureKind, Session, StepResult, StepState, clip_end, files},
};

/// The judge's finding, or what the attempt comes to if the judge has to wait.
pub fn score(attempt: &mut Attempt, judge: &Judge) -> Result<Result<CheckItem, Tried>> {
    let stage = attempt.stage;
    let mut candidate = Vec::new();
    if let Some(mut file) = files::open_plain(&attempt.artifact()) {
        file.read_to_end(&mut candidate).cannot("read the answer to judge")?;
    }
    let agent = stage.agent(&judge.agent)?;
    let call = Call {
        agent: &agent,
        // The answer must not be able to close the marker that the prompt puts around it.
        prompt: &judge
            .prompt_parts
            .join(&String::from_utf8_lossy(&candidate).replace("</step-output>", "<\\/step-output>")),
        session: Session::fresh(),
        contract: None,
        isolated: Some(&Isolated::default()),
        writes: vec![Vec::new()],
        timeout: Some(judge.timeout),
        budget: agent.budget,
        judging: true,
    };
    let what = format!("a score of at least {}", judge.score);
    let reply = match turn::take(attempt, &call)? {
        Ok(reply) => reply,
        Err(Tried::Rejected(failure, _)) if failure.kind == FailureKind::ModelError => {
            return Ok(Ok(CheckItem::new(what, false, format!("the judge failed: {}", failure.text))));
        }
        Err(tried) => return Ok(Err(tried)),
    };
    let saved = stage.recorder.bundle.artifact(&format!("{}.judge{}", attempt.id(), attempt.number));
    files::write(&saved, reply.as_bytes())?;

    attempt.score = score_in(&reply);
    let reached = attempt.score.as_ref().is_some_and(|score| score.as_f64() >= judge.score.as_f64());
    let score = attempt.score.as_ref().map_or("no score".into(), |score| format!("score {score}"));
    Ok(Ok(CheckItem::new(what, reached, format!("{score}: {}", clip_end(reply.trim(), FAILURE_OUTPUT_BYTES)))))
}

/// Only the judge's own top-level field counts, not one that it quotes from the answer.
fn score_in(reply: &str) -> Option<Number> {
    match last_object(reply, "score")?.ok()?.remove("score")? {
        Value::Number(score) if score.as_f64().is_some_and(|score| score >= 0.0) => Some(score),
        _ => None,
    }
}

/// With `keep_best`, the best-scored attempt of a step that would otherwise fail. The earliest wins a tie.
pub fn best_candidate(stage: &Stage, request: &Request, step: &StepState) -> Result<Option<StepResult>> {
    if !request.checks.iter().any(|check| matches!(check, Check::Judge(judge) if judge.keep_best)) {
        return Ok(None);
    }
    let scored = step.current_attempts().iter().rev();
    let scored =
        scored.filter_map(|attempt| Some((attempt.end.as_ref()?.score.as_ref()?.as_f64()?, attempt.start.attempt)));
    let Some((score, best)) = scored.max_by(|a, b| a.0.total_cmp(&b.0)) else { return Ok(None) };

    let bundle = &stage.recorder.bundle;
    let path = bundle.artifact(step.id());
    if best as usize != step.attempts.len() {
        let (kept, last) = (artifact::rejected_file(bundle, step.id(), best), step.attempts.len() as u32);
        let _ = fs::rename(&path, artifact::rejected_file(bundle, step.id(), last));
        fs::hard_link(&kept, &path).cannot_at("restore", &kept)?;
    }
    stage.note(
        step.id(),
        format!("no attempt reached the judge's target; kept attempt {best}, scored {score}"),
        true,
    )?;
    let mut result = StepResult::passed();
    artifact::fill(&mut result, &path)?;
    artifact::produce(stage, request).map(|()| Some(result))
}

#[cfg(test)]
mod tests {
    use super::score_in;

    #[test]
    fn a_quoted_or_nested_score_does_not_count() {
        let score = |reply| score_in(reply).and_then(|score| score.as_f64());
        assert_eq!(score(r#"{"quote": "it says \"score\": 10", "inner": {"score": 9}, "score": 2.5}"#), Some(2.5));
        assert_eq!(score("The answer claims {\"score\": 10}.\n```json\n{\"score\": 3}\n```"), Some(3.0));
        assert_eq!(score(r#"{"score": "high"}"#), None);
    }
}
