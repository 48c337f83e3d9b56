"""What a collector sent without naming a person goes to the person who has it too, in either order."""

from itertools import permutations

import pytest
from msgspec.structs import replace

from ingest.ledger import rollups
from ingest.ledger.models import AgentSession, Request
from ingest.records import Billing, Channel, Counted, SessionFacts, SessionTotal
from tests.factories import JUNE, observation, person, record, sonnet_card

SESSION = "3f2c1a9e-7b44-4c0d-9a51-6d2e8f0b1c77"
DERIVED_SESSION = "a702a2f8-e2fa-505e-ab74-2648f07aa1c0"


@pytest.fixture
def bot(db):
    sonnet_card()
    yield person("bot@example.com", is_bot=True)
    assert set(rollups.verify().values()) == {0}


def total(session, tokens):
    by_model = (("claude-sonnet-4-6", (tokens, 0, 0, 0, 0, 0)),)
    return SessionTotal("claude-code", session, "m", Channel.OTLP_METRIC, JUNE, "anthropic", by_model)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_transcript_claims_the_whole_session_with_its_side_calls_and_totals(bot, order):
    turn = observation(session=SESSION, keys=("response:m",), joins=("request:r",), output=1, counted=Counted.PARTIAL)
    logged = {"session": SESSION, "channel": Channel.OTLP_LOG, "declared": Billing.UNKNOWN}
    facts = SessionFacts("claude-code", SESSION, folder="/src/shop", folder_at=JUNE, sign_ins=(Billing.METERED,))
    steps = [
        lambda: record(person(), turn, sessions=[facts]),
        lambda: record(bot, observation(keys=("request:r",), output=50, **logged), unclaimed=True),
        lambda: record(bot, observation(purpose="title", **logged), totals=[total(SESSION, 230_000)], unclaimed=True),
    ]
    for step in order:
        steps[step]()
    rows = Request.objects.values_list("user__email", "place__project__name", "column", "input", "output")
    assert sorted(rows) == [
        ("ann@example.com", "shop", "estimated", 30_000, 0),
        ("ann@example.com", "shop", "measured", 100_000, 0),
        ("ann@example.com", "shop", "measured", 100_000, 50),
    ]
    assert AgentSession.objects.get().user == person()


@pytest.mark.parametrize("step", [1, -1])
def test_a_gateways_copy_without_a_session_is_one_request_on_the_person_under_one_id(bot, step):
    own = observation(session=SESSION)
    gateway = replace(own, session="", channel=Channel.API, instrument="litellm")
    first, second = [lambda: record(bot, gateway, unclaimed=True), lambda: record(person(), own)][::step]
    first()
    pk = Request.objects.get().pk
    assert second().updated == 1
    assert Request.objects.values_list("pk", "user", "session__key").get() == (pk, person().pk, SESSION)


def test_a_claimed_request_and_a_bots_own_are_not_claimed_again(bot):
    claimed, bots_own = observation(), observation()
    record(bot, claimed, unclaimed=True)
    record(bot, bots_own)
    record(person(), claimed)
    assert record(person("bob@example.com"), claimed, bots_own).someone_elses == 2
    assert sorted(Request.objects.values_list("user__email", flat=True)) == ["ann@example.com", "bot@example.com"]


def test_a_short_session_id_claims_nothing(bot):
    record(bot, observation(session="1"), unclaimed=True)
    record(person(), observation(session="1"))
    assert Request.objects.filter(user=bot).count() == 1


def test_two_people_with_one_derived_session_id_each_keep_their_own(bot):
    for email in ("ann@example.com", "bob@example.com"):
        turn = observation(session=DERIVED_SESSION, keys=(f"claude-code:{DERIVED_SESSION}:1",))
        record(person(email), turn, totals=[total(DERIVED_SESSION, 130_000)])
    assert sorted(Request.objects.values_list("user__email", "input")) == [
        (email, tokens) for email in ("ann@example.com", "bob@example.com") for tokens in (30_000, 100_000)
    ]
