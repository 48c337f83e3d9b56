from decimal import Decimal

import pytest
from django.db import connection
from django.template import RequestContext, Template
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from ingest.records import Billing
from spendweb.audit.models import Entry
from spendweb.budgets.alerts.evaluation import evaluate
from spendweb.budgets.models import Budget, BudgetOverride, Channel, RunawayRule
from tests.factories import person, record
from tests.support.budgeting import DAY, HOUR, MINUTE, NOW, budget, channel, charge, check, crowd, organise, spend
from tests.support.forms import OpenForm, browser_of, submit
from tests.support.receivers import http_receiver

pytestmark = pytest.mark.django_db
FORM = {"name": "Cap", "scope": "organisation", "meter": "usd", "limit": "10", "period": "month", "thresholds": "80"}


@pytest.fixture(autouse=True)
def admin(client, monkeypatch):
    monkeypatch.setattr(timezone, "now", lambda: NOW)
    user = person("admin@example.com", "admin")
    client.force_login(user)
    return user


def text(client, path):
    reply = client.get(path)
    assert reply.status_code == 200
    return reply.content.decode()


@pytest.mark.parametrize(
    ("typed", "limit"), [("$1,500.50", "1500.5"), (" 2.5m ", "2500000"), ("1 000", "1000"), (".5", "0.5")]
)
def test_a_limit_is_read_as_people_type_it(client, typed, limit):
    hidden = {"user": person().pk, "without_cache_reads": "on"}
    client.post("/budgets/new", FORM | hidden | {"limit": typed, "thresholds": "100%; 50 %"})
    saved = Budget.objects.get()
    assert (saved.limit, saved.thresholds, saved.user, saved.without_cache_reads) == (
        Decimal(limit),
        [50, 100],
        None,
        False,
    )


@pytest.mark.parametrize(
    "fault",
    [
        *({"limit": limit} for limit in ("1,5", "0", "-3", "", "9" * 20, "0.000001")),
        *({"thresholds": thresholds} for thresholds in ("0.8", "0", "9999")),
        {"team": "", "scope": "team"},
        *({"filters": filters} for filters in ("north", "colour = red", "project = shop")),
    ],
)
def test_a_bad_form_says_which_field_is_wrong(client, fault):
    assert list(client.post("/budgets/new", FORM | fault).context["form"].errors) == [next(iter(fault))]
    assert not Budget.objects.exists()


@pytest.mark.parametrize(
    ("period", "last_points"),
    [("last_hour", [0, 0, 4]), ("last_24h", [12, 12, 6]), ("day", [10, 10, 6]), ("week", [10, 20, 26])],
)
def test_the_chart_ends_at_the_budgets_figure(client, period, last_points):
    record(person(), charge(4), charge(2, NOW - 3 * HOUR), *(charge(10, NOW - n * DAY - MINUTE) for n in range(1, 16)))
    chart = client.get(budget(50, period).get_absolute_url()).context["chart"]
    assert [y for y in chart.series[0].y if y is not None][-3:] == last_points
    assert [series.name for series in chart.series[1:]] == (["Forecast"] if period == "week" else [])


def test_no_forecast_is_drawn_on_a_periods_last_day(client, monkeypatch):
    sunday = NOW + (6 - NOW.weekday()) * DAY
    monkeypatch.setattr(timezone, "now", lambda: sunday)
    record(person(), *(charge(10, sunday - n * DAY) for n in range(1, 16)))
    context = client.get(budget(500, "week").get_absolute_url()).context
    assert context["forecast"] and [series.name for series in context["chart"].series] == ["Used"]


def test_the_review_names_a_runaways_amount_under_the_four_columns(client):
    record(person(), charge(77, NOW - MINUTE, session="loop"))
    evaluate(NOW)
    page = text(client, "/")
    assert page.index('class="tiles"') < page.index("<b>$77.00</b> in an hour")


def test_an_incomplete_budget_is_not_green_says_what_it_leaves_out_and_is_on_the_review(client, rf, admin):
    ann = person()
    record(ann, charge(1), charge(3, declared=Billing.UNKNOWN))
    page = text(client, budget(10, name="<b>Cap</b>").get_absolute_url())
    assert "100K tokens of unknown billing" in page and "about $3.00 if they are pay per use" in page
    assert 'badge unsure">Partly unknown' in page and "good" not in page and "<b>Cap" not in page
    budget(10, name="Fine", user=admin)
    request = rf.get("/")
    request.user = admin
    review = Template("{% load budgets_tags %}{% budgets_needing_action %}").render(
        RequestContext(request, {"request": request})
    )
    assert "Cap" in review and "Fine" not in review


@pytest.mark.parametrize("people_visible", [True, False])
def test_no_page_gives_a_persons_figure_to_someone_who_may_not_see_it(client, people_visible):
    ann, bob = crowd(2)
    spend(ann, "77.31", session="s1", project="shop")
    spend(bob, "0", project="shop")
    budgets = [
        budget(10, period, **scope)
        for period in ("month", "last_hour")
        for scope in ({}, {"scope": "each_person"}, {"project": "shop"}, {"user": ann})
    ]
    evaluate(NOW)
    paths = ["/budgets", "/alerts", *(f"/budgets/{b.pk}?user={ann.pk}" for b in budgets)]
    assert all(b"77.31" in client.get(path).content for path in paths)
    if people_visible:
        client.force_login(bob)
    organise(people_visible=people_visible)
    replies = [client.get(path) for path in paths]
    assert [reply.status_code for reply in replies] == [200] * 5 + [404 if people_visible else 200] + [200] * 3 + [
        404 if people_visible else 200
    ]
    assert not any(b"77.31" in reply.content for reply in replies)


