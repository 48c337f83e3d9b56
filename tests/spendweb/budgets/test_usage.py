from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from ingest.ledger import projects
from ingest.ledger.models import Project
from ingest.records import Billing, Counted
from spendweb.accounts.models import Membership
from spendweb.budgets.forecast import forecasts
from spendweb.budgets.usage import all_budgets, read_usage
from spendweb.visibility import Viewer
from tests.factories import observation, person, record
from tests.support.budgeting import DAY, HOUR, MINUTE, NOW, budget, charge, crowd, organise, spend, team_of

pytestmark = pytest.mark.django_db


def usages(now=NOW):
    return {usage.budget.name: usage for usage in read_usage(all_budgets(), Viewer.system(), now)}


def used(now=NOW):
    return {name: usage.used for name, usage in usages(now).items()}


def test_each_period_counts_its_own_range_in_the_organisations_zone():
    organise(time_zone="Asia/Kolkata")
    spent = {
        1: NOW - HOUR,
        2: NOW - HOUR - MINUTE / 60,
        4: datetime(2026, 6, 16, 18, 30, tzinfo=UTC),  # Midnight there.
        8: datetime(2026, 6, 16, 18, 29, tzinfo=UTC),
        16: datetime(2026, 6, 14, 18, 30, tzinfo=UTC),  # The start of Monday.
        32: datetime(2026, 5, 31, 18, 30, tzinfo=UTC),
        64: datetime(2026, 5, 31, 18, 29, tzinfo=UTC),
    }
    record(person(), *(charge(usd, at) for usd, at in spent.items()))
    for period in ("last_hour", "day", "last_24h", "week", "month"):
        budget(100, period, name=period)
    assert used() == {"last_hour": 1, "day": 7, "last_24h": 15, "week": 31, "month": 63}


def test_a_laptop_with_a_fast_clock_still_counts_in_the_last_hour():
    spend(person(), 5, NOW + 10 * MINUTE)
    budget(100, "last_hour")
    assert used() == {"Cap": 5}


def test_budgets_of_every_scope_share_one_report(django_assert_max_num_queries):
    ann, bob, bot = person(), person("bob@example.com"), person("ci@example.com", is_bot=True)
    spend(ann, 1, project="shop")
    spend(ann, 2)
    spend(bob, 4, project="shop")
    spend(bot, 8)
    budget(100, name="all")
    budget(100, name="team", team=team_of(ann, bot))
    budget(100, name="project", project="shop")
    budget(100, name="bot", user=bot)
    budget(100, name="each", scope="each_person")
    budgets, system = list(all_budgets()), Viewer.system()
    with django_assert_max_num_queries(3):
        found = {(r.budget.name, r.user_id): r.used for r in read_usage(budgets, system, NOW)}
    groups = {("all", None): 15, ("team", None): 11, ("project", None): 5}
    assert found == groups | {("bot", bot.pk): 8, ("each", ann.pk): 3, ("each", bob.pk): 4}


def test_a_team_keeps_what_a_leaver_spent_while_in_it():
    ann = person()
    budget(100, team=team_of(ann))
    Membership.objects.update(last_day=date(2026, 6, 15))
    record(ann, charge(1, NOW - 2 * DAY), charge(2, NOW - DAY))
    assert used() == {"Cap": 1}


def test_a_budget_follows_its_project_into_a_merge():
    record(person(), charge(1, project="old"), charge(2, project="new"))
    budget(100, project="old")
    projects.merge(Project.objects.get(name="old"), Project.objects.get(name="new"))
    assert used() == {"Cap": 3}


def test_each_meter_counts_only_its_own_columns():
    record(
        person(),
        charge(1, cache_read=900_000),
        charge(2, client_usd_is_exact=False),
        charge(4, declared=Billing.SUBSCRIPTION),
        charge(8, declared=Billing.UNKNOWN),
    )
    budget(100, name="dollars")
    budget(100, name="measured", measured_only=True)
    budget(10**9, name="tokens", meter="tokens")
    budget(10**9, name="fresh tokens", meter="tokens", without_cache_reads=True)
    assert used() == {"dollars": 3, "measured": 1, "tokens": 1_300_000, "fresh tokens": 400_000}
    assert [usages()[name].uncovered_tokens for name in ("dollars", "tokens")] == [100_000, 0]


@pytest.mark.parametrize(
    ("usd", "other", "state"),
    [
        ("79.99", {"declared": Billing.SUBSCRIPTION}, "ok"),
        ("1", {"declared": Billing.UNKNOWN}, "incomplete"),
        ("1", {"model": "x-1"}, "incomplete"),
        ("1", {"counted": Counted.MISSING, "input": 0}, "incomplete"),
        ("80", {"model": "x-1"}, "warning"),
        ("100", {"model": "x-1"}, "over"),
    ],
)
def test_a_budget_is_ok_only_when_nothing_is_unknown(usd, other, state):
    record(person(), charge(usd), observation(occurred_at=NOW, **other))
    budget(100)
    assert usages()["Cap"].state == state


def forecast():
    found = forecasts([usages()["Cap"]], Viewer.system(), NOW.replace(minute=0))
    return next((forecast for _, forecast in found), None)


def test_the_forecast_knows_that_weekends_are_quiet():
    past = [NOW - days * DAY for days in range(1, 17)]
    record(person(), *(charge(10, at) for at in past if at.weekday() < 5))
    budget(150)
    # Twelve working days are past, half of today is left, and nine more follow.
    assert forecast().total == 120 + 5 + 90
    assert forecast().crosses_on == date(2026, 6, 22)


@pytest.mark.parametrize("days_ago", [[], range(1, 14), [1, 20]])
def test_there_is_no_forecast_without_enough_history(days_ago):
    record(person(), *(charge(10, NOW - days * DAY) for days in days_ago))
    budget(Decimal(61))
    assert forecast() is None


def test_filters_narrow_any_scope_and_several_values_are_alternatives():
    ann, bob = crowd(2)
    record(ann, charge(1, model="a"), charge(2, model="b"), charge(4, model="c"), charge(8, model="a", agent="codex"))
    spend(bob, 16, model="a")
    budget(100, name="models", filters={"model": ["a", "b"]})
    budget(100, name="ann's", user=ann, filters={"model": ["a"]})
    budget(100, name="both", filters={"model": ["a"], "agent": ["codex"]})
    assert used() == {"models": 27, "ann's": 9, "both": 8}
