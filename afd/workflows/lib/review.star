"""The parts that review_change and review_panel share: the change under review, and a reviewer's handoff."""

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

REVIEW_RULES = """Change no file. Write the review in your final reply, and list the same findings in the handoff. A \
`blocker` or a `major` finding stands in the way of the merge; a `minor` one or a `nit` does not. The `verdict` is \
`approve` if none stands in the way, and `request_changes` if one does."""

def capture_change(run):
    """Brings the range in the input, or else the uncommitted change, into the tree. A later round finds it there."""
    return last_step(run, kind = "capture") or run.capture(
        "capture",
        why = "Hold the change still while it is judged",
        range = run.input.strip() or None,
    )

def show_change(run, change):
    """The captured change as part of a prompt, with any feedback on an earlier review."""
    text = f"## The change\n\nIt is applied to the tree that you are in. The whole patch is in {change.path}"
    if not change.abridged and len(change.patch) <= _PATCH_CHARS:
        text += "\n\n" + untrusted("the patch", change.patch)
    if run.feedback:
        text += "\n\n## Why it is reviewed again\n\nThe change is the same. Alter your verdict only for a reason.\n\n" + run.feedback
    return text
