from datetime import date, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from django.core.exceptions import PermissionDenied

from ingest.records import Billing
from spendweb.accounts.models import Membership, Team, User
from spendweb.cost_centres.models import Allocation, CostCentre
from spendweb.reports.periods import Period
from spendweb.reports.query import ReportQuery, run_report
from spendweb.visibility import TooFewPeople, Viewer
from tests.factories import JUNE, observation, person, record, sonnet_card

ZONE = ZoneInfo("UTC")
MONTH = Period.around(JUNE.date(), "month")
MONDAY, FRIDAY, SATURDAY = (JUNE + timedelta(days=days) for days in (-4, 0, 1))


@pytest.fixture
def people(db):
    sonnet_card()
    return [person(f"dev{number}@example.com") for number in range(12)]


def work(people, **fields):
    for user in people:
        record(user, observation(**fields))


def report(*group_by, period=MONTH, reader=None, **filters):
    return run_report(ReportQuery.over(period, ZONE, *group_by, **filters), Viewer(reader, True, False, ZONE))


def rows(*group_by, **options):
    return {" ".join(row.labels.values()): row.figures.requests for row in report(*group_by, **options).rows}


def test_small_groups_are_pooled_together(people):
    work(people[:5], project="shop")
    work(people[5:8], project="billing")
    work(people[8:10], project="docs")
    assert rows("project") == {"shop": 5, "Small groups": 5}


def test_a_team_filter_leaves_out_what_was_pooled_and_says_so(people):
    teams = [Team.objects.create(name=name) for name in ("Large", "Five", "One")]
    for user, team in zip(people, [teams[0]] * 6 + [teams[1]] * 5 + [teams[2]], strict=True):
        Membership.objects.create(user=user, team=team, first_day=date(2026, 1, 1))
    work(people)
    assert rows("team") == {"Large": 6, "Small groups": 6}
    assert report(team=[teams[0].pk]).is_partial
    with pytest.raises(TooFewPeople):
        report(team=[teams[1].pk])


def test_one_saturday_joins_friday_and_costs_no_other_detail(people):
    for day in range(5):
        work(people[:6], project="shop", occurred_at=MONDAY + timedelta(days=day))
        work(people[6:], project="depot", occurred_at=MONDAY + timedelta(days=day))
    work(people[:1], project="shop", occurred_at=SATURDAY)
    wanted = {f"2026-06-{day:02} {name}": 6 for day in range(8, 13) for name in ("shop", "depot")}
    assert rows("day", "project") == wanted | {"2026-06-12 shop": 7}
    assert report(period=Period(MONDAY.date(), FRIDAY.date())).totals.requests == 61
    with pytest.raises(TooFewPeople):
        report(period=Period(SATURDAY.date(), SATURDAY.date()))


def test_a_cost_type_of_one_person_is_withheld_with_its_tokens(people):
    work(people[:5], declared=Billing.SUBSCRIPTION)
    work(people[5:6], input=123_000)
    found = report()
    assert (found.withheld, found.totals.measured_usd, found.totals.tokens) == ({"measured"}, 0, 500_000)


def test_only_those_who_add_to_a_figure_count(people):
    work(people[:1])
    work(people[1:], input=0)
    with pytest.raises(TooFewPeople):
        report()


def test_a_detail_that_one_person_has_is_not_shown_apart(people):
    work(people[:5])
    work(people[:1], cache_write_long=7_000, client_usd=Decimal("0.77"), client_usd_is_exact=True)
    totals = report().totals
    assert (totals.cache_write_long, totals.input, totals.exact_usd) == (0, 607_000, 0)
    assert totals.measured_usd == Decimal("2.27")


def test_erased_and_deactivated_people_are_still_people(people):
    work(people[:4])
    User.objects.filter(pk=people[0].pk).update(is_erased=True, is_active=False)
    work(people[:1], declared=Billing.SUBSCRIPTION)
    work(people[4:5])
    found = report()
    assert (found.totals.requests, found.withheld) == (5, {"subscription"})


def test_a_lead_does_not_count_toward_the_five_of_their_own_group(people):
    work([person("lead@example.com", "lead"), *people[:4]])
    with pytest.raises(TooFewPeople):
        report()
    work(people[4:5])
    assert report().totals.requests == 6


def test_bots_stay_visible_and_do_not_count_as_people(people):
    bot = person("ci@example.com", is_bot=True)
    work([bot, *people[1:5]], model="rare")
    work([bot], model="bots-only")
    work(people[5:], model="common")
    assert rows("model") == {"bots-only": 1, "rare": 1, "Small groups": 11}
    assert rows("user", bot=[True]) == rows("user", user=[bot.pk]) == {"ci@example.com": 2}
    assert rows("bot", bot=[False]) == {"False": 11}


def test_a_cost_centre_keeps_the_usage_of_its_short_days(people):
    for name, members in (("Sales", people[:6]), ("Research", people[6:])):
        centre = CostCentre.objects.create(name=name)
        Allocation.objects.bulk_create(Allocation(cost_centre=centre, user=user) for user in members)
    work(people)
    work(people[3:8], occurred_at=SATURDAY)
    assert rows("cost_centre") == {"Sales": 9, "Research": 8}


def test_people_see_themselves_to_the_minute(people):
    work(people)
    assert rows("minute", reader=people[0].pk, user=[people[0].pk]) == {"2026-06-12 12:00:00+00:00": 1}


def test_whatever_would_single_someone_out_is_refused(people):
    work(people)
    refused = [
        *(ReportQuery.over(MONTH, ZONE, dimension) for dimension in ("user", "session", "branch", "quarter_hour")),
        ReportQuery.over(MONTH, ZONE, user=[user.pk for user in people]),
        ReportQuery.over(MONTH, ZoneInfo("Europe/Berlin")),
        ReportQuery(JUNE, JUNE + timedelta(hours=1), ZONE),
    ]
    for query in refused:
        with pytest.raises(PermissionDenied):
            run_report(query, Viewer.lead(hide_people=True))
