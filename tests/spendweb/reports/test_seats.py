from datetime import date

import pytest

from ingest.records import Billing
from pricing.plans.models import Seat
from spendweb.accounts.models import Membership, Team
from spendweb.reports.fees import Fees, fees
from spendweb.reports.periods import Period
from spendweb.reports.seats import Verdict, seat_report
from spendweb.visibility import Viewer
from tests.factories import person, sonnet_card
from tests.support.seats import hide_people, plan, seat, use

JUNE = Period.around(date(2026, 6, 1), "month")
TODAY = date(2026, 9, 1)
METERED = Billing.METERED


@pytest.fixture(autouse=True)
def _card(db):
    sonnet_card()


def lead():
    return Viewer.of(person("lead@example.com", "lead"))


def verdicts(viewer=None):
    lines = seat_report(JUNE, {}, viewer or lead(), TODAY).lines
    return [(line.user.email[:-12], line.plan, line.verdict, line.at_stake_usd) for line in lines]


def test_fees_are_prorated_by_day_and_stop_today(django_assert_num_queries):
    seat("ann")
    seat("bob", "2026-06-11", "2026-06-21", fee=30)
    seat("cy", end="2026-06-01")
    viewer = lead()
    with django_assert_num_queries(1):
        assert fees(JUNE, {}, viewer, TODAY) == Fees(100, 2)
    assert fees(JUNE, {}, viewer, date(2026, 6, 15)) == Fees(50, 2)
    assert fees(JUNE, {"project": [1]}, viewer, TODAY) is None
    assert fees(JUNE, {}, Viewer.of(person("bob@example.com")), TODAY) == Fees(10, 1)


def test_each_days_fee_goes_to_the_team_of_that_day():
    user = seat("ann").user
    red, blue = Team.objects.create(name="Red"), Team.objects.create(name="Blue")
    Membership.objects.create(user=user, team=red, first_day="2026-01-01", last_day="2026-06-05")
    Membership.objects.create(user=user, team=blue, first_day="2026-06-16")
    assert [fees(JUNE, {"team": [team]}, lead(), TODAY).usd for team in (red.pk, None, blue.pk)] == [15, 30, 45]


def test_each_kind_of_finding_says_what_is_at_stake():
    for name in ("ann", "bob", "cy", "di"):
        seat(name)
    use("ann", 300)
    use("bob", 30)
    use("cy", 300)
    use("cy", 1200, billing=METERED)
    use("ed", 150, billing=METERED)
    use("flo", 60, billing=METERED)
    assert verdicts() == [
        ("ann", "Max", Verdict.WORTH_IT, 0),
        ("bob", "Max", Verdict.METERED_CHEAPER, 60),
        ("cy", "Max", Verdict.ON_API_KEY, 1200),
        ("di", "Max", Verdict.UNUSED, 90),
        ("ed", "Max", Verdict.SEAT_CHEAPER, 60),
    ]


def test_use_before_a_seat_is_set_against_the_fee_for_those_days_and_not_against_the_seat():
    seat("ann", "2026-06-11")
    use("ann", 33, "2026-06-10", METERED)
    use("ann", 63, "2026-06-11")
    assert verdicts() == [("ann", "Max", Verdict.SEAT_CHEAPER, 3), ("ann", "Max", Verdict.WORTH_IT, 0)]


def test_metered_use_is_set_against_the_default_plan_or_the_most_held_or_the_middle_one_whatever_was_spent():
    ultra, _, pro = plan("Ultra", 200), plan(), plan("Pro", 20)
    use("ann", 150, billing=METERED)
    assert verdicts() == [("ann", "Max", Verdict.SEAT_CHEAPER, 60)]
    use("ann", 60, billing=METERED)
    assert verdicts() == [("ann", "Max", Verdict.SEAT_CHEAPER, 120)]
    Seat.objects.create(user=person("bob@example.com"), plan=ultra, valid_from="2026-07-01T00:00Z", monthly_fee_usd=200)
    assert verdicts() == [("ann", "Ultra", Verdict.SEAT_CHEAPER, 10)]
    pro.is_default = True
    pro.save()
    assert verdicts() == [("ann", "Pro", Verdict.SEAT_CHEAPER, 190)]


def test_a_seat_is_not_called_wasted_where_its_use_cannot_be_told():
    seat("ann"), seat("bob"), seat("cy", "2026-06-28")
    use("ann", 3, model="unheard-of")
    use("bob", 3, agent="opencode")
    assert [verdict for _, _, verdict, _ in verdicts()] == [Verdict.NOT_ENOUGH_DATA] * 3


def test_the_tokens_of_a_usage_billed_seat_are_no_api_key():
    seat("ann", fee=20, of=plan("Enterprise", 20, usage_billed=True))
    use("ann", 30)
    assert verdicts() == [("ann", "Enterprise", Verdict.USAGE_BILLED, 0)]


def test_a_member_gets_only_their_own_seat():
    seat("ann"), seat("bob")
    report = seat_report(JUNE, {}, Viewer.of(person()), TODAY)
    assert [line.user.email for line in report.lines] == ["ann@example.com"]
    assert [(each.people, each.at_stake_usd) for each in report.findings if each.people] == [(1, 90)]


def test_while_people_are_hidden_fees_need_five_of_them_and_findings_cover_only_the_reader():
    hide_people()
    for number in range(4):
        seat(f"p{number}")
    assert fees(JUNE, {}, lead(), TODAY) is None
    seat("p4"), seat("p5")
    assert fees(JUNE, {}, lead(), TODAY).usd == 540
    lead(), seat("lead")
    report = seat_report(JUNE, {}, lead(), TODAY)
    assert [(each.people, each.at_stake_usd) for each in report.findings] == [(0, 0), (1, 90), (0, 0), (0, 0)]
