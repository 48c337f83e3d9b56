import time
from datetime import timedelta

import pytest
from django.utils import timezone

from ingest.ledger.models import Job
from ingest.uploads.models import Upload, UploadChunk
from spendweb.budgets.alerts.evaluation import evaluate
from spendweb.budgets.models import Delivery
from spendweb.jobs import heartbeats
from tests.factories import person, record
from tests.support import budgeting

pytestmark = pytest.mark.django_db


@pytest.fixture
def admin(client):
    user = person(role="admin")
    client.force_login(user)
    return user


def test_the_page_is_for_admins(client):
    assert client.get("/system").status_code == 302
    client.force_login(person(role="lead"))
    assert client.get("/system").status_code == 403


def test_with_every_process_alive_it_says_so(client, admin, redis_client):
    for role in heartbeats.ROLES:
        heartbeats.beat(redis_client, role, time.time())
    assert "Everything is running." in client.get("/system").text


def test_a_silent_worker_and_the_queue_behind_it_are_named(client, admin, redis_client):
    for role, age in zip(heartbeats.ROLES, (3600, 0, 0), strict=True):
        heartbeats.beat(redis_client, role, time.time() - age)
    common = {"user": admin, "received_at": timezone.now() - timedelta(hours=2)}
    UploadChunk.objects.create(upload=Upload.objects.create(**common), body=b"", size=0, **common)
    text = client.get("/system").text
    assert "No uploads worker is running." in text
    assert "An upload has waited 2 h" in text
    assert "No scheduler" not in text
    assert "Everything is running." not in text


def test_a_long_job_shows_its_progress_and_its_error(client, admin, redis_client):
    for role in heartbeats.ROLES:
        heartbeats.beat(redis_client, role, time.time())
    Job.objects.create(kind=Job.Kind.UPGRADE, done=1, total=4, error="The disk is full.")
    text = client.get("/system").text
    assert "Upgrading stored usage: 25%" in text
    assert "The disk is full." in text
    assert "Everything is running." not in text


def test_an_alert_that_is_being_refused_counts_as_not_delivered(client, admin, redis_client):
    for role in heartbeats.ROLES:
        heartbeats.beat(redis_client, role, time.time())
    now = timezone.now()
    budgeting.channel("webhook", "http://127.0.0.1:9/hook")
    budgeting.budget(1, thresholds=[100])
    record(admin, budgeting.charge(2, now))
    evaluate(now)
    assert Delivery.objects.update(attempts=1, problem="The receiver answered 403.")
    text = client.get("/system").text
    assert "Some alerts are not being delivered." in text
    assert "Everything is running." not in text


def test_without_redis_the_page_still_opens_and_calls_no_process_stopped(client, admin, settings):
    settings.REDIS_URL = "unix:///dev/null"
    text = client.get("/system").text
    assert "Redis is not answering." in text
    assert "Stopped" not in text
