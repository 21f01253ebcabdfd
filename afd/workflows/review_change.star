"""Review the checkout's uncommitted change, or the range of commits that the input names."""

load("@builtin/lib/chain.star", "last_step")
load("@builtin/lib/review.star", "REVIEW_HANDOFF", "capture_change", "review_prompt")

AGENTS = ["code-reviewer"]
INPUT = False

def workflow(run):
    change = capture_change(run)
    if not change.patch.strip():
        return run.verdict(False, "there is a change to review")

    review = run.agent(
        "review",
        "code-reviewer",
        why = "Find what stands in the way of a merge",
        session = last_step(run, agent = "code-reviewer"),
        writes = [],
        prompt = review_prompt(run, change, "Review this change, and say whether it is safe to merge."),
        handoff = REVIEW_HANDOFF,
        checks = [checks.verdict_agrees],
    )
    return run.verdict(review.handoff["verdict"] == "approve", "the reviewer approves the change")
