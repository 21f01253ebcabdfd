"""Run the test suite ten times, and if it only sometimes fails, have the scout find out why."""

load("@builtin/lib/chain.star", "failure_report")

AGENTS = ["scout"]

def workflow(run):
    times = int(run.args.get("times", "10"))
    tests = [
        run.command("test", run.workspace.test, why = "See whether the result changes", rerun = True)
        for _ in range(times)
    ]
    red = [test for test in tests if not test.ok]
    if red and len(red) < times:
        run.agent(
            "explain",
            "scout",
            why = "Find what differs between a pass and a failure",
            prompt = f"""`{run.workspace.test}` failed {len(red)} times out of {times} on the same code. Find the cause.

One failure: {failure_report(red[0])}""",
        )
    return run.verdict(not red, f"the test suite passes {times} times in a row")
