"""The example teams, loaded afresh so that a test may change them."""

import runpy
from pathlib import Path
from types import SimpleNamespace

EXAMPLES = Path(__file__).parents[2] / "examples"


def load(name):
    return SimpleNamespace(**runpy.run_path(str(EXAMPLES / f"{name}.py")))


def named(findings):
    return {(it.rule, it.agent, it.tool) for it in findings}
