import csv
from datetime import timedelta

import pytest
from django.utils import timezone

from ingest.ledger.models import Request
from ingest.ledger.reprice import reprice_waiting
from ingest.records import Billing, WindowReading
from pricing.plans import changes
from pricing.plans.models import BillingRule, Plan, Seat
from spendweb.accounts.models import Organisation
from spendweb.audit.models import Entry
from spendweb.visibility import NO_PREVIEW
from tests.factories import person, record, sonnet_card
from tests.support import forms
from tests.support.forms import OpenForm, submit
from tests.support.pricing import at
from tests.support.seats import hide_people, plan, seat, use

JUNE = "?period=month&on=2026-06-01"


@pytest.fixture(autouse=True)
def _admin(client, db):
    sonnet_card()
    client.force_login(person("boss@example.com", "admin"))


def confirm(client, path, form, action="save"):
    shown = submit(client, path, action, **form)
    assert forms.confirm(shown, action).status_code == 302
    reprice_waiting()
    return shown


def columns():
    return list(Request.objects.order_by("occurred_at").values_list("column", flat=True))


def test_a_seat_covers_its_first_and_last_day_in_the_organisations_zone_as_previewed(client):
    Organisation.objects.update_or_create(pk=1, defaults={"time_zone": "Asia/Tokyo"})
    for time in ("10T14:59", "10T15:00", "20T14:59", "20T15:00"):
        use("ann", 3, billing=Billing.UNKNOWN, occurred_at=at(f"2026-06-{time}"))
    form = {"user": person().pk, "plan": plan().pk, "first_day": "2026-06-11", "last_day": "2026-06-20"}
    shown = confirm(client, "/seats/assigned/add", form).context
    assert (shown["preview"].after["subscription"].usd, shown["fees_after_usd"]) == (6, 30)
    assert columns() == ["unpriced", "subscription", "subscription", "unpriced"]
    assert "11–20 Jun 2026" in client.get("/seats/assigned").text

    path = f"/seats/assigned/{Seat.objects.get().pk}"
    assert 'value="2026-06-20"' in client.get(path).text
    confirm(client, path, form | {"last_day": "2026-06-19"})
    assert columns() == ["unpriced", "subscription", "unpriced", "unpriced"]
    confirm(client, path, {}, "remove")
    assert columns() == ["unpriced"] * 4


@pytest.mark.parametrize(("extra", "end"), [({}, at("2026-06-11")), ({"keep_others": "on"}, None)])
def test_a_new_seat_ends_the_one_before_unless_both_are_kept(client, extra, end):
    earlier = seat("ann")
    form = {"user": person().pk, "plan": plan("Pro", 20).pk, "first_day": "2026-06-11"}
    confirm(client, "/seats/assigned/add", form | extra)
    earlier.refresh_from_db()
    assert (earlier.valid_to, Seat.objects.count()) == (end, 2)


def test_the_ongoing_seat_resumes_after_a_seat_for_november(client):
    seat("ann")
    form = {"user": person().pk, "plan": plan("Ultra", 200).pk, "first_day": "2026-11-01", "last_day": "2026-11-30"}
    confirm(client, "/seats/assigned/add", form)
    assert list(Seat.objects.order_by("valid_from").values_list("monthly_fee_usd", "valid_from", "valid_to")) == [
        (90, at("2026-01-01"), at("2026-11-01")),
        (200, at("2026-11-01"), at("2026-12-01")),
        (90, at("2026-12-01"), None),
    ]


def test_a_double_click_adds_one_seat(client):
    preview = submit(client, "/seats/assigned/add", user=person().pk, plan=plan().pk, keep_others="on")
    form = OpenForm(preview)
    assert ([form.send().status_code for _ in range(2)], Seat.objects.count()) == ([302, 302], 1)


def test_a_new_default_plan_takes_over_and_a_rule_for_everyone_cannot_override(client):
    plan(is_default=True)
    confirm(client, "/seats/plans/add", {"name": "Enterprise", "agent": "claude-code", "default": "on"})
    assert Plan.objects.get(is_default=True).name == "Enterprise"
    assert "can only cover unknown billing" in submit(client, "/seats/rules/add", agent="codex", billing="metered").text


def test_the_plan_question_is_asked_once_there_is_subscription_usage_and_until_it_is_answered(client):
    question = "charge for usage on top of the seat price?"
    use("bob", 3, billing=Billing.METERED)
    assert question not in client.get(f"/{JUNE}").text
    use("ann", 3, "2026-06-13"), use("ann", 3, "2026-06-14", agent="codex")
    assert question in client.get(f"/{JUNE}").text
    confirm(client, "/seats/plans/usage", {"usage_billed": ["claude-code"]})
    assert columns() == ["measured", "measured", "subscription"]
    assert question not in client.get(f"/{JUNE}").text


def test_a_member_corrects_their_own_declaration_for_some_days_but_not_a_recorded_sign_in(client):
    use("ann", 3, "2026-06-01"), use("ann", 6, "2026-06-12"), use("bob", 9, "2026-06-14")
    use("ann", 12, "2026-06-13", evidence=Billing.SUBSCRIPTION)
    client.force_login(person())
    form = {"billing": "metered", "first_day": "2026-06-10", "user": person("bob@example.com").pk}
    assert confirm(client, "/billing/correct", form).context["preview"].after["measured"].usd == 6
    assert columns() == ["subscription", "measured", "subscription", "subscription"]
    confirm(client, f"/billing/correct/{BillingRule.objects.get().pk}", {}, "remove")
    assert columns() == ["subscription"] * 4
    changes.save(admins_rule := BillingRule(user=person(), billing="metered"), None)
    assert client.get(f"/billing/correct/{admins_rule.pk}").status_code == 404


