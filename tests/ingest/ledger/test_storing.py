"""What is stored of an observation gives the same observation back."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ingest.ledger.models import KIND_FIELDS, ExcludedRequest, Request, RequestKind
from ingest.ledger.observed import IN_COLUMNS, NOT_IN_COLUMNS
from ingest.records import TOKEN_CLASSES, Billing, Channel, Counted, Observation
from ingest.sources.claude_code.identity import join
from pricing.plans.models import BillingRule
from tests.factories import JUNE, observation, observations_of, person, record, sonnet_card

pytestmark = pytest.mark.django_db

# The pieces that the stored form shortens or uses as marks, and text that needs escaping.
PIECES = ["response:msg_01", "request:req_01", "claude-code:s:", '"],"p":"anthropic"', "\1", "\4", '"', "\\", "é𝄞", "s"]
texts = st.lists(st.sampled_from(PIECES), max_size=3).map("".join)
names = st.lists(texts.filter(bool), min_size=1, max_size=2).map(tuple)
TEXTS = ("provider", "model", "branch", "subagent", "purpose", "tier", "speed", "geo", "project", "instrument")
FLAGS = ("client_usd_is_exact", "no_plan_sign_in", "copied", "summed", "restates", "media", "cut")
FIGURES = ("cost_usd", "list_value_usd", "branch", "subagent")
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
    assert sorted(IN_COLUMNS + NOT_IN_COLUMNS) == sorted(Observation.__struct_fields__)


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


def stored_alone_and_together(requests):
    """Each request's kind and amounts: when each has a write of its own, and when they are written as neighbours."""
    results = []
    for writes in ([[each] for each in requests], [requests]):
        with transaction.atomic():
            for some in writes:
                record(person(), *some)
            results.append(list(Request.objects.order_by("pk").values_list(*FIGURES, *KIND_FIELDS)))
            transaction.set_rollback(True)
    return results


@pytest.mark.parametrize(
    "other",
    [
        *({name: "other"} for name in TEXTS if name in IN_COLUMNS or name == "provider"),
        *({name: True} for name in FLAGS),
        *({"counted": counted} for counted in (Counted.PARTIAL, Counted.MISSING)),
        *({"client_usd": Decimal(1)}, {"web_searches": 1}, {"input": 10**6}, {"input": 10**6, "requests": 2}),
        *({"evidence": Billing.SUBSCRIPTION}, {"declared": Billing.UNKNOWN}, {"agent": "codex"}),
    ],
    ids=str,
)
@pytest.mark.parametrize("usual", [{}, {"declared": Billing.UNKNOWN, "client_usd_is_exact": True}], ids=str)
def test_a_request_takes_nothing_from_a_neighbour_that_differs(usual, other):
    sonnet_card()
    sonnet_card(above_tokens=200_000, input=Decimal(6))
    alone, together = stored_alone_and_together([observation(**usual | fields) for fields in ({}, other, {})])
    assert len(alone) == 3
    assert sorted(together, key=str) == sorted(alone, key=str)


def test_neighbours_are_each_priced_and_billed_at_their_own_time():
    first, second, third = (JUNE + timedelta(hours=hours) for hours in (0, 1, 2))
    sonnet_card(valid_to=second)
    sonnet_card(valid_from=second, input=Decimal(6))
    BillingRule.objects.create(user=person(), billing="subscription", valid_from=third)
    times = [second, second - timedelta(microseconds=1), third, first, second]
    record(person(), *(observation(occurred_at=at) for at in times))
    assert [(row.column, str(row.list_value_usd.normalize())) for row in Request.objects.order_by("pk")] == [
        ("measured", "0.6"),
        ("measured", "0.3"),
        ("subscription", "0.6"),
        ("measured", "0.3"),
        ("measured", "0.6"),
    ]
