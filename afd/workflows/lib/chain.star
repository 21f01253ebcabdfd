"""The parts that the workflows which change code share: the engineer's prompts, and testing until green."""

# How much of the end of each stream goes into a prompt. The agent can read all of stdout from its file.
_OUTPUT_CHARS = 12000

_HANDOFF = """In the handoff, `summary` says what you changed and what you checked, and `commit_message` describes the \
whole change in the style of this repository's log. If you give `changed_files`, list exactly the files that you \
changed in answer to this message."""

def last_step(run, agent = None, kind = None):
    """The latest step of the earlier rounds by that agent, or of that kind, or None."""
    for step in reversed(run.previous):
        if agent in [None, step.agent] and kind in [None, step.kind]:
            return step
    return None

def request(run):
    """The run's input as part of a prompt, with what a person has said about it since."""
    text = "## The request\n\n" + run.input
    if run.feedback:
        text += "\n\n## Feedback on an earlier attempt\n\n" + run.feedback
    return text

def failure_report(test):
    """What a command that failed printed, for a prompt."""
    parts = [f"It exited with status {test.exit_code}. All of its standard output is in {test.path}"]
    for stream, text in [("standard output", test.stdout), ("standard error", test.stderr)]:
        if text.strip():
            parts.append(untrusted(f"the end of its {stream}", text[-_OUTPUT_CHARS:]))
    return "\n\n".join(parts)

def engineer_prompt(run, task):
    """A task for the engineer, with how its work will be judged and what to hand back."""
    return f"{task}\n\nWhen you have finished, `{run.workspace.test}` is run on the tree, and must pass.\n\n{_HANDOFF}"

def rework_prompt(run):
    """For the engineer's session in a later round: the feedback, and the last test run if it was red."""
    task = f"""The change is in the tree, but it is not accepted yet. Deal with all of this feedback, and keep the \
rest as it is.

## Feedback

{run.feedback}"""
    test = last_step(run, kind = "command")
    if test and not test.ok:
        task += "\n\n## The last test run\n\n" + failure_report(test)
    return engineer_prompt(run, task)

def test_and_fix(run, work, name, tries):
    """Tests what the agent step `work` left. While the suite is red, up to `tries` times, that session gets its output
    in a step called `name`. Commits if it ends green, and gives the verdict."""
    turns = [work]
    test = run_tests(run)
    for _ in range(tries):
        if test.ok:
            break
        if _is_not_installed(run, test):
            return run.verdict(False, "the program that runs the tests is installed")
        turns.append(run.agent(
            name,
            work.agent,
            why = "Mend what the suite found",
            session = turns[-1],
            checks = [checks.changes_match],
            prompt = engineer_prompt(run, f"""The test suite fails. {failure_report(test)}

Find the cause and fix it. Do not delete, skip or weaken a test to get it to pass. If the failure has nothing to do \
with your change and you cannot mend it, report `failed` with the evidence."""),
        ))
        test = run_tests(run)

    if test.ok:
        commit_work(run, turns)
    return run.verdict(test.ok, "the test suite passes")

def _is_not_installed(run, test):
    """Whether the test command itself names something that this machine lacks, which no change to the code mends."""
    missing = [f" {word}: command not found" for word in run.workspace.test.split()]
    return any([text in test.stderr for text in missing + [": No module named pytest"]])

def run_tests(run):
    """Runs the workspace's test command as the step `test`."""
    return run.command("test", run.workspace.test, why = "Let the suite judge the change", rerun = True)

def commit_work(run, turns):
    """Commits with the latest `commit_message` in these steps' handoffs, or else the summary of the first."""
    offered = [turn.handoff["commit_message"] for turn in turns if turn.handoff.get("commit_message")]
    message = offered[-1] if offered else turns[0].handoff["summary"]
    return run.commit("commit", why = "Leave one reviewable unit on the branch", message = message)
