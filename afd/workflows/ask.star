"""Put a question to one agent, with no repository. `--arg agent=NAME` names it."""

WORKSPACE = False

def workflow(run):
    earlier = run.previous[-1] if run.previous else None
    answer = run.agent(
        "ask",
        run.args.get("agent", "architect"),
        why = "Get one agent's answer to the question",
        session = earlier,
        prompt = run.feedback if earlier else run.input,
        handoff = False,
    )
    return run.verdict(answer.reply.strip() != "", "the agent gives an answer")
