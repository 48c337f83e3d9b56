"""Valkey over TLS, reached by both of Spendweb's clients: Celery's and its own."""

import kombu
import pytest
import redis

from spendweb import variables
from spendweb.jobs.app import broker_url
from tests.support.live import Live, free_port
from tests.support.programs import certificate, from_conda, serving
from tests.support.usage import usage_record


@pytest.fixture(scope="module")
def valkey(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("valkey"), free_port()
    cert, key = certificate(folder)
    command = [from_conda("valkey-server"), "--bind", "127.0.0.1", "--port", 0, "--tls-port", port, "--save", ""]
    command += ["--tls-cert-file", cert, "--tls-key-file", key, "--tls-auth-clients", "no", "--requirepass", "secret"]
    with serving(command, port, folder):
        yield port, cert


def connect_as_celery(url):
    with kombu.Connection(broker_url(url)) as connection:
        connection.channel()


def connect_as_spendweb(url):
    with redis.Redis.from_url(url) as client:
        client.ping()


@pytest.mark.parametrize("connect", [connect_as_celery, connect_as_spendweb])
@pytest.mark.parametrize(("host", "trusted"), [("localhost", False), ("127.0.0.1", True)])
def test_an_unknown_certificate_or_one_for_another_name_is_refused(valkey, connect, host, trusted):
    port, cert = valkey
    url = variables.redis(f"rediss://:secret@{host}:{port}" + (f"?ssl_ca_certs={cert}" if trusted else ""))
    with pytest.raises(Exception, match="CERTIFICATE_VERIFY_FAILED"):
        connect(url)


def test_usage_is_counted_through_tls_in_the_chosen_database(valkey, tmp_path):
    port, cert = valkey
    url = f"rediss://:secret@localhost:{port}?db=2&ssl_ca_certs={cert}"
    with Live(tmp_path, variables={"SPENDWEB_REDIS_URL": url}) as server:
        server.call(
            "POST", "/api/v1/usage", server.push_token("ann@example.com"), json={"records": [usage_record("a")]}
        )
        assert server.spend()["totals"]["measured"]["usd"] == "0.3"
    with redis.Redis.from_url(url) as client:
        assert list(client.info("keyspace")) == ["db2"]
