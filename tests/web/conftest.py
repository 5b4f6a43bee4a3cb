from contextlib import ExitStack

import httpx
import pytest

from remit import Runtime
from remit.web import create_app
from tests.web.support import Shop, serving


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
def runtime(shop, tmp_path):
    return Runtime(tmp_path / "remit.db", model=shop.model)


@pytest.fixture
def connect():
    """Serves an app, and gives a client of it."""
    with ExitStack() as stack:

        def connect(app):
            url = stack.enter_context(serving(app))
            return stack.enter_context(httpx.Client(base_url=url, timeout=20, trust_env=False))

        yield connect


@pytest.fixture
def client(connect, shop, runtime):
    return connect(create_app(shop.agent, runtime))
