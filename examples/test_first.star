"""Write a failing test for a bug, then fix the bug without being able to touch that test."""

load("@builtin/lib/chain.star", "failure_report")

AGENTS = ["engineer"]

def adds_a_test(handoff, diff):
    return [("the diff", len(diff) > 0, "write the test, in a file under tests/")]

def workflow(run):
    expose = run.agent(
        "expose",
        "engineer",
        why = "Pin the bug down with a test",
        prompt = "Write a test that fails because of this bug. Do not fix the bug.\n\n" + run.input,
        writes = ["tests/**"],
        checks = [adds_a_test],
    )
    before = run.command("before", run.workspace.test, why = "Prove that the new test fails", rerun = True)
    if before.ok:
        return run.verdict(False, "the new test fails before the fix")

    fix = run.agent(
        "fix",
        "engineer",
        why = "Make the test pass by changing the code",
        session = expose,
        prompt = "Now fix the bug. The suite fails, as it should. " + failure_report(before),
        writes = ["src/**"],
    )
    after = run.command("after", run.workspace.test, why = "Let the suite judge the fix", rerun = True)
    if after.ok:
        run.commit("commit", why = "Leave the test and the fix as one unit", message = fix.handoff["summary"])
    return run.verdict(after.ok, "the test suite passes after the fix")
