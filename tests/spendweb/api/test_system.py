import time
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from ingest.uploads.models import Upload, UploadChunk
from spendweb.jobs import heartbeats
from spendweb.runner.health import is_healthy
from spendweb.runner.roles import Role
from tests.factories import bearer, person
from tests.support.live import free_port, wait_for

pytestmark = pytest.mark.django_db
SCRAPER = {"Authorization": "Bearer a-secret-for-prometheus"}


@pytest.fixture
def scraper(settings):
    settings.METRICS_TOKEN = "a-secret-for-prometheus"


@pytest.fixture
def postgres_away():
    def refuse(*_):
        raise OperationalError

    return connection.execute_wrapper(refuse)


def samples(text):
    families = text_string_to_metric_families(text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_healthz_needs_no_token_and_no_redis(client, settings):
    settings.REDIS_URL = "unix:///dev/null"
    assert client.get("/healthz").status_code == 200


def test_probes_may_ask_by_any_host_name_and_over_plain_http_but_pages_may_not(client, settings, scraper):
    settings.SECURE_SSL_REDIRECT, settings.ALLOWED_HOSTS = True, ["spend.example.com"]
    headers = SCRAPER | {"Host": "10.0.0.7:8000"}
    assert [client.get(path, headers=headers).status_code for path in ("/healthz", "/metrics")] == [200, 200]
    assert client.get("/login", headers=headers, secure=True).status_code == 400


def test_healthz_says_when_uploads_cannot_be_accepted(client, postgres_away):
    with postgres_away:
        reply = client.get("/healthz")
    assert (reply.status_code, reply["Retry-After"]) == (503, "5")


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer ", "Bearer wrong", "Basic a-secret-for-prometheus"])
@pytest.mark.parametrize("configured", ["", "a-secret-for-prometheus"])
def test_metrics_are_not_public(client, settings, configured, header):
    settings.METRICS_TOKEN = configured
    assert client.get("/metrics", headers={"Authorization": header}).status_code == 401


@pytest.mark.parametrize(("role", "status"), [("member", 403), ("lead", 403), ("admin", 200)])
def test_of_people_s_tokens_only_an_admin_s_reads_metrics(client, role, status):
    assert client.get("/metrics", headers=bearer(person(role=role))).status_code == status


def test_the_metrics_token_opens_nothing_else(client, scraper):
    assert client.get("/api/v1/spend", headers=SCRAPER).status_code == 401


def test_metrics_give_the_queue_failures_heartbeats_and_storage_and_name_nobody(client, scraper, redis_client):
    ann, now = person(), timezone.now()
    for state, minutes in [("waiting", 10), ("waiting", 1), ("failed", 60), ("done", 90)]:
        common = {"user": ann, "received_at": now - timedelta(minutes=minutes)}
        UploadChunk.objects.create(upload=Upload.objects.create(**common), state=state, body=b"", size=0, **common)
    heartbeats.beat(redis_client, "uploads-worker", time.time())
    heartbeats.beat(redis_client, "scheduler", time.time() - 3600)
    heartbeats.count_failure(redis_client, "prices.reprice")

    text = client.get("/metrics", headers=SCRAPER).text
    found = samples(text)
    assert (found["spendweb_uploads_waiting",], found["spendweb_uploads_failed",]) == (2, 1)
    assert 600 <= found["spendweb_queue_age_seconds",] < 3600
    assert [found["spendweb_processes", role] for role in heartbeats.ROLES] == [1, 0, 0]
    assert found["spendweb_heartbeat_age_seconds", "scheduler"] >= 3600
    assert ("spendweb_heartbeat_age_seconds", "jobs-worker") not in found
    assert found["spendweb_task_failures_total", "prices.reprice"] == 1
    assert 0 < found["spendweb_table_bytes", "uploads_uploadchunk"] < found["spendweb_database_bytes",]
    assert "ann@" not in text


def test_while_both_servers_are_away_nothing_unknown_is_given_as_zero(client, scraper, settings, postgres_away):
    settings.REDIS_URL = "unix:///dev/null"
    with postgres_away:
        reply = client.get("/metrics", headers=SCRAPER)
    assert samples(reply.text) == {("spendweb_postgres_up",): 0, ("spendweb_redis_up",): 0}


def test_a_real_server_s_workers_and_scheduler_report_themselves(live):
    def alive():
        found = samples(live.send("GET", "/metrics").text)
        return [found["spendweb_processes", role] for role in heartbeats.ROLES] == [1, 1, 1]

    wait_for(alive, "heartbeats")
    running = set(Role) - {Role.GRPC}
    assert [is_healthy(role, live.port, live.variables["SPENDWEB_REDIS_URL"]) for role in running] == [True] * 4


def test_a_container_whose_process_is_silent_is_unhealthy(settings):
    assert [is_healthy(role, free_port(), settings.REDIS_URL) for role in Role] == [False] * 5
