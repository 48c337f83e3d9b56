from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from spendweb import outbound
from spendweb.outbound import Api, FetchError
from tests.support.provider_api import provider_api


@pytest.fixture
def server(monkeypatch):
    with provider_api() as server:
        server.waits, server.api = [], Api("Acme", server.url, advice={401: "Enter a new key."})
        monkeypatch.setattr(outbound.time, "sleep", server.waits.append)
        yield server


def failure(server):
    with pytest.raises(FetchError) as raised:
        server.api.call("GET", "/report", {})
    return raised.value


def test_it_waits_as_long_as_it_is_asked_to_and_otherwise_backs_off(server):
    server.replies = [(429, {"Retry-After": "7"}, b""), (503, {}, b""), (200, {}, b"done")]
    assert (server.api.call("GET", "/report", {}), server.waits) == (b"done", [7, 2])


def test_it_gives_up_after_four_attempts(server):
    server.replies = [(500, {}, b"")] * 4
    assert (failure(server).permanent, len(server.calls)) == (False, 4)


def test_a_long_wait_is_left_to_the_caller(server):
    server.replies = [(429, {"Retry-After": format_datetime(datetime.now(UTC) + timedelta(hours=2), usegmt=True)}, b"")]
    assert (failure(server).retry_after_seconds > 3600, server.waits) == (True, [])


def test_a_refusal_is_permanent_and_quotes_nothing_of_the_reply(server):
    server.replies = [(401, {}, b"Incorrect key: secret")]
    error = failure(server)
    assert (str(error), error.permanent) == ("Acme answered 401. Enter a new key.", True)


def test_it_follows_no_redirect(server):
    server.replies = [(302, {"Location": "/elsewhere"}, b"")]
    assert (failure(server).permanent, server.calls) == (True, ["/report"])


def test_paging_stops_at_a_cursor_that_repeats(server):
    server.replies = [(200, {}, b"")] * 2
    with pytest.raises(FetchError, match="same page"):
        list(server.api.pages("GET", "/report", {}, lambda body: {"page": "same"}))
