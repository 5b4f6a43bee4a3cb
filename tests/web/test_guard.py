"""Nothing here opens a socket: the addresses are only what the app is told of a request."""

import pytest
from fastapi.testclient import TestClient

from remit import UsageError
from remit.web import create_app
from remit.web.guard import MAX_BODY_BYTES

BEARER = {"Authorization": "Bearer s3cret"}


@pytest.fixture
def status(shop, runtime):
    def status(headers, at="127.0.0.1:8000", path="/runs", **options):
        client = TestClient(create_app(shop.agent, runtime, **options), f"http://{at}")
        return client.get(path, headers=headers).status_code

    return status


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1", "[::1]:8000", "LOCALHOST"])
def test_loopback_names_are_served(status, host):
    assert status({"Host": host, "Origin": f"http://{host}"}) == 200


@pytest.mark.parametrize("host", ["other.test", "localhost.other.test", "127.0.0.1.other.test", "[", "", "192.0.2.1"])
def test_a_foreign_host_is_refused(status, host):
    assert status({"Host": host}) == status({"Host": host}, path="/") == 403


@pytest.mark.parametrize("origin", ["http://other.test", "null", "http://127.0.0.1:3000", ""])
def test_a_foreign_origin_is_refused(status, origin):
    assert status({"Origin": origin}) == status({"Origin": origin} | BEARER, token="s3cret") == 403


def test_a_listed_name_is_served_behind_a_proxy(status):
    options = {"token": "s3cret", "hosts": ["agents.test"]}
    assert status({"Host": "agents.test"} | BEARER, **options) == 200
    assert status({"Origin": "https://agents.test"} | BEARER, **options) == 200
    assert status({"Host": "other.test"} | BEARER, **options) == 403


def test_any_other_address_needs_a_token_or_a_word_from_the_outer_app(status):
    assert status({"Host": "localhost"}, at="192.0.2.1") == 403
    assert status({}, at="192.0.2.1", token=False) == status(BEARER, at="192.0.2.1", token="s3cret") == 200


@pytest.mark.parametrize("given", [b"", b"Bearer", b"Bearer wrong", b"Basic s3cret", b"Bearer \xe9"])
def test_a_wrong_token_is_refused(status, given):
    assert status({"Authorization": given}, token="s3cret") == 401


def test_an_empty_token_is_an_error_rather_than_no_token(runtime):
    with pytest.raises(UsageError, match="not empty"):
        create_app(None, runtime, token="")


def test_a_body_is_capped_with_or_without_a_declared_length(shop, runtime):
    client, large = TestClient(create_app(shop.agent, runtime)), b" " * (MAX_BODY_BYTES + 1)
    assert client.post("/runs", content=large).status_code == 413
    assert client.post("/runs", content=iter([large])).status_code == 413


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost"])
def test_another_port_of_the_address_that_is_served_is_a_foreign_origin(status, name):
    assert status({"Origin": f"http://{name}"}, hosts=[name]) == 403
