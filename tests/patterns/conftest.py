import pytest

from remit import Runtime
from remit.testing import ScriptedModel


@pytest.fixture
def scripted():
    """Makes a runtime and its model from each agent's steps, all of which the test has to use."""
    models = []

    def make(**script):
        models.append(ScriptedModel(script))
        return Runtime(":memory:", model=models[-1]), models[-1]

    yield make
    for model in models:
        model.assert_finished()
