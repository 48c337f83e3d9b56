from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from django.utils import timezone

from ingest.records import Billing
from pricing.plans.models import Plan, Seat
from spendweb.insights.forecast.outlook import Outlook
from spendweb.insights.forecast.what_if import WhatIf
from spendweb.visibility import Viewer
from tests.factories import observation, person, record
from tests.support.budgeting import DAY, crowd, organise, team_of
from tests.support.forms import browser_of
from tests.support.pricing import add_card
from tests.support.studied import lead

NOW = datetime(2026, 6, 16, tzinfo=UTC)  # Half of June is left, and the next quarter has 92 days.


@pytest.fixture(autouse=True)
def prices(db, monkeypatch):
    monkeypatch.setattr(timezone, "now", lambda: NOW)
    add_card(input="10")


def every_day(users, days=84, **fields):
    """$10 a day each."""
    acme = {"provider": "acme", "model": "acme-1", "input": 1_000_000} | fields
    for user in users:
        record(user, *(observation(occurred_at=NOW - back * DAY, **acme) for back in range(1, days + 1)))
    return users


def horizons(what_if=None, viewer=None, **filters):
    return Outlook(filters, viewer or Viewer.lead(), NOW).horizons(what_if)


def expected(found, field="usage"):
    return [getattr(each, field) and round(getattr(each, field).expected) for each in found]


def seat(user, fee, **dates):
    plan, _ = Plan.objects.get_or_create(name="Flat", agent="claude-code", monthly_fee_usd=100)
    return Seat.objects.create(
        user=user, plan=plan, monthly_fee_usd=fee, **{"valid_from": NOW - 400 * DAY} | dates
    ).plan


def test_usage_and_dated_seat_fees_are_forecast_apart_for_the_organisation_or_a_team():
    ann, bob = every_day(crowd(2))
    seat(bob, 30, valid_to=datetime(2026, 8, 1, tzinfo=UTC))
    assert expected(horizons()) == [600, 1820, 1840]
    assert [each.seat_fees_usd for each in horizons()] == [30, 90, 30]
    of_team = horizons(team=[team_of(ann).pk])
    assert (expected(of_team), of_team[0].seat_fees_usd) == ([300, 910, 920], None)


def test_an_announced_price_change_counts_from_its_day():
    add_card("2026-09-01", input="5")
    every_day(crowd(1))
    assert expected(horizons())[2] == 62 * 10 + 30 * 5
    assert list(Outlook({}, Viewer.lead(), NOW).price_changes()) == [(date(2026, 9, 1), -0.5)]


@pytest.mark.parametrize(("days", "totals"), [(13, [None] * 3), (15, [300, 300, None])])
def test_a_short_history_gives_no_forecast(days, totals):
    every_day(crowd(1), days)
    assert expected(horizons()) == totals


def test_new_people_are_like_the_average_person_and_not_like_a_bot():
    payer, seated = crowd(2)
    every_day([payer, person("ci@example.com", is_bot=True)])
    every_day([seated], declared=Billing.SUBSCRIPTION)
    seat(seated, 100)
    _, _, next_quarter = found = horizons(WhatIf(date(2026, 7, 1), new_people=20))
    assert expected(found, "usage_if") == [600, 1820, 1840 + 20 * 5 * 92]
    assert next_quarter.seat_fees_if_usd == 300 + 20 * 50 * 3


def test_a_plan_replaces_only_its_own_agents_cost():
    ann, _ = every_day(crowd(2))
    every_day([ann], agent="codex")
    plan = Plan.objects.create(name="Max", agent="claude-code", monthly_fee_usd=200)
    _, _, next_quarter = horizons(WhatIf(date(2026, 7, 1), movers=frozenset([ann.pk]), plan=plan))
    assert (round(next_quarter.usage_if.expected), next_quarter.seat_fees_if_usd) == (1840, Decimal(600))


def test_past_months_are_forecast_from_their_own_past_only():
    (ann,) = every_day(crowd(1), 100)
    every_day([ann], 31)  # From 16 May on, usage is twice as high.
    past = Outlook({}, Viewer.lead(), NOW).past_months()
    assert [(each.period.first.month, round(each.forecast.expected), each.actual, each.held) for each in past] == [
        (4, 300, 300, True),
        (5, 310, 470, False),
    ]


def test_a_forecast_reveals_no_small_group_of_hidden_people():
    users = every_day(crowd(5), 21)
    organise(people_visible=False)
    assert expected(horizons(viewer=Viewer.of(lead())))[0] == 1500
    assert expected(horizons(viewer=Viewer.of(lead()), team=[team_of(users[0]).pk])) == [None] * 3
    assert expected(horizons(viewer=Viewer.of(users[0])))[0] == 300


def test_the_page_answers_a_what_if_and_names_a_bad_one():
    (ann,) = every_day(crowd(1))
    browser = browser_of(lead())
    assert "~$2,760" in browser.get("/forecast?new_people=2").text
    for bad in (f"movers={ann.pk}", "new_people=-1", "team=99", "cost_centre=nowhere", "start=0001-01-01"):
        assert browser.get(f"/forecast?{bad}").status_code == 400
