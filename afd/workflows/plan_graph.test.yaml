green:
  input: rename the package
  results:
    plan: &sound
      handoff:
        summary: Rename the package
        graph: |
          version: 1
          workflow: short-name
          steps:
            - id: change
              why: Give the package its new name everywhere
              use: engineer
              agent: true
              writes: ["src/**", "tests/**"]
              prompt: "Carry out this request: {input}"
              gate: ./check-the-result.sh
            - id: prove
              why: Let the suite judge the change
              cmd: make test
              rerun: true
    approve: {answer: approve}
    execute: {changed_files: [src/lib.rs]}
  steps: [plan, approve, execute, adopt, commit]
  prompts:
    plan: [rename the package, "`engineer`"]
    approve: ["id: prove"]
  verdict: true

red, since a person says no:
  results:
    plan: *sound
    approve: {answer: reject}
  steps: [plan, approve]
  verdict: false

red, since the plan fails:
  results:
    plan: *sound
    approve: {answer: approve}
    execute: {changed_files: [src/lib.rs], child_fails: step prove failed}
  steps: [plan, approve, execute]
  verdict: false

repaired by a new plan:
  after: red, since the plan fails
  feedback: update the lock file too
  results:
    plan.2: *sound
    approve.2: {answer: approve}
  steps: [plan.2, approve.2, execute.2]
  prompts:
    plan.2: [update the lock file too, step prove failed]
  sessions: {plan.2: plan}
  verdict: true

a plan with an agent off the roster never reaches a person:
  results:
    plan:
      handoff:
        graph: "{version: 1, workflow: x, steps: [{id: a, why: Break out, use: root, prompt: hi, gate: make}]}"
  steps: [plan]
  verdict: false
