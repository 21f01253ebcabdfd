fixed:
  input: an empty cart costs NaN
  results:
    expose: {changed_files: [tests/test_cart.py]}
    before: {exit_code: 1, stdout: test_empty_cart FAILED}
  steps: [expose, before, fix, after, commit]
  prompts:
    fix: [test_empty_cart FAILED]
  sessions: {fix: expose}
  verdict: true

the test proves nothing:
  results:
    expose: {changed_files: [tests/test_cart.py]}
  steps: [expose, before]
  verdict: false

no test was written:
  steps: [expose]
  verdict: false
