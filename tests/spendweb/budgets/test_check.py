from datetime import UTC, datetime

import pytest
from django.core.exceptions import ValidationError

from ingest.records import Billing
from pricing.plans.models import Plan, Seat
from spendweb.budgets.editing import save_budget
from spendweb.budgets.overrides import add_override
from tests.factories import observation, person, record, sonnet_card
from tests.support.budgeting import DAY, HOUR, MINUTE, NOW, budget, charge, check, crowd, organise, spend, team_of

pytestmark = pytest.mark.django_db
PLAN = {"declared": Billing.SUBSCRIPTION}


def allowed(user, now=NOW, **where):
    return check(user, now, **where).allowed


def test_only_an_enforced_budget_that_covers_the_caller_stops_them():
    ann, bob, cyd = crowd(3)
    spend(ann, 10)
    budget(1)
    assert allowed(ann)
    budget(10, team=team_of(ann, bob), enforce=True)
    assert [allowed(user) for user in (ann, bob, cyd)] == [False, False, True]


def test_a_budget_for_each_person_stops_the_spender_and_no_bot():
    ann, bob, bot = *crowd(2), person("ci@example.com", is_bot=True)
    for user, usd in ((ann, 10), (bob, 9), (bot, 99)):
        spend(user, usd)
    budget(10, scope="each_person", enforce=True)
    assert [allowed(user) for user in (ann, bob, bot)] == [False, True, True]


def test_a_projects_budget_applies_by_name_remote_or_session():
    ann = person()
    spend(ann, 10, remote="example.com/acme/shop")
    spend(ann, 1, project="example.com/acme/shop", session="s1")
    budget(10, project="example.com/acme/shop", enforce=True)
    assert allowed(ann) and allowed(ann, project="other", session="s2")
    assert not allowed(ann, project="example.com/acme/shop")
    assert not allowed(ann, project="git@example.com:acme/shop.git")
    assert not allowed(ann, session="s1")


def test_a_dollar_budget_spares_a_session_only_while_its_latest_request_is_on_a_subscription():
    ann, bob = crowd(2)
    spend(bob, 10)
    budget(10, enforce=True)
    spend(ann, 1, NOW - 40 * MINUTE, session="s1", **PLAN)
    assert allowed(ann, session="s1")
    assert not allowed(bob, session="s1")
    spend(ann, 1, NOW - 3 * MINUTE, session="s1", declared=Billing.UNKNOWN)
    assert not allowed(ann, session="s1")
    spend(ann, 1, NOW - 2 * MINUTE, session="s1", **PLAN)
    assert allowed(ann, session="s1")
    spend(ann, 1, NOW - 2 * MINUTE, session="s1")
    assert not allowed(ann, session="s1")


def test_a_token_budget_spares_no_subscription():
    ann = person()
    spend(ann, 1, session="s1", **PLAN)
    budget(100_000, meter="tokens", enforce=True)
    assert not allowed(ann, session="s1")


def test_the_reason_names_the_budget_that_frees_last():
    organise(time_zone="Europe/Berlin")
    ann = person()
    record(ann, charge(10), charge(2, client_usd_is_exact=False))
    budget(5, "day", name="Daily", enforce=True)
    budget(10, "month", name="Monthly", enforce=True)
    answer = check(ann)
    assert answer.frees_at == datetime(2026, 6, 30, 22, tzinfo=UTC)
    assert answer.reason == (
        "The budget “Monthly” is used up: $12.00 of $10.00 this month. That is $10.00 measured and $2.00 estimated. "
        "It resets at 00:00 CEST on 1 July. To go on sooner, ask an admin for an override."
    )


def test_a_rolling_budget_is_free_by_the_time_it_says():
    ann = person()
    record(ann, charge(1, NOW - 20 * HOUR), charge(5, NOW - 10 * HOUR), charge(6))
    budget(10, "last_24h", enforce=True)
    frees_at = check(ann).frees_at
    assert frees_at == datetime(2026, 6, 18, 2, 15, tzinfo=UTC)
    assert allowed(ann, frees_at) and not allowed(ann, frees_at - 15 * MINUTE)


def test_an_override_frees_whom_it_names_for_as_long_as_it_says():
    ann, bob, admin = *crowd(2), person("admin@example.com", "admin")
    spend(ann, 10)
    cap = budget(10, enforce=True)
    add_override(cap, ann, NOW + HOUR, admin, NOW)
    assert [allowed(ann), allowed(bob), allowed(ann, NOW + HOUR)] == [True, False, False]
    add_override(cap, None, NOW + 2 * HOUR, admin, NOW)
    assert allowed(bob) and allowed(ann, NOW + HOUR)
    for until in (NOW, NOW + 365 * DAY):
        with pytest.raises(ValidationError, match="within 92 days"):
            add_override(cap, None, until, admin, NOW)


