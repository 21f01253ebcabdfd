green:
  input: main..topic
  results:
    capture: {text: +return 42}
    review: {handoff: {verdict: approve, findings: [{severity: nit}]}}
  steps: [capture, review]
  prompts:
    capture: [main..topic]
    review: [+return 42]
  verdict: true

red:
  results:
    capture: {text: +return 41}
    review: {handoff: {verdict: request_changes, findings: [{severity: major, problem: off by one}]}}
  verdict: false

repaired by an explanation:
  after: red
  feedback: 41 is what the spec asks for
  results:
    review.2: {handoff: {verdict: approve, findings: []}}
  steps: [review.2]
  prompts:
    review.2: [41 is what the spec asks for]
  sessions: {review.2: review}
  verdict: true

nothing to review:
  steps: [capture]
  verdict: false
