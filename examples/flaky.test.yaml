steady:
  args: {times: 2}
  steps: [test, test.2]
  verdict: true

flaky:
  args: {times: 3}
  results:
    test.2: {exit_code: 1, stdout: timed out waiting for port}
  steps: [test, test.2, test.3, explain]
  prompts:
    explain: [failed 1 times out of 3, timed out waiting for port]
  verdict: false

plainly broken:
  args: {times: 1}
  results:
    test: {exit_code: 1}
  steps: [test]
  verdict: false
