from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from threading import Barrier

import pytest
from django.db import connection

from ingest.ledger.models import AgentSession
from ingest.records import Billing
from pricing.plans.models import Plan, Seat
from spendweb.accounts.models import Organisation
from spendweb.budgets.alerts import evaluation
from spendweb.budgets.alerts.audience import message_of, visible_alerts
from spendweb.budgets.alerts.evaluation import evaluate
from spendweb.budgets.alerts.run import AlertRun
from spendweb.budgets.editing import save_budget
from spendweb.budgets.models import Alert, Budget, Delivery
from spendweb.visibility import Viewer
from tests.factories import observation, person, record
from tests.support.budgeting import DAY, HOUR, MINUTE, NOW, budget, channel, charge, crowd, organise, spend, team_of

pytestmark = pytest.mark.django_db


def new_alerts(now, kind="threshold"):
    evaluate(now)
    return list(Alert.objects.filter(created_at=now, kind=kind))


def thresholds(now):
    return [alert.facts["threshold"] for alert in new_alerts(now)]


def receivers(alert):
    return [str(delivery.channel or delivery.user) for delivery in alert.deliveries.all()]


def test_each_threshold_fires_once_a_period_and_a_jump_sends_only_the_highest():
    ann = person()
    budget(10, "day", thresholds=[25, 50, 80, 100])
    fired = []
    for step, usd in enumerate([2, 4, 0, 1, 30, 1]):
        spend(ann, usd)
        fired.append(thresholds(NOW + step * MINUTE))
    assert fired == [[], [50], [], [], [100], []]
    spend(ann, 3, NOW + DAY)
    assert thresholds(NOW + DAY) == [25]


def test_a_worker_whose_clock_is_still_in_the_last_period_repeats_nothing():
    spend(person(), 10)
    budget(10, "day")
    assert [evaluate(now) for now in (NOW, NOW + 12 * HOUR, NOW + 11 * HOUR)] == [1, 0, 0]


def test_a_backfill_of_past_periods_sends_nothing():
    record(person(), *(charge(500, NOW - days * DAY, session=f"s{days}") for days in range(17, 90)))
    record(person(), observation(model="x-1", occurred_at=NOW - 9 * DAY))
    for period in ("last_hour", "last_24h", "day", "week", "month"):
        budget(1, period)
    assert evaluate(NOW) == 0


def test_a_rolling_budget_fires_again_only_after_it_was_well_below():
    ann = person()
    budget(10, "last_hour", thresholds=[100])
    record(ann, charge(1, NOW - 55 * MINUTE), charge(9))
    assert thresholds(NOW) == [100]
    assert thresholds(NOW + 10 * MINUTE) == []  # It dips to $9.
    spend(ann, 1, NOW + 11 * MINUTE)
    assert thresholds(NOW + 12 * MINUTE) == []
    assert thresholds(NOW + HOUR) == []
    spend(ann, 10, NOW + 2 * HOUR)
    assert thresholds(NOW + 2 * HOUR) == [100]


def test_a_new_limit_alerts_afresh_and_a_new_name_does_not():
    spend(person(), 17)
    cap = budget(10)
    assert thresholds(NOW) == [100]
    cap.name = "Renamed"
    save_budget(cap, None)
    assert thresholds(NOW + MINUTE) == []
    cap.limit = Decimal(20)
    save_budget(cap, None)
    assert thresholds(NOW + 2 * MINUTE) == [80]


@pytest.mark.django_db(transaction=True)
def test_racing_workers_store_one_alert():
    spend(person(), 10)
    budget(10)
    channel()
    Organisation.current()
    start = Barrier(6)

    def work(number):
        start.wait()
        try:
            return evaluate(NOW + number * MINUTE)  # Far enough apart for the pace to hold none of them back.
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(work, range(6))) == 1
    assert Delivery.objects.count() == 1


def test_a_run_that_fails_stores_nothing_and_the_next_one_alerts(monkeypatch):
    spend(person(), 10)
    budget(10)
    with monkeypatch.context() as patch:
        patch.setattr(AlertRun, "finish", lambda run: 1 / 0)
        assert thresholds(NOW) == []
    assert thresholds(NOW) == [100]


def test_a_wake_up_soon_after_another_costs_one_query(django_assert_num_queries):
    budget(10)
    evaluation.evaluate(NOW)
    with django_assert_num_queries(1):
        evaluation.evaluate(NOW + MINUTE / 60)


def test_the_forecast_alerts_once_for_each_person_who_will_run_out():
    ann, bob = crowd(2)
    for user, usd in ((ann, 10), (bob, 1)):
        record(user, *(charge(usd, NOW - days * DAY) for days in range(1, 17)))
    budget(250, scope="each_person")
    budget(300, name="All", forecast_alert=False)
    (alert,) = new_alerts(NOW, "forecast")
    assert str(Budget.objects.get(name="All").runs_out_on) == "2026-06-28"
    assert alert.title == "The budget “Cap” for dev0@example.com is expected to run out on 26 June"
    assert new_alerts(NOW + HOUR, "forecast") == []


