"""Public data sets that some tests replay. They live beside the checkout, and those tests skip without them."""

import json
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public data sets are not beside this checkout")


def rows(name):
    """The records of one JSON Lines file, or none if the data is absent."""
    path = DATA / name
    return [json.loads(line) for line in path.open(encoding="utf-8")] if path.exists() else []
