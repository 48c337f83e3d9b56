"""The demo, with a short history to keep it quick."""

import io
import re
from datetime import UTC, datetime, timedelta

import pytest
from django.core.management import CommandError, call_command
from django.db.models import Sum

from ingest.ledger.models import Column, Request
from ingest.uploads.models import UploadChunk
from ingest.uploads.pending import pending_jobs
from spendweb.accounts import links, people
from spendweb.accounts.models import Organisation, User
from spendweb.budgets.models import Alert, AlertKind, Budget, Channel
from spendweb.demo import company, loading
from spendweb.demo.models import Demo
from spendweb.insights.models import Attempt

MONDAY = datetime(2027, 1, 4, 0, 30, tzinfo=UTC)


@pytest.fixture(autouse=True)
def one_week(db, monkeypatch):
    monkeypatch.setattr(company, "FIRST_DAY", company.LAST_MONDAY)
    call_command("load_prices", stdout=io.StringIO())


def load(now):
    loading.load(now, lambda share: None)


def test_it_tells_its_story_through_uploads_and_is_topped_up_without_counting_twice():
    load(MONDAY)

    assert "made up" in Organisation.current().name
    assert set(Request.objects.values_list("column", flat=True)) == set(Column.values)
    assert set(UploadChunk.objects.values_list("state", flat=True)) == {"done"}
    assert not UploadChunk.objects.exclude(skipped={}).exists()
    assert UploadChunk.objects.aggregate(n=Sum("updated"))["n"] > 0  # Telemetry met the transcripts.
    assert set(Alert.objects.values_list("kind", flat=True)) >= {
        AlertKind.THRESHOLD,
        AlertKind.RUNAWAY,
        AlertKind.UNPRICED_MODEL,
        AlertKind.SEAT_ON_API_KEY,
    }
    assert not Channel.objects.exists()
    assert set(Attempt.objects.values_list("solved", flat=True)) == {True, False}
    assert not any(user.has_usable_password() for user in User.objects.all())
    assert pending_jobs() == 0
    assert Request.objects.latest("occurred_at").occurred_at <= MONDAY

    before = Request.objects.count(), UploadChunk.objects.count(), User.objects.count(), Budget.objects.count()
    load(MONDAY)
    assert (
        Request.objects.count(),
        UploadChunk.objects.count(),
        User.objects.count(),
        Budget.objects.count(),
    ) == before

    later = MONDAY + timedelta(days=2)
    load(later)
    assert later - timedelta(hours=4) < Request.objects.latest("occurred_at").occurred_at <= later
    assert UploadChunk.objects.aggregate(n=Sum("duplicate"))["n"] == 0
    assert (User.objects.count(), Budget.objects.count()) == before[2:]


def test_a_load_that_stops_halfway_leaves_nothing_behind():
    def crash(share):
        assert Request.objects.exists()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        loading.load(MONDAY, crash)

    assert not any(model.objects.exists() for model in (Demo, User, Request, UploadChunk, Budget))


def test_it_refuses_an_installation_that_has_people():
    people.find_or_create("ann@example.com")

    with pytest.raises(CommandError, match="real data"):
        call_command("load_demo", stdout=io.StringIO())

    assert User.objects.count() == 1


def test_each_start_prints_a_new_sign_in_link_for_the_admin(monkeypatch):
    monkeypatch.setattr("django.utils.timezone.now", lambda: MONDAY)
    admin = people.find_or_create(company.ADMIN.email, role="admin")
    Demo.objects.create(began_at=MONDAY, loaded_until=MONDAY)
    output = io.StringIO()

    call_command("load_demo", stdout=output)
    call_command("load_demo", stdout=output)

    first, second = re.findall(r"/join/(\w+)", output.getvalue())
    assert (links.invited_by(first, MONDAY), links.invited_by(second, MONDAY)) == (None, admin)