def test_an_override_is_added_for_the_person_on_screen_is_shown_to_them_and_is_ended(client):
    ann, bob = crowd(2)
    for user, usd in ((ann, 10), (bob, 20)):
        spend(user, usd)
    cap = budget(10, scope="each_person", enforce=True)
    submit(client, f"/budgets/{cap.pk}?user={ann.pk}", f"/budgets/{cap.pk}/override", hours=4)
    assert [check(ann).allowed, check(bob).allowed, check(ann, NOW + 4 * HOUR).allowed] == [True, False, False]
    client.post(f"/budgets/overrides/{BudgetOverride.objects.get().pk}/end")
    assert not check(ann).allowed


def test_an_override_of_a_groups_budget_needs_a_choice_and_only_its_beneficiary_sees_it(client):
    ann, bob = crowd(2)
    cap = budget(10, enforce=True)
    submit(client, f"/budgets/{cap.pk}", f"/budgets/{cap.pk}/override")
    assert not BudgetOverride.objects.exists()
    submit(client, f"/budgets/{cap.pk}", f"/budgets/{cap.pk}/override", user=ann.pk, hours=4)
    for path in ("/budgets", f"/budgets/{cap.pk}"):
        assert ["16:07" in text(browser_of(user), path) for user in (ann, bob)] == [True, False]


def test_a_double_click_makes_one_budget_and_an_old_tab_undoes_nothing(client):
    form = OpenForm(client.get("/budgets/new"))
    for _ in range(2):
        form.send(**FORM, filters="Tag:Customer = north\r\n\r\ntag:customer=a, b")
    cap = Budget.objects.get()
    assert cap.filters == {"tag:customer": ["north", "a, b"]}
    old_tab = OpenForm(client.get(f"/budgets/{cap.pk}/edit"), "save")
    submit(client, f"/budgets/{cap.pk}/edit", "save", enforce="on")
    assert old_tab.send(name="Renamed").status_code == 409
    assert Budget.objects.values_list("enforce", "filters").get() == (True, cap.filters)
    submit(client, f"/budgets/{cap.pk}/edit", "delete")
    assert not Budget.objects.exists()


def test_the_list_takes_as_many_queries_for_sixty_budgets_as_for_two(client):
    counts = []
    for size in (2, 60):
        for user in crowd(size):
            budget(10, user=user, enforce=True)
        with CaptureQueriesContext(connection) as queries:
            text(client, "/budgets")
        counts.append(len(queries))
    assert counts[1] <= counts[0]
    assert text(client, "/budgets?q=DEV59").count("budget-row") == 1


def test_a_channels_secrets_are_never_shown_again_or_audited(client):
    fields = {"name": "Hook", "address": "https://example.com/s3cr3t", "alert_kinds": ["runaway"]}
    refused = submit(client, "/settings/channels/new/webhook", **fields | {"name": ""})
    created = submit(client, "/settings/channels/new/webhook", **fields)
    hook = Channel.objects.get()
    path = f"/settings/channels/{hook.pk}"
    assert hook.signing_secret in created.text and "no-store" in created["Cache-Control"]
    submit(client, path, "save", name="Renamed")
    saved = Channel.objects.values_list("name", "destination", "signing_secret").get()
    assert saved == ("Renamed", fields["address"], hook.signing_secret)
    renewal, old_tab = (OpenForm(client.get(path), "renew") for _ in range(2))
    first, second = renewal.send(), renewal.send()
    assert old_tab.send().status_code == 409
    renewed = Channel.objects.get().signing_secret
    assert renewed != hook.signing_secret and renewed in first.text and renewed in second.text
    entries = list(Entry.objects.filter(area="channels").values())
    shown = [refused.text, text(client, "/settings/channels"), text(client, path), str(entries)]
    assert len(entries) == 3
    assert not any(secret in page for page in shown for secret in ("s3cr3t", "whsec_"))


def test_the_test_button_reports_what_happened(client):
    with http_receiver() as server:
        path = f"/settings/channels/{channel('apprise', f'json://{server.address}').pk}/test"
        assert b"A test message went to Alerts." in client.post(path, follow=True).content
        server.status = 403
        assert b"The server answered 403." in client.post(path, follow=True).content
    assert [call.json["title"] for call in server.accepted] == ["Test from Spendweb"]


def test_the_alerts_page_shows_each_delivery_and_the_runaway_rule_can_be_set(client):
    submit(client, "/settings/channels", "save", usd_per_hour="5", tokens_per_hour="")
    assert RunawayRule.current().tokens_per_hour is None
    channel()
    spend(person(), 5, session="s1")
    evaluate(NOW)
    page = text(client, "/alerts?show=unsent")
    assert "Runaway claude-code session of ann@example.com" in page
    assert "Waiting" in page and "No mail server is set up." in page


def test_a_new_budget_starts_with_the_usual_thresholds(client):
    assert 'value="80, 100"' in text(client, "/budgets/new")


def test_a_host_name_is_shown_without_the_part_that_may_be_secret(client):
    channel("webhook", "https://s3cr3t.hooks.example.com/")
    page = text(client, "/settings/channels")
    assert "hooks.example.com" in page and "s3cr3t" not in page


def test_a_budget_whose_usage_is_all_unpriced_reads_unknown_and_not_zero(client):
    spend(person(), 3, declared=Billing.UNKNOWN)
    cap = budget(10)
    assert "$0.00" not in text(client, "/budgets")
    assert all("Unknown" in text(client, path) for path in ("/budgets", cap.get_absolute_url()))
