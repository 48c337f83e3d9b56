"""A transcript with both of the provider's ids, and telemetry of the same call with neither, are one request."""

from datetime import timedelta
from itertools import permutations

import pytest
from django.db import transaction
from django.utils import timezone

from ingest.ledger import retention
from ingest.ledger.models import Request, RequestKey
from ingest.records import Channel
from ingest.sources.claude_code.identity import join
from spendweb.accounts.erasure import erase
from spendweb.accounts.merging import merge
from tests.factories import JUNE, finish_jobs, observation, person, record

SESSION, RESUMED = "0d2f9c1e-0000-4000-8000-000000000001", "0d2f9c1e-0000-4000-8000-000000000002"

pytestmark = pytest.mark.django_db


def transcript(number, session=SESSION):
    joins = (f"request:req_{number}", join(session, number, 0, 0))
    return observation(keys=(f"response:msg_{number}",), joins=joins, session=session, input=number)


def logged(number, session=SESSION, with_id=False):
    by_counts = join(session, number, 0, 0)
    key = f"request:req_{number}" if with_id else f"{by_counts}:time"
    return observation(keys=(key,), joins=(by_counts,), session=session, input=number, channel=Channel.OTLP_LOG)


def inputs():
    return sorted(Request.objects.values_list("input", flat=True))


def test_a_session_with_only_ids_stores_two_hashes_for_each_request():
    record(person(), transcript(1), transcript(2))
    record(person(), transcript(3))
    assert RequestKey.objects.filter(request_id__in=Request.objects.values("pk")).count() == 6


@pytest.mark.parametrize("session", [SESSION, "short", "0d2f9c1e-0000-5000-8000-000000000001"])
def test_they_pair_in_every_order(session):
    uploads = [
        [transcript(1, session), transcript(2, session)],
        [logged(1, session), logged(3, session)],
        [transcript(3, session), logged(2, session, with_id=True)],
        [transcript(1, RESUMED)],
    ]
    for order in permutations(uploads):
        with transaction.atomic():
            for upload in order:
                record(person(), *upload)
            assert inputs() == [1, 2, 3]
            transaction.set_rollback(True)


def test_they_pair_within_one_upload():
    record(person(), transcript(1), logged(1))
    assert inputs() == [1]


@pytest.mark.parametrize("is_collector", [False, True])
def test_another_senders_telemetry_finds_the_transcript(is_collector):
    record(person(), transcript(1))
    record(person("other@example.com"), logged(1), unclaimed=is_collector)
    record(person(), transcript(2))
    record(person("other@example.com"), logged(2), unclaimed=is_collector)
    assert sorted(Request.objects.values_list("input", "user")) == [(1, person().pk), (2, person().pk)]


def test_a_collectors_telemetry_is_found_by_later_transcripts():
    record(person("collector@example.com"), logged(1), logged(2), unclaimed=True)
    record(person(), transcript(1))
    record(person(), transcript(2))
    assert inputs() == [1, 2]


def test_telemetry_is_found_after_its_sender_was_merged():
    record(person(), transcript(3))
    record(person("ann.work@example.com"), logged(1))
    merge(person("ann.work@example.com"), person(), actor=None)
    finish_jobs()
    record(person(), transcript(1))
    assert inputs() == [1, 3]


def test_a_request_is_found_after_retention_has_dropped_it():
    record(person(), transcript(1), transcript(2))
    retention.drop_detail(JUNE + timedelta(days=1))
    record(person(), logged(1))
    assert inputs() == [3]


def test_a_request_is_found_after_its_owner_was_erased():
    record(person(), transcript(1))
    erase(person(), now=timezone.now(), actor=None)
    finish_jobs()
    record(person("collector@example.com"), logged(1), unclaimed=True)
    assert inputs() == [1]
