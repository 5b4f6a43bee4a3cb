"""Stores and servers. `. .ci/servers` starts real ones and sets the variables that are read here."""

import os
import secrets
from urllib.parse import urlsplit

import pytest


def _server(variable):
    return os.environ.get(variable) or pytest.skip(f"needs a real server in {variable}: run `. .ci/servers` first")


@pytest.fixture
def postgres():
    """The URL of an empty database."""
    server, name = _server("REMIT_TEST_POSTGRES"), f"test_{secrets.token_hex(6)}"
    import psycopg

    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        yield urlsplit(server)._replace(path=name).geturl()
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def temporal():
    """Temporal's address."""
    return _server("REMIT_TEST_TEMPORAL")


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    """An empty store of each kind, as `Runtime` and `--store` take it."""
    return str(tmp_path / "remit.db") if request.param == "sqlite" else request.getfixturevalue("postgres")
