drafted:
  results:
    commits: {stdout: "- Add a health endpoint"}
    notes: {reply: "## Added"}
  steps: [commits, notes]
  prompts:
    notes: [Add a health endpoint]
  verdict: true

no commits:
  results:
    commits: {fails: the gate found no commit}
  steps: [commits]
  verdict: false
