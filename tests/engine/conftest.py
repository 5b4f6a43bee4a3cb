import pytest

from remit import Runtime
from remit.models import ChatModel
from remit.testing import ScriptedModel
from tests.strict_server import StrictServer


class CheckedModel(ScriptedModel):
    """Follows its script, but first puts each request to a server that refuses what a provider would."""

    wire = None

    async def complete(self, request):
        await self.wire.complete(type(request)(request.instructions, request.messages, request.tools))
        return await super().complete(request)


@pytest.fixture(scope="session")
def _strict_server():
    with StrictServer(lambda _: "legal") as server:
        yield server


@pytest.fixture
def scripted(_strict_server):
    """`scripted(script)` gives a runtime and its model. The test fails if any request was illegal."""

    def make(script, store=":memory:", window=None, **options):
        model = CheckedModel(script, window=window)
        model.wire = ChatModel("strict", base_url=_strict_server.url)
        return Runtime(store, model=model, **options), model

    yield make
    faults = list(_strict_server.faults)
    for seen in (_strict_server.faults, _strict_server.requests, _strict_server.headers):
        seen.clear()
    assert faults == []
