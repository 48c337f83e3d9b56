"""One real server whose Postgres and Valkey misbehave without dying."""

import select
import socket
from contextlib import ExitStack, contextmanager
from itertools import count

import pytest
from django.conf import settings

from spendweb.api.otlp_grpc import THREADS
from spendweb.runner import roles, slow_bodies, web
from tests.support.live import Live, wait_for, with_descendants
from tests.support.redis_proxy import redis_proxy
from tests.support.usage import usage_record

NUMBERS = count()


@pytest.fixture(scope="module")
def server(tmp_path_factory, redis_client):
    folder = tmp_path_factory.mktemp("outages")
    with (
        redis_proxy(folder / "redis", settings.REDIS_URL) as proxy,
        Live(folder, variables={"SPENDWEB_WEB_PROCESSES": "1", "SPENDWEB_REDIS_URL": proxy.url}) as server,
    ):
        server.redis, server.ann = proxy, server.push_token("ann@example.com")
        yield server


def post(server, token=None):
    body = {"records": [usage_record(f"call-{next(NUMBERS)}")]}
    return server.send("POST", "/api/v1/usage", token or server.ann, json=body).status_code


@contextmanager
def frozen(processes):
    with ExitStack() as stack:
        for process in processes:
            stack.callback(lambda process=process: process.is_running() and process.resume())
            process.suspend()
        yield


def test_while_postgres_is_frozen_calls_get_503_and_afterwards_they_work(server):
    assert post(server) == 202
    server.spend()
    with frozen(with_descendants(server.child("postgres"))):
        assert server.http.get("/healthz").status_code == 503
        assert post(server) == 503
        assert server.send("GET", "/api/v1/budgets/check", server.ann).status_code == 503
        assert server.http.get("/login").status_code == 503
    wait_for(lambda: server.http.get("/healthz").status_code == 200, "Postgres")
    assert post(server) == 202


def test_stalled_uploads_beyond_a_token_s_share_are_refused_and_block_nobody(server):
    head = f"POST /api/v1/uploads HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {server.ann}\r\n"
    with ExitStack() as stack:
        stalled = [stack.enter_context(socket.create_connection(("127.0.0.1", server.port))) for _ in range(20)]
        for connection in stalled:
            connection.sendall(f"{head}Content-Length: 100000\r\n\r\n{{".encode())
        refused = len(stalled) - slow_bodies.SLOW_BODIES_PER_SENDER
        wait_for(lambda: len(select.select(stalled, [], [], 0)[0]) >= refused, "the refusals")
        assert {connection.recv(12) for connection in select.select(stalled, [], [], 0)[0]} == {b"HTTP/1.1 429"}
        assert post(server, server.push_token("bob@example.com")) == 202
        with server.connect() as connection:
            holding = "SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction'"
            wait_for(lambda: connection.execute(holding).fetchone() == (0,), "no open transaction", seconds=20)


def test_a_worker_reads_on_after_its_acknowledgements_failed(server):
    """With a prefetch limit, each failed acknowledgement used up a place for good."""
    before = server.spend(server.ann)["totals"]["requests"]
    worker = server.child("uploads-worker")
    server.redis.cut_at = b"HDEL"  # Only an acknowledgement uses this command.
    try:
        # The scheduler keeps sending. With a limit of one message a process, the workers stop after five.
        wait_for(lambda: server.redis.cuts >= 10, "ten failed acknowledgements")
    finally:
        server.redis.cut_at = None
    assert post(server) == 202
    assert server.spend(server.ann)["totals"]["requests"] == before + 1
    assert server.child("uploads-worker") == worker


def test_two_hosts_with_default_settings_fit_in_a_stock_postgres():
    workers = [roles.command(role, "") for role in (roles.Role.UPLOADS_WORKER, roles.Role.JOBS_WORKER)]
    background = sum(int(command[command.index("--concurrency") + 1]) for command in workers)
    assert 2 * (web.MOST_PROCESSES * web.threads + THREADS + background) <= 100 - 3  # Three are for superusers.
