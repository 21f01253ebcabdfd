"""Make a change, and keep it if the tests pass."""

AGENTS = ["engineer"]  # checked against the roster before anything starts
# WORKSPACE = False    # for a workflow that needs no repository

def workflow(run):
    build = run.agent("build", "engineer", why = "Turn the request into working code", prompt = run.input)
    test = run.command("test", run.workspace.test, why = "Let the suite judge the change", rerun = True)
    if test.ok:
        run.commit("commit", why = "Leave one reviewable unit on the branch", message = build.handoff["summary"])
    return run.verdict(test.ok, "the test suite passes")
