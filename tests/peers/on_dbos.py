"""The benchmark's shapes on DBOS with SQLite: on_dbos.py STEPS WORKERS COMMAND."""

import asyncio
import subprocess
import sys

from dbos import DBOS

STEPS, WORKERS, COMMAND = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]

DBOS(config={"name": "bench", "system_database_url": "sqlite:///dbos.sqlite", "log_level": "ERROR"})


def run_command() -> str:
    return subprocess.run(["bash", "-c", COMMAND], check=True, capture_output=True, text=True).stdout


@DBOS.step()
def step() -> str:
    return run_command()


@DBOS.workflow()
def chain() -> None:
    for _ in range(STEPS):
        step()


# Concurrent steps of one workflow, which is quicker than a polled queue of child workflows.
@DBOS.step()
async def limited_step(workers: asyncio.Semaphore) -> str:
    async with workers:
        return await asyncio.to_thread(run_command)


@DBOS.workflow()
async def fan_out() -> None:
    workers = asyncio.Semaphore(WORKERS)
    await asyncio.gather(*(limited_step(workers) for _ in range(STEPS)))


DBOS.launch()
if WORKERS == 1:
    chain()
else:
    asyncio.run(fan_out())
DBOS.destroy()
