# Sorts a report, and drafts a reply if it lacks what is needed:  afctl batch examples/triage --inputs reports.jsonl
version: 1
workflow: triage
input: {required: true, description: The text of a user's report}
steps:
  - id: classify
    why: Decide who should see the report
    use: scout
    prompt: |
      Classify this report. Reply with one JSON object and nothing else: "kind" is "bug", "feature" or "question", and
      "complete" says whether someone could act on it without asking for more.

      {input}
    schema:
      kind: {type: string, enum: [bug, feature, question]}
      complete: boolean
    gate: grep -q '"kind"' "$OUT"

  - id: reply
    why: Ask for what is missing while the reporter still remembers
    use: scout
    when: {op: equals, path: /complete, value: false}
    prompt: |
      Draft a short, kind reply to this report that asks for exactly what is missing.

      {input}
    gate: grep -q '?' "$OUT"
