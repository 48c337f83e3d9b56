from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier, Event

import pytest
from django.db import OperationalError, connection
from django.utils import timezone
from msgspec.structs import replace

from ingest.ledger import requests as request_writing
from ingest.ledger import rollups
from ingest.ledger.lock import lock_people
from ingest.ledger.models import Request
from ingest.sources.parts import Refused, Skipped
from ingest.uploads import digest
from ingest.uploads.models import Upload, UploadChunk
from ingest.uploads.pending import pending_jobs
from ingest.uploads.receipts import receipt
from ingest.uploads.store import CHUNK_BYTES, Owner, purge, retry, store_upload
from tests.factories import JUNE, person
from tests.support.uploads import parse_with, send, usage_parts

pytestmark = pytest.mark.django_db
DAY = timedelta(days=1)


def states(*uploads):
    return [receipt(upload)["state"] for upload in uploads]


def in_thread(work):
    try:
        return work()
    finally:
        connection.close()


def test_a_receipt_waits_and_then_counts_new_and_duplicate_requests():
    first, second = send(person(), "a", "b"), send(person(), "b", "c")
    assert (states(first), pending_jobs()) == (["waiting"], 2)
    digest.digest_waiting()
    counts = [(r["state"], r["new"], r["duplicate"]) for r in map(receipt, (first, second))]
    assert (counts, pending_jobs()) == ([("done", 2, 0), ("done", 1, 1)], 0)


@pytest.mark.django_db(transaction=True)
def test_no_transaction_is_open_while_the_body_arrives_and_a_refusal_halfway_leaves_nothing():
    def parts():
        for part in usage_parts(*map(str, range(12_000))):
            yield part
            assert not connection.in_atomic_block
        raise Refused("cut short")

    with pytest.raises(Refused):
        store_upload(person().pk, parts(), Skipped(), route="file", now=timezone.now())
    assert not UploadChunk.objects.exists()


def test_a_chunk_that_always_fails_is_set_aside_alone_and_can_be_retried(monkeypatch):
    uploads = [send(person(), name) for name in ("a", "secret-poison", "c")]
    with monkeypatch.context() as broken:
        parse_with(broken, lambda seen: int(seen.keys[0]) if "poison" in seen.keys[0] else seen)
        digest.digest_waiting()
    assert (states(*uploads), pending_jobs()) == (["done", "failed", "done"], 0)
    assert "ValueError" in receipt(uploads[1])["error"]
    assert "secret" not in receipt(uploads[1])["error"]
    assert retry(Upload.objects.all()) == 1
    digest.digest_waiting()
    assert Request.objects.count() == 3


def test_the_longest_names_that_validation_allows_are_stored():
    def longest(start):
        return "".join(chr(0x1F300 + (start + number * number * 7) % 1500) for number in range(256))

    names = ("provider", "model", "agent", "session", "branch", "project", "tier", "speed", "geo")
    upload = send(person(), "a", **{name: longest(place) for place, name in enumerate(names)})
    digest.digest_waiting()
    assert (receipt(upload)["new"], receipt(upload)["skipped"]) == (1, [])


def test_a_record_that_cannot_be_stored_costs_only_itself(monkeypatch):
    upload = send(person(), *"abcdefg")
    parse_with(monkeypatch, lambda seen: replace(seen, branch="\0") if seen.keys[0].endswith("c") else seen)
    assert len(digest.digest_batch()) == 1
    found = receipt(upload)
    assert (found["state"], found["new"], found["duplicate"], Request.objects.count()) == ("done", 6, 0, 6)
    assert [(skip["reason"], skip["count"]) for skip in found["skipped"]] == [(digest.UNSTORABLE, 1)]


def test_a_chunk_that_keeps_killing_its_worker_is_set_aside():
    upload = send(person(), "a")
    UploadChunk.objects.update(attempts=digest.MAX_ATTEMPTS)
    digest.digest_waiting()
    assert "worker stopped" in receipt(upload)["error"]


def test_an_outage_uses_up_no_attempts(monkeypatch):
    def disk_full(*_):
        raise OperationalError("could not extend file")

    upload = send(person(), "a")
    with monkeypatch.context() as full:
        full.setattr(digest, "write", disk_full)
        for _ in range(2 * digest.MAX_ATTEMPTS):
            with pytest.raises(OperationalError):
                digest.digest_batch()
    digest.digest_waiting()
    assert (states(upload), UploadChunk.objects.get().attempts) == (["done"], 1)


