from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from django.core.exceptions import PermissionDenied

from ingest.ledger import rollups
from ingest.records import Billing, Counted
from spendweb.accounts.models import Membership, Team
from spendweb.reports.figures import Figures
from spendweb.reports.periods import BadQuery, Period
from spendweb.reports.query import ReportQuery, run_report, run_reports
from spendweb.visibility import Viewer
from tests.factories import JUNE, observation, person, record, sonnet_card

YEAR = Period(date(2026, 1, 1), date(2026, 12, 31))
GREENWICH, BERLIN = ZoneInfo("UTC"), ZoneInfo("Europe/Berlin")
LEAD = Viewer(None, True, True, GREENWICH)


@pytest.fixture(autouse=True)
def _priced(db):
    sonnet_card()


def requests_by(dimension, zone=GREENWICH, viewer=LEAD, **filters):
    report = run_report(ReportQuery.over(YEAR, zone, dimension, **filters), viewer)
    return {row.labels[dimension]: row.figures.requests for row in report.rows}


def test_each_token_is_in_one_column_and_only_metered_ones_are_money():
    record(
        person(),
        observation(),
        observation(client_usd=Decimal("0.27"), client_usd_is_exact=True),
        observation(counted=Counted.CLIENT),
        observation(declared=Billing.SUBSCRIPTION),
        observation(declared=Billing.SUBSCRIPTION, model="unheard-of"),
        observation(declared=Billing.UNKNOWN),
        observation(model="unheard-of"),
        observation(counted=Counted.MISSING, input=0),
    )
    assert run_report(ReportQuery.over(YEAR, GREENWICH), LEAD).totals == Figures(
        requests=8,
        input=700_000,
        measured_usd=Decimal("0.57"),
        measured_tokens=200_000,
        exact_usd=Decimal("0.27"),
        estimated_usd=Decimal("0.3"),
        estimated_tokens=100_000,
        metered_list_value_usd=Decimal("0.9"),
        subscription_tokens=200_000,
        subscription_list_value_usd=Decimal("0.3"),
        subscription_unvalued_tokens=100_000,
        unpriced_tokens=200_000,
        unknown_billing_tokens=100_000,
        if_metered_usd=Decimal("0.3"),
        uncounted_requests=1,
    )


def test_a_list_value_that_is_wholly_unknown_is_not_zero():
    record(person(), observation(declared=Billing.SUBSCRIPTION, model="unheard-of"))
    totals = run_report(ReportQuery.over(YEAR, GREENWICH), LEAD).totals
    assert totals.as_json()["subscription"] == {"tokens": 100_000, "list_value_usd": None}


@pytest.mark.parametrize("name", ["Europe/Berlin", "CET"])
@pytest.mark.parametrize("rolled_up", [True, False])
def test_days_of_23_and_25_hours_hold_their_requests(name, rolled_up):
    starts = (datetime(2026, 3, 28, 23, tzinfo=UTC), datetime(2026, 10, 24, 22, tzinfo=UTC))
    record(person(), *(observation(occurred_at=at + timedelta(hours=hour)) for at in starts for hour in range(25)))
    if rolled_up:
        rollups.set_zone(name)
    zone = ZoneInfo(name)
    assert requests_by("day", zone, replace(LEAD, zone=zone)) == {"2026-03-29": 23, "2026-03-30": 2, "2026-10-25": 25}


def test_weeks_start_on_monday_in_a_zone_of_odd_minutes():
    monday = datetime(2026, 6, 14, 18, 15, tzinfo=UTC)  # Midnight in Kathmandu.
    record(person(), observation(occurred_at=monday), observation(occurred_at=monday - timedelta(seconds=1)))
    assert requests_by("week", ZoneInfo("Asia/Kathmandu")) == {"2026-06-08": 1, "2026-06-15": 1}


@pytest.mark.parametrize(("start", "end"), [(7, 52), (0, 45), (3, 9), (14, 16), (15, 31)])
def test_a_range_of_any_instants_is_exact(start, end):
    record(person(), *(observation(occurred_at=JUNE + timedelta(minutes=minute)) for minute in range(60)))
    query = ReportQuery(JUNE + timedelta(minutes=start), JUNE + timedelta(minutes=end), GREENWICH)
    assert run_report(query, LEAD).totals.requests == end - start


@pytest.mark.parametrize("zone", [GREENWICH, BERLIN])
def test_a_transfer_leaves_earlier_usage_with_the_old_team(zone):
    ann, web, data = person(), Team.objects.create(name="Web"), Team.objects.create(name="Data")
    Membership.objects.create(user=ann, team=web, first_day=date(2026, 6, 12), last_day=date(2026, 6, 13))
    Membership.objects.create(user=ann, team=data, first_day=date(2026, 6, 14))
    record(ann, *(observation(occurred_at=JUNE + timedelta(days=day, hours=11)) for day in range(-1, 5)))
    assert requests_by("team", zone) == {"No team": 1, "Web": 2, "Data": 3}
    assert requests_by("user", zone, team=[None, web.pk]) == {"ann@example.com": 3}


def test_a_limit_ranks_by_spend_and_keeps_the_whole_total():
    record(person(), *(observation(session=f"s{size}", input=size * 1000) for size in (2, 5, 3, 4)))
    report = run_report(replace(ReportQuery.over(YEAR, GREENWICH, "session"), limit=2, offset=1), LEAD)
    assert [row.labels["session"] for row in report.rows] == ["s4", "s3"]
    assert (report.row_count, report.totals.input) == (4, 14_000)


def test_groupings_that_share_a_scan_give_what_each_gives_alone():
    for email, project in (("ann@example.com", "shop"), ("bob@example.com", "")):
        record(person(email), observation(project=project), observation(project="docs", model="unheard-of"))
    groupings = [("project",), ("day", "project"), ("model", "card"), ("card", "model"), ("team",), ("user",), ()]
    together = run_reports(ReportQuery.over(YEAR, GREENWICH), LEAD, groupings)
    assert together == [run_report(ReportQuery.over(YEAR, GREENWICH, *grouping), LEAD) for grouping in groupings]
    assert [len(report.rows) for report in together] == [3, 3, 2, 2, 1, 2, 0]


def test_some_of_the_sums_equal_those_of_a_full_report():
    record(person(), observation(), observation(declared=Billing.SUBSCRIPTION, model="unheard-of"))
    query = replace(ReportQuery.over(YEAR, GREENWICH, "day"), only=("subscription_unvalued_tokens", "measured_usd"))
    assert run_report(query, LEAD).totals == Figures(subscription_unvalued_tokens=100_000, measured_usd=Decimal("0.3"))


def test_a_member_sees_only_their_own_usage():
    ann, bob = person(), person("bob@example.com")
    record(ann, observation(branch="main"))
    record(bob, observation(branch="secret"))
    assert requests_by("branch", viewer=Viewer.of(ann)) == {"main": 1}
    with pytest.raises(PermissionDenied):
        requests_by("day", viewer=Viewer.of(ann), user=[ann.pk, bob.pk])


def test_periods_step_by_the_calendar_and_refuse_nonsense():
    assert Period.around(date(2026, 5, 31), "quarter").previous() == Period(
        date(2026, 1, 1), date(2026, 3, 31), "quarter"
    )
    assert Period(date(2026, 3, 1), date(2026, 3, 3)).previous() == Period(date(2026, 2, 26), date(2026, 2, 28))
    with pytest.raises(BadQuery):
        Period.around(date.max, "month")