def test_a_usage_billed_default_plan_and_a_dated_rule_move_the_past(client):
    use("ann", 3, "2026-06-01"), use("ann", 6)
    form = {"name": "Enterprise", "agent": "claude-code", "usage_billed": "on", "default": "on"}
    assert confirm(client, "/seats/plans/add", form).context["preview"].after["measured"].usd == 9
    confirm(client, "/seats/rules/add", {"user": person().pk, "billing": "subscription", "last_day": "2026-06-11"})
    assert columns() == ["subscription", "measured"]
    assert "Through 11 Jun 2026" in client.get("/seats/rules").text


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"last_day": "2026-06-10"}, "before the first"),
        ({"first_day": "0001-01-01"}, "1970"),
        ({"last_day": "2150-12-31"}, "2099"),
        ({"monthly_fee_usd": "-1"}, "greater than or equal to 0"),
        ({"monthly_fee_usd": "1e30"}, "digits"),
        ({"monthly_fee_usd": ""}, "no standard one"),
        ({"user": "9" * 30}, "valid choice"),
        ({"plan": "\0"}, "Null characters"),
    ],
)
def test_a_bad_seat_is_refused_with_the_cause(client, wrong, message):
    form = {"user": person().pk, "plan": plan(fee=None).pk, "first_day": "2026-06-11", "monthly_fee_usd": "5"}
    page = client.post("/seats/assigned/add", form | wrong)
    assert message in page.text
    assert page.status_code == 400


def test_a_plan_with_seats_is_not_deleted(client):
    assert "still has seats" in submit(client, f"/seats/plans/{seat('ann').plan_id}", "remove").text
    assert Plan.objects.exists()


def test_a_preview_does_not_tell_whether_a_hidden_person_worked_on_a_day(client):
    hide_people()
    use("ann", 3)
    for day in ("2026-06-11", "2026-06-12"):
        rule = {"user": person().pk, "billing": "metered", "first_day": day, "last_day": day}
        shown = client.post("/seats/rules/add", rule).text
        assert NO_PREVIEW in shown
        assert "would change" not in shown


def test_fees_stand_beside_the_subscription_column_and_in_no_total(client):
    seat("ann")
    use("ann", 30)
    for path in ("/", f"/people/{person().pk}"):
        page = client.get(path + JUNE)
        assert "Seat fees</a> <b>$90.00</b>" in page.text
        assert page.context["totals"].spend_usd == 0
    assert "Seat fees" not in client.get(f"/{JUNE}&model=claude-sonnet-4-6").text


def test_the_csv_keeps_fees_paid_apart_from_fees_supposed(client):
    seat("ann", of=plan("=Max"))
    use("ann", 30), use("bob", 150, billing=Billing.METERED)
    rows = csv.DictReader(client.get(f"/seats.csv{JUNE}").getvalue().decode("utf-8-sig").splitlines())
    names = ("user", "plan", "fee_usd", "fee_if_seated_usd", "measured_usd", "subscription_list_value_usd_not_charged")
    assert [[row[name] for name in names] for row in rows] == [
        ["ann@example.com", "'=Max", "90.00", "", "", "30"],
        ["bob@example.com", "'=Max", "", "90.00", "150", "0"],
    ]
    assert Entry.objects.filter(area="exports", subject="Seats").exists()


@pytest.mark.parametrize(("role", "hidden"), [("member", False), ("lead", True), ("lead", False)])
def test_another_persons_seat_shows_only_to_those_who_see_people(client, role, hidden):
    seat("ann", fee=77)
    use("ann", 30)
    changes.save(BillingRule(user=person(), agent="codex", billing="metered"), None)
    if hidden:
        hide_people()
    client.force_login(person("other@example.com", role))
    sees_people = role == "lead" and not hidden
    for path in (f"/seats{JUNE}", f"/seats.csv{JUNE}", "/seats/windows"):
        text = client.get(path).getvalue().decode()
        assert ("ann@example.com" in text or "77.00" in text or "$30.00" in text) == sees_people
    for path in ("/seats", "/seats.csv", "/seats/windows"):
        assert client.get(f"{path}?user={person().pk}").status_code == (200 if sees_people else 403)
    assert "ann@" not in client.get("/seats/rules").text
    assert client.get("/seats/plans").status_code == (200 if role == "lead" else 403)
    for path in ("assigned", "assigned/add", "plans/add", "rules/add", f"assigned/{Seat.objects.get().pk}"):
        assert client.get(f"/seats/{path}").status_code == 403


def test_the_fullest_windows_come_first_and_those_that_have_passed_are_apart(client):
    now, hour = timezone.now(), timedelta(hours=1)
    for name, percent, resets_at in (("ann", 99, now - hour), ("bob", 10, now + hour), ("cy", 80, now + hour)):
        record(person(f"{name}@example.com"), windows=[WindowReading("codex", 300, percent, resets_at, now - 2 * hour)])
    reply = client.get("/seats/windows")
    assert [window.user.email for window in reply.context["page"]] == ["cy@example.com", "bob@example.com"]
    assert "No data for 1 more" in reply.text and "99%" not in reply.text
