"""Have three reviewers with different concerns judge a change side by side, and merge their findings."""

load("@builtin/lib/review.star", "REVIEW_HANDOFF", "capture_change", "review_prompt")

AGENTS = ["code-reviewer"]
INPUT = False  # a range of commits; without one, the checkout's uncommitted change

CONCERNS = {
    "correctness": "wrong behaviour: logic errors, unhandled failures and edge cases, races, and callers that break",
    "security": "harm: injection, missing permission checks, leaked secrets, lost data, and unsafe defaults or migrations",
    "upkeep": "what it costs to keep: missing or weakened tests, needless complexity, duplication, and untrue documentation",
}

SEVERITIES = ["blocker", "major", "minor", "nit"]

def workflow(run):
    change = capture_change(run)
    if not change.patch.strip():
        return run.verdict(False, "there is a change to review")

    earlier = {step.name: step for step in run.previous if step.ok}
    reviews = run.wait([
        run.agent(
            "review-" + concern,
            "code-reviewer",
            why = f"Look for faults of {concern} alone",
            session = earlier.get("review-" + concern),
            writes = [],
            prompt = review_prompt(run, change, f"""You are one of three reviewers of this change. Your concern is \
{focus}. Go deep on that. Report anything else only if it stands in the way of the merge."""),
            handoff = REVIEW_HANDOFF,
            checks = [checks.verdict_agrees],
            wait = False,
        )
        for concern, focus in CONCERNS.items()
    ])

    # Code merges them, so that no model can argue a colleague's objection away.
    approved = all([review.handoff["verdict"] == "approve" for review in reviews])
    report = merged(dict(zip(CONCERNS, reviews)), approved)
    run.command("merge", ["cat"], why = "Put every finding in one report", stdin = report, check = True, rerun = True, writes = [])
    return run.verdict(approved, "all three reviewers approve the change")

def merged(reviews, approved):
    lines = ["# " + ("Approved" if approved else "Changes requested"), ""]
    findings = []
    for concern, review in reviews.items():
        lines.append("- **{}** ({}): {}".format(concern, review.handoff["verdict"], review.handoff["summary"]))
        findings += [(concern, finding) for finding in review.handoff["findings"]]

    for concern, finding in sorted(findings, key = lambda each: SEVERITIES.index(each[1]["severity"])):
        lines += ["", "## {} ({}) {}".format(finding["severity"], concern, finding.get("where", "")).strip()]
        for key, label in [("problem", ""), ("fix", "Fix: ")]:
            if key in finding:
                lines += ["", label + finding[key]]
    return "\n".join(lines) + "\n"
