import pytest

from remit.models import failures


@pytest.fixture(autouse=True)
def short_backoff(monkeypatch):
    monkeypatch.setattr(failures, "FIRST_DELAY", 0.001)
