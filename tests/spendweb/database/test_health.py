import psycopg
import pytest
from django.db import connection

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def cursor():
    """On a connection that no other test gets afterwards."""
    with connection.cursor() as cursor:
        yield cursor
    connection.close()


def test_healthz_fails_when_postgres_is_read_only(client, cursor):
    assert client.get("/healthz").status_code == 200
    cursor.execute("SET default_transaction_read_only = on")
    assert client.get("/healthz").status_code == 503


def test_a_slow_query_on_a_server_that_answers_runs_to_its_end(cursor, monkeypatch):
    monkeypatch.setattr("spendweb.database.base.QUIET_SECONDS", 0)
    cursor.execute("SELECT 42 FROM pg_sleep(0.35)")
    assert cursor.fetchone() == (42,)


@pytest.mark.django_db(transaction=True)
def test_a_connection_that_postgres_has_just_closed_is_not_taken_for_usable():
    with connection.cursor() as cursor, psycopg.connect(**connection.get_connection_params()) as other:
        pid = cursor.execute("SELECT pg_backend_pid()").fetchone()[0]
        assert connection.is_usable()
        other.execute("SELECT pg_terminate_backend(%s, 30000)", [pid])
    assert not connection.is_usable()
    connection.close()
