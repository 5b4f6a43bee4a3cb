"""python -m benchmarks.kills [KILLS] [SEED]: kill -9 a team at random moments, and check it against a ledger."""

import asyncio
import sys
import tempfile
from pathlib import Path

from tests.engine.payroll import kill_repeatedly


def main(kills: str = "200", seed: str = "0") -> None:
    with tempfile.TemporaryDirectory() as folder:
        counts = asyncio.run(kill_repeatedly(Path(folder), int(kills), int(seed)))
    print(f"{counts['kills']} kills in {counts['runs']} runs with {counts['compactions']} compactions.")
    print("Every run completed, with each write made exactly once.")
    print(f"Unknown outcomes: {counts['happened']} had taken effect, and {counts['retried']} were retried.")


if __name__ == "__main__":
    main(*sys.argv[1:])
