# Drafts release notes from the commits since the last tag:  afctl run examples/release_notes -w .
version: 1
workflow: release_notes
steps:
  - id: commits
    why: Collect what has landed since the last tag
    cmd: |
      tag=$(git describe --tags --abbrev=0 2>/dev/null)
      git log --no-merges --max-count=300 --format='- %s' "${tag:+$tag..}HEAD"
    gate: grep -q '^- ' "$OUT"
    retries: 0
    writes: []
    rerun: true

  - id: notes
    why: Say what changed in words that a user cares about
    use: scout
    prompt: |
      Write release notes from these commit subjects. Use the headings "## Added", "## Changed" and "## Fixed", and
      leave out a heading that would be empty. Leave out what a user cannot notice. Invent nothing.

      {step.commits}
    gate: grep -Eq '^## (Added|Changed|Fixed)' "$OUT"
