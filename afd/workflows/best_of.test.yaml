green:
  input: add a /health endpoint
  args: {models: "opus, sonnet"}
  results:
    attempt-1: &sound {changed_files: [app.py], handoff: {summary: Added a route}}
    attempt-2: {changed_files: [app.py], handoff: {summary: Added /health}}
    diff-attempt-2: {stdout: +def health()}
    judge: {handoff: {winner: attempt-2}}
  steps: [attempt-1, attempt-2, diff-attempt-1, diff-attempt-2, judge, adopt, test, commit]
  prompts:
    attempt-2: [add a /health endpoint, agent=engineer, sonnet]
    judge: [+def health()]
    adopt: [attempt-2]
    commit: [Added /health]
  verdict: true

only what passes the tests is judged:
  args: {agents: "engineer,scout,architect"}
  results:
    attempt-1: {changed_files: [app.py], child_fails: the test suite is red}
    attempt-3: *sound
    judge: {handoff: {winner: attempt-3}}
  steps: [attempt-1, attempt-2, attempt-3, diff-attempt-3, judge, adopt, test, commit]
  verdict: true

red, with no sound attempt:
  results:
    attempt-1: {child_fails: the test suite is red}
    attempt-2: {child_fails: the test suite is red}
  steps: [attempt-1, attempt-2]
  verdict: false

red, with none fit to merge:
  results:
    attempt-1: *sound
    judge: {handoff: {winner: none}}
  steps: [attempt-1, attempt-2, diff-attempt-1, judge]
  verdict: false

repaired by a second contest:
  after: red, with no sound attempt
  feedback: the fixtures are in tests/data
  results:
    attempt-1.2: *sound
    judge: {handoff: {winner: attempt-1}}
  prompts:
    attempt-1.2: [the fixtures are in tests/data]
    adopt: [attempt-1.2]
  verdict: true

revised:
  after: green
  feedback: call it /healthz
  steps: [revise, test.2, commit.2]
  prompts:
    revise: [add a /health endpoint, call it /healthz]
  verdict: true
