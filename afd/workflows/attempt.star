"""Make a change with one agent and no plan, and fix it until the tests pass. `--arg agent=NAME` names the agent."""

load("@builtin/lib/chain.star", "engineer_prompt", "last_step", "request", "rework_prompt", "test_and_fix")

def workflow(run):
    agent = run.args.get("agent", "engineer")
    earlier = last_step(run, agent = agent) if run.feedback else None
    task = "Make the change that this request asks for, with tests that prove it.\n\n" + request(run)
    build = run.agent(
        "build",
        agent,
        why = "Act on the feedback" if earlier else "Turn the request into working code",
        session = earlier,
        prompt = rework_prompt(run) if earlier else engineer_prompt(run, task),
        checks = [checks.changes_match],
    )
    return test_and_fix(run, build, "fix", tries = 2)
