from datetime import timedelta
from decimal import Decimal

import pytest
from msgspec.structs import replace

from ingest.ledger import rollups
from ingest.ledger.models import (
    AgentSession,
    LedgerChange,
    PlanWindow,
    QuarterHourRollup,
    Request,
    RequestKey,
    SessionMark,
)
from ingest.ledger.parsed import ReceiptCounts
from ingest.records import Billing, Channel, Counted, Mark, MarkKind, SessionFacts, SessionTotal, WindowReading
from tests.factories import JUNE, observation, observations_of, person, record, sonnet_card

MINUTE = timedelta(minutes=1)


@pytest.fixture(autouse=True)
def ann(db):
    sonnet_card()
    yield person()
    assert set(rollups.verify().values()) == {0}


def running_total(session, tokens):
    by_model = (("claude-sonnet-4-6", (tokens, 0, 0, 0, 0, 0)),)
    key = f"cost-state:{tokens}"
    return SessionTotal("claude-code", session, key, Channel.TRANSCRIPT, JUNE, "anthropic", by_model, Billing.METERED)


def test_a_request_sent_again_is_a_duplicate(ann):
    seen = observation()
    assert record(ann, seen) == ReceiptCounts(new=1)
    assert record(ann, seen) == ReceiptCounts(duplicate=1)
    assert [(row.column, row.cost_usd) for row in Request.objects.all()] == [("measured", Decimal("0.3"))]


def test_telemetry_completes_a_partial_transcript_row_and_both_are_listed(ann):
    partial = observation(keys=("response:m",), joins=("request:r",), output=1, counted=Counted.PARTIAL)
    record(ann, partial)
    assert Request.objects.get().column == "estimated"
    assert record(ann, observation(keys=("request:r",), channel=Channel.OTLP_LOG, output=1000)) == ReceiptCounts(
        updated=1
    )
    row = Request.objects.get()
    assert (row.column, row.cost_usd) == ("measured", Decimal("0.315"))
    assert {seen.channel for seen in observations_of(row)} == {Channel.TRANSCRIPT, Channel.OTLP_LOG}
    assert set(RequestKey.objects.values_list("request_id", flat=True)) == {row.pk}


def test_an_observation_that_bridges_two_rows_makes_them_one(ann):
    record(ann, observation(keys=("response:m",)), observation(keys=("request:r",), channel=Channel.OTLP_LOG))
    assert Request.objects.count() == 2
    record(ann, observation(keys=("response:m", "request:r"), channel=Channel.OTLP_SPAN))
    assert Request.objects.get().input == 100_000


def test_another_persons_copy_changes_nothing(ann):
    seen = observation(session="s")
    record(ann, seen)
    copy = record(person("bob@example.com"), replace(seen, output=999), totals=[running_total("s", 100_000)])
    assert copy == ReceiptCounts(someone_elses=1)
    assert list(Request.objects.values_list("user_id", "input", "output")) == [(ann.pk, 100_000, 0)]


def test_personal_keys_and_equal_counts_do_not_cross_people(ann):
    bob = person("bob@example.com")
    for user in (ann, bob):
        assert record(user, observation(keys=("~usage:1",)), observation(joins=("claude-code:s:100000",))).new == 2
    assert Request.objects.count() == 4


def test_a_remainder_shrinks_as_its_requests_arrive(ann):
    record(ann, observation(session="s"), totals=[running_total("s", 250_000)])
    remainder = Request.objects.filter(counted=Counted.REMAINDER)
    assert list(remainder.values_list("column", "requests", "cost_usd")) == [("estimated", 0, Decimal("0.45"))]
    record(ann, observation(session="s"))
    assert remainder.get().input == 50_000
    record(ann, observation(session="s"))
    assert not remainder.exists()


def test_a_forks_remainder_waits_for_its_parent(ann):
    fork = SessionFacts("claude-code", "fork", forked_from="parent")
    record(ann, observation(session="fork"), sessions=[fork], totals=[running_total("fork", 230_000)])
    assert not Request.objects.filter(counted=Counted.REMAINDER).exists()
    record(ann, observation(session="parent"), totals=[running_total("parent", 100_000)])
    assert Request.objects.get(counted=Counted.REMAINDER).input == 30_000


def test_a_sessions_only_sign_in_covers_requests_that_came_earlier(ann):
    record(ann, observation(session="s", declared=Billing.UNKNOWN))
    assert Request.objects.get().column == "unpriced"
    record(ann, sessions=[SessionFacts("claude-code", "s", sign_ins=(Billing.SUBSCRIPTION,))])
    assert Request.objects.get().column == "subscription"
    record(ann, sessions=[SessionFacts("claude-code", "s", sign_ins=(Billing.METERED,))])
    assert Request.objects.get().column == "unpriced"


def test_a_session_spans_its_requests(ann):
    record(ann, observation(session="s", occurred_at=JUNE + MINUTE))
    record(ann, observation(session="s"))
    assert AgentSession.objects.values_list("first_at", "last_at").get() == (JUNE, JUNE + MINUTE)


def test_a_turn_keeps_its_latest_end_and_a_window_its_latest_reading(ann):
    for minutes in (2, 1):
        at = JUNE + minutes * MINUTE
        record(
            ann,
            marks=[Mark("codex", "s", MarkKind.TURN, JUNE, at)],
            windows=[WindowReading("codex", 300, minutes, None, at)],
        )
    assert SessionMark.objects.get().ended_at == JUNE + 2 * MINUTE
    assert PlanWindow.objects.get().used_percent == 2


def test_verify_finds_a_wrong_rollup_and_rebuild_mends_it(ann):
    record(ann, observation())
    QuarterHourRollup.objects.update(output=7)
    assert rollups.verify() == dict.fromkeys(rollups.ROLLUPS, 0) | {"ledger_quarterhourrollup": 2}
    rollups.rebuild()
    assert QuarterHourRollup.objects.get().output == 0


def test_unknown_counts_are_on_the_receipt(ann):
    missing, partly = observation(input=0, counted=Counted.MISSING), observation(counted=Counted.INCOMPLETE)
    assert record(ann, missing, partly, observation()) == ReceiptCounts(new=3, unknown_counts=2)


def test_each_changed_person_and_day_is_noted_and_a_plain_resend_is_not(ann):
    seen = observation(session="s")
    for _ in range(2):
        record(ann, seen, observation(keys=("response:later",), session="s", occurred_at=JUNE + MINUTE))
    noted = LedgerChange.objects.values_list("user_id", "day", "session_id", "since")
    assert list(noted) == [(ann.pk, JUNE.date(), AgentSession.objects.get().pk, JUNE)]
