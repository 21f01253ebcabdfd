"""The parts that review_change and review_panel share: the change under review, and what a reviewer is asked."""

load("@builtin/lib/chain.star", "last_step")

# A longer patch is left in its file, where the reviewer can read it in parts.
_PATCH_CHARS = 40000

REVIEW_HANDOFF = {
    "verdict": ["approve", "request_changes"],
    "findings": {
        "type": "array",
        "items": {
            "type": "object",
            "required": ["severity"],
            "properties": {
                "severity": {"enum": ["blocker", "major", "minor", "nit"]},
                "where": {"type": "string", "description": "path:line"},
                "problem": {"type": "string", "description": "what triggers it, and what then goes wrong"},
                "fix": {"type": "string"},
            },
        },
    },
}

_RULES = """Change no file. Write the review in your final reply, and list the same findings in the handoff. A \
`blocker` or a `major` finding stands in the way of the merge; a `minor` one or a `nit` does not. The `verdict` is \
`approve` if none stands in the way, and `request_changes` if one does."""

def capture_change(run):
    """Brings the range in the input, or else the uncommitted change, into the tree. A later round finds it there."""
    earlier = last_step(run, kind = "capture")
    if earlier and earlier.ok and earlier.patch.strip():
        return earlier
    return run.capture(
        "capture",
        why = "Hold the change still while it is judged",
        range = run.input.strip() or None,
    )

def show_patch(step):
    """The patch that is the text of `step`, as part of a prompt."""
    text = f"The whole patch is in {step.path}"
    if not step.abridged and len(step.text) <= _PATCH_CHARS:
        text += "\n\n" + untrusted("the patch", step.text)
    return text

def review_prompt(run, change, task):
    """For a reviewer of the captured `change`, with any feedback on an earlier review."""
    parts = [task, "## The change", "It is applied to the tree that you are in. " + show_patch(change)]
    if run.feedback:
        parts += ["## Why it is reviewed again", "The change is the same. Alter your verdict only for a reason.", run.feedback]
    return "\n\n".join(parts + ["## Your reply", _RULES])
