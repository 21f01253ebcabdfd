complete:
  input: "Saving a file named a:b crashes 2.1 on Windows"
  results:
    classify: {reply: '{"kind": "bug", "complete": true}'}
  steps: [classify]
  verdict: true

vague:
  input: It does not work
  results:
    classify: {reply: '{"kind": "bug", "complete": false}'}
  steps: [classify, reply]
  prompts:
    reply: [It does not work]
  verdict: true

not JSON:
  input: It does not work
  results:
    classify: {reply: Probably a bug.}
  verdict: false
