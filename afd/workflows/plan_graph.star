"""Have the architect write a steps.yaml for the task, and run it once a person has approved it."""

load("@builtin/lib/chain.star", "last_step", "request")

AGENTS = ["architect"]
TEST = False  # the plan uses the test command if there is one

FORMAT = """```yaml
version: 1
workflow: short-name
steps:
  - id: change
    why: One line of intent, which does not restate the id
    use: engineer
    agent: true
    writes: ["src/**", "tests/**"]
    prompt: |
      All that this agent needs to know. It sees nothing of our conversation.
    gate: ./check-the-result.sh
  - id: prove
    why: Let the suite judge the change
    cmd: make test
    rerun: true
```

- A step has either `cmd`, which runs in bash in the repository, or `prompt`. Use `cmd` wherever no judgement is needed.
- Every `prompt` step has `use`, `agent: true` and a `gate`. The gate is a shell command that exits 0 only if the work \
is really there; after a failure the agent gets its output and one more try. `true`, or a test that `$OUT` is not \
empty, is refused.
- `writes` narrows what a step may change, and `[]` makes it read-only. It cannot widen what an agent is allowed.
- A step follows the one above it, unless `needs: [ids]` names earlier steps. Steps that do not depend on each other \
run side by side.
- In a prompt, `{step.ID}` is an earlier step's output and `{input}` is the request. A command reads them from the \
files `"$RUN/ID.md"` and `"$INPUT"`.
- Do not set `cwd` or `model`. Do not commit, push or deploy: the changes are committed for review at the end."""

def workflow(run):
    earlier = last_step(run, agent = "architect") if run.feedback else None
    plan = run.agent(
        "plan",
        "architect",
        why = "Turn the task into steps that a person can approve",
        session = earlier,
        writes = [],
        prompt = replan_prompt(run) if earlier else plan_prompt(run),
        handoff = {"graph": {"type": "string", "description": "the whole text of the steps.yaml"}},
        checks = [checks.graph_valid],
        corrections = 3,
    )
    graph = plan.handoff["graph"]

    approval = run.question(
        "approve",
        "Run this plan? " + plan.handoff["summary"],
        why = "No step that a model chose runs without a person's word",
        choices = ["approve", "reject"],
        graph = graph,
    )
    if approval.answer != "approve":
        return run.verdict(False, "a person approves the plan")

    done = run.child("execute", graph = graph, why = "Carry out the plan exactly as approved", input = run.input)
    if done.ok and done.changed_files:
        run.adopt("adopt", done, why = "Bring the plan's changes onto this branch")
        run.commit("commit", why = "Leave one reviewable unit on the branch", message = plan.handoff["summary"])
    return run.verdict(done.ok, "every step of the approved plan passes")

def plan_prompt(run):
    agents = ", ".join([f"`{name}`" for name in run.agents])
    tests = f" The test suite runs with `{run.workspace.test}`." if run.workspace.test else ""
    return f"""Write the steps that carry out this request in the repository that you are in, as a steps.yaml. Read what \
you need first, and change no file. A person will read every step before it runs, and after that nobody can add or alter \
one. So keep the steps few and plain, and end with one that proves that the request is met.{tests}

{request(run)}

## The format

{FORMAT}
- `use` names one of these agents: {agents}.

Put the file's text in the handoff's `graph`, and in `summary` what the plan achieves."""

def replan_prompt(run):
    done = last_step(run, kind = "child")
    outcome = ""
    if done and not done.ok:
        outcome = "\n\nThe last plan that ran did not pass, and none of its changes was kept. " + untrusted("why", done.reason)
    elif done:
        outcome = "\n\nThe last plan that ran passed, and its changes are in the tree. Plan only what is left to do."
    return f"Write a new steps.yaml, whole and in the same format, that deals with this feedback.\n\n{run.feedback}{outcome}"
