from dataclasses import astuple
from datetime import date, timedelta
from decimal import Decimal

import pytest
from django.core.exceptions import PermissionDenied
from django.db.models import Sum

from ingest.ledger.models import LedgerChange
from ingest.ledger.reprice import reprice_waiting
from ingest.records import Mark, MarkKind
from spendweb.accounts import erasure, merging
from spendweb.accounts.models import Membership, Team
from spendweb.insights import refresh as refreshing
from spendweb.insights.models import Attempt, BranchUsage, Checkpoint, Measure, RefreshBasis, SessionProfile
from spendweb.insights.outcomes import record_outcome
from spendweb.insights.refresh import refresh
from spendweb.insights.session_time import session_time
from spendweb.insights.task_costs import Tasks
from spendweb.pages.privacy.export import export_lines
from tests.factories import JUNE, finish_jobs, observation, person, record, sonnet_card
from tests.support.pricing import add_card
from tests.support.studied import change_organisation, findings, lead, looking_at, people, session

FAST = {"provider": "acme", "model": "acme-1", "speed": "fast", "input": 1_000_000}


@pytest.fixture(autouse=True)
def prices(db):
    add_card(input="2")
    add_card(input="5", speed="fast")


def premium(**filters):
    return findings(**filters)["fast"].amount.measured_usd


def turn(start_minute, end_minute, key="s1"):
    start, end = (JUNE + timedelta(minutes=minute) for minute in (start_minute, end_minute))
    return Mark("claude-code", key, MarkKind.TURN, start, end)


def test_only_what_changed_is_derived_again():
    untouched = session(FAST, key="old")
    session(FAST)
    refresh()
    before = set(Measure.objects.filter(session=untouched).values_list("pk", flat=True))
    session(FAST | {"pause": 9})
    record(person(), observation(**FAST))
    assert premium() == 12
    record(person(), observation(**FAST))
    assert premium() == 15
    assert set(Measure.objects.filter(session=untouched).values_list("pk", flat=True)) == before
    assert not LedgerChange.objects.exists()


def test_a_repricing_is_followed():
    session(FAST)
    assert premium() == 3
    add_card("2026-06-01", input="9", speed="fast")
    reprice_waiting()
    assert premium() == 7


def test_a_new_card_that_prices_only_the_alternative_is_followed():
    session(FAST)
    assert premium() == 3
    add_card("2026-06-01", input="1")
    assert premium() == 4


def test_a_new_band_of_another_model_sorts_the_usage_anew():
    session(FAST)
    refresh()
    add_card(model="acme-2", above_tokens=500_000)
    refresh()
    assert Measure.objects.get(kind="usage").above_tokens == 500_000


def test_a_new_time_zone_moves_the_days():
    change_organisation(time_zone="UTC")
    session(FAST)
    refresh()
    change_organisation(time_zone="Pacific/Kiritimati")
    refresh()
    assert {*Measure.objects.values_list("day", flat=True), SessionProfile.objects.get().day} == {date(2026, 6, 13)}


def test_filters_of_team_and_project_apply():
    ann, bob = people(2)
    team = Team.objects.create(name="Web")
    Membership.objects.create(user=ann, team=team, first_day=date(2026, 1, 1))
    session(FAST, user=ann)
    other = session(FAST, FAST, user=bob, project="bank")
    assert (premium(team=[team.pk]), premium(team=[None]), premium(project=[other.place.project_id])) == (3, 6, 6)


def test_merged_people_keep_their_outcomes_and_findings():
    ann, bob = people(2)
    record_outcome("shop#1", True, [session(FAST, user=ann)], JUNE)
    session(FAST | {"pause": 5}, user=bob)  # The same session, sent under another address.
    refresh()
    merging.merge(ann, bob, actor=None)
    finish_jobs()
    assert premium(user=[bob.pk]) == 6
    assert [each.figures.measured_usd for each in Tasks(*looking_at(bob)).attempts] == [10]


def test_erasure_leaves_only_anonymous_sums():
    ann = person()
    record_outcome("shop#1", True, [session(FAST, FAST, branch="ann/fix")], JUNE)
    record(ann, observation(**FAST))
    refresh()
    exported = b"".join(export_lines(ann))
    assert all(table in exported for table in (b"insights_attempt", b"insights_measure"))
    erasure.erase(ann, now=JUNE, actor=None)
    finish_jobs()
    assert premium() == Decimal(9)
    assert not Attempt.objects.exists()
    assert not BranchUsage.objects.exclude(branch="").exists()


def test_active_time_is_the_union_of_turns_and_unknown_where_none_is_recorded():
    session({}, {"pause": 60}, input=5, marks=[turn(1, 11), turn(6, 16), turn(56, 61)])
    session({}, {"pause": 30}, input=5, key="s2")
    assert astuple(session_time(*looking_at())) == (2, 0, 1, 90 * 60, 20 * 60, 20 / 60)


def test_durations_of_requests_count_only_where_all_have_one():
    session({"duration_ms": 4_000}, {"duration_ms": 6_000}, input=5)
    session({"duration_ms": 4_000}, {}, input=5, key="s2")
    found = session_time(*looking_at())
    assert (found.active_seconds, found.without_active) == (10, 1)


def test_times_that_nothing_recorded_are_unknown_and_not_zero():
    session({"input": 5})
    assert astuple(session_time(*looking_at())) == (1, 1, 1, None, None, None)


def test_session_time_of_hidden_people_is_their_own_to_see():
    change_organisation(people_visible=False)
    for user in people(5):
        session({}, {}, input=5, user=user, marks=[turn(1, 2)])
    with pytest.raises(PermissionDenied):
        session_time(*looking_at(lead()))
    assert session_time(*looking_at(user)).active_seconds == 60


def request(number, **fields):
    """Every fifth comes after a pause that loses the cache."""
    at = JUNE + timedelta(minutes=number + 10 * (number // 5))
    tokens = {"cache_read": 50_000, "cache_write": 1_000} if number % 5 else {"cache_write": 51_000}
    return observation(**{"occurred_at": at, "input": 0, "session": "long", "duration_ms": 500} | tokens | fields)


def derived():
    sums = Measure.objects.values_list("kind").annotate(Sum("cost_usd"), Sum("requests")).order_by("kind")
    return list(sums), list(SessionProfile.objects.values())


def test_a_session_that_grows_in_segments_gives_the_same_sums_as_one_read_whole(monkeypatch):
    sonnet_card()
    monkeypatch.setattr(refreshing, "SEGMENT_REQUESTS", 4)
    for numbers in (range(9), range(10, 20), [9], range(20, 23)):
        record(person(), *map(request, numbers))
        refresh()
    in_segments = derived()
    assert Checkpoint.objects.count() == 5
    monkeypatch.undo()
    RefreshBasis.objects.all().delete()
    refresh()
    assert derived() == in_segments
    assert ("idle", Decimal("0.7038"), 4) in in_segments[0]  # 51K × 3.45, four times.


@pytest.mark.parametrize("key", ["long", ""])
def test_new_requests_cost_only_their_own_segment(monkeypatch, key):
    monkeypatch.setattr(refreshing, "SEGMENT_REQUESTS", 10)
    record(person(), *(request(number, session=key) for number in range(103)))
    refresh()
    read, original = [], refreshing.amounts
    monkeypatch.setattr(
        refreshing, "amounts", lambda calls, *rest, **named: read.extend(calls) or original(calls, *rest, **named)
    )
    record(person(), request(103, session=key))
    refresh()
    assert len(read) == 4
    assert Measure.objects.filter(kind="usage").aggregate(all=Sum("requests"))["all"] == 104