def test_a_session_that_passes_the_set_amount_alerts_once_and_is_linked():
    ann = person()
    record(ann, charge(49, session="loop"), charge(49, session="other"))
    assert new_alerts(NOW, "runaway") == []
    spend(ann, 1, session="loop")
    (alert,) = new_alerts(NOW + MINUTE, "runaway")
    assert alert.path == f"/sessions/{AgentSession.objects.get(key='loop').pk}"
    assert alert.body.startswith("$50.00 in the last hour")
    spend(ann, 500, session="loop")
    assert new_alerts(NOW + 2 * MINUTE, "runaway") == []
    evaluate(NOW + 2 * HOUR)
    spend(ann, 50, NOW + 3 * HOUR, session="loop")
    assert len(new_alerts(NOW + 3 * HOUR, "runaway")) == 1


def test_a_bot_far_above_its_own_usual_rate_alerts_and_a_steadily_busy_one_does_not():
    quiet, busy = person("quiet@example.com", is_bot=True), person("busy@example.com", is_bot=True)
    for bot, usual in ((quiet, 2), (busy, 15)):
        record(bot, *(charge(usual, NOW - hours * HOUR) for hours in range(3, 9)))
        record(bot, *(charge(4, session=f"job{number}") for number in range(5)))
    (alert,) = new_alerts(NOW, "runaway")
    assert alert.title == "Runaway bot: quiet@example.com"
    assert "10 times its usual busy hour of $2.00" in alert.body


def test_a_loop_on_a_subscription_alerts_by_tokens_and_names_no_dollars():
    ann = person()
    spend(ann, 900, session="s1", declared=Billing.SUBSCRIPTION)
    assert new_alerts(NOW, "runaway") == []
    for _ in range(4):
        spend(ann, 900, session="s1", declared=Billing.SUBSCRIPTION, cache_read=25_000_000)
    (alert,) = new_alerts(NOW + MINUTE, "runaway")
    assert "on a subscription" in alert.body and "$" not in alert.body


def test_new_models_without_a_price_alert_once_and_together():
    ann = person()
    record(ann, observation(model="x-1", occurred_at=NOW, declared=Billing.UNKNOWN))
    assert [a.title for a in new_alerts(NOW, "unpriced_model")] == ["No price for the model x-1 (anthropic)"]
    record(ann, *(observation(model=f"x-{number}", occurred_at=NOW + 40 * DAY) for number in range(1, 31)))
    assert [a.title for a in new_alerts(NOW + 40 * DAY, "unpriced_model")] == ["No price for 29 new models"]


def test_a_seat_holder_on_an_api_key_alerts_once():
    on_key, on_plan, billed_by_use, just_seated, other_agent, no_seat = crowd(6)
    flat = Plan.objects.create(name="Flat", agent="claude-code")
    by_use = Plan.objects.create(name="By use", agent="claude-code", usage_billed=True)
    for user in (on_key, on_plan, billed_by_use, just_seated, other_agent):
        since = NOW if user == just_seated else NOW - 30 * DAY
        Seat.objects.create(
            user=user, plan=by_use if user == billed_by_use else flat, valid_from=since, monthly_fee_usd=20
        )
    for user in (on_key, billed_by_use, just_seated, no_seat):
        spend(user, 3, evidence=Billing.METERED)
    spend(on_plan, 3, evidence=Billing.SUBSCRIPTION)
    spend(other_agent, 3, agent="codex")
    assert [alert.user for alert in new_alerts(NOW, "seat_on_api_key")] == [on_key]
    assert new_alerts(NOW + DAY, "seat_on_api_key") == []


def test_an_alert_goes_to_the_channels_that_take_it_and_to_the_person_it_is_about():
    ann = person()
    spend(ann, 10)
    channel(name="All")
    channel(name="No people", about_people=False)
    runaways = channel(name="Runaways", alert_kinds=["runaway"])
    budget(10, name="A", user=ann)
    budget(10, name="B")
    budget(10, name="C").channels.add(runaways)
    assert [receivers(alert) for alert in new_alerts(NOW)] == [["All", ann.email], ["All", "No people"], ["Runaways"]]
    assert [visible_alerts(Viewer.of(user)).count() for user in (ann, person("bob@example.com"))] == [1, 0]


def test_with_people_hidden_alerts_about_them_reach_only_them():
    organise(people_visible=False)
    people, bot, admin = crowd(5), person("ci@example.com", is_bot=True), person("admin@example.com", "admin")
    for user in (*people, bot):
        spend(user, "2.22")
    channel()
    budget(1, name="A person", user=people[0])
    budget(1, name="B pair", team=team_of(*people[:2]))
    budget(1, "last_hour", name="C rolling")
    budget(1, name="D all")
    budget(1, name="E bot", user=bot)
    alerts = new_alerts(NOW)
    assert [sorted(receivers(alert)) for alert in alerts] == [
        ["dev0@example.com"],
        ["dev0@example.com", "dev1@example.com"],
        *[["Alerts"]] * 3,
    ]
    messages = [
        message_of(alert, Viewer.of(alert.user or admin) if alert.user != bot else Viewer.lead()) for alert in alerts
    ]
    assert ["$" in message.body for message in messages] == [True, False, False, False, True]
    assert ["used" in message.facts for message in messages] == [True, False, False, False, True]
    assert [message.at for message in messages[1:4]] == ["2026-06-17"] * 3
    assert list(visible_alerts(Viewer.of(admin))) == alerts[2:]
    assert list(visible_alerts(Viewer.of(people[1]))) == [alerts[1]]