def test_the_batch_of_a_killed_worker_is_taken_again_at_once_with_new_usage():
    uploads = [send(person(f"{number}@example.com"), "a") for number in range(5)]
    UploadChunk.objects.update(attempts=1)
    uploads.append(send(person(), "live"))
    digest.digest_batch()
    assert set(states(*uploads)) == {"done"}


def test_live_usage_takes_turns_with_a_backfill():
    backfill = [send(person(), str(number)) for number in range(3)]
    UploadChunk.objects.update(size=CHUNK_BYTES)
    live = send(person("bob@example.com"), "live")
    digest.digest_batch()
    digest.digest_batch()
    assert states(live, *backfill) == ["done", "done", "waiting", "waiting"]


def test_choosing_a_batch_reads_no_more_rows_when_the_backlog_is_large():
    def rows_read():
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = %s",
                [UploadChunk._meta.db_table],
            )
            return cursor.fetchone()[0]

    chunk = send(person(), "a").chunks.get()
    UploadChunk.objects.bulk_create(UploadChunk(**{**vars_of(chunk), "id": None}) for _ in range(10_000))
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE uploads_uploadchunk")
    before, claim = rows_read(), digest.Claim()
    claim.take(prefer_large=False)
    claim.release()
    assert (len(claim.chunks), rows_read() - before < 1000) == (500, True)


def vars_of(row):
    return {field.attname: getattr(row, field.attname) for field in row._meta.fields}


@pytest.mark.django_db(transaction=True)
def test_a_busy_person_holds_up_nobody_else():
    ann, bob = send(person(), "a"), send(person("bob@example.com"), "a")
    is_locked, is_finished = Event(), Event()

    def hold():
        with lock_people([ann.user_id]):
            is_locked.set()
            is_finished.wait(30)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(in_thread, hold)
        is_locked.wait(30)
        digest.digest_waiting()
        is_finished.set()
    assert states(ann, bob) == ["waiting", "done"]


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize(("shared_key", "counted"), [(False, 2), (True, 1)])
@pytest.mark.parametrize("guesses", [False, True])
def test_two_people_are_written_at_the_same_time_and_a_shared_request_counts_once(
    monkeypatch, guesses, shared_key, counted
):
    """Each worker takes its requests for new, and then waits inside its transaction until the other has done so too."""
    uploads = [send(person(), "a"), send(person("bob@example.com"), "a")]
    UploadChunk.objects.update(size=CHUNK_BYTES)
    if shared_key:
        parse_with(monkeypatch, lambda seen: replace(seen, keys=("response:one",)))
    if not guesses:
        monkeypatch.setattr(digest, "guess_new", lambda chunk: None)
    step = "accept" if guesses else "save"
    both, meetings, go_on = Barrier(2), [], getattr(request_writing.RequestUpdate, step)

    def meet(update, *arguments):
        if len(meetings) < 2:
            meetings.append(both.wait(30))
        return go_on(update, *arguments)

    monkeypatch.setattr(request_writing.RequestUpdate, step, meet)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(in_thread, [digest.digest_batch] * 2))
    assert (states(*uploads), sorted(meetings)) == (["done", "done"], [0, 1])
    assert (Request.objects.count(), sum(receipt(each)["someone_elses"] for each in uploads)) == (counted, 2 - counted)
    assert set(rollups.verify().values()) == {0}


def test_purging_keeps_the_ledger_and_whatever_is_not_in_it_yet():
    send(person(), "a")
    digest.digest_waiting()
    waiting = send(person(), "b")
    purge(timezone.now())
    assert (list(Upload.objects.all()), Request.objects.count()) == ([waiting], 1)


def test_usage_from_before_an_erasure_is_skipped():
    owner = Owner(person().pk, ignored_until=JUNE + DAY)
    old = send(person(), "old", owner=owner)
    send(person(), "new", owner=owner, at=JUNE + 2 * DAY)
    digest.digest_waiting()
    assert Request.objects.get().occurred_at == JUNE + 2 * DAY
    assert "erased" in receipt(old)["skipped"][0]["reason"]
    assert not old.chunks.get().body
