import os
import shutil
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from remit.cli import app


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty working folder with desk.py in it. What loading an app file leaves behind is undone."""
    shutil.copy(Path(__file__).with_name("desk.py"), tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    for variable in [name for name in os.environ if name.startswith("REMIT_") and "_TEST_" not in name]:
        monkeypatch.delenv(variable)
    yield tmp_path
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def remit():
    """Runs a command in this process, and checks its exit code."""

    def invoke(*words, code=0, input=None):
        result = CliRunner().invoke(app, list(words), input=input, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return invoke
