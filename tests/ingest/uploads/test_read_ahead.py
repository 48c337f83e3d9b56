"""While one worker writes a person's large chunk, another prepares the next. The result is that of one worker."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal
from threading import Event

import pytest
from django.db import connection

from ingest.ledger import new_requests, rollups
from ingest.ledger.lock import write_for
from ingest.ledger.models import Link, Request
from ingest.ledger.new_requests import guess_new
from ingest.ledger.parsed import ParsedChunk, ReceiptCounts
from ingest.ledger.write import write
from ingest.records import Billing, Normalised, SessionFacts
from ingest.uploads import claim, digest
from ingest.uploads.models import UploadChunk
from ingest.uploads.receipts import receipt
from tests.factories import JUNE, observation, person, record, sonnet_card
from tests.support.uploads import parse_with, send


@pytest.fixture(autouse=True)
def _checked(db):
    yield
    assert set(rollups.verify().values()) == {0}


def prepared(*observations):
    """Returns a function that writes them, and gives what became of them."""
    chunk = ParsedChunk(person().pk, 1)
    chunk.add(Normalised(list(observations)))
    new = guess_new(chunk)
    assert new

    def finish():
        write_for([chunk.user_id], lambda: write([chunk], new))
        return chunk.counts

    return finish


def test_a_right_guess_counts_merges_and_holds_like_any_write():
    sonnet_card()
    twice = [observation(keys=("response:a",), output=output) for output in (1, 1000)]
    alike = [observation(joins=("counts",)) for _ in range(2)]
    finish = prepared(observation(), *twice, *alike, observation(input=10**8))
    assert finish() == ReceiptCounts(new=5, duplicate=1, held=1)
    assert sorted(Request.objects.values_list("cost_usd", flat=True)) == list(map(Decimal, ["0.3"] * 3 + ["0.315"]))
    assert record(person(), *twice, *alike) == ReceiptCounts(duplicate=4)


@pytest.mark.parametrize("is_format_1", [False, True])
def test_a_request_that_was_stored_meanwhile_counts_once(is_format_1):
    finish = prepared(observation(), shared := observation())
    record(person(), shared)
    if is_format_1:  # Its keys are all in the table of further links.
        with connection.cursor() as cursor:
            cursor.execute(
                "WITH moved AS (DELETE FROM ledger_requestkey RETURNING *) INSERT INTO ledger_link TABLE moved"
            )
        assert Link.objects.exists()
    assert (finish(), Request.objects.count()) == (ReceiptCounts(new=1, duplicate=1), 2)


def test_a_price_that_was_added_meanwhile_applies():
    finish = prepared(observation())
    sonnet_card()
    finish()
    assert Request.objects.get().cost_usd == Decimal("0.3")


def test_a_sign_in_that_was_learnt_meanwhile_applies_at_each_requests_time():
    later = JUNE + timedelta(hours=2)
    finish = prepared(*(observation(session="s", declared=Billing.UNKNOWN, occurred_at=at) for at in (JUNE, later)))
    sign_ins = {Billing.SUBSCRIPTION: JUNE, Billing.METERED: later}
    calls = [observation(session="s", file_evidence=how, occurred_at=at, input=1) for how, at in sign_ins.items()]
    record(person(), *calls, sessions=[SessionFacts("claude-code", "s", sign_ins=tuple(sorted(sign_ins)))])
    finish()
    rows = Request.objects.filter(input=100_000).order_by("occurred_at")
    assert [row.billing for row in rows] == ["subscription", "unknown"]


def test_a_merged_request_takes_a_sign_in_that_was_learnt_meanwhile():
    views = (observation(keys=("response:a",), session="s", declared=Billing.UNKNOWN, output=n) for n in (1, 2))
    finish = prepared(*views)
    record(person(), sessions=[SessionFacts("claude-code", "s", sign_ins=(Billing.SUBSCRIPTION,))])
    finish()
    assert list(Request.objects.values_list("billing", "output")) == [("subscription", 2)]


def test_nothing_is_prepared_for_a_file_that_has_grown():
    earlier = [observation() for _ in range(2 * new_requests.SAMPLES)]
    record(person(), *earlier)
    chunk = ParsedChunk(person().pk, 1)
    chunk.add(Normalised([*earlier, observation()]))
    assert guess_new(chunk) is None


def in_thread():
    try:
        return digest.digest_batch()
    finally:
        connection.close()


def two_workers(monkeypatch, *, first_waits_for):
    """The first stops inside its write until the second has read ahead, or has given up. Returns what each took."""
    UploadChunk.objects.update(size=claim.LARGE_BYTES)
    is_writing, has_read, has_ended, take_in_turn = Event(), Event(), Event(), claim.Claim.take_in_turn

    def slow_write(*arguments):
        if not is_writing.is_set():
            is_writing.set()
            assert {"reading": has_read, "ending": has_ended}[first_waits_for].wait(30)
        write(*arguments)

    monkeypatch.setattr(digest, "write", slow_write)
    monkeypatch.setattr(claim.Claim, "take_in_turn", lambda *arguments: (has_read.set(), take_in_turn(*arguments)))
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(in_thread)
        assert is_writing.wait(30)
        second = pool.submit(in_thread).result()
        has_ended.set()
        return len(first.result()), len(second)


@pytest.mark.django_db(transaction=True)
def test_the_second_worker_reads_ahead_and_writes_in_order_of_arrival(monkeypatch):
    monkeypatch.setattr(claim, "LONGEST_WAIT", "30s")
    uploads, read = [send(person(), "a", "b"), send(person(), "b", "c", billing="subscription")], []
    parse_with(monkeypatch, lambda seen: read.append(seen.keys) or seen)
    assert two_workers(monkeypatch, first_waits_for="reading") == (1, 1)
    assert [(receipt(each)["new"], receipt(each)["duplicate"]) for each in uploads] == [(2, 0), (1, 1)]
    assert sorted(row.billing for row in Request.objects.all()) == ["metered", "metered", "subscription"]
    assert len(read) == 4


@pytest.mark.django_db(transaction=True)
def test_a_worker_that_waited_too_long_leaves_the_chunk_as_it_was(monkeypatch):
    monkeypatch.setattr(claim, "LONGEST_WAIT", "10ms")
    _, second = send(person(), "a"), send(person(), "b")
    assert two_workers(monkeypatch, first_waits_for="ending") == (1, 0)
    assert list(second.chunks.values_list("state", "attempts")) == [("waiting", 0)]
    digest.digest_waiting()
    assert Request.objects.count() == 2