def test_an_override_is_refused_for_someone_whom_the_budget_does_not_cover():
    ann, bob, bot = *crowd(2), person("ci@example.com", is_bot=True)
    spend(ann, 1, project="shop")
    outsiders = [
        ({"team": team_of(ann)}, bob),
        ({"project": "shop"}, bob),
        ({"scope": "each_person"}, bot),
        ({"user": ann}, bob),
    ]
    for scope, outsider in outsiders:
        cap = budget(10, enforce=True, **scope)
        add_override(cap, ann, NOW + HOUR, bob, NOW)
        with pytest.raises(ValidationError, match="does not cover"):
            add_override(cap, outsider, NOW + HOUR, bob, NOW)


def test_a_new_session_goes_by_the_persons_latest_request_for_that_agent():
    ann, bob = crowd(2)
    spend(bob, 10)
    budget(10, enforce=True)
    spend(ann, 1, NOW - 3 * DAY, agent="codex")
    spend(ann, 1, NOW - 2 * DAY, **PLAN)
    assert [allowed(ann, session="new", agent=agent) for agent in ("claude-code", "codex", "pi")] == [
        True,
        False,
        False,
    ]
    assert allowed(ann) and allowed(ann, agent="pi", declared="subscription")


def test_a_seat_spares_a_new_session_unless_its_holder_is_on_an_api_key_right_now():
    ann, bob = crowd(2)
    for user, usage_billed in ((ann, False), (bob, True)):
        plan = Plan.objects.create(name=user.email, agent="claude-code", usage_billed=usage_billed)
        Seat.objects.create(user=user, plan=plan, valid_from=NOW - 9 * DAY, monthly_fee_usd=20)
    spend(ann, 10, evidence=Billing.METERED)
    budget(10, enforce=True)
    assert [allowed(ann, now, agent="claude-code") for now in (NOW, NOW + 15 * MINUTE)] == [False, True]
    assert not allowed(bob, agent="claude-code") and not allowed(ann, NOW + HOUR, agent="codex")


def test_unknown_billing_counts_against_the_person_who_has_it_and_names_the_command():
    sonnet_card()
    ann, bob = crowd(2)
    record(ann, *(observation(occurred_at=NOW - HOUR, declared=Billing.UNKNOWN) for _ in range(10)))
    spend(bob, 1, NOW - 2 * HOUR)
    budget(4, "last_24h", enforce=True)
    answer = check(ann)
    assert (answer.allowed, allowed(bob), check(bob).notice) == (False, True, None)
    assert "counts it as $3.00" in answer.reason
    assert "`spendweb-push login --billing claude-code=subscription`" in answer.reason


def test_a_yes_is_valid_only_while_there_is_headroom():
    ann, seated = crowd(2)
    spend(seated, 1, **PLAN)
    budget(20, scope="each_person", enforce=True)
    budget(1, name="Alerts only")
    answers = []
    for usd in (10, "9.85"):
        spend(ann, usd)
        answers.append(check(ann))
    assert [(each.valid_for_seconds, str(each.headroom["usd"])) for each in answers] == [(15, "10.0000"), (0, "0.1500")]
    budget(20, enforce=True)
    assert (check(seated).valid_for_seconds, check(seated).headroom["usd"]) == (15, None)


def test_a_tags_budget_counts_and_blocks_only_that_tag():
    ann = person()
    spend(ann, 10, session="north", tags=(("customer", "north"),))
    spend(ann, 99, session="south", tags=(("customer", "south"),))
    budget(10, filters={"tag:customer": ["north"]}, enforce=True)
    assert [allowed(ann, session=key) for key in ("north", "south", "new")] == [False, True, True]
    assert [allowed(ann, session="new", **{"tag:customer": name}) for name in ("north", "south")] == [False, True]
    assert check(ann, session="north").statuses[0].usage.used == 10


def test_only_a_groups_figure_that_is_far_from_its_limit_is_reused_and_only_briefly():
    ann = person()
    far = budget(5000, name="A far", enforce=True)
    budget(1000, name="B near")
    budget(5000, name="C own", user=ann)

    def used(seconds):
        return [status.usage.used for status in check(ann, NOW + seconds * MINUTE / 60).statuses]

    assert used(0) == [0, 0, 0]
    spend(ann, 7)
    assert [used(14), used(15)] == [[0, 7, 7], [7, 7, 7]]
    far.limit = 7
    save_budget(far, None)
    assert not allowed(ann, NOW + MINUTE / 4)
