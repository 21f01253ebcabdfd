"""Find the cause of a fault, fix it, and repair the fix until the tests pass."""

load("@builtin/lib/chain.star", "engineer_prompt", "last_step", "request", "rework_prompt", "test_and_fix")

AGENTS = ["scout", "engineer"]

def workflow(run):
    earlier = last_step(run, agent = "engineer") if run.feedback else None
    fix = run.agent(
        "fix",
        "engineer",
        why = "Act on the feedback" if earlier else "Remove the cause that the scout found",
        session = earlier,
        prompt = rework_prompt(run) if earlier else fix_prompt(run, investigate(run)),
        checks = [checks.changes_match],
    )
    return test_and_fix(run, fix, "repair", tries = 2)

def investigate(run):
    return run.agent(
        "investigate",
        "scout",
        why = "Find the cause before anyone edits",
        writes = [],
        prompt = f"""Find the cause of the fault that this request describes, in the repository that you are in. Change \
no file. The test suite runs with `{run.workspace.test}`.

{request(run)}

## Your reply

Write all that you found in your final reply, before the handoff: the cause with its evidence, how to reproduce the \
fault, the smallest fix, and the test that would prove it. An engineer gets that reply and the request, and nothing \
else that you saw.""",
    )

def fix_prompt(run, findings):
    quoted = untrusted("the scout's report", findings.reply)
    return engineer_prompt(run, f"""Fix the fault that this request describes. Check the scout's diagnosis against the \
code first. Add a test that fails because of the fault, then remove the cause, not the symptom.

{request(run)}

## What the scout found

{quoted}""")
