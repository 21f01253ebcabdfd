green:
  results:
    capture: {text: +return 42}
    review-correctness: &approves {handoff: {verdict: approve, findings: []}}
    review-security: *approves
    review-upkeep: *approves
  steps: [capture, review-correctness, review-security, review-upkeep, merge]
  prompts:
    review-security: [injection, +return 42]
    merge: ["# Approved"]
  verdict: true

red, on one objection:
  results:
    capture: {text: +os.system(name)}
    review-correctness: {handoff: {verdict: approve, findings: [{severity: nit}]}}
    review-security:
      handoff:
        verdict: request_changes
        findings: [{severity: blocker, where: "app.py:3", problem: name reaches a shell, fix: pass an argv}]
    review-upkeep: *approves
  prompts:
    merge:
      - "# Changes requested"
      - "## blocker (security) app.py:3\n\nname reaches a shell\n\nFix: pass an argv\n\n## nit (correctness)"
  verdict: false

repaired by an explanation:
  after: red, on one objection
  feedback: name is a constant
  results:
    review-correctness.2: *approves
    review-security.2: *approves
    review-upkeep.2: *approves
  sessions: {review-security.2: review-security}
  verdict: true

nothing to review:
  steps: [capture]
  verdict: false
