"""python -m benchmarks.peers [ENTRY...]: client CPU of Remit beside its peers, all storing their runs on disk.

Each peer is installed, from pins/, into its own environment under .venv-peers (or PEER_ENVIRONMENTS).
"""

import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import product
from pathlib import Path

import remit
from benchmarks.stub_server import stub_server

HERE = Path(__file__).parent.resolve()
PEERS = sorted(path.stem for path in (HERE / "pins").glob("*.txt"))
COLUMNS = {"short": "10 calls, ms", "long": "100 calls, ms", "crowd": "200 at once, ms", "cold": "Cold start, s"}
ROUNDS = int(os.environ.get("ROUNDS", 3))
NO_TELEMETRY = {
    "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "ENABLE_INSTRUMENTATION": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGSMITH_TRACING": "false",
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "STRANDS_OTEL_DISABLED": "true",
}


def python_for(entry: str) -> str:
    if entry not in PEERS:
        return sys.executable
    python = Path(os.environ.get("PEER_ENVIRONMENTS", ".venv-peers"), entry, "bin", "python").absolute()
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parent.parent], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", HERE / "pins" / f"{entry}.txt"], check=True)
    return str(python)


def measure(entry: str, scenario: str, url: str) -> dict[str, float]:
    command = [python_for(entry), str(HERE / "measure.py"), entry, scenario, url]
    with tempfile.TemporaryDirectory() as folder:
        output = subprocess.check_output(command, cwd=folder, env=os.environ | NO_TELEMETRY)
    result: dict[str, float] = json.loads(output.splitlines()[-1])
    return result


def main(entries: list[str]) -> None:
    # pip compiled the peers. An editable install has no bytecode where PYTHONDONTWRITEBYTECODE is set.
    compileall.compile_dir(remit.__path__[0], quiet=1)
    results = defaultdict(list)
    with stub_server() as url:
        # Entries take turns, so that a change in the machine's load falls on all of them.
        for _, scenario, entry in product(range(ROUNDS), COLUMNS, entries):
            try:
                results[entry, scenario].append(result := measure(entry, scenario, url))
                print(entry, scenario, result, file=sys.stderr)
            except subprocess.CalledProcessError:
                if entry not in PEERS:
                    raise
                print(f"{entry} failed a round of {scenario}, which is left out of its median.\n")

    def median(entry: str, scenario: str, name: str = "value") -> float:
        return statistics.median(result[name] for result in results[entry, scenario])

    print(f"| | {' | '.join(COLUMNS.values())} | Stored for 100 calls, KB |\n|{'---|' * 6}")
    for entry in entries:
        cells = [f"{median(entry, scenario):.2f}" for scenario in COLUMNS]
        print(f"| {entry} | {' | '.join(cells)} | {median(entry, 'long', 'stored') / 1000:.0f} |")
    if "remit_chat" in entries and (peers := [entry for entry in entries if entry in PEERS]):
        ratios = [min(median(peer, column) for peer in peers) / median("remit_chat", column) for column in COLUMNS]
        print(f"| best peer / Remit | {' | '.join(f'{ratio:.1f}' for ratio in ratios)} | |")
        print(f"\nThe conversation of 100 calls is {median('remit_chat', 'long', 'conversation') / 1000:.0f} KB.")


main(sys.argv[1:] or ["bare_loop", "remit_chat", "remit_hosted", *PEERS])
