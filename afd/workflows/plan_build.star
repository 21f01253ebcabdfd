"""Plan a change, build it, and fix it until the tests pass."""

load("@builtin/lib/chain.star", "commit_work", "engineer_prompt", "last_step", "repair_prompt", "request", "rework_prompt", "run_tests")

AGENTS = ["architect", "engineer"]

FIXES = 2

def workflow(run):
    earlier = last_step(run, agent = "engineer") if run.feedback else None
    turns = [run.agent(
        "build",
        "engineer",
        why = "Act on the feedback" if earlier else "Turn the plan into working code",
        session = earlier,
        prompt = rework_prompt(run) if earlier else build_prompt(run, make_plan(run)),
        checks = [checks.changes_match],
    )]

    test = run_tests(run)
    for _ in range(FIXES):
        if test.ok:
            break
        turns.append(run.agent(
            "fix",
            "engineer",
            why = "Repair what the suite found",
            session = turns[-1],
            prompt = repair_prompt(run, test),
            checks = [checks.changes_match],
        ))
        test = run_tests(run)

    if test.ok:
        commit_work(run, turns)
    return run.verdict(test.ok, "the test suite passes")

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
