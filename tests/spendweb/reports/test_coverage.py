from datetime import timedelta

import pytest

from ingest.uploads.models import Upload
from spendweb.accounts.models import User
from spendweb.reports.coverage import coverage
from spendweb.reports.periods import Period
from spendweb.visibility import Viewer
from tests.factories import JUNE, observation, person, record

pytestmark = pytest.mark.django_db

WEEK = Period.around(JUNE.date(), "week")
NOW = JUNE + timedelta(days=3)


@pytest.fixture
def everyone():
    busy, telemetry = person("busy@example.com", last_sync_at=NOW), person("telemetry@example.com")
    record(busy, observation())
    record(telemetry, observation())
    record(person("telemetry-stopped@example.com"), observation(occurred_at=JUNE - timedelta(days=20)))
    person("idle@example.com", last_sync_at=NOW)
    person("broken@example.com", last_sync_at=JUNE - timedelta(days=4))
    person("new@example.com")
    person("left@example.com", is_active=False)
    person("bot@example.com", is_bot=True)
    User.objects.update(created_at=JUNE - timedelta(days=30))


def test_an_empty_sync_tells_idle_from_broken(everyone):
    found = coverage(WEEK, Viewer.system(), NOW)
    assert {sender.email.split("@")[0]: sender.status for sender in found.named} == {
        "busy": "reporting",
        "telemetry": "reporting",
        "idle": "idle",
        "broken": "silent",
        "telemetry-stopped": "silent",
        "new": "never connected",
    }
    assert (found.reporting, found.people) == (3, 6)


def test_hidden_people_are_counted_and_not_named(everyone):
    found = coverage(WEEK, Viewer.lead(hide_people=True), NOW)
    assert (found.reporting, found.silent, found.named) == (3, 2, [])


def statuses(period=WEEK):
    return {sender.email.split("@")[0]: sender.status for sender in coverage(period, Viewer.system(), NOW).named}


def test_someone_who_has_just_sent_old_usage_has_not_stopped_reporting(everyone):
    Upload.objects.create(user=person("telemetry-stopped@example.com"), received_at=NOW, route="usage")
    assert statuses()["telemetry-stopped"] == "idle"


def test_a_period_before_an_account_existed_counts_only_those_whose_usage_reaches_back(everyone):
    User.objects.update(created_at=JUNE)
    assert statuses(Period.around((JUNE - timedelta(days=20)).date(), "week")) == {"telemetry-stopped": "reporting"}
