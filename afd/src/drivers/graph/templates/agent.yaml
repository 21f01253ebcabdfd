# Have an agent answer a question about the files around it.
version: 1
workflow: example
use: scout
input: {required: true, description: The question}
steps:
  - id: survey
    why: Give the agent a map, so that it spends its turns on reading
    cmd: ls -p
    rerun: true

  - id: answer
    why: Settle the question from the files themselves
    agent: true
    writes: []
    prompt: |
      Answer this question from the files in the current folder. Change nothing.
      {input}
      The folder holds:
      {step.survey}
      End with a line that starts with "Sources:" and names the files that you read.
    # A failed gate asks again, and says what failed.
    gate: grep -q '^Sources:' "$RUN/answer.md"
