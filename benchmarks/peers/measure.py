"""measure.py ENTRY SCENARIO URL: one measurement, in the entry's own environment and an empty folder."""

import asyncio
import importlib
import json
import os
import re
import sqlite3
import statistics
import sys
import time
from pathlib import Path

# Steps in a run, runs in a batch, batches, and whether a batch's runs go at once.
SCENARIOS = {"short": (10, 3, 5, False), "long": (100, 1, 3, False), "crowd": (10, 200, 1, True)}


async def step(i: int) -> str:
    """Do one step."""
    return "ok"


async def measure(entry: str, scenario: str, url: str) -> dict[str, float]:
    prepare = importlib.import_module(f"entries.{entry}").prepare
    if scenario == "cold":
        assert "Did 0 steps" in await (await prepare(url, "steps=0", step))("only")
        return {"value": time.process_time()}

    steps, runs, batches, at_once = SCENARIOS[scenario]
    run, costs = await prepare(url, f"steps={steps}", step), []
    await run("warm-up")
    stored = _bytes_stored()
    for batch in range(batches):
        jobs, began = [run(f"thread-{batch}-{n}") for n in range(runs)], time.process_time()
        answers = await asyncio.gather(*jobs) if at_once else [await job for job in jobs]
        costs.append((time.process_time() - began) * 1000 / runs / (steps + 1))
        assert all(f"Did {steps} steps" in answer for answer in answers), answers[0]
    return {
        "value": statistics.median(costs),
        "stored": (_bytes_stored() - stored) / runs / batches,
        "conversation": int(re.findall(r"(\d+) bytes", answers[0])[0]),
    }


def _bytes_stored() -> int:
    if Path("store").is_file():  # some of a database's pages may still be in its log
        return (
            sqlite3.connect("store")
            .execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
            .fetchone()[0]
        )
    return sum(path.stat().st_size for path in Path().rglob("*") if path.is_file())


async def main() -> None:
    print(json.dumps(await measure(*sys.argv[1:])), flush=True)
    os._exit(0)  # some runtimes leave threads that would keep the process alive


if __name__ == "__main__":
    asyncio.run(main())
