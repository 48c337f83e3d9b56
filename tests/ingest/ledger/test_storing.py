"""What is stored of an observation gives the same observation back."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ingest.ledger.models import ExcludedRequest, Request, RequestKind
from ingest.ledger.observed import IN_COLUMNS, IN_REST
from ingest.records import TOKEN_CLASSES, Billing, Channel, Counted, Observation
from ingest.sources.claude_code.identity import join
from tests.factories import observation, observations_of, person, record, sonnet_card

pytestmark = pytest.mark.django_db

# The pieces that the stored form shortens or uses as marks, and text that needs escaping.
PIECES = ["response:msg_01", "request:req_01", "claude-code:s:", '"],"p":"anthropic"', "\1", "\4", '"', "\\", "é𝄞", "s"]
texts = st.lists(st.sampled_from(PIECES), max_size=3).map("".join)
names = st.lists(texts.filter(bool), min_size=1, max_size=2).map(tuple)
TEXTS = ("provider", "model", "branch", "subagent", "purpose", "tier", "speed", "geo", "project", "instrument")
FLAGS = ("client_usd_is_exact", "no_plan_sign_in", "copied", "summed", "restates", "media", "cut")
observations = st.builds(
    Observation,
    keys=names,
    joins=names,
    former_keys=names,
    agent=st.just("claude-code") | texts,
    session=st.just("s") | texts,
    channel=st.sampled_from(Channel),
    counted=st.sampled_from([each for each in Counted if each is not Counted.REMAINDER]),
    evidence=st.sampled_from(Billing),
    file_evidence=st.sampled_from(Billing),
    occurred_at=st.datetimes(datetime(2020, 1, 1), datetime(2030, 1, 1), timezones=st.just(UTC)),  # noqa: DTZ001
    duration_ms=st.none() | st.integers(0, 10**10),
    client_usd=st.none() | st.decimals(0, 1000, places=24),
    **dict.fromkeys(TEXTS, texts),
    **dict.fromkeys(FLAGS, st.booleans()),
    **dict.fromkeys(TOKEN_CLASSES, st.integers(0, 2 * 10**7)),
    **dict.fromkeys(("web_searches", "trust", "requests", "revision"), st.integers(0, 1000)),
)


def test_every_field_of_an_observation_is_stored_in_one_place():
    assert sorted(IN_COLUMNS + IN_REST) == sorted(Observation.__struct_fields__)


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(observations)
def test_an_observation_comes_back_as_it_was(seen):
    with transaction.atomic():
        record(person(), seen)
        (row,) = *Request.objects.all(), *ExcludedRequest.objects.all()
        assert observations_of(row) == [seen]
        transaction.set_rollback(True)


def test_requests_of_a_transcript_share_a_kind_and_keep_little_beside_their_columns():
    sonnet_card()
    session = "0d2f9c1e-0000-4000-8000-000000000001"
    for letter in "ab":
        joins = (f"request:req_011C{letter * 20}", join(session, 100_000, 0, 0))
        record(person(), observation(keys=(f"response:msg_01{letter * 22}",), joins=joins, session=session))
    assert RequestKind.objects.count() == 1
    assert [(row.cost_usd, len(row.observed) < 100) for row in Request.objects.all()] == [(Decimal("0.3"), True)] * 2
