"""The benchmark's shapes on LangGraph with SQLite: on_langgraph.py STEPS WORKERS COMMAND."""

import subprocess
import sys

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.func import entrypoint, task

STEPS, WORKERS, COMMAND = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]


@task
def step() -> str:
    return subprocess.run(["bash", "-c", COMMAND], check=True, capture_output=True, text=True).stdout


with SqliteSaver.from_conn_string("langgraph.sqlite") as saver:

    @entrypoint(checkpointer=saver)
    def workflow(_: dict) -> int:
        if WORKERS == 1:
            return sum(len(step().result()) for _ in range(STEPS))
        return sum(len(started.result()) for started in [step() for _ in range(STEPS)])

    # The entry point takes one of the threads itself.
    workflow.invoke({}, {"configurable": {"thread_id": "1"}, "max_concurrency": WORKERS + 1}, durability="sync")
