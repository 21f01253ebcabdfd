green:
  input: login fails on Mondays
  results:
    investigate: {reply: weekday() counts from 0.}
  steps: [investigate, fix, test, commit]
  prompts:
    investigate: [login fails on Mondays]
    fix: [login fails on Mondays, weekday() counts from 0.]
  verdict: true

repaired:
  results:
    test: {exit_code: 1, stdout: test_sunday FAILED}
  steps: [investigate, fix, test, repair, test.2, commit]
  prompts:
    repair: [test_sunday FAILED]
  sessions: {repair: fix}
  verdict: true

red:
  results:
    test: {exit_code: 1}
    test.2: {exit_code: 1}
    test.3: {exit_code: 1}
  steps: [investigate, fix, test, repair, test.2, repair.2, test.3]
  verdict: false

revised:
  after: repaired
  feedback: use an enum
  steps: [fix.2, test.3, commit.2]
  prompts:
    fix.2: [use an enum]
  sessions: {fix.2: repair}
  verdict: true
