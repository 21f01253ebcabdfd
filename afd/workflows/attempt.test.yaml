green:
  input: add a /health endpoint
  steps: [build, test, commit]
  prompts:
    build: [add a /health endpoint]
  verdict: true

repaired by the agent that was named:
  args: {agent: scout}
  results:
    test: {exit_code: 1}
  steps: [build, test, fix, test.2, commit]
  sessions: {fix: build}
  verdict: true

red:
  results:
    test: {exit_code: 1}
    test.2: {exit_code: 1}
    test.3: {exit_code: 1}
  verdict: false

no fix is paid for when the tests cannot start:
  results:
    test: {exit_code: 127, stderr: "bash: line 1: make: command not found"}
  steps: [build, test]
  verdict: false

revised:
  after: green
  feedback: call it /healthz
  sessions: {build.2: build}
  verdict: true
