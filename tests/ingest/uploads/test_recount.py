from datetime import timedelta
from decimal import Decimal

import pytest
from django.core.management import call_command
from django.utils import timezone
from msgspec.structs import replace

from ingest.ledger import rollups
from ingest.ledger.lock import write_for
from ingest.ledger.models import Job, Request, Void
from ingest.ledger.parsed import ParsedChunk
from ingest.ledger.write import write
from ingest.records import Normalised
from ingest.uploads import recount, voids
from ingest.uploads.pending import pending_jobs
from ingest.uploads.receipts import receipt
from ingest.uploads.store import purge
from tests.factories import JUNE, finish_jobs, observation, person, record
from tests.support.uploads import parse_with, send

DAY = timedelta(days=1)


@pytest.fixture(autouse=True)
def _rollups_agree(db):
    yield
    assert set(rollups.verify().values()) == {0}


def inputs():
    return sorted(Request.objects.values_list("input", flat=True))


def misread(seen):
    return replace(seen, input=999_000, keys=(seen.keys[0].replace(":b", ":wrong"),))


def test_a_changed_reader_recounts_once_and_its_counts_and_keys_replace_the_old(monkeypatch):
    send(person(), "a")
    send(person(), "a", "b", at=JUNE)
    with monkeypatch.context() as broken:
        parse_with(broken, misread)
        finish_jobs()
    ids = set(Request.objects.values_list("pk", flat=True))
    assert inputs() == [999_000] * 2

    monkeypatch.setattr(recount, "STEP_CHUNKS", 1)
    monkeypatch.setattr(recount, "reader_versions", lambda: {"usage": 7, "codex": 7})
    recount.recount_changed_sources()
    recount.recount_changed_sources()
    assert (pending_jobs(), Job.objects.get().total) == (1, 2)
    finish_jobs()
    assert (inputs(), set(Request.objects.values_list("pk", flat=True))) == ([100_000] * 2, ids)


def test_a_void_survives_a_recount_that_changes_the_keys(monkeypatch):
    now = timezone.now()
    with monkeypatch.context() as broken:
        parse_with(broken, misread)
        for age in (2, 1):
            send(person(), "b", now=now - age * DAY)
            finish_jobs()
    void = voids.create(Void(reason="x", agent="api"), JUNE.tzinfo, now=now, actor=person())
    finish_jobs()
    call_command("replay_uploads", source="usage")
    assert inputs() == []
    voids.undo(void, now=now, actor=person())
    finish_jobs()
    assert inputs() == [100_000]


def test_a_recount_mends_a_request_whose_first_upload_has_expired(monkeypatch):
    now = timezone.now()
    with monkeypatch.context() as broken:
        parse_with(broken, misread)
        for age in (100, 1):
            send(person(), "a", now=now - age * DAY)
            finish_jobs()
    purge(now - 90 * DAY)
    assert recount.start_recount(["usage"]) == 1
    finish_jobs()
    assert inputs() == [100_000]


def test_an_upload_that_the_new_reader_fails_on_keeps_its_usage_and_says_so(monkeypatch):
    upload, _ = send(person(), "poison"), send(person(), "a")
    finish_jobs()
    parse_with(monkeypatch, lambda seen: int(seen.keys[0]) if "poison" in seen.keys[0] else replace(seen, input=5))
    recount.start_recount(["usage"])
    finish_jobs()
    assert (inputs(), "could not be recounted" in receipt(upload)["error"]) == ([5, 100_000], True)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("keys", [{}, {"keys": ("response:new",), "former_keys": ("response:old",)}])
def test_a_newer_allow_list_replaces_the_older_reading_in_either_order(step, keys):
    old = observation(keys=("response:old",), session="s", input=700_000)
    for version, seen in [(1, old), (2, replace(old, input=100_000, **keys))][::step]:
        chunk = ParsedChunk(person().pk, version)
        chunk.add(Normalised([seen]), version=version)
        write_for([person().pk], lambda chunk=chunk: write([chunk]))
    assert inputs() == [100_000]


def test_a_vendors_later_export_restates_the_earlier_one_even_back_again():
    for charge in (55, 31, 55, 31):
        record(
            person(),
            observation(keys=("~cursor:1",), restates=True, client_usd=Decimal(charge), client_usd_is_exact=True),
        )
        assert Request.objects.get().cost_usd == charge
