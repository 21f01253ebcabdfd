green:
  input: Is this design sound?
  args: {agent: scout}
  results:
    ask: {reply: It is.}
  steps: [ask]
  prompts:
    ask: ["Is this design sound?"]
  verdict: true

red, with no answer:
  input: Is this design sound?
  verdict: false

repaired by asking again:
  after: red, with no answer
  feedback: Please answer.
  results:
    ask.2: {reply: It is.}
  prompts:
    ask.2: [Please answer.]
  sessions: {ask.2: ask}
  verdict: true
