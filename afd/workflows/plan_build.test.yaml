green:
  input: add a /health endpoint
  results:
    plan: {reply: Add the route to app.py.}
    build: {handoff: {summary: Added /health}}
  steps: [plan, build, test, commit]
  prompts:
    plan: [add a /health endpoint]
    build: [add a /health endpoint, Add the route to app.py., make test]
    commit: [Added /health]
  verdict: true

repaired:
  results:
    test: {exit_code: 1, stdout: test_health FAILED, stderr: 1 error}
    fix: {handoff: {commit_message: Add a health check}}
  steps: [plan, build, test, fix, test.2, commit]
  prompts:
    fix: [test_health FAILED, 1 error]
    commit: [Add a health check]
  sessions: {fix: build}
  verdict: true

red:
  results:
    test: {exit_code: 1}
    test.2: {exit_code: 1}
    test.3: {exit_code: 1, stdout: still failing}
  steps: [plan, build, test, fix, test.2, fix.2, test.3]
  verdict: false

revised:
  after: green
  feedback: call it /healthz
  steps: [build.2, test.2, commit.2]
  prompts:
    build.2: [call it /healthz]
  sessions: {build.2: build}
  verdict: true

resumed after a red suite:
  after: red
  feedback: the test suite does not pass
  steps: [build.2, test.4, commit]
  prompts:
    build.2: [still failing]
  sessions: {build.2: fix.2}
  verdict: true

the architect gives up:
  results:
    plan: {handoff: {status: failed}}
  steps: [plan]
  verdict: false
