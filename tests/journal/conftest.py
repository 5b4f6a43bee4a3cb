import pytest

from remit.journal.store import open_journal


@pytest.fixture
async def connect():
    """Opens journals, and closes them after the test. Each is a writer of its own, as another process is."""
    opened = []

    def connect(store):
        opened.append(open_journal(store))
        return opened[-1]

    yield connect
    for journal in opened:
        await journal.database.close()


@pytest.fixture
def journal(store, connect):
    return connect(store)


@pytest.fixture
def other(store, connect):
    return connect(store)
