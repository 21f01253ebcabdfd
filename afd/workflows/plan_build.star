"""Plan a change, build it, and fix it until the tests pass."""

load("@builtin/lib/chain.star", "engineer_prompt", "last_step", "request", "rework_prompt", "test_and_fix")

AGENTS = ["architect", "engineer"]

def workflow(run):
    earlier = last_step(run, agent = "engineer") if run.feedback else None
    build = run.agent(
        "build",
        "engineer",
        why = "Act on the feedback" if earlier else "Turn the plan into working code",
        session = earlier,
        prompt = rework_prompt(run) if earlier else build_prompt(run, make_plan(run)),
        checks = [checks.changes_match],
    )
    return test_and_fix(run, build, "fix", tries = 2)

def make_plan(run):
    return run.agent(
        "plan",
        "architect",
        why = "Decide what to change before any code is written",
        writes = [],
        prompt = f"""Plan the change that this request asks for, in the repository that you are in. Change no file.

{request(run)}

## Your reply

Write the whole plan in your final reply, before the handoff. An engineer gets that reply and the request, and nothing \
else that you saw. The work will be judged by `{run.workspace.test}`, so say which tests should prove it.""",
    )

def build_prompt(run, plan):
    quoted = untrusted("the architect's plan", plan.reply)
    return engineer_prompt(run, f"""Make the change that this request asks for, with tests that prove it. Follow the \
plan, except where the code or the request shows it to be wrong.

{request(run)}

## The plan

{quoted}""")
