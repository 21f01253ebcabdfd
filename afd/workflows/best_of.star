"""Give one task to several agents or models. The tests judge first, then a reviewer, and only the winner is kept.

The arguments `agents` and `models` are lists with commas, and each agent tries each model. With neither, the
engineer tries twice.
"""

load("@builtin/lib/chain.star", "commit_work", "last_step", "request", "rework_prompt", "run_tests")
load("@builtin/lib/review.star", "show_patch")

AGENTS = ["code-reviewer"]

def workflow(run):
    if run.feedback and last_step(run, kind = "adopt"):
        work = rework(run)
    else:
        sound = [each for each in contest(run) if each.ok and each.changed_files]
        if not sound:
            return run.verdict(False, "an attempt makes a change that passes the tests")
        work = choose(run, sound)
        if not work:
            return run.verdict(False, "the reviewer accepts one of the attempts")
        run.adopt("adopt", work, why = "Keep only the winner's change")

    test = run_tests(run)
    if test.ok:
        commit_work(run, [work])
    return run.verdict(test.ok, "the chosen change passes the test suite")

def entrants(run):
    """A list of (agent, model)."""
    def listed(names):
        return [name.strip() for name in names.split(",") if name.strip()]

    agents = listed(run.args.get("agents", "")) or ["engineer"]
    for agent in agents:
        if agent not in run.agents:
            fail("agent `{}` is not on the roster, which has {}".format(agent, ", ".join(run.agents)))
    models = listed(run.args.get("models", "")) or [None]
    pairs = [(agent, model) for agent in agents for model in models]
    return pairs if len(pairs) > 1 else pairs * 2

def contest(run):
    task = run.input + ("\n\nFeedback on earlier attempts:\n\n" + run.feedback if run.feedback else "")
    return run.wait([
        run.child(
            f"attempt-{place + 1}",
            "attempt",
            why = "See what {} makes of the task".format(f"{agent} on {model}" if model else agent),
            input = task,
            args = {"agent": agent},
            model = model,
            wait = False,
        )
        for place, (agent, model) in enumerate(entrants(run))
    ])

def choose(run, attempts):
    """The reviewer's pick, or None. It is not told whose each attempt is."""
    patches = run.wait([
        run.command(
            "diff-" + each.name,
            ["git", "diff", "--no-ext-diff", "--no-color", each.base, each.branch, "--"],
            why = "Show the reviewer what it changed",
            check = True,
            rerun = True,
            writes = [],
            wait = False,
        )
        for each in attempts
    ])
    by_name = {each.name: each for each in attempts}
    shown = "\n\n".join([f"## {name}\n\n{show_patch(patch)}" for name, patch in zip(by_name, patches)])
    judge = run.agent(
        "judge",
        "code-reviewer",
        why = "Pick the change that is best to merge",
        writes = [],
        handoff = {"winner": list(by_name) + ["none"]},
        prompt = f"""Each attempt below answers the same request, and passes the test suite. The tree that you are in \
has none of them applied. Change no file.

Choose the one that you would merge. First comes meeting the whole request correctly, then tests that prove it, then \
the smaller and plainer change. An attempt that passes by weakening a test loses. If none is fit to merge, the \
`winner` is `none`. Say in your reply what decided it.

{request(run)}

{shown}""",
    )
    return by_name.get(judge.handoff["winner"])

def rework(run):
    """The winner's session ended with its run, so the first revision opens one here."""
    agent = entrants(run)[0][0]
    revisions = [step for step in run.previous if step.name == "revise" and step.ok]
    background = "" if revisions else f"A change was made for this request.\n\n## The request\n\n{run.input}\n\n"
    return run.agent(
        "revise",
        agent,
        why = "Act on the feedback",
        session = revisions[-1] if revisions else None,
        prompt = background + rework_prompt(run),
        checks = [checks.changes_match],
    )
